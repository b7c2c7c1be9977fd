//! Who is calling, and what they may do.

use std::net::IpAddr;
use std::path::PathBuf;

use arcsum_api::{BuildName, Code, Problem};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};
use parking_lot::RwLock;

use crate::auth::tokens::{Scope, Token, Tokens};

pub(crate) const COOKIE_NAME: &str = "arcsum_token";

pub(crate) struct Access {
    tokens_file: PathBuf,
    /// This never goes back to `None`, so emptying or deleting the file lets nobody in.
    tokens: RwLock<Option<Tokens>>,
    any_host: bool,
    allowed_hosts: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Caller {
    /// The daemon has no tokens.
    Anyone,
    Holder(Token),
    /// Sent no token, or one that is not known.
    Stranger {
        sent_token: bool,
    },
}

pub(crate) fn header(
    headers: &HeaderMap,
    name: impl axum::http::header::AsHeaderName,
) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

impl Access {
    pub(crate) fn new(
        tokens_file: PathBuf,
        no_auth: bool,
        allowed_hosts: Vec<String>,
    ) -> Result<Self, Problem> {
        let tokens = RwLock::new(Tokens::load(&tokens_file)?);
        Ok(Self {
            tokens_file,
            tokens,
            any_host: no_auth && allowed_hosts.is_empty(),
            allowed_hosts,
        })
    }

    pub(crate) fn has_tokens(&self) -> bool {
        self.tokens.read().is_some()
    }

    /// A file that cannot be read leaves the old tokens in force.
    pub(crate) fn reload(&self) {
        match Tokens::load(&self.tokens_file) {
            Ok(None) if !self.has_tokens() => tracing::info!("there is no tokens file to load"),
            Ok(tokens) => {
                let tokens = tokens.unwrap_or_default();
                let count = tokens.len();
                *self.tokens.write() = Some(tokens);
                tracing::info!(tokens = count, "reloaded the tokens");
            }
            Err(problem) => tracing::error!(detail = problem.detail, "keeping the old tokens"),
        }
    }

    pub(crate) fn holder_of(&self, secret: Option<&str>) -> Caller {
        let Some(tokens) = &*self.tokens.read() else { return Caller::Anyone };
        let token = secret.and_then(|secret| tokens.find(secret.trim()));
        token.cloned().map_or(Caller::Stranger { sent_token: secret.is_some() }, Caller::Holder)
    }

    pub(crate) fn identify(&self, method: &Method, headers: &HeaderMap) -> Caller {
        let bearer = header(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = bearer
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token);
        if bearer.is_some() || !method.is_safe() {
            return self.holder_of(bearer);
        }
        // A browser sends its cookie unasked, so that is never enough for more than reading.
        match self.holder_of(cookie(headers)) {
            Caller::Holder(token) => Caller::Holder(token.only_for_reading()),
            other => other,
        }
    }

    /// Without tokens, only the `Host` and `Origin` checks keep a foreign web page from using the
    /// daemon.
    pub(crate) fn check_origin(&self, method: &Method, headers: &HeaderMap) -> Result<(), Problem> {
        if self.has_tokens() {
            return Ok(());
        }
        let host = header(headers, HOST);
        if headers.contains_key(HOST)
            && !self.any_host
            && !host.is_some_and(|host| self.is_own_name(host))
        {
            let hint = "use localhost or 127.0.0.1, or start the daemon with --allow-host NAME, or with tokens";
            return Err(Problem::new(
                Code::Forbidden,
                "a daemon without tokens does not answer to that Host name",
                hint,
            ));
        }
        let origin = header(headers, ORIGIN).and_then(|origin| Some(origin.split_once("://")?.1));
        let is_foreign = (headers.contains_key(ORIGIN) && (origin.is_none() || origin != host))
            || header(headers, "sec-fetch-site")
                .is_some_and(|site| !matches!(site, "same-origin" | "none"));
        if is_foreign && !method.is_safe() {
            return Err(Problem::new(
                Code::Forbidden,
                "a page from another origin may not write here",
                "use the arcsum command or curl",
            ));
        }
        Ok(())
    }

    fn is_own_name(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || std::iter::once("localhost")
                .chain(self.allowed_hosts.iter().map(String::as_str))
                .any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Caller {
    /// `build` is `None` where the scope for any project will do.
    pub(crate) fn require(&self, scope: Scope, build: Option<&BuildName>) -> Result<(), Problem> {
        self.require_in(scope, build.map(BuildName::project))
    }

    pub(crate) fn require_in(&self, scope: Scope, project: Option<&str>) -> Result<(), Problem> {
        let hint = || {
            format!(
                "ask for a token made with `arcsum token --scope {scope} --project {}`",
                project.unwrap_or("PROJECT")
            )
        };
        match self {
            Self::Anyone => Ok(()),
            Self::Holder(token) if !token.has_scope(scope) => Err(Problem::new(
                Code::Forbidden,
                format!("the token does not have the scope {scope}"),
                hint(),
            )),
            Self::Holder(token) => match project.filter(|project| !token.covers(project)) {
                Some(project) => Err(Problem::new(
                    Code::Forbidden,
                    format!("the token is not for the project {project}"),
                    hint(),
                )),
                None => Ok(()),
            },
            Self::Stranger { sent_token } => {
                if *sent_token {
                    let hint = "check the token; a daemon takes up a new one only on SIGHUP";
                    return Err(Problem::new(Code::Unauthorized, "the token is not known", hint));
                }
                let detail = "this server needs a token";
                Err(Problem::new(
                    Code::Unauthorized,
                    detail,
                    "set ARCSUM_TOKEN, or send the header Authorization: Bearer TOKEN",
                ))
            }
        }
    }

    pub(crate) fn may_read(&self, build: &BuildName) -> bool {
        self.require(Scope::Read, Some(build)).is_ok()
    }
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let mut cookies = header(headers, COOKIE).into_iter().flat_map(|all| all.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('='))
}

/// Whether a browser has signed in, even if its token is no longer good.
pub(crate) fn has_session(headers: &HeaderMap) -> bool {
    cookie(headers).is_some_and(|token| !token.is_empty())
}

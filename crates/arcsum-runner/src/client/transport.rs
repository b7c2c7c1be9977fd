//! One try of one request, through libcurl, which brings its own conventions for proxies and TLS.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{fs, mem};

use arcsum_api::{Code, Problem, failed, failed_at};
use curl::easy::{Easy2, List};
use http::{Method, Uri};

use super::exchange::{Body, Exchange};
use crate::{Direction, Events, Result};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

const PROXY_VARIABLES: [&str; 5] =
    ["http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/// libcurl has one code for every failed handshake. These words show that the other side hung up, as
/// a load balancer does when it has no daemon to offer.
const HUNG_UP: [&str; 4] = ["unexpected eof", "SSL_ERROR_SYSCALL", "Recv failure", "Send failure"];

pub struct Request {
    method: Method,
    route: String,
    pub(super) body: Body,
    sink: Option<Box<dyn Write>>,
}

impl Request {
    fn new(method: Method, route: &str) -> Self {
        Self { method, route: route.into(), body: Body::default(), sink: None }
    }

    pub fn get(route: &str) -> Self {
        Self::new(Method::GET, route)
    }

    pub fn delete(route: &str) -> Self {
        Self::new(Method::DELETE, route)
    }

    pub fn post(route: &str, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..Self::new(Method::POST, route) }
    }

    /// For an answer too large to hold.
    pub fn writing_to(self, sink: impl Write + 'static) -> Self {
        Self { sink: Some(Box::new(sink)), ..self }
    }
}

pub struct Answer {
    /// Whether the status was 201.
    pub is_new: bool,
    pub body: Vec<u8>,
}

pub(super) struct FailedTry {
    pub(super) problem: Problem,
    pub(super) retry_after: Option<Duration>,
    /// False once part of the answer has been written out.
    pub(super) can_be_repeated: bool,
}

pub(super) struct Transport {
    /// The address as it is shown and stored, without any password.
    pub(super) server: String,
    url: String,
    may_use_proxy: bool,
    timeout: Duration,
    /// Keeps its connection open between requests.
    handle: RefCell<Easy2<Exchange>>,
    events: Events,
}

/// libcurl trusts an `https://` proxy by options of its own, which have no default here. The proxy's
/// authority is seldom the daemon's, so the system's count beside those that were `given`.
fn authorities_for_proxy(given: Option<&Path>) -> Vec<u8> {
    let system = openssl_probe::probe().cert_file;
    let files = given.into_iter().chain(system.as_deref());
    files.filter_map(|path| fs::read(path).ok()).collect::<Vec<_>>().join(&b'\n')
}

impl Transport {
    pub(super) fn new(
        url: &str,
        token: Option<&str>,
        authorities: Option<&Path>,
        timeout: Duration,
        events: Events,
    ) -> Result<Self> {
        if token.is_some_and(|token| token.contains(char::is_control)) {
            return Err(failed("use ARCSUM_TOKEN")("it holds a control character"));
        }
        let uri = url.parse::<Uri>().unwrap_or_default();
        let credentials = uri.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        let server =
            credentials.map_or(url.into(), |(user, _)| url.replacen(&format!("{user}@"), "", 1));
        // No proxy can reach a daemon on this machine.
        let is_local = matches!(uri.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let may_use_proxy =
            !is_local && PROXY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        let for_proxy = if may_use_proxy { authorities_for_proxy(authorities) } else { Vec::new() };
        let authorities = authorities.filter(|_| uri.scheme_str() == Some("https"));
        if let Some(path) = authorities {
            fs::File::open(path).map_err(failed_at("read", path))?;
        }
        let mut handle = Easy2::new(Exchange::new(timeout));
        let mut configure = || {
            let mut headers = List::new();
            if let Some(token) = token {
                headers.append(&format!("Authorization: Bearer {token}"))?;
            }
            handle.http_headers(headers)?;
            handle.useragent(concat!("arcsum/", env!("CARGO_PKG_VERSION")))?;
            handle.connect_timeout(timeout.min(LONGEST_CONNECT))?;
            handle.progress(true)?;
            if is_local {
                handle.noproxy("*")?;
            }
            if !for_proxy.is_empty() {
                handle.proxy_ssl_cainfo_blob(&for_proxy)?;
            }
            if let Some(directory) =
                may_use_proxy.then(openssl_probe::probe).and_then(|it| it.cert_dir)
            {
                handle.proxy_capath(directory)?;
            }
            if let Some(path) = authorities {
                handle.cainfo(path)?;
                // The system's directory of authorities would otherwise be trusted as well.
                handle.capath("/dev/null")?;
            }
            Ok::<_, curl::Error>(())
        };
        configure().map_err(failed("set up the connection"))?;
        Ok(Self { server, url: url.into(), may_use_proxy, timeout, handle: handle.into(), events })
    }

    pub(super) fn try_once(
        &self,
        request: &mut Request,
    ) -> std::result::Result<Answer, Box<FailedTry>> {
        let mut handle = self.handle.borrow_mut();
        let mut exchange = Exchange::new(self.timeout);
        (exchange.body, exchange.sink) = (mem::take(&mut request.body), request.sink.take());
        let direction =
            if request.method == Method::POST { Direction::Sending } else { Direction::Receiving };
        exchange.progress = self.events.transfer(direction);
        *handle.get_mut() = exchange;
        let performed = self.perform(&mut handle, request);
        let exchange = mem::replace(handle.get_mut(), Exchange::new(self.timeout));
        (request.body, request.sink) = (exchange.body, exchange.sink);

        let problem = match (exchange.own_error, performed) {
            (Some(error), _) => failed("finish the transfer")(error),
            (None, Err(error)) => self.broken_off(&error, handle.http_connectcode().unwrap_or(0)),
            (None, Ok(status @ 200..300)) => {
                return Ok(Answer { is_new: status == 201, body: exchange.answer });
            }
            // An answer that is not a problem comes from a proxy, or from a server that is not arcsum.
            (None, Ok(status)) => serde_json::from_slice(&exchange.answer).unwrap_or_else(|_| {
                self.strange_answer(status, &exchange.status, handle.redirect_url().ok().flatten())
            }),
        };
        let can_be_repeated = !exchange.has_used_sink;
        Err(FailedTry { problem, retry_after: exchange.retry_after, can_be_repeated }.into())
    }

    /// Returns the status.
    fn perform(
        &self,
        handle: &mut Easy2<Exchange>,
        request: &Request,
    ) -> std::result::Result<u32, curl::Error> {
        handle.url(&format!("{}{}", self.url, request.route))?;
        if request.method == Method::POST {
            // Unlike `post`, this can be told that the length is unknown, which it spells as -1.
            handle.upload(true)?;
            handle.in_filesize(handle.get_ref().body.length.unwrap_or(u64::MAX))?;
        } else {
            handle.get(true)?;
        }
        handle.custom_request(request.method.as_str())?;
        handle.perform()?;
        handle.response_code()
    }

    /// `tunnel_status` is what a proxy answered to CONNECT, if one was asked.
    fn broken_off(&self, error: &curl::Error, tunnel_status: u32) -> Problem {
        let cause = error.extra_description().unwrap_or(error.description());
        if error.is_aborted_by_callback() {
            let timeout = humantime::format_duration(self.timeout);
            let detail = format!("cannot reach {}: nothing has moved for {timeout}", self.server);
            Problem::new(
                Code::Unreachable,
                detail,
                "see that the daemon is well, or raise --timeout",
            )
        } else if (400..500).contains(&tunnel_status) {
            self.refused_by_proxy(tunnel_status)
        } else if (error.is_ssl_connect_error()
            && !HUNG_UP.iter().any(|words| cause.contains(words)))
            || error.is_peer_failed_verification()
            || error.is_ssl_cacert()
            || error.is_ssl_cacert_badfile()
        {
            let hint = "check that the server speaks TLS under that name; for a private authority or a self-signed certificate, give --ca-cert FILE";
            let proxy = if self.may_use_proxy && tunnel_status == 0 { " or its proxy" } else { "" };
            let detail = format!("TLS with {}{proxy} failed: {cause}", self.server);
            Problem::new(Code::Failed, detail, hint)
        } else if error.is_unsupported_protocol() {
            self.not_arcsum(format_args!("something other than plain HTTP ({cause})"))
        } else {
            self.unreachable(cause)
        }
    }

    fn strange_answer(&self, code: u32, status: &str, redirect: Option<&str>) -> Problem {
        match (code, redirect) {
            (_, Some(target)) => Problem::new(
                Code::Failed,
                format!("{} answered {status}, a redirect to {target}", self.server),
                "redirects are not followed, so that the token goes nowhere else: if the daemon is there, give its address as --server",
            ),
            (407, _) => self.refused_by_proxy(status),
            // 501 and 505 come from a server that is of another kind.
            (408 | 429 | 500 | 502..=504 | 506..=599, _) => {
                self.unreachable(format_args!("the answer was {status}"))
            }
            (413, _) => Problem::new(
                Code::LimitExceeded,
                format!("{} answered {status}", self.server),
                "raise the body size limit of the proxy",
            ),
            _ => self.not_arcsum(status),
        }
    }

    fn refused_by_proxy(&self, status: impl Display) -> Problem {
        Problem::new(
            Code::Failed,
            format!("the proxy answered {status} when asked for {}", self.server),
            "check the address and password in http_proxy or https_proxy, or add the host to no_proxy",
        )
    }

    fn unreachable(&self, cause: impl Display) -> Problem {
        let proxy = if self.may_use_proxy {
            "; if a proxy is at fault, check http_proxy, https_proxy and no_proxy"
        } else {
            ""
        };
        Problem::new(
            Code::Unreachable,
            format!("cannot reach {}: {cause}", self.server),
            format!(
                "start the daemon with `arcsum serve`, or name another with --server or ARCSUM_SERVER{proxy}"
            ),
        )
    }

    pub(super) fn not_arcsum(&self, answer: impl Display) -> Problem {
        Problem::new(
            Code::Failed,
            format!("{} answered {answer}", self.server),
            "check that --server or ARCSUM_SERVER names an arcsum daemon",
        )
    }
}

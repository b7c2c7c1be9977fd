//! One request for a page: who asks, for which uploads, and how links and commands reach this daemon.

use std::sync::Arc;

use arcsum_api::{BuildName, Problem, Query, Selection, shell_word};
use axum::extract::FromRequestParts;
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use maud::{Markup, html};

use crate::app::App;
use crate::auth::access::{Caller, header};
use crate::reply::{Failure, Reply};

/// The way from a page up to the daemon's root, wherever a proxy has put that.
pub(super) fn root_of(uri: &Uri) -> String {
    match uri.path().matches('/').count().saturating_sub(1) {
        0 => "./".into(),
        depth => "../".repeat(depth),
    }
}

/// The address that the browser used, as far as a proxy passes it on. `None` if it is the default.
fn own_url(scheme: &str, headers: &HeaderMap) -> Option<String> {
    // Each proxy of a chain adds to these, and the first is the browser's.
    let forwarded =
        |name| header(headers, name).and_then(|all| all.split(',').next()).map(str::trim);
    let scheme =
        forwarded("x-forwarded-proto").filter(|&scheme| scheme == "https").unwrap_or(scheme);
    let host = forwarded("x-forwarded-host").or(header(headers, HOST))?;
    let prefix = forwarded("x-forwarded-prefix").unwrap_or_default().trim_end_matches('/');
    Some(format!("{scheme}://{host}{prefix}")).filter(|url| url != "http://127.0.0.1:7420")
}

pub(super) struct Visit {
    pub(super) caller: Caller,
    pub(super) root: String,
    pub(super) selection: Selection,
    server: Option<String>,
    /// The page's own parameters.
    rest: Query,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Reply<Self> {
        // A form sends its empty fields too, and a pasted word often brings a space.
        let mut rest = Query::default();
        for (key, value) in Query::parse(parts.uri.query().unwrap_or_default()).pairs() {
            let value =
                if matches!(key, "filter" | "b" | "since" | "until" | "at" | "label" | "not_label")
                {
                    value.trim()
                } else {
                    value
                };
            rest = rest.with(key, (!value.is_empty() || key == "consistent").then_some(value));
        }
        Ok(Self {
            caller: Caller::from_request_parts(parts, app).await?,
            root: root_of(&parts.uri),
            selection: Selection::take(&mut rest, "")?,
            server: own_url(app.scheme, &parts.headers),
            rest,
        })
    }
}

impl Visit {
    /// Fails on a parameter that `take` leaves.
    pub(super) fn parameters<T>(
        &self,
        take: impl FnOnce(&mut Query) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut query = self.rest.clone();
        let value = take(&mut query)?;
        query.finish().map(|()| value)
    }

    pub(super) fn has_token(&self) -> bool {
        matches!(self.caller, Caller::Holder(_))
    }

    /// The selection, to which a link adds its own parameters.
    pub(super) fn query(&self) -> Query {
        self.selection.add_to(Query::default(), "")
    }

    /// The selection, narrowed to this one value of a label.
    pub(super) fn query_for(&self, key: &str, value: &str) -> Query {
        let mut selection = self.selection.clone();
        selection.labels.retain(|label| label.key() != key);
        selection.add_to(Query::default(), "").with("label", [format!("{key}={value}")])
    }

    /// A position means nothing in another build.
    pub(super) fn selection_elsewhere(&self) -> Selection {
        let mut selection = self.selection.clone();
        selection.at = None;
        selection
    }

    pub(super) fn query_elsewhere(&self) -> Query {
        self.selection_elsewhere().add_to(Query::default(), "")
    }

    /// To a page of `build`, such as `/functions`.
    pub(super) fn link(&self, build: &BuildName, page: &str, query: Query) -> String {
        format!("{}builds/{build}{page}{query}", self.root)
    }

    pub(super) fn project_link(&self, project: &str) -> String {
        format!("{}builds/{project}{}", self.root, self.query_elsewhere())
    }

    /// A command of arcsum's that reaches this daemon.
    pub(super) fn command(&self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
        let mut words: Vec<String> =
            words.into_iter().map(|word| shell_word(word.as_ref()).into()).collect();
        if let Some(server) = &self.server {
            words.splice(1..1, ["--server".into(), shell_word(server).into()]);
        }
        html! { pre { "arcsum " (words.join(" ")) } }
    }

    /// One that starts with `words`, and takes the parameters of `query` as options.
    pub(super) fn command_with(&self, words: &[&str], query: &Query) -> Markup {
        let options = query.to_options();
        self.command(words.iter().copied().chain(options.iter().map(String::as_str)))
    }
}

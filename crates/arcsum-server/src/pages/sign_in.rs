//! A browser keeps a read token in a cookie, which only ever authorises reads. The cookie names no
//! path, so it holds for the directory of this route, which is the daemon's root under any prefix.

use arcsum_api::{Problem, Query};
use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};

use super::layout::{Document, document};
use crate::app::Shared;
use crate::auth::access::{COOKIE_NAME, Caller, header};
use crate::auth::tokens::Scope;
use crate::reply::{Failure, Reply};

/// The page to go to after signing in. It is always one of ours, so a link to the form cannot lead elsewhere.
#[derive(Clone)]
pub(super) struct Destination(String);

impl Destination {
    fn new(path: &str) -> Self {
        let is_ours = (path.starts_with("/builds") || path.starts_with("/?"))
            && path.bytes().all(|byte| byte.is_ascii_graphic());
        Self(if is_ours { path } else { "/" }.into())
    }

    pub(super) fn of(uri: &Uri) -> Self {
        Self::new(uri.path_and_query().map_or("", |all| all.as_str()))
    }
}

pub(super) fn form(root: &str, destination: &Destination) -> Markup {
    html! {
        form.row method="post" action={ (root) "sign-in" } {
            input type="password" name="token" placeholder="A read token" aria-label="A read token" autocomplete="current-password" required autofocus;
            input type="hidden" name="next" value=(destination.0);
            button { "Sign in" }
        }
        p.quiet {
            "To make one, run " code { "arcsum token --scope read" } " on the daemon's machine, with the same "
            code { "--data" } " or " code { "--config" } " as the daemon. Then send the daemon SIGHUP."
        }
    }
}

pub(super) async fn page(State(app): Shared) -> Document {
    let content = html! {
        h1 { "Sign in" }
        @if app.access.has_tokens() { (form("./", &Destination::new(""))) } @else { p { "This daemon has no tokens, so there is no need. " a href="./" { "All builds" } } }
    };
    document("Sign in", "./", false, content)
}

pub(super) async fn sign_in(State(app): Shared, headers: HeaderMap, body: Body) -> Reply {
    let form = tokio::time::timeout(app.body_timeout, axum::body::to_bytes(body, 8192)).await;
    let form = form
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| Problem::bad_request("the form did not arrive whole"))?;
    let mut form = Query::parse(&String::from_utf8_lossy(&form));
    let token = form.take::<String>("token")?;
    let destination = Destination::new(&form.take::<String>("next")?.unwrap_or_default());
    let caller = app.access.holder_of(token.as_deref());
    if let Err(problem) = caller.require(Scope::Read, None) {
        return Ok((Extension(destination), Failure::from(problem)).into_response());
    }
    let redirect = Redirect::to(&format!(".{}", destination.0));
    let (Caller::Holder(_), Some(token)) = (caller, token) else {
        return Ok(redirect.into_response());
    };
    let is_secure = app.scheme == "https" || header(&headers, "x-forwarded-proto") == Some("https");
    let cookie = format!(
        "{COOKIE_NAME}={}; HttpOnly; SameSite=Lax{}",
        token.trim(),
        if is_secure { "; Secure" } else { "" }
    );
    Ok(([(SET_COOKIE, cookie)], redirect).into_response())
}

pub(super) async fn sign_out() -> impl IntoResponse {
    ([(SET_COOKIE, format!("{COOKIE_NAME}=; Max-Age=0"))], Redirect::to("./"))
}

//! A browser keeps a read token in a cookie, which only ever authorises reads.

use arcsum_api::{Problem, Query};
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};

use crate::access::{COOKIE_NAME, Caller, header};
use crate::app::Shared;
use crate::reply::Reply;
use crate::tokens::Scope;

pub(super) fn form(next: &str) -> Markup {
    html! {
        form.row method="post" action="/sign-in" {
            input type="password" name="token" placeholder="A read token" aria-label="A read token" autocomplete="current-password" required autofocus;
            input type="hidden" name="next" value=(next);
            button { "Sign in" }
        }
        p.quiet { "On the server, " code { "arcsum token --scope read" } " makes one." }
    }
}

pub(super) async fn sign_in(State(app): Shared, headers: HeaderMap, body: Body) -> Reply {
    let form = tokio::time::timeout(app.body_timeout, axum::body::to_bytes(body, 8192)).await;
    let form = form
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| Problem::bad_request("the form did not arrive whole"))?;
    let mut form = Query::parse(&String::from_utf8_lossy(&form));
    let (token, next) = (form.take::<String>("token")?, form.take::<String>("next")?);
    let caller = app.access.holder_of(token.as_deref());
    caller.require(Scope::Read, None)?;
    // Only our own pages, so that a link to the form cannot lead elsewhere.
    let is_ours = |next: &String| {
        (next.starts_with("/builds/") || next.starts_with("/?"))
            && next.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let redirect = Redirect::to(&next.filter(is_ours).unwrap_or_else(|| "/".into()));
    let (Caller::Holder(_), Some(token)) = (caller, token) else {
        return Ok(redirect.into_response());
    };
    let is_secure = app.scheme == "https" || header(&headers, "x-forwarded-proto") == Some("https");
    let cookie = format!(
        "{COOKIE_NAME}={}; Path=/; HttpOnly; SameSite=Lax{}",
        token.trim(),
        if is_secure { "; Secure" } else { "" }
    );
    Ok(([(SET_COOKIE, cookie)], redirect).into_response())
}

pub(super) async fn sign_out() -> impl IntoResponse {
    ([(SET_COOKIE, format!("{COOKIE_NAME}=; Path=/; Max-Age=0"))], Redirect::to("/"))
}

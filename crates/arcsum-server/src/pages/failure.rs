//! Gives a page its headers, and shows a failure as a page with a way out.

use arcsum_api::{Code, Problem, Query};
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
};
use axum::http::{HeaderMap, HeaderValue, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use super::layout::document;
use super::parts::sentence;
use super::selecting::correction_form;
use super::sign_in::{Destination, form};
use super::visit::root_of;
use crate::auth::access::{has_session, header};
use crate::reply::Failure;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) async fn as_page(request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let is_signed_in = has_session(request.headers());
    finish(&uri, is_signed_in, next.run(request).await)
}

fn finish(uri: &Uri, is_signed_in: bool, mut response: Response) -> Response {
    if let Some(Failure(problem)) = response.extensions().get::<Failure>() {
        let root = root_of(uri);
        let destination =
            response.extensions().get().cloned().unwrap_or_else(|| Destination::of(uri));
        let content = html! {
            h1 { @if problem.code == Code::Unauthorized { "Sign in" } @else { (problem.title) } }
            p { (sentence(&problem.detail)) }
            @if matches!(problem.code, Code::Unauthorized | Code::Forbidden) { (form(&root, &destination)) } @else { p.quiet { (sentence(&problem.hint)) } }
            @if problem.code == Code::BadRequest { (correction_form(&Query::parse(uri.query().unwrap_or_default()))) }
            p.row {
                @if uri.query().is_some() && problem.code != Code::Unauthorized { a href="?" { "This page without its options" } }
                a href=(root) { "All builds" }
            }
        };
        *response.body_mut() = Body::from(
            document(
                &problem.title,
                &root,
                is_signed_in && problem.code != Code::Unauthorized,
                content,
            )
            .0,
        );
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The answer to an address that has no route, if a page was meant.
pub(crate) fn no_page(uri: &Uri, headers: &HeaderMap) -> Option<Response> {
    let (path, is_browser) =
        (uri.path(), header(headers, ACCEPT).is_some_and(|types| types.contains("text/html")));
    if !path.starts_with("/builds/") && (!is_browser || path.starts_with("/v1/")) {
        return None;
    }
    if path.ends_with('/') {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Some(
            Redirect::to(&format!("{}{}{query}", root_of(uri), path.trim_matches('/')))
                .into_response(),
        );
    }
    let problem = Problem::new(
        Code::NotFound,
        "there is no such page",
        "a build's page is at `/builds/PROJECT/NAME`",
    );
    Some(finish(uri, has_session(headers), Failure::from(problem).into_response()))
}

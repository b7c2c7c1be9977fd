//! The read-only web interface. It is rendered here, escapes all text, runs no script and loads
//! nothing from elsewhere.

mod build;
mod builds;
mod charts;
mod compare;
mod layout;
mod lists;
mod parts;
mod readiness;
mod sign_in;
mod upload;

use std::sync::Arc;

use arcsum_api::Code;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{get, post};
use maud::html;

use crate::app::App;
use crate::reply::Failure;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn router() -> Router<Arc<App>> {
    let style = async || {
        (
            [(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, "max-age=300")],
            include_str!("style.css"),
        )
    };
    Router::new()
        .route("/", get(builds::page))
        .route("/builds/{project}/{name}", get(build::page))
        .route("/builds/{project}/{name}/functions", get(lists::functions))
        .route("/builds/{project}/{name}/objects", get(lists::objects))
        .route("/builds/{project}/{name}/uploads", get(lists::uploads))
        .route("/builds/{project}/{name}/uploads/{id}", get(upload::page))
        .route("/builds/{project}/{name}/compare", get(compare::page))
        .route("/sign-in", post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn(as_page))
        .route("/style.css", get(style))
}

/// Gives a page its headers, and shows a failure as a page too.
async fn as_page(request: Request, next: Next) -> Response {
    let wanted = request
        .uri()
        .path_and_query()
        .filter(|_| request.method().is_safe())
        .map_or("/".into(), ToString::to_string);
    let mut response = next.run(request).await;
    if let Some(Failure(problem)) = response.extensions().get::<Failure>() {
        let content = html! {
            h1 { @if problem.code == Code::Unauthorized { "Sign in" } @else { (problem.title) } }
            p { (parts::sentence(&problem.detail)) }
            @if matches!(problem.code, Code::Unauthorized | Code::Forbidden) {
                (sign_in::form(&wanted))
            } @else {
                p.quiet { (parts::sentence(&problem.hint)) }
            }
        };
        *response.body_mut() = Body::from(layout::document(&problem.title, false, content).0);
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

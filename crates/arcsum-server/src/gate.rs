//! What happens around every request: an id, the caller, the log line and the metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{ETAG, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tracing::Instrument;

use crate::app::{App, Shared, crashed};
use crate::auth::access::{Caller, header};
use crate::extract::build_in;
use crate::net::socket::Socket;
use crate::net::sockets::BUFFER_BYTES;
use crate::reply::Failure;

const REQUEST_ID: &str = "x-request-id";

pub(crate) async fn gate(State(app): Shared, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let is_tidy = |id: &&str| {
        (1..=64).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let id = header(request.headers(), REQUEST_ID)
        .filter(is_tidy)
        .map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned);
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    // The query is left out, in case someone puts a token there.
    let span = tracing::info_span!("request", id, %method, path = uri.path());

    let socket = request.extensions().get::<Arc<Socket>>().cloned();
    socket.iter().for_each(|socket| socket.begin_request());
    let caller = app.access.identify(&method, request.headers());
    let token = if let Caller::Holder(token) = &caller { Some(token.name.clone()) } else { None };
    request.extensions_mut().insert(caller);
    let mut response = match app.access.check_origin(&method, request.headers()) {
        Ok(()) => next.run(request).instrument(span.clone()).await,
        Err(problem) => Failure::from(problem).into_response(),
    };

    let (status, took) = (response.status(), started.elapsed());
    app.metrics.request(
        route.as_ref().map_or("unmatched", MatchedPath::as_str),
        &method,
        status,
        took,
    );
    let (status, ms) = (status.as_u16(), took.as_micros() as f64 / 1000.0);
    span.in_scope(|| match response.extensions().get::<Failure>() {
        Some(Failure(problem)) => {
            tracing::warn!(status, ms, token, code = %problem.code, "refused")
        }
        None if matches!(uri.path(), "/healthz" | "/readyz" | "/metrics") => {
            tracing::debug!(status, ms, "answered")
        }
        None => tracing::info!(status, ms, token, "answered"),
    });
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Ok(id) = HeaderValue::from_str(&id) {
        headers.insert(REQUEST_ID, id);
    }
    socket.iter().for_each(|socket| socket.become_idle());
    count_against_budget(&app, uri.path(), response).await
}

/// A large answer stays in memory until its client has read it, so it counts against the budget.
/// Downloads, which have an ETag, are counted already.
async fn count_against_budget(app: &App, path: &str, response: Response) -> Response {
    let is_large =
        response.body().size_hint().exact().is_some_and(|bytes| bytes > BUFFER_BYTES as u64);
    if !is_large || response.headers().contains_key(ETAG) {
        return response;
    }
    let (parts, body) = response.into_parts();
    match axum::body::to_bytes(body, usize::MAX).await {
        Ok(bytes) => {
            let memory = app.store.reservation(build_in(path).ok().as_ref());
            Response::from_parts(parts, memory.hold(bytes).into())
        }
        Err(_) => Failure::from(crashed()).into_response(),
    }
}

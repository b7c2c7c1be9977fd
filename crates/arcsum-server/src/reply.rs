//! Turns results into responses.

use arcsum_api::{Code, Problem};
use arcsum_store::{Download, Stored};
use axum::Json;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH, RETRY_AFTER, WWW_AUTHENTICATE,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

pub(crate) type Reply<T = Response> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) struct Failure(pub(crate) Box<Problem>);

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(Box::new(problem))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(CONTENT_TYPE, "application/problem+json")], Json(&self.0)).into_response();
        let extra = match self.0.code {
            Code::Unauthorized => Some((WWW_AUTHENTICATE, "Bearer")),
            Code::Busy | Code::StorageUnavailable => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // The failure travels with the response, for the log and for pages, which show it as HTML.
        response.extensions_mut().insert(self);
        response
    }
}

pub(crate) fn stored<T: Serialize>(stored: Stored<T>) -> Response {
    (if stored.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(stored.value))
        .into_response()
}

pub(crate) fn download(
    request: &HeaderMap,
    download: Download,
    media_type: &'static str,
) -> Response {
    let etag = format!("\"{}\"", download.etag);
    let mut held = request
        .get_all(IF_NONE_MATCH)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    let is_held = held.any(|tag| tag.trim() == "*" || tag.trim().trim_start_matches("W/") == etag);
    let headers = [
        (ETAG.as_str(), etag),
        (CACHE_CONTROL.as_str(), "no-cache".into()),
        ("arcsum-position", download.position.to_string()),
        ("arcsum-runs", download.runs.to_string()),
    ];
    if is_held {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, [(CONTENT_TYPE, media_type)], download.bytes).into_response()
}

//! The read-only web interface. It is rendered here, escapes all text, runs no script and loads
//! nothing from elsewhere. Its links are relative, so it works under any prefix.

mod builds;
mod charts;
mod compare;
mod coverage;
mod failure;
mod layout;
mod lists;
mod overview;
mod paging;
mod parts;
mod project;
mod selecting;
mod sign_in;
mod source;
mod upload;
mod verdict;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::middleware::from_fn;
use axum::routing::{get, post};

pub(crate) use self::failure::no_page;
use crate::app::App;

pub(crate) fn router() -> Router<Arc<App>> {
    let style = async || {
        (
            [(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, "max-age=300")],
            [arcsum_coverage::html::STYLE, include_str!("style.css")].concat(),
        )
    };
    Router::new()
        .route("/", get(builds::page))
        .route("/builds", get(builds::page))
        .route("/builds/{project}", get(project::page))
        .route("/builds/{project}/{name}", get(overview::page))
        .route("/builds/{project}/{name}/coverage", get(coverage::page))
        .route("/builds/{project}/{name}/source", get(source::page))
        .route("/builds/{project}/{name}/functions", get(lists::functions))
        .route("/builds/{project}/{name}/objects", get(lists::objects))
        .route("/builds/{project}/{name}/uploads", get(lists::uploads))
        .route("/builds/{project}/{name}/uploads/{id}", get(upload::page))
        .route("/builds/{project}/{name}/compare", get(compare::page))
        .route("/sign-in", get(sign_in::page).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn(failure::as_page))
        .route("/style.css", get(style))
}

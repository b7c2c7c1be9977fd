//! The router. The OpenAPI description is gathered from the same handlers.

mod admin;
mod builds;
mod coverage;
mod described;
mod operations;
mod profile;
mod projects;
mod subject;
mod uploads;

use std::sync::Arc;

use arcsum_api::{Code, Problem};
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::reply::Failure;

pub(crate) fn router(app: Arc<App>) -> Router {
    let (api, description) = OpenApiRouter::with_openapi(described::base())
        .routes(routes!(builds::list))
        .routes(routes!(builds::status, admin::delete))
        .routes(routes!(builds::register))
        .routes(routes!(builds::objects))
        .routes(routes!(builds::functions))
        .routes(routes!(builds::check, builds::check_notes))
        .routes(routes!(builds::diff))
        .routes(routes!(uploads::list, uploads::push))
        .routes(routes!(uploads::show, uploads::drop_upload))
        .routes(routes!(uploads::restore))
        .routes(routes!(uploads::keep))
        .routes(routes!(uploads::owners))
        .routes(routes!(uploads::drop_labelled))
        .routes(routes!(uploads::restore_labelled))
        .routes(routes!(profile::archive, profile::archive_for_notes))
        .routes(routes!(coverage::sources, coverage::register_sources))
        .routes(routes!(coverage::tests))
        .routes(routes!(coverage::project_badge))
        .routes(routes!(coverage::coverage, coverage::coverage_of_patch))
        .routes(routes!(coverage::covering, coverage::covering_patch))
        .routes(routes!(profile::bundle))
        .routes(routes!(projects::project_builds))
        .routes(routes!(projects::pooled_archive, projects::pooled_archive_for_notes))
        .routes(routes!(projects::pooled_check, projects::pooled_check_notes))
        .routes(routes!(projects::pooled_bundle))
        .routes(routes!(admin::export))
        .routes(routes!(admin::import))
        .routes(routes!(admin::verify))
        .routes(routes!(admin::compact))
        .routes(routes!(operations::health))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
        .split_for_parts();
    // A parameter that spans slashes is spelled differently by axum and by OpenAPI.
    let description = described::finish(
        description.merge_from(<profile::FileRoute as utoipa::OpenApi>::openapi()),
    );
    let description = bytes::Bytes::from(description.to_json().unwrap_or_default());
    api.route("/v1/builds/{project}/{name}/profile/{*path}", get(profile::file))
        .route(
            "/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], description.clone())),
        )
        .merge(crate::pages::router())
        .fallback(no_route)
        .method_not_allowed_fallback(async || {
            refusal(Code::MethodNotAllowed, "this route does not take that method")
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), crate::gate::gate))
        .with_state(app)
}

async fn no_route(uri: Uri, headers: HeaderMap) -> Response {
    crate::pages::no_page(&uri, &headers)
        .unwrap_or_else(|| refusal(Code::NotFound, "there is no such route").into_response())
}

fn refusal(code: Code, detail: &str) -> Failure {
    Problem::new(code, detail, "/openapi.json lists the routes; a build is named in two parts, as in /v1/builds/PROJECT/NAME").into()
}

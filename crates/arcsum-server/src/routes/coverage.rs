//! Coverage, and the sources that go with it.

use std::sync::Arc;

use arcsum_api::{
    BuildName, Code, CoverageParams, CoverageReport, Covering, CoveringParams, Problem,
    Registration, Selection, Wanted,
};
use arcsum_coverage::{Format, Patch};
use arcsum_store::Store;
use axum::Json;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;

use super::described::{Binary, BuildPath};
use crate::admission::body::{Received, receive};
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::extract::{Params, ToRead, ToRegister};
use crate::reply::{Reply, stored};

/// Stores those files of an archive that the build's notes name.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/sources", security(("token" = ["register"])),
    params(BuildPath, ("root" = Option<String>, Query, description = "The directory that the archive's names are relative to, as the notes spell it")),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Stored", body = Registration), (status = 200, description = "Nothing was new", body = Registration)))]
pub(super) async fn register_sources(
    work: Work,
    ToRegister(build): ToRegister,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let root: String = params.read(|query| query.take("root"))?.unwrap_or_default();
    let body = receive(&work, &headers, body).await?;
    let registered = work.run(Lane::Change, move |store| {
        let (sources, _memory) = body.unpack(Wanted::Sources, None, store.limits())?;
        store.register_sources(&build, &root, &sources.files)
    });
    registered.await.map(stored)
}

/// Gives `read` the patch that a body holds, if there is a body.
fn with_patch<T>(
    store: &Store,
    build: &BuildName,
    body: Option<&Received>,
    read: impl FnOnce(Option<&Patch>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let Some(text) = body.map(Received::bytes) else { return read(None) };
    let (mut memory, to_parse) = (store.reservation(Some(build)), Patch::memory_to_parse(text));
    memory.grow(to_parse)?;
    let patch = Patch::parse(text)?;
    memory.shrink(to_parse.saturating_sub(patch.memory()));
    read(Some(&patch))
}

async fn send_report(
    work: &Work,
    build: BuildName,
    params: CoverageParams,
    uri: &Uri,
    patch: Option<Arc<Received>>,
) -> Reply {
    let format = match uri.path().rsplit('.').next() {
        Some("json") => None,
        Some("info" | "lcov") => Some(Format::Lcov),
        Some("xml") => Some(Format::Cobertura),
        _ => {
            return Err(Problem::new(
                Code::NotFound,
                "there is no such format",
                "ask for coverage.json, .info or .xml",
            )
            .into());
        }
    };
    let bytes = work.read(build, params.selection.clone(), move |store, build, selection| {
        let mut params = params.clone();
        params.selection = selection.clone();
        with_patch(store, build, patch.as_deref(), |patch| {
            store.coverage_file(build, &params, patch, format)
        })
    });
    Ok(([(CONTENT_TYPE, format.map_or("application/json", Format::media_type))], bytes.await?)
        .into_response())
}

/// The counts of lines, branches, functions and conditions.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/coverage.{format}", security(("token" = ["read"])),
    params(BuildPath, ("format" = String, Path, description = "json, info for an LCOV tracefile, or xml for Cobertura"), Selection, CoverageParams),
    responses((status = 200, description = "The report", content((CoverageReport = "application/json"), (Binary = "text/plain"), (Binary = "application/xml")))))]
pub(super) async fn coverage(work: Work, ToRead(build): ToRead, params: Params, uri: Uri) -> Reply {
    send_report(&work, build, params.read(CoverageParams::take)?, &uri, None).await
}

/// The same, and in the JSON the coverage of a unified diff.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/coverage.{format}", security(("token" = ["read"])),
    params(BuildPath, ("format" = String, Path, description = "json, info for an LCOV tracefile, or xml for Cobertura"), Selection, CoverageParams),
    request_body(content = Binary, content_type = "text/x-diff"),
    responses((status = 200, description = "The report", content((CoverageReport = "application/json"), (Binary = "text/plain"), (Binary = "application/xml")))))]
pub(super) async fn coverage_of_patch(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let params = params.read(CoverageParams::take)?;
    send_report(&work, build, params, &uri, Some(receive(&work, &headers, body).await?)).await
}

async fn send_covering(
    work: &Work,
    build: BuildName,
    params: CoveringParams,
    patch: Option<Arc<Received>>,
) -> Reply<Json<Covering>> {
    work.run(Lane::Fold, move |store| {
        with_patch(store, &build, patch.as_deref(), |patch| store.covering(&build, &params, patch))
    })
    .await
    .map(Json)
}

/// The values of a label whose uploads ran some lines.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/covering", params(BuildPath, Selection, CoveringParams), security(("token" = ["read"])),
    responses((status = 200, description = "The values", body = Covering)))]
pub(super) async fn covering(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<Covering>> {
    send_covering(&work, build, params.read(CoveringParams::take)?, None).await
}

/// The same for the lines of a unified diff.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/covering", params(BuildPath, Selection, CoveringParams), security(("token" = ["read"])),
    request_body(content = Binary, content_type = "text/x-diff"),
    responses((status = 200, description = "The values", body = Covering)))]
pub(super) async fn covering_patch(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<Covering>> {
    let params = params.read(CoveringParams::take)?;
    send_covering(&work, build, params, Some(receive(&work, &headers, body).await?)).await
}

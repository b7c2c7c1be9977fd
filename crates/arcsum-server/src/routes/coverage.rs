//! Coverage, and the sources that go with it.

use std::sync::Arc;

use arcsum_api::{
    BuildName, Code, CoverageParams, CoverageReport, Covering, CoveringParams, FileLine, LineTests,
    Problem, Registration, Selection, Wanted,
};
use arcsum_coverage::{Format, Patch};
use arcsum_store::Store;
use axum::Json;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;

use super::described::{Binary, BuildPath};
use crate::admission::body::{Received, receive};
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::extract::{Params, ProjectToRead, ToRead, ToRegister};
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

/// `None` stands for JSON.
fn format_of(uri: &Uri) -> Result<Option<Format>, Problem> {
    Ok(Some(match uri.path().rsplit('.').next() {
        Some("json") => return Ok(None),
        Some("info" | "lcov") => Format::Lcov,
        Some("lcov2") => Format::Lcov2,
        Some("xml") => Format::Cobertura,
        Some("md") => Format::Markdown,
        Some("svg") => Format::Badge,
        _ => {
            let hint = "ask for coverage.json, .info, .lcov2, .xml, .md or .svg";
            return Err(Problem::new(Code::NotFound, "there is no such format", hint));
        }
    }))
}

fn coverage_params(params: Params, caller: &Caller) -> Result<CoverageParams, Problem> {
    let params = params.read(CoverageParams::take)?;
    params
        .bases
        .iter()
        .try_for_each(|base| caller.require(Scope::Read, Some(base)))
        .map(|()| params)
}

async fn send_report(
    work: &Work,
    build: BuildName,
    params: CoverageParams,
    uri: &Uri,
    patch: Option<Arc<Received>>,
) -> Reply {
    let format = format_of(uri)?;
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
    params(BuildPath, ("format" = String, Path, description = "json; info or lcov2 for a tracefile; xml for Cobertura; md for Markdown; or svg for a badge"), Selection, CoverageParams),
    responses((status = 200, description = "The report", content((CoverageReport = "application/json"), (Binary = "text/plain"), (Binary = "application/xml"), (Binary = "text/markdown"), (Binary = "image/svg+xml")))))]
pub(super) async fn coverage(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
) -> Reply {
    send_report(&work, build, coverage_params(params, &caller)?, &uri, None).await
}

/// A badge for a project's newest build that has uploads.
#[utoipa::path(get, path = "/v1/projects/{project}/coverage.svg", security(("token" = ["read"])),
    params(("project" = String, Path), ("build_label" = Option<Vec<String>>, Query, description = "KEY=VALUE. Only builds with these labels"), Selection),
    responses((status = 200, description = "The badge", content_type = "image/svg+xml", body = Binary)))]
pub(super) async fn project_badge(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    params: Params,
) -> Reply {
    let (mut of_builds, mut wanted) = (Selection::default(), CoverageParams::default());
    (of_builds.labels, wanted.selection) =
        params.read(|query| Ok((query.take_all("build_label")?, Selection::take(query, "")?)))?;
    let badge = work.run(Lane::Fold, move |store| {
        let builds = store.project_builds(&project)?.builds;
        let newest = builds
            .iter()
            .find(|it| it.uploads > 0 && of_builds.admits(&it.labels))
            .ok_or_else(|| {
                let hint = format!("`arcsum status {project}` lists its builds");
                Problem::new(
                    Code::NoData,
                    format!("{project} has no such build with uploads"),
                    hint,
                )
            })?;
        store.coverage_file(&newest.build, &wanted, None, Some(Format::Badge))
    });
    Ok(([(CONTENT_TYPE, Format::Badge.media_type()), (CACHE_CONTROL, "no-cache")], badge.await?)
        .into_response())
}

/// The source files that were registered, as a tar.zst.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/sources", security(("token" = ["read"])),
    params(BuildPath, ("at" = Option<u64>, Query, description = "As they were at this position")),
    responses((status = 200, description = "The files, under their names in a report", content_type = "application/zstd", body = Binary)))]
pub(super) async fn sources(work: Work, ToRead(build): ToRead, params: Params) -> Reply {
    let mut selection = Selection::default();
    selection.at = params.read(|query| query.take("at"))?;
    let archive = work
        .read(build, selection, |store, build, selection| store.sources_archive(build, selection));
    Ok(([(CONTENT_TYPE, "application/zstd")], archive.await?).into_response())
}

/// For each of some lines, the values of a label whose uploads ran it.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/tests", security(("token" = ["read"])),
    params(BuildPath, Selection, ("by" = Option<String>, Query, description = "The label's key. It is test, or else the like")),
    request_body = Vec<FileLine>,
    responses((status = 200, description = "One item for each line, or none if no label names tests", body = Vec<LineTests>)))]
pub(super) async fn tests(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<Vec<LineTests>>> {
    let (selection, by) =
        params.read(|query| Ok((Selection::take(query, "")?, query.take::<String>("by")?)))?;
    let body = receive(&work, &headers, body).await?;
    let found = work.run(Lane::Fold, move |store| {
        let mut memory = store.reservation(Some(&build));
        memory.grow(4 * body.bytes().len() as u64)?;
        let lines: Vec<FileLine> = serde_json::from_slice(body.bytes()).map_err(|error| {
            Problem::bad_request(format!("the body is no list of files and lines: {error}"))
        })?;
        store.tests_of_lines(&build, &selection, by.as_deref(), &lines)
    });
    found.await.map(Json)
}

/// The same, and in the JSON the coverage of a unified diff.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/coverage.{format}", security(("token" = ["read"])),
    params(BuildPath, ("format" = String, Path, description = "json; info or lcov2 for a tracefile; xml for Cobertura; md for Markdown; or svg for a badge"), Selection, CoverageParams),
    request_body(content = Binary, content_type = "text/x-diff"),
    responses((status = 200, description = "The report", content((CoverageReport = "application/json"), (Binary = "text/plain"), (Binary = "application/xml"), (Binary = "text/markdown"), (Binary = "image/svg+xml")))))]
pub(super) async fn coverage_of_patch(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let params = coverage_params(params, &caller)?;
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

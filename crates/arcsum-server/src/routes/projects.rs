//! A project's builds, and their pool.

use arcsum_api::{CheckReport, PoolParams, ProfileInfo, ProfileParams, ProjectStatus, Selection};
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, Uri};

use super::builds::send_check;
use super::described::{Binary, CheckOptions};
use super::profile::{send_bundle, send_profile};
use crate::admission::body::receive;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::extract::{Params, ProjectToRead};
use crate::reply::Reply;
use crate::routes::subject::{Question, Subject};

/// Lists a project's builds, newest first, and judges their pool.
#[utoipa::path(get, path = "/v1/projects/{project}", params(("project" = String, Path), PoolParams, Selection), security(("token" = ["read"])),
    responses((status = 200, description = "All of them", body = ProjectStatus)))]
pub(super) async fn project_builds(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
) -> Reply<Json<ProjectStatus>> {
    let (pool, selection) =
        params.read(|query| Ok((PoolParams::take(query)?, Selection::take(query, "")?)))?;
    for from in &pool.from {
        caller.require(Scope::Read, Some(&from.build))?;
    }
    work.run(Lane::Fold, move |store| store.project_status(&project, &pool, &selection))
        .await
        .map(Json)
}

/// The builds' profiles, carried to the build that `for` names and added up.
#[utoipa::path(get, path = "/v1/projects/{project}/profile.{format}", security(("token" = ["read"])),
    params(("project" = String, Path), ("format" = String, Path, description = "tar, tar.gz, tar.zst, zip or json"), PoolParams, Selection, ProfileParams),
    responses((status = 200, description = "The profile", content(
        (Binary = "application/x-tar"), (Binary = "application/gzip"), (Binary = "application/zstd"), (Binary = "application/zip"), (ProfileInfo = "application/json"))),
        (status = 304, description = "If-None-Match has its ETag")))]
pub(super) async fn pooled_archive(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
) -> Reply {
    let question = Question::new(Subject::Project(project), caller, params, ProfileParams::take)?;
    send_profile(&work, question, uri, headers).await
}

/// The same for an archive of notes, which is not stored.
#[utoipa::path(post, path = "/v1/projects/{project}/profile.{format}", security(("token" = ["read"])),
    params(("project" = String, Path), ("format" = String, Path, description = "tar, tar.gz, tar.zst, zip or json"), PoolParams, Selection, ProfileParams),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, description = "The profile", content(
        (Binary = "application/x-tar"), (Binary = "application/gzip"), (Binary = "application/zstd"), (Binary = "application/zip"), (ProfileInfo = "application/json")))))]
pub(super) async fn pooled_archive_for_notes(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let question = Question::new(Subject::Project(project), caller, params, ProfileParams::take)?;
    send_profile(
        &work,
        question.about(receive(&work, &headers, body).await?),
        uri,
        HeaderMap::new(),
    )
    .await
}

/// Says what the pool gives each function of a build.
#[utoipa::path(get, path = "/v1/projects/{project}/check", security(("token" = ["read"])),
    params(("project" = String, Path), PoolParams, Selection, CheckOptions, ("for" = String, Query, description = "The build")),
    responses((status = 200, description = "The report", body = CheckReport)))]
pub(super) async fn pooled_check(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
) -> Reply<Json<CheckReport>> {
    send_check(
        &work,
        Question::new(Subject::Project(project), caller, params, ProfileParams::take_for_check)?,
    )
    .await
}

/// The same for an archive of notes, which is not stored.
#[utoipa::path(post, path = "/v1/projects/{project}/check", security(("token" = ["read"])),
    params(("project" = String, Path), PoolParams, Selection, CheckOptions),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, description = "The report", body = CheckReport)))]
pub(super) async fn pooled_check_notes(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<CheckReport>> {
    let question =
        Question::new(Subject::Project(project), caller, params, ProfileParams::take_for_check)?;
    send_check(&work, question.about(receive(&work, &headers, body).await?)).await
}

/// The builds' profiles as one file, for `arcsum cc` and `arcsum carry`.
#[utoipa::path(get, path = "/v1/projects/{project}/bundle", params(("project" = String, Path), PoolParams, Selection, ("with_info" = Option<bool>, Query, description = "Puts a line of JSON in front, as of profile.json")), security(("token" = ["read"])),
    responses((status = 200, description = "The bundle", body = inline(Binary), content_type = "application/octet-stream"),
        (status = 304, description = "If-None-Match has its ETag")))]
pub(super) async fn pooled_bundle(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
) -> Reply {
    send_bundle(&work, Subject::Project(project), caller, params, headers).await
}

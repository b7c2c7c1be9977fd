//! Downloads.

use arcsum_api::{
    ArchiveFormat, Code, PoolParams, Problem, ProfileInfo, ProfileParams, Query, Selection,
};
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;

use super::described::{Binary, BuildPath};
use crate::admission::body::receive;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::extract::{Params, ProfilePath, ToRead};
use crate::reply::{Reply, download};
use crate::routes::subject::{Asked, Question, Subject};

#[derive(utoipa::OpenApi)]
#[openapi(paths(file))]
pub(super) struct FileRoute;

/// In the format that `uri` ends in.
pub(super) async fn send_profile(
    work: &Work,
    question: Question,
    uri: Uri,
    headers: HeaderMap,
) -> Reply {
    let extension = uri.path().rsplit_once("/profile.").map_or("", |(_, extension)| extension);
    if extension == "json" {
        let info = question.answer(work, |store, Asked { donors, params, notes }| {
            store.pooled_info(donors, params, notes)
        });
        return Ok(Json(info.await?).into_response());
    }
    let hint = "ask for profile.tar, .tar.gz, .tar.zst, .zip or .json";
    let format = ArchiveFormat::from_extension(extension)
        .ok_or_else(|| Problem::new(Code::NotFound, "there is no such archive format", hint))?;
    let archive = question.answer(work, move |store, Asked { donors, params, notes }| {
        store.pooled_archive(donors, params, notes, format)
    });
    Ok(download(&headers, archive.await?, format.media_type()))
}

pub(super) async fn send_bundle(
    work: &Work,
    subject: Subject,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
) -> Reply {
    let take = |query: &mut Query| {
        let mut params = ProfileParams::default();
        (params.selection, params.pool) = (Selection::take(query, "")?, PoolParams::take(query)?);
        params.with_info = query.take_flag("with_info")?;
        Ok(params)
    };
    let question = Question::new(subject, caller, params, take)?;
    let bundle =
        question.answer(work, |store, Asked { donors, params, .. }| store.bundle(donors, params));
    Ok(download(&headers, bundle.await?, "application/octet-stream"))
}

/// The profile as an archive, or as `json` its run count, warnings and compiler flags.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/profile.{format}", security(("token" = ["read"])),
    params(BuildPath, ("format" = String, Path, description = "tar, tar.gz, tar.zst, zip or json"), Selection, ProfileParams),
    responses((status = 200, description = "The profile", content(
        (Binary = "application/x-tar"), (Binary = "application/gzip"), (Binary = "application/zstd"), (Binary = "application/zip"), (ProfileInfo = "application/json"))),
        (status = 304, description = "If-None-Match has its ETag")))]
pub(super) async fn archive(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
) -> Reply {
    let question = Question::new(Subject::Build(build), caller, params, ProfileParams::take)?;
    send_profile(&work, question, uri, headers).await
}

/// The same, rewritten for an archive of notes, which is not stored.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/profile.{format}", security(("token" = ["read"])),
    params(BuildPath, ("format" = String, Path, description = "tar, tar.gz, tar.zst, zip or json"), Selection, ProfileParams),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, description = "The profile", content(
        (Binary = "application/x-tar"), (Binary = "application/gzip"), (Binary = "application/zstd"), (Binary = "application/zip"), (ProfileInfo = "application/json")))))]
pub(super) async fn archive_for_notes(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let question = Question::new(Subject::Build(build), caller, params, ProfileParams::take)?;
    send_profile(
        &work,
        question.about(receive(&work, &headers, body).await?),
        uri,
        HeaderMap::new(),
    )
    .await
}

/// One file of the profile.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/profile/{path}", security(("token" = ["read"])),
    params(BuildPath, ("path" = String, Path, description = "An object's data_path"), Selection, ProfileParams),
    responses((status = 200, description = "The file", body = inline(Binary), content_type = "application/octet-stream"),
        (status = 304, description = "If-None-Match has its ETag")))]
pub(super) async fn file(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    ProfilePath(path): ProfilePath,
    params: Params,
    headers: HeaderMap,
) -> Reply {
    let take = |query: &mut Query| {
        let mut params = ProfileParams::take(query)?;
        params.with_notes |= path.has_extension(".gcno");
        Ok(params)
    };
    let question = Question::new(Subject::Build(build.clone()), caller, params, take)?;
    let file =
        question.answer(&work, move |store, asked| store.profile_file(&build, asked.params, &path));
    Ok(download(&headers, file.await?, "application/octet-stream"))
}

/// The build's notes and totals as one file, for `arcsum carry`.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/bundle", params(BuildPath, Selection, ("with_info" = Option<bool>, Query, description = "Puts a line of JSON in front, as of profile.json")), security(("token" = ["read"])),
    responses((status = 200, description = "The bundle", body = inline(Binary), content_type = "application/octet-stream"),
        (status = 304, description = "If-None-Match has its ETag")))]
pub(super) async fn bundle(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
) -> Reply {
    send_bundle(&work, Subject::Build(build), caller, params, headers).await
}

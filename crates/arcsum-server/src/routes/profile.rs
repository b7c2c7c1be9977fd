//! Downloads.

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, Problem, ProfileInfo, ProfileParams, Selection, Wanted,
};
use arcsum_store::Store;
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};

use super::described::{Binary, BuildPath};
use crate::access::Caller;
use crate::body::receive;
use crate::extract::{Params, ProfilePath, ToRead};
use crate::reply::{Reply, download};
use crate::tokens::Scope;
use crate::work::Work;

#[derive(utoipa::OpenApi)]
#[openapi(paths(file))]
pub(super) struct FileRoute;

fn read_params(params: Params, caller: &Caller) -> Result<ProfileParams, Problem> {
    let params = params.read(ProfileParams::take)?;
    caller.require(Scope::Read, params.target.as_ref()).map(|()| params)
}

/// As [`Work::read`], for the selection among `params`.
async fn read<T: Send + 'static>(
    work: &Work,
    build: BuildName,
    params: ProfileParams,
    read: impl Fn(&Store, &BuildName, &ProfileParams) -> Result<T, Problem> + Send + Sync + 'static,
) -> Reply<T> {
    let done = work.read(build, params.selection.clone(), move |store, build, selection| {
        let mut params = params.clone();
        params.selection = selection.clone();
        read(store, build, &params)
    });
    done.await
}

fn respond(
    store: &Store,
    build: &BuildName,
    params: &ProfileParams,
    notes: Option<&[File]>,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Response, Problem> {
    let extension = uri.path().rsplit_once("/profile.").map_or("", |(_, extension)| extension);
    if extension == "json" {
        return store.profile_info(build, params, notes).map(|info| Json(info).into_response());
    }
    let unknown = || {
        Problem::new(
            Code::NotFound,
            "there is no such archive format",
            "ask for profile.tar, .tar.gz, .tar.zst, .zip or .json",
        )
    };
    let format = ArchiveFormat::from_extension(extension).ok_or_else(unknown)?;
    Ok(download(headers, store.profile_archive(build, params, notes, format)?, format.media_type()))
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
    let params = read_params(params, &caller)?;
    read(&work, build, params, move |store, build, params| {
        respond(store, build, params, None, &uri, &headers)
    })
    .await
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
    let params = read_params(params, &caller)?;
    let body = receive(&work, &headers, body).await?;
    let response = read(&work, build, params, move |store, build, params| {
        let (notes, _memory) = body.unpack(Wanted::Notes, None, store.limits())?;
        notes.require_files(Wanted::Notes, "the request")?;
        respond(store, build, params, Some(&notes.files), &uri, &HeaderMap::new())
    });
    response.await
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
    let mut params = read_params(params, &caller)?;
    params.with_notes |= path.has_extension(".gcno");
    let file = read(&work, build, params, move |store, build, params| {
        store.profile_file(build, params, &path)
    })
    .await?;
    Ok(download(&headers, file, "application/octet-stream"))
}

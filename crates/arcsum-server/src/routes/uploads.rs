//! Pushing, listing, dropping and restoring uploads.

use arcsum_api::{
    BuildName, Page, Problem, Receipt, UploadChange, UploadChanges, UploadId, UploadInfo,
    UploadList, UploadParams, Wanted,
};
use arcsum_store::Stored;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};

use super::described::{Binary, BuildPath};
use crate::app::{App, Shared};
use crate::body::receive;
use crate::extract::{Id, Params, Peer, ToAdminister, ToRead, ToUpload};
use crate::reply::{Reply, stored};

/// Takes an archive of data files, or one bare file. The answer comes once it is durable.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/uploads", params(BuildPath, UploadParams), security(("token" = ["upload"])),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Merged", body = Receipt), (status = 200, description = "A repeat, with the first receipt", body = Receipt)))]
pub(super) async fn push(
    State(app): Shared,
    ToUpload(build): ToUpload,
    Extension(Peer(peer)): Extension<Peer>,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let mut params = params.read(UploadParams::take)?;
    params.id = one_id(params.id, &headers)?;
    let host = params.labels.get("host").cloned().unwrap_or_else(|| peer.ip().to_string());
    let result = take(&app, build.clone(), params, &headers, body).await;
    app.metrics.upload(result.as_ref().map_err(|failure| &*failure.0));
    if let Some(failure) = result.as_ref().err().filter(|failure| failure.0.status < 500).cloned() {
        let noted = app.blocking(move |store| {
            store.note_refusal(&build, &host, &failure.0);
            Ok(())
        });
        noted.await?;
    }
    result.map(stored)
}

async fn take(
    app: &App,
    build: BuildName,
    params: UploadParams,
    headers: &HeaderMap,
    body: Body,
) -> Reply<Stored<Receipt>> {
    let body = receive(app, headers, body).await?;
    app.blocking(move |store| {
        body.with_files(Wanted::Data, params.path.as_ref(), store.limits(), |files| {
            store.upload(&build, files, &params)
        })
    })
    .await
}

fn one_id(from_query: Option<UploadId>, headers: &HeaderMap) -> Result<Option<UploadId>, Problem> {
    let Some(key) = headers.get("idempotency-key") else { return Ok(from_query) };
    let key = String::from_utf8_lossy(key.as_bytes());
    // The header's specification puts the key in quotes, and most clients do not.
    let key: UploadId = key
        .strip_prefix('"')
        .and_then(|key| key.strip_suffix('"'))
        .unwrap_or(&key)
        .parse()
        .map_err(Problem::bad_request)?;
    match from_query {
        Some(id) if id != key => {
            Err(Problem::bad_request("id and Idempotency-Key differ; give one of them"))
        }
        _ => Ok(Some(key)),
    }
}

/// Lists the uploads, in journal order.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/uploads", operation_id = "list_uploads", security(("token" = ["read"])),
    params(BuildPath, Page, ("label" = Option<Vec<String>>, Query, description = "KEY=VALUE"), ("newest_first" = Option<bool>, Query)),
    responses((status = 200, description = "A page of uploads", body = UploadList)))]
pub(super) async fn list(
    State(app): Shared,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<UploadList>> {
    let (page, labels, newest_first) = params.read(|query| {
        Ok((Page::take(query)?, query.take_all("label")?, query.take_flag("newest_first")?))
    })?;
    app.blocking(move |store| store.uploads(&build, &labels, &page, newest_first)).await.map(Json)
}

/// Describes one upload.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/uploads/{id}", operation_id = "show_upload", params(BuildPath, ("id" = String, Path)), security(("token" = ["read"])),
    responses((status = 200, description = "The upload", body = UploadInfo)))]
pub(super) async fn show(
    State(app): Shared,
    ToRead(build): ToRead,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadInfo>> {
    params.none()?;
    app.blocking(move |store| store.upload_info(&build, &id)).await.map(Json)
}

/// Takes an upload out of the profile.
#[utoipa::path(delete, path = "/v1/builds/{project}/{name}/uploads/{id}", params(BuildPath, ("id" = String, Path)), security(("token" = ["admin"])),
    responses((status = 200, description = "It is dropped", body = UploadChange)))]
pub(super) async fn drop_upload(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadChange>> {
    params.none()?;
    app.blocking(move |store| store.drop_upload(&build, &id)).await.map(Json)
}

/// Puts a dropped upload back in its place.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/uploads/{id}/restore", params(BuildPath, ("id" = String, Path)), security(("token" = ["admin"])),
    responses((status = 200, description = "It counts", body = UploadChange)))]
pub(super) async fn restore(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadChange>> {
    params.none()?;
    app.blocking(move |store| store.restore_upload(&build, &id)).await.map(Json)
}

/// Takes all uploads with these labels out of the profile.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/drop", security(("token" = ["admin"])),
    params(BuildPath, ("label" = Vec<String>, Query, description = "KEY=VALUE, as in a selection")),
    responses((status = 200, description = "Those that were not so already", body = UploadChanges)))]
pub(super) async fn drop_labelled(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<UploadChanges>> {
    let labels = params.read(|query| query.take_all("label"))?;
    app.blocking(move |store| store.drop_labelled(&build, &labels)).await.map(Json)
}

/// Puts all dropped uploads with these labels back.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/restore", security(("token" = ["admin"])),
    params(BuildPath, ("label" = Vec<String>, Query, description = "KEY=VALUE, as in a selection")),
    responses((status = 200, description = "Those that were not so already", body = UploadChanges)))]
pub(super) async fn restore_labelled(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<UploadChanges>> {
    let labels = params.read(|query| query.take_all("label"))?;
    app.blocking(move |store| store.restore_labelled(&build, &labels)).await.map(Json)
}

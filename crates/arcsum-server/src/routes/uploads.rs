//! Pushing, listing, dropping and restoring uploads.

use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{
    Attempt, BuildName, Code, Owners, Page, Problem, Programs, Receipt, Selection, UploadChange,
    UploadChanges, UploadId, UploadInfo, UploadList, UploadListParams, UploadParams, Wanted,
};
use arcsum_store::Stored;
use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::described::{Binary, BuildPath};
use crate::admission::body::{Received, receive};
use crate::admission::lanes::Lane;
use crate::admission::work::{Place, Work};
use crate::app::crashed;
use crate::extract::{Id, Params, ToAdminister, ToRead, ToUpload};
use crate::reply::{Reply, stored};

const WAIT_FOR_RECORD: Duration = Duration::from_secs(1);

/// Room for a program of 90,000 objects.
const MOST_PROGRAMS_BYTES: usize = 1 << 20;

/// Takes an archive of data files, or one bare file. The answer comes once it is durable.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/uploads", security(("token" = ["upload"])),
    params(BuildPath, UploadParams, Attempt, ("Idempotency-Key" = Option<String>, Header, description = "The same as id")),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Merged", body = Receipt), (status = 200, description = "A repeat, with the first receipt", body = Receipt)))]
pub(super) async fn push(
    work: Work,
    ToUpload(build): ToUpload,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let mut params = params.read(UploadParams::take)?;
    params.id = one_id(params.id, &headers)?;
    let params = Arc::new(params);
    let result = take(&work, &build, &params, &headers, body).await;
    work.app.metrics.upload(result.as_ref());
    if let Some(problem) = result.as_ref().err().filter(|problem| problem.status < 500).cloned() {
        // As a rule it is on record before the sender hears of it, but a locked database must not delay that.
        let _ = timeout(WAIT_FOR_RECORD, tokio::spawn(note_refusal(work, build, params, problem)))
            .await;
    }
    Ok(stored(result?))
}

async fn note_refusal(work: Work, build: BuildName, params: Arc<UploadParams>, problem: Problem) {
    let peer = work.socket.peer.ip().to_string();
    let noted = work.run_once(Lane::Refusal, move |store| {
        store.note_refused_upload(
            &build,
            params.labels.get("host").unwrap_or(&peer),
            &params,
            &problem,
        );
        Ok(())
    });
    if noted.await.is_err() {
        tracing::warn!("a refusal could not be kept, since too many came at once");
    }
}

async fn take(
    work: &Work,
    build: &BuildName,
    params: &Arc<UploadParams>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Stored<Receipt>, Problem> {
    let body = receive(work, headers, body).await?;
    let deadline = work.deadline();
    let attempt = || queue_and_wait(work, build.clone(), params.clone(), body.clone(), deadline);
    work.until_there_is_room(Lane::Upload, deadline, attempt).await
}

async fn queue_and_wait(
    work: &Work,
    build: BuildName,
    params: Arc<UploadParams>,
    body: Arc<Received>,
    deadline: Instant,
) -> Result<Stored<Receipt>, Problem> {
    let Place { turn, thread } = work.place(Lane::Upload, deadline).await?;
    let (sender, mut outcomes) = mpsc::unbounded_channel();
    let queued = work.app.on_thread(move |store| {
        let _thread = thread;
        let (files, memory) = body.unpack(Wanted::Data, params.path.as_ref(), store.limits())?;
        let memory = Arc::new(memory);
        let appender = store.queue_upload(&build, &files, &params, move |outcome| {
            let _until_answered = &memory;
            let _ = sender.send(outcome);
        })?;
        // Others are prepared while this thread appends.
        drop((files, turn));
        drop(appender);
        Ok(())
    });
    // From here it counts whether or not the client stays, so the outcome is waited for.
    match outcomes.recv().await {
        Some(Some(outcome)) => outcome,
        Some(None) => Err(Problem::new(
            Code::Busy,
            "the build was compacted or replaced meanwhile",
            "try again",
        )),
        None => queued.await.and_then(|()| Err(crashed())),
    }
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

/// Says which of the project's builds each program's counts belong in.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/owners", params(BuildPath), security(("token" = ["upload"])),
    request_body = Programs,
    responses((status = 200, description = "A build for each program", body = Owners)))]
pub(super) async fn owners(
    work: Work,
    ToUpload(build): ToUpload,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<Owners>> {
    params.none()?;
    let body = receive(&work, &headers, body).await?;
    let asked =
        work.run(Lane::Upload, move |store| store.owners(&build, &parse_programs(body.bytes())?));
    asked.await.map(Json)
}

fn parse_programs(body: &[u8]) -> Result<Programs, Problem> {
    if body.len() > MOST_PROGRAMS_BYTES {
        let detail = format!("the question has more than {MOST_PROGRAMS_BYTES} bytes");
        return Err(Problem::new(Code::LimitExceeded, detail, "ask about fewer programs at once"));
    }
    serde_json::from_slice(body)
        .map_err(|error| Problem::bad_request(format!("the body is no list of programs: {error}")))
}

/// Lists the uploads, in journal order.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/uploads", operation_id = "list_uploads", security(("token" = ["read"])),
    params(BuildPath, Page, Selection, UploadListParams),
    responses((status = 200, description = "A page of uploads", body = UploadList)))]
pub(super) async fn list(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<UploadList>> {
    let (page, params) =
        params.read(|query| Ok((Page::take(query)?, UploadListParams::take(query)?)))?;
    work.run(Lane::Read, move |store| store.selected_uploads(&build, &params, &page))
        .await
        .map(Json)
}

/// Describes one upload.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/uploads/{id}", operation_id = "show_upload", params(BuildPath, ("id" = String, Path)), security(("token" = ["read"])),
    responses((status = 200, description = "The upload", body = UploadInfo)))]
pub(super) async fn show(
    work: Work,
    ToRead(build): ToRead,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadInfo>> {
    params.none()?;
    work.run(Lane::Read, move |store| store.upload_info(&build, &id)).await.map(Json)
}

/// Takes an upload out of the profile.
#[utoipa::path(delete, path = "/v1/builds/{project}/{name}/uploads/{id}", params(BuildPath, ("id" = String, Path)), security(("token" = ["admin"])),
    responses((status = 200, description = "It is dropped", body = UploadChange)))]
pub(super) async fn drop_upload(
    work: Work,
    ToAdminister(build): ToAdminister,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadChange>> {
    params.none()?;
    work.run(Lane::Change, move |store| store.drop_upload(&build, &id)).await.map(Json)
}

/// Puts a dropped upload back in its place.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/uploads/{id}/restore", params(BuildPath, ("id" = String, Path)), security(("token" = ["admin"])),
    responses((status = 200, description = "It counts", body = UploadChange)))]
pub(super) async fn restore(
    work: Work,
    ToAdminister(build): ToAdminister,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadChange>> {
    params.none()?;
    work.run(Lane::Change, move |store| store.restore_upload(&build, &id)).await.map(Json)
}

/// Says that an upload only looks as if a later one had its runs too.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/uploads/{id}/keep", params(BuildPath, ("id" = String, Path)), security(("token" = ["admin"])),
    responses((status = 200, description = "No upload so far is taken to contain it", body = UploadChange)))]
pub(super) async fn keep(
    work: Work,
    ToAdminister(build): ToAdminister,
    Id(id): Id,
    params: Params,
) -> Reply<Json<UploadChange>> {
    params.none()?;
    work.run(Lane::Change, move |store| store.keep_upload(&build, &id)).await.map(Json)
}

/// Takes all uploads with these labels out of the profile.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/drop", security(("token" = ["admin"])),
    params(BuildPath, ("label" = Vec<String>, Query, description = "KEY=VALUE, as in a selection")),
    responses((status = 200, description = "Those that were not so already", body = UploadChanges)))]
pub(super) async fn drop_labelled(
    work: Work,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<UploadChanges>> {
    let labels = params.read(|query| query.take_all("label"))?;
    work.run(Lane::Change, move |store| store.drop_labelled(&build, &labels)).await.map(Json)
}

/// Puts all dropped uploads with these labels back.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/restore", security(("token" = ["admin"])),
    params(BuildPath, ("label" = Vec<String>, Query, description = "KEY=VALUE, as in a selection")),
    responses((status = 200, description = "Those that were not so already", body = UploadChanges)))]
pub(super) async fn restore_labelled(
    work: Work,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<UploadChanges>> {
    let labels = params.read(|query| query.take_all("label"))?;
    work.run(Lane::Change, move |store| store.restore_labelled(&build, &labels)).await.map(Json)
}

//! Deleting, moving, checking and compacting builds.

use std::io::{self, BufReader};
use std::sync::Arc;

use arcsum_api::{BuildChange, BuildName, Compaction, Problem, Verification};
use arcsum_store::{Export, Horizon};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::described::{Binary, BuildPath};
use crate::admission::body::paced;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::extract::{Params, ToAdminister};
use crate::reply::Reply;

const CHUNK_BYTES: usize = 256 << 10;

/// Deletes a build and its journal.
#[utoipa::path(delete, path = "/v1/builds/{project}/{name}", params(BuildPath), security(("token" = ["admin"])),
    responses((status = 200, description = "Deleted", body = BuildChange)))]
pub(super) async fn delete(
    work: Work,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<BuildChange>> {
    params.none()?;
    work.run(Lane::Change, move |store| store.delete(&build)).await.map(Json)
}

/// The build's whole journal, as a stream that `/v1/import` takes.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/export", params(BuildPath), security(("token" = ["admin"])),
    responses((status = 200, description = "The export", body = Binary, content_type = "application/octet-stream")))]
pub(super) async fn export(work: Work, ToAdminister(build): ToAdminister, params: Params) -> Reply {
    params.none()?;
    let export = work.run(Lane::Export, move |store| store.export(&build)).await?;
    let export = Arc::new(Mutex::new(export));
    let first = next_chunk(&work, export.clone()).await?;
    // A failure part way breaks the connection, so that no client takes what it has for the whole.
    let rest = stream::try_unfold((work, export), async |(work, export)| {
        let chunk = next_chunk(&work, export.clone())
            .await
            .map_err(|failure| io::Error::other(failure.0))?;
        io::Result::Ok(chunk.map(|chunk| (chunk, (work, export))))
    });
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

async fn next_chunk(work: &Work, export: Arc<Mutex<Export>>) -> Reply<Option<Bytes>> {
    work.run(Lane::Export, move |_| export.lock().next_chunk()).await
}

/// Creates a build from an export.
#[utoipa::path(post, path = "/v1/import", security(("token" = ["admin"])),
    params(("as" = Option<String>, Query, description = "A name other than the exported one")),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Imported", body = BuildChange)))]
pub(super) async fn import(
    work: Work,
    caller: Caller,
    params: Params,
    body: Body,
) -> Reply<(StatusCode, Json<BuildChange>)> {
    caller.require(Scope::Admin, None)?;
    let new_name = params.read(|query| query.take::<BuildName>("as"))?;
    let input = SyncIoBridge::new(StreamReader::new(Box::pin(
        paced(body, work.app.body_timeout).map_err(io::Error::other),
    )));
    let imported = work.run_once(Lane::Job, move |store| {
        store.import(BufReader::with_capacity(CHUNK_BYTES, input), |exported| {
            let name = new_name.unwrap_or(exported);
            caller.require(Scope::Admin, Some(&name)).map(|()| name)
        })
    });
    Ok((StatusCode::CREATED, Json(imported.await?)))
}

/// Checks the journal, and compares the totals with a fresh fold.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/verify", params(BuildPath), security(("token" = ["admin"])),
    responses((status = 200, description = "What was found", body = Verification)))]
pub(super) async fn verify(
    work: Work,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<Verification>> {
    params.none()?;
    work.run(Lane::Job, move |store| store.verify(&build)).await.map(Json)
}

/// Folds old uploads into one record: all of them, unless a parameter says which.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/compact", security(("token" = ["admin"])),
    params(BuildPath, ("through" = Option<u64>, Query, description = "The last position to fold"), ("older_than" = Option<String>, Query, description = "An age, such as 30d")),
    responses((status = 200, description = "What was folded", body = Compaction)))]
pub(super) async fn compact(
    work: Work,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<Compaction>> {
    let horizon = match params
        .read(|query| Ok((query.take("through")?, query.take::<String>("older_than")?)))?
    {
        (Some(_), Some(_)) => {
            return Err(Problem::bad_request("give through or older_than, not both").into());
        }
        (None, Some(age)) => {
            Horizon::OlderThan(arcsum_api::parse_duration(&age).map_err(|cause| {
                Problem::bad_request(format!("the parameter older_than: {cause}"))
            })?)
        }
        (through, None) => Horizon::Through(through.unwrap_or(u64::MAX)),
    };
    work.run(Lane::Job, move |store| store.compact(&build, horizon)).await.map(Json)
}

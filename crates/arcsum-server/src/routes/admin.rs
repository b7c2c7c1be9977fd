//! Deleting, moving, checking and compacting builds.

use std::io::{self, BufReader, BufWriter};

use arcsum_api::{BuildChange, BuildName, Compaction, Problem, Verification};
use arcsum_store::Horizon;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::described::{Binary, BuildPath};
use crate::access::Caller;
use crate::app::Shared;
use crate::body::paced;
use crate::extract::{Params, ToAdminister};
use crate::reply::Reply;
use crate::tokens::Scope;

const CHUNK_BYTES: usize = 256 << 10;

/// Deletes a build and its journal.
#[utoipa::path(delete, path = "/v1/builds/{project}/{name}", params(BuildPath), security(("token" = ["admin"])),
    responses((status = 200, description = "Deleted", body = BuildChange)))]
pub(super) async fn delete(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<BuildChange>> {
    params.none()?;
    app.blocking(move |store| store.delete(&build)).await.map(Json)
}

/// The build's whole journal, as a stream that `/v1/import` takes.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/export", params(BuildPath), security(("token" = ["admin"])),
    responses((status = 200, description = "The export", body = Binary, content_type = "application/octet-stream")))]
pub(super) async fn export(
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply {
    params.none()?;
    let (reader, writer) = tokio::io::duplex(CHUNK_BYTES);
    let (opened, has_opened) = oneshot::channel();
    let writing = tokio::spawn(async move {
        let written = app.blocking(move |store| {
            let export = store.export(&build)?;
            let _ = opened.send(());
            export.write_to(BufWriter::with_capacity(CHUNK_BYTES, SyncIoBridge::new(writer)))
        });
        written.await
    });
    let outcome = async {
        writing.await.unwrap_or_else(|_| Err(Problem::bad_request("the server is stopping").into()))
    };
    if has_opened.await.is_err() {
        return outcome.await.map(IntoResponse::into_response);
    }
    // A failure part way breaks the connection, so that no client takes what it has for the whole.
    let ending = stream::once(outcome)
        .filter_map(async |outcome| outcome.err().map(|failure| Err(io::Error::other(failure.0))));
    let body = Body::from_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES).chain(ending));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

/// Creates a build from an export.
#[utoipa::path(post, path = "/v1/import", security(("token" = ["admin"])),
    params(("as" = Option<String>, Query, description = "A name other than the exported one")),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Imported", body = BuildChange)))]
pub(super) async fn import(
    State(app): Shared,
    caller: Caller,
    params: Params,
    body: Body,
) -> Reply<(StatusCode, Json<BuildChange>)> {
    caller.require(Scope::Admin, None)?;
    let new_name = params.read(|query| query.take::<BuildName>("as"))?;
    let input = SyncIoBridge::new(StreamReader::new(Box::pin(
        paced(body, app.body_timeout).map_err(io::Error::other),
    )));
    let imported = app.blocking(move |store| {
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
    State(app): Shared,
    ToAdminister(build): ToAdminister,
    params: Params,
) -> Reply<Json<Verification>> {
    params.none()?;
    app.blocking(move |store| store.verify(&build)).await.map(Json)
}

/// Folds old uploads into one record: all of them, unless a parameter says which.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/compact", security(("token" = ["admin"])),
    params(BuildPath, ("through" = Option<u64>, Query, description = "The last position to fold"), ("older_than" = Option<String>, Query, description = "An age, such as 30d")),
    responses((status = 200, description = "What was folded", body = Compaction)))]
pub(super) async fn compact(
    State(app): Shared,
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
    app.blocking(move |store| store.compact(&build, horizon)).await.map(Json)
}

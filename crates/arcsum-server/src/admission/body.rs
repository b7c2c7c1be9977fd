//! Reads request bodies within the limits on size, speed and bytes in flight.

use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{Code, FilePath, Limits, Problem, Unpacked, Unpacker, Wanted};
use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::admission::in_flight::{BodyMemory, busy};
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::header;

/// A body that averages less than this, once its grace is used up, is too slow.
const LEAST_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

/// The wait is short, since half-received bodies may each hold the memory that another needs.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

/// The body's chunks, ending in an error if it stalls for `patience` or only trickles.
pub(crate) fn paced(
    body: Body,
    patience: Duration,
) -> impl Stream<Item = Result<Bytes, Problem>> + Send {
    // Only time spent waiting counts, so the client is not blamed when the server reads slowly.
    futures_util::stream::try_unfold(
        (body.into_data_stream(), patience),
        move |(mut chunks, credit)| async move {
            let started = Instant::now();
            let too_slow = |_| {
                Problem::new(
                    Code::Timeout,
                    "the body came too slowly",
                    "send it again, or raise the server's --body-timeout",
                )
            };
            let Some(chunk) =
                timeout_at(started + credit, chunks.next()).await.map_err(too_slow)?
            else {
                return Ok(None);
            };
            let chunk =
                chunk.map_err(|_| Problem::bad_request("the body ended before it was complete"))?;
            let earned = Duration::from_secs_f64(chunk.len() as f64 / LEAST_BYTES_PER_SECOND);
            let credit = (credit.saturating_sub(started.elapsed()) + earned).min(patience);
            Ok(Some((chunk, (chunks, credit))))
        },
    )
}

/// A whole body, with its place in the budget.
pub(crate) struct Received {
    bytes: Bytes,
    memory: Mutex<BodyMemory>,
}

pub(crate) async fn receive(
    work: &Work,
    headers: &HeaderMap,
    body: Body,
) -> Result<Arc<Received>, Problem> {
    check_encoding(headers)?;
    let (app, declared) = (&work.app, body.size_hint().exact());
    let check_size = |size: u64| match app.store.limits().body_bytes {
        limit if size > limit => {
            Err(Problem::over_limit("the size of the body in bytes", limit, "max-body"))
        }
        _ => app.in_flight.check_possible(size),
    };
    check_size(declared.unwrap_or(0))?;
    let memory = Mutex::new(BodyMemory::new(
        app.in_flight.clone(),
        app.store.reservation(work.build.as_ref()),
    ));
    let (mut bytes, mut room) = (Vec::new(), 0);
    let mut chunks = std::pin::pin!(paced(body, app.body_timeout));
    while let Some(chunk) = chunks.next().await.transpose()? {
        let size = (bytes.len() + chunk.len()) as u64;
        check_size(size)?;
        if size > room {
            // Room grows with the bytes received, since anyone can declare a length and not send
            // it.
            let more =
                declared.map_or(size, |declared| declared.min(size + size / 4)).max(size) - room;
            let grow = || std::future::ready(memory.lock().grow(more));
            work.until_there_is_room(Lane::Upload, Instant::now() + WAIT_FOR_ROOM, grow).await?;
            room += more;
            bytes.try_reserve_exact(room as usize - bytes.len()).map_err(|_| busy())?;
        }
        bytes.extend_from_slice(&chunk);
    }
    app.metrics.received(bytes.len());
    Ok(Arc::new(Received { bytes: bytes.into(), memory }))
}

fn check_encoding(headers: &HeaderMap) -> Result<(), Problem> {
    // The header is only checked: the unpacker recognises these encodings from the bytes.
    let is_known = |coding: &str| {
        ["", "identity", "gzip", "x-gzip", "deflate", "zstd"]
            .iter()
            .any(|known| coding.trim().eq_ignore_ascii_case(known))
    };
    if let Some(coding) = header(headers, CONTENT_ENCODING)
        .and_then(|all| all.split(',').find(|coding| !is_known(coding)))
    {
        return Err(Problem::new(
            Code::UnsupportedEncoding,
            format!("the Content-Encoding {coding:?} is not supported"),
            "use gzip or zstd",
        ));
    }
    Ok(())
}

/// What unpacking a body has added to its memory, which is given back when this is dropped.
pub(crate) struct UnpackedMemory {
    body: Arc<Received>,
    bytes: u64,
}

impl UnpackedMemory {
    fn grow(&mut self, bytes: u64) -> Result<(), Problem> {
        self.body.memory.lock().grow(bytes).map(|()| self.bytes += bytes)
    }
}

impl Drop for UnpackedMemory {
    fn drop(&mut self) {
        self.body.memory.lock().shrink(self.bytes);
    }
}

impl Received {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The caller must hold the returned memory for as long as it holds any of the files.
    pub(crate) fn unpack(
        self: &Arc<Self>,
        wanted: Wanted,
        name: Option<&FilePath>,
        limits: &Limits,
    ) -> Result<(Unpacked, UnpackedMemory), Problem> {
        let (unnamed, mut memory) =
            (FilePath::new("(body)"), UnpackedMemory { body: self.clone(), bytes: 0 });
        let files = Unpacker::new(wanted, limits, &mut |bytes| memory.grow(bytes))
            .unpack(self.bytes.clone(), name.unwrap_or(&unnamed))?;
        let is_bare_notes = wanted == Wanted::Notes
            && files.files.iter().any(|file| {
                file.path == unnamed
                    && file.bytes.len() > 4
                    && matches!(&file.bytes[..4], b"oncg" | b"gcno")
            });
        if is_bare_notes {
            return Err(Problem::bad_request(
                "a bare notes file needs its name: add ?path=DIR/NAME.gcno",
            ));
        }
        Ok((files, memory))
    }
}

//! Reads request bodies within the limits on size, speed and bytes in flight.

use std::time::Duration;

use arcsum_api::{Code, FilePath, Limits, Problem, Unpacked, Unpacker, Wanted};
use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::access::header;
use crate::app::App;
use crate::budget::{Reservation, busy};

/// A body that averages less than this, once its grace is used up, is too slow.
const LEAST_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

/// The body's chunks, ending in an error if it stalls for `patience` or only trickles.
pub(crate) fn paced(
    body: Body,
    patience: Duration,
) -> impl Stream<Item = Result<Bytes, Problem>> + Send {
    // Only time spent waiting counts, so a reader that is slow itself does not blame the sender.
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
    reservation: Reservation,
}

pub(crate) async fn receive(
    app: &App,
    headers: &HeaderMap,
    body: Body,
) -> Result<Received, Problem> {
    // These are told from the bytes, like everything else about a body.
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
    let limit = app.store.limits().body_bytes;
    let mut reservation = Reservation::empty(app.budget.clone());
    let mut bytes = Vec::new();
    let mut make_room = |bytes: &mut Vec<u8>, more: u64| {
        let size = (bytes.len() as u64).saturating_add(more);
        if size > limit {
            return Err(Problem::over_limit("the size of the body in bytes", limit, "max-body"));
        }
        reservation.grow_to(size)?;
        bytes.try_reserve(usize::try_from(more).unwrap_or(usize::MAX)).map_err(|_| busy())
    };
    make_room(&mut bytes, body.size_hint().lower())?;
    let mut chunks = std::pin::pin!(paced(body, app.body_timeout));
    while let Some(chunk) = chunks.next().await.transpose()? {
        make_room(&mut bytes, chunk.len() as u64)?;
        bytes.extend_from_slice(&chunk);
    }
    app.metrics.received(bytes.len());
    Ok(Received { bytes: bytes.into(), reservation })
}

impl Received {
    /// The budget is held until `work` is done with the files.
    pub(crate) fn with_files<T>(
        mut self,
        wanted: Wanted,
        name: Option<&FilePath>,
        limits: &Limits,
        work: impl FnOnce(&Unpacked) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let unnamed = FilePath::new("(body)");
        let files = Unpacker::new(wanted, limits, &mut |bytes| self.reservation.grow(bytes))
            .unpack(self.bytes, name.unwrap_or(&unnamed))?;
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
        work(&files)
    }
}

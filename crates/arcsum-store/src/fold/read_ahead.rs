//! Unpacks and parses uploads on other cores, ahead of the fold that takes them in order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};

use arcsum_profile::Counts;
use bytes::Bytes;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::budget::BuildBudget;
use crate::error::Result;
use crate::index::Layouts;
use crate::journal::{Parts, RecordedUpload, Records};
use crate::schema::Meta;

/// The bytes of payloads and their content that are read ahead for each core. A larger upload is
/// unpacked in its turn, so that only one is in memory.
const BYTES_AHEAD: u64 = 1 << 20;

/// A record takes this much in the queue even if it has no content.
const LEAST_BYTES: u64 = 16 << 10;

/// This is not rayon's global pool, whose threads may be the very ones that wait for it. Where no
/// thread can be started, each upload is unpacked in its turn.
static UNPACKERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    ThreadPoolBuilder::new().num_threads(cores.min(8)).build().ok()
});

pub(super) struct ReadRecord {
    pub(super) meta: Meta,
    pub(super) payload: Bytes,
    bytes: u64,
    counts: Option<Receiver<Counts>>,
}

impl ReadRecord {
    /// `None` if the upload was not unpacked ahead. Any error recurs when the fold unpacks it.
    pub(super) fn counts(&self) -> Option<Counts> {
        self.counts.as_ref()?.recv().ok()
    }
}

/// Visits each of `positions` in turn. The uploads that are wanted are unpacked ahead.
pub(super) fn read_ahead(
    records: &dyn Records,
    positions: RangeInclusive<u64>,
    layouts: &Layouts,
    budget: &BuildBudget,
    is_wanted: impl Fn(RecordedUpload<'_>) -> bool,
    mut visit: impl FnMut(ReadRecord) -> Result<()>,
) -> Result<()> {
    let is_alone = positions.start() == positions.end();
    let pool = if is_alone { None } else { UNPACKERS.as_ref() };
    let most = BYTES_AHEAD * pool.map_or(0, ThreadPool::current_num_threads) as u64;
    let (mut queue, mut queued) = (VecDeque::<ReadRecord>::new(), 0);
    records.read(positions, Parts::All, &mut |position, record| {
        let meta = Meta::decode(&record.meta)?;
        let wanted = RecordedUpload::of(position, &meta).filter(|&recorded| is_wanted(recorded));
        let unpacked = wanted.map_or(0, |recorded| recorded.upload.unpacked_length());
        let bytes = unpacked
            .saturating_add(record.payload.len() as u64)
            .clamp(LEAST_BYTES, u32::MAX.into());
        let mut counts = None;
        if let Some((recorded, pool)) = wanted.zip(pool)
            && bytes <= most / 2
        {
            let (sender, receiver) = mpsc::sync_channel(1);
            let (upload, payload) = (recorded.upload.clone(), record.payload.clone());
            let (time, layouts, budget) = (meta.time, layouts.clone(), budget.clone());
            let unpack = move || {
                let recorded = RecordedUpload { position, time, upload: &upload };
                layouts.counts(recorded, &payload, &budget).map(|counts| sender.send(counts))
            };
            // A panic in the pool would end the daemon. This leaves it to the fold's own thread.
            pool.spawn_fifo(|| drop(catch_unwind(AssertUnwindSafe(unpack))));
            counts = Some(receiver);
        }
        queue.push_back(ReadRecord { meta, payload: record.payload, bytes, counts });
        queued += bytes;
        while let Some(first) = queue.pop_front_if(|_| queued > most) {
            queued -= first.bytes;
            visit(first)?;
        }
        Ok(())
    })?;
    queue.into_iter().try_for_each(visit)
}

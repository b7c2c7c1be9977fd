//! Unpacks and parses uploads on other cores, ahead of the fold that takes them in order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver};

use arcsum_profile::Increment;
use bytes::Bytes;

use super::addend::Addend;
use crate::budget::Account;
use crate::error::Result;
use crate::journal::{Parts, Placed, Records};
use crate::schema::Meta;

/// Of content, for each core. A larger upload is unpacked in its turn, so that there is only one in memory.
const BYTES_AHEAD: u64 = 1 << 20;

/// A record takes this much in the queue even if it has no content.
const LEAST_BYTES: u64 = 16 << 10;

pub(super) struct ReadRecord {
    pub(super) meta: Meta,
    pub(super) payload: Bytes,
    bytes: u64,
    increment: Option<Receiver<Increment>>,
}

impl ReadRecord {
    /// Whatever kept it from being made ahead shows when the payload is unpacked in its turn.
    pub(super) fn addend(&self) -> Addend {
        self.increment
            .as_ref()
            .and_then(|made| made.recv().ok())
            .map_or(Addend::Stored, Addend::Increment)
    }
}

/// Visits each of `positions` in turn. The uploads that are wanted are unpacked ahead.
pub(super) fn read_ahead(
    records: &dyn Records,
    positions: RangeInclusive<u64>,
    account: &Account,
    is_wanted: impl Fn(Placed<'_>) -> bool,
    mut visit: impl FnMut(ReadRecord) -> Result<()>,
) -> Result<()> {
    let most = BYTES_AHEAD * rayon::current_num_threads().min(8) as u64;
    let is_alone = positions.start() == positions.end();
    let (mut queue, mut queued) = (VecDeque::<ReadRecord>::new(), 0);
    records.read(positions, Parts::All, &mut |position, record| {
        let meta = Meta::decode(&record.meta)?;
        let wanted = Placed::of(position, &meta)
            .filter(|&placed| is_wanted(placed))
            .map(|placed| placed.upload);
        let bytes = wanted
            .map_or(record.payload.len() as u64, |upload| upload.content_length)
            .max(LEAST_BYTES);
        let increment = wanted.filter(|_| bytes <= most / 2 && !is_alone).map(|upload| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let (upload, payload, account) =
                (upload.clone(), record.payload.clone(), account.clone());
            // A panic in the pool would end the daemon. This leaves it to the fold's own thread.
            let make = AssertUnwindSafe(move || {
                upload.batch(&payload, &account).map(|batch| sender.send(Increment::of(&batch)))
            });
            rayon::spawn_fifo(|| drop(catch_unwind(make)));
            receiver
        });
        queue.push_back(ReadRecord { meta, payload: record.payload, bytes, increment });
        queued += bytes;
        while let Some(first) = queue.pop_front_if(|_| queued > most) {
            queued -= first.bytes;
            visit(first)?;
        }
        Ok(())
    })?;
    queue.into_iter().try_for_each(visit)
}

//! The one way in which records become totals. After an error, the totals are not to be used.

use arcsum_profile::Batch;

use super::filter::Filter;
use super::statistics::Sum;
use super::totals::Totals;
use crate::error::{Result, damaged};
use crate::index::{Base, LiveSnapshots};
use crate::journal::{Parts, Placed, Records, each_meta};
use crate::schema::{Meta, UploadMeta};

const METAS_AT_ONCE: u64 = 256;

/// Of so many metas. Beyond this, one read of all their payloads costs less.
const MOST_SINGLE_READS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    pub(crate) records: &'a dyn Records,
    pub(crate) filter: &'a Filter,
}

impl Replay<'_> {
    /// Where a fold starts: from the compacted total if there is one.
    pub(crate) fn start(self, base: Option<Base>) -> Result<Totals> {
        match base {
            None => Ok(Totals::default()),
            Some(base) if self.filter.skips_base => {
                Ok(Totals { position: base.through, ..Totals::default() })
            }
            Some(base) => Totals::from_payload(
                &self.records.read_one(base.position, Parts::All)?.payload,
                base.through,
            ),
        }
    }

    /// A whole fold, from the start up to `position`.
    pub(crate) fn through(self, base: Option<Base>, position: u64) -> Result<Totals> {
        let mut totals = self.start(base)?;
        self.advance(&mut totals, position).map(|()| totals)
    }

    /// Folds the records up to `position`.
    pub(crate) fn advance(self, totals: &mut Totals, position: u64) -> Result<()> {
        while self.filter.is_narrow() && totals.position < position {
            self.advance_by_metas(totals, position.min(totals.position + METAS_AT_ONCE))?;
        }
        self.advance_reading_all(totals, position)
    }

    fn advance_reading_all(self, totals: &mut Totals, position: u64) -> Result<()> {
        self.records.read(totals.position + 1..=position, Parts::All, &mut |_, record| {
            self.step(totals, &Meta::decode(&record.meta)?, |upload| upload.batch(&record.payload))
        })
    }

    /// Reads only the payloads that are needed, if those are few.
    fn advance_by_metas(self, totals: &mut Totals, position: u64) -> Result<()> {
        let mut admitted = Vec::new();
        each_meta(self.records, totals.position + 1..=position, |position, meta| {
            if Placed::of(position, &meta).is_some_and(|placed| self.filter.admits(placed)) {
                admitted.push((position, meta));
            }
            Ok(())
        })?;
        if admitted.len() > MOST_SINGLE_READS {
            return self.advance_reading_all(totals, position);
        }
        for (position, meta) in admitted {
            totals.position = position - 1;
            self.step(totals, &meta, |upload| {
                upload.batch(&self.records.read_one(position, Parts::All)?.payload)
            })?;
        }
        totals.position = position;
        Ok(())
    }

    /// Folds the next record. `batch` is asked for only if its counts are needed now.
    pub(crate) fn step(
        self,
        totals: &mut Totals,
        meta: &Meta,
        batch: impl FnOnce(&UploadMeta) -> Result<Batch>,
    ) -> Result<()> {
        totals.position += 1;
        let position = totals.position;
        let Some(placed @ Placed { upload, .. }) = Placed::of(position, meta) else {
            return Ok(());
        };
        let Some(weight) = self.filter.weight(placed) else { return Ok(()) };
        let Some(snapshot) = &upload.snapshot else {
            totals.profile.add(&batch(upload)?, weight).map_err(damaged)?;
            totals.count(
                position,
                meta.time,
                upload,
                Sum { uploads: 1, runs: upload.runs, counts: upload.counts },
            );
            return Ok(());
        };
        let live = totals.sources.entry(snapshot.source.clone()).or_default();
        // The stored verdict holds unless a snapshot before this one has been dropped or deselected.
        let reset = if live.positions().eq(snapshot.after.iter().copied()) {
            snapshot.reset
        } else {
            live.were_reset_before(&batch(upload)?, self.records)?
        };
        match live.advance(position, reset, upload.objects()) {
            Some(before_reset) => self.fold_snapshots(totals, &before_reset),
            None => Ok(()),
        }
    }

    /// Puts each source's live snapshot on top, in position order. No record can follow this.
    pub(crate) fn finish(self, mut totals: Totals) -> Result<Totals> {
        let mut sources: Vec<_> = std::mem::take(&mut totals.sources).into_values().collect();
        sources.sort_by_key(LiveSnapshots::newest);
        sources.iter().try_for_each(|live| self.fold_snapshots(&mut totals, live))?;
        Ok(totals)
    }

    /// The parts count as one upload, under the labels of the newest.
    fn fold_snapshots(self, totals: &mut Totals, live: &LiveSnapshots) -> Result<()> {
        let mut sum = Sum { uploads: 1, runs: 0, counts: 0 };
        for part in &live.parts {
            let (upload, batch) = part.load(self.records)?;
            let placed =
                Placed { position: part.position, time: upload.time, upload: &upload.meta };
            let weight = self.filter.weight(placed).unwrap_or(1);
            totals.profile.add(&batch, weight).map_err(damaged)?;
            sum.runs = sum.runs.max(batch.runs());
            sum.counts = sum.counts.saturating_add(batch.counts());
            totals.folded_snapshots.insert(part.position);
            if live.newest() == Some(part.position) {
                totals.count(part.position, upload.time, &upload.meta, sum);
            }
        }
        Ok(())
    }
}

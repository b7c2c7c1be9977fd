//! The fold of a journal. Ingest, recovery, undo, selection and compaction all go through it.

mod choice;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arcsum_api::SourceName;
use arcsum_profile::{Batch, Milestone, Profile};
use serde::{Deserialize, Serialize};

pub(crate) use self::choice::Choice;
use self::tally::Sum;
pub(crate) use self::tally::{Tally, dominates};
use crate::Result;
use crate::encoding::{compress, decode, decompress_whole, encode};
use crate::error::damaged;
use crate::journal::{Parts, Records};
use crate::ledger::Base;
use crate::record::{Event, Meta, RECORD_VERSION, UploadMeta};
use crate::snapshots::LiveSnapshots;

/// A compacted journal stores this, so it is part of journal format version 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) position: u64,
    pub(crate) profile: Profile,
    pub(crate) tally: Tally,
    /// Not yet in `profile`: top-N counters cannot be subtracted when a snapshot is replaced.
    sources: BTreeMap<SourceName, LiveSnapshots>,
    /// The positions of the snapshots that are in `profile`.
    pub(crate) folded_snapshots: BTreeSet<u64>,
    /// The profile after 1, 2, 4… uploads.
    pub(crate) milestones: Vec<Arc<Milestone>>,
}

impl Totals {
    /// Where a fold starts: from the compacted total if there is one.
    pub(crate) fn start(
        records: &dyn Records,
        base: Option<Base>,
        choice: &Choice,
    ) -> Result<Self> {
        match base {
            None => Ok(Self::default()),
            Some(base) if choice.skips_base => {
                Ok(Self { position: base.through, ..Self::default() })
            }
            Some(base) => {
                let payload = records.read_one(base.position, Parts::All)?.payload;
                let totals: Self = decode(RECORD_VERSION, &decompress_whole(&payload)?)?;
                let is_sound = totals.position == base.through && totals.profile.is_sound();
                Some(totals)
                    .filter(|_| is_sound)
                    .ok_or_else(|| damaged("the compacted total does not hold together"))
            }
        }
    }

    pub(crate) fn to_payload(&self) -> Result<Vec<u8>> {
        compress(&[&encode(RECORD_VERSION, self)?])
    }

    /// Folds the records up to `position`. After an error the totals are not to be used.
    pub(crate) fn advance(
        &mut self,
        records: &dyn Records,
        position: u64,
        choice: &Choice,
    ) -> Result<()> {
        records.read(self.position + 1..=position, Parts::All, &mut |_, record| {
            self.step(
                records,
                &Meta::decode(&record.meta)?,
                |upload| upload.batch(&record.payload),
                choice,
            )
        })
    }

    /// Folds the next record. `batch` is asked for only if its counts are needed now.
    pub(crate) fn step(
        &mut self,
        records: &dyn Records,
        meta: &Meta,
        batch: impl FnOnce(&UploadMeta) -> Result<Batch>,
        choice: &Choice,
    ) -> Result<()> {
        self.position += 1;
        let Event::Upload(upload) = &meta.event else { return Ok(()) };
        let Some(weight) = choice.weight(self.position, upload) else { return Ok(()) };
        let Some(snapshot) = &upload.snapshot else {
            self.profile.add(&batch(upload)?, weight).map_err(damaged)?;
            self.count(
                self.position,
                meta.time,
                upload,
                Sum { uploads: 1, runs: upload.runs, counts: upload.counts },
            );
            return Ok(());
        };
        let live = self.sources.entry(snapshot.source.clone()).or_default();
        // The stored verdict holds unless a snapshot before this one has been dropped or deselected.
        let reset = if live.positions().eq(snapshot.after.iter().copied()) {
            snapshot.reset
        } else {
            live.were_reset_before(&batch(upload)?, records)?
        };
        match live.advance(self.position, reset, upload.objects()) {
            Some(before_reset) => self.fold_snapshots(records, &before_reset, choice),
            None => Ok(()),
        }
    }

    /// Puts each source's live snapshot on top, in position order. No record can follow this.
    pub(crate) fn finish(mut self, records: &dyn Records, choice: &Choice) -> Result<Self> {
        let mut sources: Vec<_> = std::mem::take(&mut self.sources).into_values().collect();
        sources.sort_by_key(|live| live.positions().last());
        sources.iter().try_for_each(|live| self.fold_snapshots(records, live, choice))?;
        Ok(self)
    }

    pub(crate) fn live_snapshots(&self) -> impl Iterator<Item = u64> {
        self.sources.values().flat_map(LiveSnapshots::positions)
    }

    /// The parts count as one upload, under the labels of the newest.
    fn fold_snapshots(
        &mut self,
        records: &dyn Records,
        live: &LiveSnapshots,
        choice: &Choice,
    ) -> Result<()> {
        let (mut sum, mut newest) = (Sum { uploads: 1, runs: 0, counts: 0 }, None);
        for part in &live.parts {
            let (upload, batch) = part.load(records)?;
            self.profile
                .add(&batch, choice.weight(part.position, &upload.meta).unwrap_or(1))
                .map_err(damaged)?;
            (sum.runs, sum.counts) =
                (sum.runs.max(batch.runs()), sum.counts.saturating_add(batch.counts()));
            self.folded_snapshots.insert(part.position);
            newest = Some((part.position, upload));
        }
        if let Some((position, upload)) = newest {
            self.count(position, upload.time, &upload.meta, sum);
        }
        Ok(())
    }

    fn count(&mut self, position: u64, time: u64, upload: &UploadMeta, sum: Sum) {
        self.tally.count(position, time, upload, sum);
        if self.tally.all.uploads.is_power_of_two() {
            self.milestones.push(Arc::new(self.profile.milestone()));
        }
    }
}

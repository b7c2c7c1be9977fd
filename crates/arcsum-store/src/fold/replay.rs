//! The one way in which records become totals. After an error, the totals are not to be used.

use std::sync::Arc;

use arcsum_profile::Counts;
use bytes::Bytes;
use parking_lot::RwLock;

use super::concerns::UploadFacts;
use super::filter::Filter;
use super::read_ahead::read_ahead;
use super::statistics::{CountedUpload, Sum};
use super::totals::Totals;
use crate::budget::BuildBudget;
use crate::error::{Result, damaged};
use crate::index::{Base, Index, LatestSnapshots, Layouts, LoadedUpload};
use crate::journal::{Parts, RecordedUpload, Records, each_meta, each_upload};
use crate::schema::Meta;

const METAS_AT_ONCE: u64 = 256;

/// If more uploads than this are selected among `METAS_AT_ONCE` records, reading all their payloads at
/// once costs less than reading those one by one.
const MOST_SINGLE_READS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    pub(crate) records: &'a dyn Records,
    /// The index must have taken in every record that is folded.
    pub(crate) index: &'a RwLock<Index>,
    pub(crate) filter: &'a Filter,
    pub(crate) budget: &'a BuildBudget,
}

impl Replay<'_> {
    fn layouts(self) -> Layouts {
        self.index.read().history.layouts.clone()
    }

    /// Where a fold starts: from the compacted total if there is one.
    pub(crate) fn start(self, base: Option<Base>) -> Result<Totals> {
        let Some(Base { position, through }) = base else { return Ok(Totals::default()) };
        if self.filter.skips_base {
            return Ok(Totals { position: through, ..Totals::default() });
        }
        let record = self.records.read_one(position, Parts::All)?;
        let mut totals = Totals::from_payload(&record.payload, through)?;
        let Totals { statistics, folded_snapshots, .. } = &mut totals;
        each_upload(self.records, 1..=through, |recorded| {
            let is_folded =
                recorded.upload.snapshot.is_none() || folded_snapshots.contains(&recorded.position);
            if is_folded && self.filter.admits(recorded) {
                statistics.concerns.count(UploadFacts::of(recorded));
            }
        })?;
        Ok(totals)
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
        let is_wanted = |recorded: RecordedUpload<'_>| {
            recorded.upload.snapshot.is_none() && self.filter.admits(recorded)
        };
        read_ahead(
            self.records,
            totals.position + 1..=position,
            &self.layouts(),
            self.budget,
            is_wanted,
            |record| self.step(totals, &record.meta, record.counts(), &record.payload),
        )
    }

    /// Reads only the payloads that are needed, if those are few.
    fn advance_by_metas(self, totals: &mut Totals, position: u64) -> Result<()> {
        let (positions, mut admitted) = (totals.position + 1..=position, Vec::new());
        let mut visit = |position, meta| {
            if RecordedUpload::of(position, &meta)
                .is_some_and(|recorded| self.filter.admits(recorded))
            {
                admitted.push((position, meta));
            }
            Ok(())
        };
        match self.filter.candidates_within(&positions).filter(|few| few.len() <= MOST_SINGLE_READS)
        {
            Some(few) => {
                few.iter().try_for_each(|&at| each_meta(self.records, at..=at, &mut visit))?
            }
            None => each_meta(self.records, positions, visit)?,
        }
        if admitted.len() > MOST_SINGLE_READS {
            return self.advance_reading_all(totals, position);
        }
        for (position, meta) in admitted {
            totals.position = position - 1;
            self.step(totals, &meta, None, &self.records.read_one(position, Parts::All)?.payload)?;
        }
        totals.position = position;
        Ok(())
    }

    /// Folds the next record. An upload's `counts` are read from its payload unless they are given.
    pub(crate) fn step(
        self,
        totals: &mut Totals,
        meta: &Meta,
        counts: Option<Counts>,
        payload: &Bytes,
    ) -> Result<()> {
        totals.position += 1;
        let position = totals.position;
        let Some(recorded) = RecordedUpload::of(position, meta) else { return Ok(()) };
        let Some(weight) = self.filter.weight(recorded) else { return Ok(()) };
        let upload = recorded.upload;
        let read = || self.layouts().counts(recorded, payload, self.budget);
        let counts = || counts.map_or_else(read, Ok);
        let Some(snapshot) = &upload.snapshot else {
            totals.profile.add(&counts()?, weight).map_err(damaged)?;
            let sum = Sum { uploads: 1, runs: upload.runs, counts: upload.counts };
            Self::count(totals, &CountedUpload::of(recorded, sum));
            return Ok(());
        };
        let latest = totals.senders.entry(snapshot.sender.clone()).or_default();
        // The stored `reset` holds unless an earlier snapshot has been dropped or is not selected.
        let reset = if latest.positions().eq(snapshot.after.iter().copied()) {
            snapshot.reset
        } else {
            latest.were_reset_before(&counts()?, self.records, &self.layouts(), self.budget)?
        };
        match latest.advance(position, reset, upload.objects()) {
            Some(before_reset) => self.fold_snapshots(totals, &before_reset),
            None => Ok(()),
        }
    }

    fn count(totals: &mut Totals, upload: &CountedUpload<'_>) {
        totals.statistics.count(upload);
        if totals.statistics.all.uploads.is_power_of_two() {
            totals.milestones.push(Arc::new(totals.profile.milestone()));
        }
    }

    pub(super) fn fold_snapshots(
        self,
        totals: &mut Totals,
        latest: &LatestSnapshots,
    ) -> Result<()> {
        let add = |counts: &Counts, weight| totals.profile.add(counts, weight).map_err(damaged);
        if let Some(counted) = self.each_part(latest, add)? {
            totals.folded_snapshots.extend(latest.positions());
            Self::count(totals, &counted);
        }
        Ok(())
    }

    /// Visits the counts and weight of each of a sender's latest snapshots. Together they count as one
    /// upload with the labels of the newest, which is returned.
    pub(super) fn each_part(
        self,
        latest: &LatestSnapshots,
        mut visit: impl FnMut(&Counts, u64) -> Result<()>,
    ) -> Result<Option<CountedUpload<'static>>> {
        let (mut sum, mut counted) = (Sum { uploads: 1, runs: 0, counts: 0 }, None);
        for part in latest.parts.iter() {
            let LoadedUpload { upload, counts } =
                part.load(self.records, &self.layouts(), self.budget)?;
            let recorded = upload.recorded();
            visit(&counts, self.filter.weight(recorded).unwrap_or(1))?;
            sum.runs = sum.runs.max(counts.runs());
            sum.counts = sum.counts.saturating_add(counts.counts());
            counted = Some(CountedUpload::of(recorded, sum).into_owned());
        }
        Ok(counted)
    }
}

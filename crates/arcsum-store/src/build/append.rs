//! Adding records to a build: first to its journal, then to its index, then to its totals.

use arcsum_profile::Counts;
use bytes::Bytes;
use parking_lot::RwLockReadGuard;

use super::loaded::Build;
use crate::budget::BuildBudget;
use crate::cache::LargeValues;
use crate::error::Result;
use crate::fold::Filter;
use crate::index::{Index, ParsedRecord};
use crate::journal::Writer;
use crate::schema::{Event, Meta, RawRecord};

/// A writer folds at most this many records that it did not write. More are left to readers and to
/// maintenance, so that uploads go on during a refold.
const MOST_LAG: u64 = 256;

pub(crate) struct NewRecord {
    meta: Meta,
    payload: Bytes,
    counts: Option<Counts>,
}

impl NewRecord {
    pub(crate) fn new(event: Event, payload: Bytes) -> Self {
        Self { meta: Meta::now(event), payload, counts: None }
    }

    /// Attaches an upload's counts, so that the fold need not decode them again.
    pub(crate) fn with(self, counts: Counts) -> Self {
        Self { counts: Some(counts), ..self }
    }

    pub(crate) fn to_raw(&self) -> Result<RawRecord> {
        self.meta.with_payload(self.payload.clone())
    }
}

/// A build whose journal is locked and whose index is at the journal's head. Whatever is decided
/// from that index still holds when it is appended.
pub(crate) struct Locked<'a> {
    build: &'a Build,
    pub(crate) writer: Box<dyn Writer + 'a>,
}

impl Locked<'_> {
    pub(crate) fn index(&self) -> RwLockReadGuard<'_, Index> {
        self.build.index.read()
    }

    pub(crate) fn budget(&self) -> &BuildBudget {
        &self.build.budget
    }

    /// Returns once the records are durable.
    pub(crate) fn append(self, records: Vec<NewRecord>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let (build, first) = (self.build, self.writer.head() + 1);
        let (mut parsed, mut raw) = (Vec::new(), Vec::new());
        for record in &records {
            let bytes = record.to_raw()?;
            let (fingerprint, payload) = (bytes.fingerprint(), || Ok(record.payload.clone()));
            parsed.push(ParsedRecord::new(&record.meta, fingerprint, payload, &build.budget)?);
            raw.push(bytes);
        }
        self.writer.append(&raw)?;
        build.take_in(first, parsed)?;
        // The records are durable, so a failure to fold them is no reason to refuse them.
        let _ = build.watch(build.fold_new(first, records));
        Ok(())
    }
}

impl Build {
    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        let writer = self.journal.lock()?;
        self.catch_up_from(self.reached(), &*writer, writer.head())?;
        Ok(Locked { build: self, writer })
    }

    fn fold_new(&self, first: u64, records: Vec<NewRecord>) -> Result<()> {
        let Some(mut slot) = self.running.try_lock() else { return Ok(()) };
        let last_toggle = self.index.read().history.last_toggle();
        let usable = slot.as_ref().filter(|running| running.last_toggle == last_toggle);
        let reached = usable.map_or(0, |running| running.totals.position);
        if reached >= first || first - reached > MOST_LAG || last_toggle >= first {
            return Ok(());
        }
        if reached + 1 < first || reached == 0 {
            if self.folding_claim.lock().held_by_another {
                return Ok(());
            }
            // Another thread may have moved the index on, or a compacted total may end later.
            let (totals, _) =
                self.fold_to_index(&mut slot, LargeValues::default(), first - 1 - reached)?;
            if totals.position + 1 != first {
                return Ok(());
            }
        }
        let Some(mut running) = slot.take_if(|running| running.last_toggle == last_toggle) else {
            return Ok(());
        };
        let filter = Filter::default();
        for NewRecord { meta, payload, counts } in records {
            self.replay(&filter).step(&mut running.totals, &meta, counts, &payload)?;
        }
        self.footprint.lock().follow_totals(&running.totals);
        *slot = Some(running);
        Ok(())
    }
}

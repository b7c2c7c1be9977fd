//! Keeps a build's running totals up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_profile::Catalog;

use super::loaded::Build;
use super::saved::RunningTotals;
use crate::cache::{Key, LargeValues, Update};
use crate::error::Result;
use crate::fold::{Filter, Replay, SavedTotals, Totals};
use crate::index::Base;

/// Saving pauses after a failure, since on a full disk each try would briefly take the last room.
const PAUSE_AFTER_FAILED_SAVE: Duration = Duration::from_secs(60);

/// Totals without the latest snapshots on top, and the catalog of their position.
pub(crate) struct Fold {
    pub(crate) totals: Totals,
    pub(super) catalog: Arc<Catalog>,
}

impl Build {
    pub(crate) fn replay<'a>(&'a self, filter: &'a Filter) -> Replay<'a> {
        Replay { records: &*self.journal, index: &self.index, filter, budget: &self.budget }
    }

    /// Brings the totals in `slot` towards the index, by at most `most_records`. After a drop or a
    /// restore it starts from saved ones. Returns them with the index's catalog.
    pub(super) fn fold_to_index<'a>(
        &self,
        slot: &'a mut Option<RunningTotals>,
        values: LargeValues,
        most_records: u64,
    ) -> Result<(&'a Totals, Arc<Catalog>)> {
        let index = self.index.read();
        let history = &index.history;
        let (position, last_toggle, base) = (history.position, history.last_toggle(), history.base);
        let (filter, catalog) = (Filter::all_but(history.dropped.clone()), index.catalog.clone());
        drop(index);
        slot.take_if(|running| running.last_toggle != last_toggle);
        let is_current = slot.as_ref().is_some_and(|running| running.totals.position == position);
        let _folding = self.budget.reserve(if is_current { 0 } else { self.bytes_to_fold() })?;
        let saved = SavedTotals::new(self.replay(&filter), values, position);
        let mut totals = match slot.take() {
            Some(RunningTotals { totals, .. }) => {
                saved.shortcut(totals.position, position)?.unwrap_or(totals)
            }
            None => saved.start(base, position)?,
        };
        let end = position.min(totals.position.saturating_add(most_records));
        saved.advance(&mut totals, end)?;
        if !is_current {
            self.footprint.lock().measure_totals(&totals);
        }
        Ok((&slot.insert(RunningTotals { last_toggle, totals }).totals, catalog))
    }

    /// The fold of all uploads that count.
    pub(crate) fn current_fold(&self) -> Result<Fold> {
        let mut slot = self.running.lock();
        let (totals, catalog) = self.fold_to_index(&mut slot, self.saved_totals(), u64::MAX)?;
        Ok(Fold { totals: totals.clone(), catalog })
    }

    /// Folds from the saved totals, as a daemon without running ones would. `filter` must leave out
    /// only the dropped uploads.
    pub(crate) fn fold_from_saved(
        &self,
        filter: &Filter,
        base: Option<Base>,
        position: u64,
    ) -> Result<Totals> {
        let saved = SavedTotals::new(self.replay(filter), self.saved_totals(), position);
        let mut totals = saved.start(base, position)?;
        self.replay(filter).advance(&mut totals, position)?;
        Ok(totals)
    }

    /// Folds what is outstanding for about `time`, unless a read is doing so. Returns whether it
    /// finished.
    pub(super) fn fold_for(&self, time: Duration) -> Result<bool> {
        const RECORDS_AT_ONCE: u64 = 128;
        let (started, position) = (Instant::now(), self.position());
        let Some(mut slot) = self.running.try_lock_for(time) else { return Ok(false) };
        loop {
            let (totals, _) =
                self.fold_to_index(&mut slot, self.saved_totals(), RECORDS_AT_ONCE)?;
            if totals.position >= position {
                self.footprint.lock().measure_totals(totals);
                return Ok(true);
            } else if started.elapsed() >= time {
                return Ok(false);
            }
        }
    }

    pub(crate) fn bytes_to_fold(&self) -> u64 {
        self.footprint.lock().bytes_to_fold()
    }

    pub(super) fn saved_totals(&self) -> LargeValues {
        match self.journal.sharing() {
            Some(sharing) => LargeValues::new(sharing.blobs(self.reached())),
            None => self.cache.files(self.journal.id()),
        }
    }

    /// Whether this daemon should fold ahead of reads. Of several daemons, only one does.
    pub(super) fn should_fold_ahead(&self) -> bool {
        let Some(sharing) = self.journal.sharing() else { return true };
        let before = *self.folding_claim.lock();
        let folding_claim = before.renewed(sharing);
        *self.folding_claim.lock() = folding_claim;
        !folding_claim.held_by_another
    }

    /// Writers leave this to maintenance, so that no acknowledgement waits for it.
    pub(crate) fn save_totals_if_due(&self) -> Result<()> {
        let mut saved = self.saved.lock();
        if saved.totals_failed_at.is_some_and(|time| time.elapsed() < PAUSE_AFTER_FAILED_SAVE) {
            return Ok(());
        }
        let Some(running) = self.running.try_lock().and_then(|slot| slot.clone()) else {
            return Ok(());
        };
        if running.totals.position == saved.totals_considered {
            return Ok(());
        }
        let _saving = self.budget.reserve(self.bytes_to_fold())?;
        let filter = Filter::all_but(self.index.read().history.dropped_at(running.last_toggle));
        let values = SavedTotals::new(self.replay(&filter), self.saved_totals(), self.position());
        if values.save_if_due(&running.totals)? {
            saved.totals_considered = running.totals.position;
        } else {
            saved.totals_failed_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Throws the running totals away, to be folded afresh.
    pub(crate) fn discard_totals(&self) {
        // The locks stop others from saving the totals again, or resuming from their files, meanwhile.
        let mut saved = self.saved.lock();
        let (mut sender_stacks, mut running) = (self.sender_stacks.lock(), self.running.lock());
        (*running, *sender_stacks) = Default::default();
        self.saved_totals().clear();
        let mut update = Update::of(self.journal.id());
        update.remove(Key::Checkpoint);
        self.cache.write(update);
        *self.views.lock() = Default::default();
        *self.selections.lock() = Default::default();
        saved.forget_totals();
    }
}

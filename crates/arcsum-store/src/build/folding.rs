//! Keeps a build's running totals up to date, and makes its views.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_api::{BuildSummary, Code, Selection};
use arcsum_profile::Catalog;

use super::loaded::Build;
use super::saved::Running;
use super::view::View;
use crate::cache::CacheFiles;
use crate::error::{Result, bad_request, refused};
use crate::fold::{Filter, Replay, SavedTotals, SelectedFold, Totals};
use crate::index::{Base, read_catalog};

/// On a full disk every try would take what room is left, for a moment.
const PAUSE_AFTER_FAILED_SAVE: Duration = Duration::from_secs(60);

/// Totals without the live snapshots on top, and what they go with.
pub(crate) struct Fold {
    pub(crate) totals: Totals,
    catalog: Arc<Catalog>,
    filter: Filter,
}

/// What a fold to some position needs from the index.
struct AsOf {
    base: Option<Base>,
    dropped: BTreeSet<u64>,
    catalog: Arc<Catalog>,
}

impl Build {
    pub(crate) fn replay<'a>(&'a self, filter: &'a Filter) -> Replay<'a> {
        Replay { records: &*self.journal, filter }
    }

    /// Brings the totals in `slot` up to the index, from saved ones if an upload was dropped or restored.
    /// Returns them with the catalog of that position.
    pub(super) fn fold_to_index<'a>(
        &self,
        slot: &'a mut Option<Running>,
        files: CacheFiles,
    ) -> Result<(&'a Totals, Arc<Catalog>)> {
        let index = self.index.read();
        let history = &index.history;
        let (position, last_toggle, base) = (history.position, history.last_toggle(), history.base);
        let (filter, catalog) = (Filter::all_but(history.dropped.clone()), index.catalog.clone());
        drop(index);
        let saved = SavedTotals::new(self.replay(&filter), files, position);
        let mut totals = match slot.take().filter(|running| running.last_toggle == last_toggle) {
            Some(running) => running.totals,
            None => saved.start(base, position)?,
        };
        saved.advance(&mut totals, position)?;
        Ok((&slot.insert(Running { last_toggle, totals }).totals, catalog))
    }

    /// The fold of all uploads that count.
    pub(crate) fn current_fold(&self) -> Result<Fold> {
        let mut slot = self.running.lock();
        let (totals, catalog) = self.fold_to_index(&mut slot, self.cache_files())?;
        Ok(Fold { totals: totals.clone(), catalog, filter: Filter::default() })
    }

    /// Has every upload that was acknowledged before the call.
    pub(crate) fn view(&self, selection: &Selection) -> Result<Arc<View>> {
        self.catch_up()?;
        let head = self.position();
        let position = selection.at.unwrap_or(head);
        if !(1..=head).contains(&position) {
            return Err(bad_request(format!(
                "there is no position {position}: {} runs from 1 to {head}",
                self.name
            )));
        }
        let mut rest = selection.clone();
        rest.at = None;
        rest.fix_ages();
        let has_age = (rest.since, rest.until) != (selection.since, selection.until);
        let is_plain = rest == Selection::default() && position == head;
        if let Some(view) = self.views.lock().find(&rest, position) {
            return Ok(view);
        }
        let Fold { totals, catalog, filter } =
            match is_plain.then(|| self.current_fold()).transpose()? {
                // Uploads may have come meanwhile, and then a pinned position has been passed.
                Some(fold) if selection.at.is_none_or(|at| at == fold.totals.position) => fold,
                _ if rest == Selection::default() => self.fold_all_at(position)?,
                // An age means another time at each read, so its fold is of no use to the next.
                _ if has_age => self.fold_selection(&rest, selection.at, &mut None)?,
                _ => {
                    let slot = self.selections.lock().slot(&rest);
                    // Equal reads wait here, and then find the work done.
                    self.fold_selection(&rest, selection.at, &mut slot.lock())?
                }
            };
        let view =
            Arc::new(View::new(rest, self.replay(&filter).finish(totals)?, catalog, &filter));
        let mut views = self.views.lock();
        *if is_plain { &mut views.plain } else { &mut views.selected } = Some(view.clone());
        Ok(view)
    }

    fn as_of(&self, position: u64) -> Result<AsOf> {
        let index = self.index.read();
        let history = &index.history;
        let (base, through, dropped) =
            (history.base, history.compacted_through(), history.dropped_at(position));
        let earliest = through.max(history.last_toggle_within(through));
        let notes_then: Vec<_> =
            history.notes_records.iter().copied().filter(|&at| at <= position).collect();
        let catalog =
            (notes_then.len() == history.notes_records.len()).then(|| index.catalog.clone());
        drop(index);
        if position < earliest {
            return Err(refused(
                Code::Compacted,
                format!(
                    "position {position} has been compacted away; the earliest that {} can give is {earliest}",
                    self.name
                ),
                "ask for a later position, or import a backup from before the compaction",
            ));
        }
        let catalog = catalog.map_or_else(|| read_catalog(&*self.journal, &notes_then), Ok)?;
        Ok(AsOf { base, dropped, catalog })
    }

    /// Like the next, it holds up no upload and no other read.
    fn fold_all_at(&self, position: u64) -> Result<Fold> {
        let AsOf { base, dropped, catalog } = self.as_of(position)?;
        let filter = Filter::all_but(dropped);
        let saved = SavedTotals::new(self.replay(&filter), self.cache_files(), self.position());
        let mut totals = saved.start(base, position)?;
        saved.advance(&mut totals, position)?;
        Ok(Fold { totals, catalog, filter })
    }

    /// `slot` keeps the fold that has come furthest.
    fn fold_selection(
        &self,
        selection: &Selection,
        at: Option<u64>,
        slot: &mut Option<SelectedFold>,
    ) -> Result<Fold> {
        let position = at.unwrap_or_else(|| self.position());
        let AsOf { base, dropped, catalog } = self.as_of(position)?;
        let earlier = slot.take_if(|fold| fold.totals.position <= position);
        let fold =
            SelectedFold::through(earlier, selection, dropped, &*self.journal, base, position)?;
        let (totals, filter) = (fold.totals.clone(), fold.filter.clone());
        slot.get_or_insert(fold);
        Ok(Fold { totals, catalog, filter })
    }

    fn cache_files(&self) -> CacheFiles {
        self.cache.files(self.journal.id())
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
        let filter = Filter::all_but(self.index.read().history.dropped_at(running.last_toggle));
        let files = SavedTotals::new(self.replay(&filter), self.cache_files(), self.position());
        saved.totals_failed_at = (!files.save_if_due(&running.totals)?).then(Instant::now);
        Ok(())
    }

    pub(crate) fn summary(&self, view: &View) -> BuildSummary {
        view.summary(self.name.clone(), self.index.read().history.labels.clone())
    }

    /// Throws the running totals away, to be folded afresh.
    pub(crate) fn discard_totals(&self) {
        // Under both locks, so that nothing saves them again or resumes from their files meanwhile.
        let mut saved = self.saved.lock();
        let mut running = self.running.lock();
        *running = None;
        self.cache_files().clear();
        *self.views.lock() = Default::default();
        *self.selections.lock() = Default::default();
        saved.forget_totals();
    }
}

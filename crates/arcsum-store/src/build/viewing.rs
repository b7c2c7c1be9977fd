//! Makes a build's views, from its running totals or from a fold of their own.

use std::collections::BTreeSet;
use std::sync::Arc;

use arcsum_api::{BuildSummary, Code, File, Label, ObjectPath, Selection};
use arcsum_coverage::SourceFile;
use arcsum_profile::Catalog;
use parking_lot::{MappedMutexGuard, MutexGuard};

use super::cached::{CachedFold, FoldSlot};
use super::doubled::Doubled;
use super::folding::Fold;
use super::loaded::Build;
use super::run_lines::RunLines;
use super::view::View;
use crate::budget::Reservation;
use crate::error::{Result, bad_request, refused};
use crate::fold::{Filter, SavedTotals, SelectedFold, SenderStacks};
use crate::index::{Base, read_catalog, read_notes_files};
use crate::journal::each_upload;

/// A selection that has been folded. Until this is dropped, reads of [`Self::selection`] start from
/// that fold, however many others come between.
pub struct Folded {
    selection: Selection,
    _view: Arc<View>,
    _slot: Option<FoldSlot>,
    _build: Arc<Build>,
}

impl Folded {
    pub(crate) fn new(build: &Arc<Build>, selection: &Selection) -> Result<Self> {
        let (mut fixed, slot) = build.fixed_with_slot(selection);
        fixed.at = selection.at;
        Ok(Self {
            _view: build.view(&fixed)?,
            selection: fixed,
            _slot: slot,
            _build: build.clone(),
        })
    }

    /// The selection, with its ages turned into the times that they stood for.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }
}

/// What a fold to some position needs from the index.
struct AsOf {
    base: Option<Base>,
    dropped: BTreeSet<u64>,
    catalog: Arc<Catalog>,
    /// The reservation for the catalog, if it had to be read anew.
    memory: Reservation,
}

impl Build {
    /// The view has every selected upload that was acknowledged before the call.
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
        let (fixed, slot) = self.fixed_with_slot(selection);
        if let Some(view) = self.views.lock().find(&fixed, position) {
            return Ok(view);
        }
        if let Some(slot) = slot {
            return self.view_of_selection(&fixed, selection.at, &mut slot.lock());
        }
        match (position == head).then(|| self.view_of_all()).transpose()? {
            // Uploads may have come meanwhile, and then a pinned position has been passed.
            Some(view) if selection.at.is_none_or(|at| at == view.position()) => Ok(view),
            _ => self.view_of_all_at(position),
        }
    }

    /// Returns the selection without its position and with its ages turned into times. Unless it takes
    /// all uploads, the slot for its cached fold comes too.
    fn fixed_with_slot(&self, selection: &Selection) -> (Selection, Option<FoldSlot>) {
        let mut fixed = selection.clone();
        fixed.at = None;
        fixed.fix_ages();
        let has_age = (fixed.since, fixed.until) != (selection.since, selection.until);
        let slot =
            (fixed != Selection::default()).then(|| self.selections.lock().slot(&fixed, has_age));
        (fixed, slot)
    }

    fn view_of_all(&self) -> Result<Arc<View>> {
        // Equal reads wait here, and then find the work done.
        let mut sender_stacks = self.sender_stacks.lock();
        let position = self.position();
        if let Some(view) = self.views.lock().find(&Selection::default(), position) {
            return Ok(view);
        }
        self.views.lock().last(true).take();
        let fold = self.current_fold()?;
        let memory = self.budget.reserve(self.profile_bytes())?;
        self.finish(fold, &Filter::default(), &mut sender_stacks, memory, true)
    }

    /// Folds apart from the running totals, and so holds up no upload and no other read.
    fn view_of_all_at(&self, position: u64) -> Result<Arc<View>> {
        let AsOf { base, dropped, catalog, mut memory } = self.as_of(position)?;
        memory.add(self.bytes_to_fold())?;
        let filter = Filter::all_but(dropped);
        let saved = SavedTotals::new(self.replay(&filter), self.saved_totals(), self.position());
        let mut totals = saved.start(base, position)?;
        saved.advance(&mut totals, position)?;
        self.finish(Fold { totals, catalog }, &filter, &mut SenderStacks::default(), memory, false)
    }

    fn view_of_selection(
        &self,
        selection: &Selection,
        at: Option<u64>,
        cached: &mut CachedFold,
    ) -> Result<Arc<View>> {
        let position = at.unwrap_or_else(|| self.position());
        if let Some(view) = self.views.lock().find(selection, position) {
            return Ok(view);
        }
        let AsOf { base, dropped, catalog, mut memory } = self.as_of(position)?;
        memory.add(self.profile_bytes())?;
        if cached.memory.is_none() {
            cached.memory = Some(self.budget.reserve(self.profile_bytes())?);
        }
        let mut candidates = None;
        if !selection.labels.is_empty() {
            self.read_ids()?;
            candidates = Some(self.index.read().ids.maybe_labelled(&selection.labels));
        }
        let wanted = Filter::selecting(selection.clone(), dropped, candidates);
        let earlier = cached.fold.take_if(|fold| fold.totals.position <= position);
        let fold = SelectedFold::through(earlier, self.replay(&wanted), base, position)?;
        let (totals, filter) = (fold.totals.clone(), fold.filter.clone());
        cached.memory.iter_mut().for_each(|memory| memory.set(totals.memory()));
        cached.fold.get_or_insert(fold);
        self.finish(Fold { totals, catalog }, &filter, &mut cached.sender_stacks, memory, false)
    }

    fn finish(
        &self,
        Fold { totals, catalog }: Fold,
        filter: &Filter,
        sender_stacks: &mut SenderStacks,
        memory: Reservation,
        is_plain: bool,
    ) -> Result<Arc<View>> {
        let finished = sender_stacks.finish(self.replay(filter), totals)?;
        let doubled = Doubled::find(self, &filter.selection, finished.totals.position)?;
        let view = Arc::new(View::new(finished, catalog, filter, doubled, memory));
        self.views.lock().insert(&view, is_plain);
        Ok(view)
    }

    fn as_of(&self, position: u64) -> Result<AsOf> {
        let index = self.index.read();
        let history = &index.history;
        let (base, through, dropped) =
            (history.base, history.compacted_through(), history.dropped_at(position));
        let earliest = through.max(history.last_toggle_within(through));
        let notes_then = history.notes_records_through(position);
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
        let mut memory = self.budget.empty();
        let catalog =
            catalog.map_or_else(|| read_catalog(&*self.journal, &notes_then, &mut memory), Ok)?;
        Ok(AsOf { base, dropped, catalog, memory })
    }

    /// The notes of `view`'s objects that are wanted. They are bulky and seldom needed, so they are
    /// read from the journal each time.
    pub(crate) fn notes_files(
        &self,
        view: &View,
        is_wanted: impl Fn(&ObjectPath) -> bool,
    ) -> Result<Vec<File>> {
        let positions = self.index.read().history.notes_records_through(view.position());
        read_notes_files(&*self.journal, &positions, &view.catalog, is_wanted, &self.budget)
    }

    /// The source files as of the view's position, sorted by path. `memory` grows by what they take.
    pub(crate) fn sources(&self, view: &View, memory: &mut Reservation) -> Result<Vec<SourceFile>> {
        let positions = self.index.read().history.notes_records_through(view.position());
        self.source_records.read(&*self.journal, &positions, memory)
    }

    /// The lines that each upload ran, up to the journal's head. Concurrent requests wait here, and
    /// then find the work done.
    pub(crate) fn run_lines(&self) -> Result<MappedMutexGuard<'_, RunLines>> {
        self.catch_up()?;
        let mut cached = self.run_lines.lock();
        let index = self.index.read();
        let (head, notes_records, catalog) =
            (index.history.position, index.history.notes_records.clone(), index.catalog.clone());
        let layouts = index.history.layouts.clone();
        drop(index);
        let earlier =
            cached.take().filter(|earlier| Some(&earlier.notes_position) == notes_records.last());
        let mut lines =
            earlier.map_or_else(|| RunLines::new(self, &notes_records, &catalog), Ok)?;
        lines.advance(
            &*self.journal,
            head,
            &catalog,
            &layouts,
            &self.cache.files(self.journal.id()),
        )?;
        Ok(MutexGuard::map(cached, |cached| cached.insert(lines)))
    }

    /// Those of `labels` that no upload of `view` has.
    pub(crate) fn missing_labels<'a>(
        &self,
        view: &View,
        labels: &'a [Label],
    ) -> Result<Vec<&'a Label>> {
        let statistics = view.statistics();
        let mut missing: Vec<_> =
            labels.iter().filter(|label| statistics.has_label(label) != Some(true)).collect();
        if missing.iter().any(|label| statistics.has_label(label).is_none()) {
            let position = view.position();
            let dropped = self.index.read().history.dropped_at(position);
            let filter = Filter::selecting(view.selection.clone(), dropped, None);
            each_upload(&*self.journal, 1..=position, |recorded| {
                missing.retain(|label| {
                    !(label.is_in(&recorded.upload.labels) && filter.admits(recorded))
                });
            })?;
        }
        Ok(missing)
    }

    fn profile_bytes(&self) -> u64 {
        self.footprint.lock().profile_bytes()
    }

    pub(crate) fn summary(&self, view: &View) -> BuildSummary {
        view.summary(self.name.clone(), &self.index.read().history)
    }

    /// Drops the caches of reads, which only save time.
    pub(super) fn forget_reads(&self) {
        let mut views = self.views.lock();
        let forgotten = [views.last(true).take(), views.last(false).take()];
        drop(views);
        drop(forgotten);
        self.selections.lock().forget_unused();
        self.run_lines.try_lock().map(|mut cached| cached.take());
        if let Some(mut sender_stacks) = self.sender_stacks.try_lock() {
            *sender_stacks = SenderStacks::default();
        }
    }
}

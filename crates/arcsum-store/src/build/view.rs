//! The profile at one position, for readers. What they work out from it is kept with it.

use std::sync::{Arc, OnceLock};

use arcsum_api::{
    BalanceWeight, Code, ConvergencePoint, FunctionInfo, ObjectInfo, Problem, Selection, Warning,
};
use arcsum_profile::{Catalog, Entry};
use parking_lot::Mutex;

use super::{Build, Folded};
use crate::Result;
use crate::books::read_catalog;
use crate::fold::{Choice, Totals};
use crate::ops::Rendition;

pub(crate) struct View {
    selection: Selection,
    pub(crate) totals: Totals,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) balance: Vec<BalanceWeight>,
    pub(crate) warnings: Vec<Warning>,
    /// The last made without files, and the last made with them.
    pub(crate) renditions: Mutex<[Option<Arc<Rendition>>; 2]>,
    convergence: OnceLock<Vec<ConvergencePoint>>,
    /// In each pair, the part that an overview needs, and the whole, which costs far more.
    functions: [OnceLock<Vec<FunctionInfo>>; 2],
    objects: [OnceLock<Vec<ObjectInfo>>; 2],
}

impl View {
    pub(crate) fn entries(&self) -> Vec<Entry<'_>> {
        self.totals.profile.entries(&self.catalog)
    }

    /// At least the `needed` hottest.
    pub(crate) fn functions(&self, needed: usize) -> &[FunctionInfo] {
        const FEW: usize = 128;
        let (slot, limit) = if needed <= FEW { (0, FEW) } else { (1, usize::MAX) };
        self.functions[slot].get_or_init(|| arcsum_profile::functions(&self.entries(), limit))
    }

    pub(crate) fn convergence(&self) -> &[ConvergencePoint] {
        self.convergence.get_or_init(|| {
            let Totals { profile, milestones, tally, .. } = &self.totals;
            let overlaps = profile.overlaps(milestones.iter().map(|milestone| &**milestone));
            let points = (0..63)
                .map(|power| 1 << power)
                .zip(overlaps)
                .filter(|(uploads, _)| *uploads < tally.all.uploads);
            let now = (tally.all.uploads > 0).then_some((tally.all.uploads, 1.0));
            points
                .chain(now)
                .map(|(uploads, overlap)| ConvergencePoint { uploads, overlap })
                .collect()
        })
    }

    /// Those that have no data, and whose lack of it leaves no gap in the profile.
    pub(crate) fn objects_needing_no_data(&self) -> usize {
        let without_data =
            self.catalog.iter().filter(|(id, ..)| self.totals.profile.get(*id).is_none());
        without_data.filter(|(_, path, object)| !object.needs_data(path)).count()
    }

    /// Sorted by path. Those without data are only the ones that need it.
    pub(crate) fn objects(&self, only_without_data: bool) -> &[ObjectInfo] {
        self.objects[usize::from(!only_without_data)].get_or_init(|| {
            let wanted = self.catalog.iter().filter(|(id, path, object)| {
                !only_without_data
                    || (self.totals.profile.get(*id).is_none() && object.needs_data(path))
            });
            let whole = if only_without_data { 0 } else { self.totals.profile.exact_counts() };
            let objects = wanted.map(|(id, path, object)| {
                let total = self.totals.profile.get(id);
                let figure = |of: fn(&arcsum_profile::ObjectTotal) -> u64| total.map_or(0, of);
                ObjectInfo {
                    path: path.to_string(),
                    data_path: path.data_file().to_string(),
                    stamp: object.notes().stamp,
                    functions: object.notes().functions.len() as u64,
                    has_data: total.is_some(),
                    runs: figure(|total| total.runs()),
                    sum_max: figure(|total| total.sum_max()),
                    run_max: figure(|total| total.run_max()),
                    share: total.map_or(0, |total| total.exact_counts()) as f64
                        / whole.max(1) as f64,
                }
            });
            let mut objects: Vec<_> = objects.collect();
            objects.sort_by(|a, b| a.path.cmp(&b.path));
            objects
        })
    }
}

impl Build {
    /// Brings the totals in `slot` up to the books, afresh if an upload was dropped or restored.
    /// Returns them with the catalog of that position.
    pub(super) fn fold_to_books<'a>(
        &self,
        slot: &'a mut Option<Folded>,
    ) -> Result<(&'a Totals, Arc<Catalog>)> {
        let books = self.books.read();
        let (position, last_toggle, base) =
            (books.ledger.position, books.ledger.last_toggle(), books.ledger.base);
        let (choice, catalog) =
            (Choice::all_but(books.ledger.dropped.clone()), books.catalog.clone());
        drop(books);
        let mut totals = match slot.take().filter(|folded| folded.last_toggle == last_toggle) {
            Some(folded) => folded.totals,
            None => Totals::start(&*self.journal, base, &choice)?,
        };
        totals.advance(&*self.journal, position, &choice)?;
        Ok((&slot.insert(Folded { last_toggle, totals }).totals, catalog))
    }

    /// The running totals, without the live snapshots on top.
    pub(crate) fn current_totals(&self) -> Result<(Totals, Arc<Catalog>)> {
        self.fold_to_books(&mut self.totals.lock())
            .map(|(totals, catalog)| (totals.clone(), catalog))
    }

    /// Has every upload that was acknowledged before the call.
    pub(crate) fn view(&self, selection: &Selection) -> Result<Arc<View>> {
        self.catch_up()?;
        let head = self.position();
        let position = selection.at.unwrap_or(head);
        if !(1..=head).contains(&position) {
            return Err(Problem::bad_request(format!(
                "there is no position {position}: {} runs from 1 to {head}",
                self.name
            )));
        }
        let mut rest = selection.clone();
        rest.at = None;
        let is_plain = rest == Selection::default() && position == head;
        let is_wanted =
            |view: &&Arc<View>| view.totals.position == position && view.selection == rest;
        if let Some(view) = self.views.lock().iter().flatten().find(is_wanted) {
            return Ok(view.clone());
        }
        let (totals, catalog, choice) = match is_plain.then(|| self.current_totals()).transpose()? {
            // Uploads may have come meanwhile, and then a pinned position has been passed.
            Some((totals, catalog)) if selection.at.is_none_or(|at| at == totals.position) => {
                (totals, catalog, Choice::default())
            }
            _ => self.fold_selection(&rest, position)?,
        };
        let view = Arc::new(View {
            selection: rest,
            totals: totals.finish(&*self.journal, &choice)?,
            catalog,
            balance: choice.balance(),
            warnings: choice.warnings,
            renditions: Mutex::default(),
            convergence: OnceLock::new(),
            functions: Default::default(),
            objects: Default::default(),
        });
        self.views.lock()[usize::from(!is_plain)] = Some(view.clone());
        Ok(view)
    }

    /// A fold of its own, which holds no lock.
    fn fold_selection(
        &self,
        selection: &Selection,
        position: u64,
    ) -> Result<(Totals, Arc<Catalog>, Choice)> {
        let books = self.books.read();
        let ledger = &books.ledger;
        let (base, through, dropped) =
            (ledger.base, ledger.compacted_through(), ledger.dropped_at(position));
        let earliest = through.max(ledger.last_toggle_within(through));
        let notes_then: Vec<_> =
            ledger.notes_records.iter().copied().filter(|&at| at <= position).collect();
        let catalog =
            (notes_then.len() == ledger.notes_records.len()).then(|| books.catalog.clone());
        drop(books);
        if position < earliest {
            let detail = format!(
                "position {position} has been compacted away; the earliest that {} can give is {earliest}",
                self.name
            );
            return Err(Problem::new(
                Code::Compacted,
                detail,
                "ask for a later position, or import a backup from before the compaction",
            ));
        }
        let records = &*self.journal;
        let catalog = catalog.map_or_else(|| read_catalog(records, &notes_then), Ok)?;
        let choice = Choice::new(selection, dropped, records, position, through)?;
        let mut totals = Totals::start(records, base, &choice)?;
        totals.advance(records, position, &choice)?;
        Ok((totals, catalog, choice))
    }

    /// Throws the running totals away, to be folded afresh.
    pub(crate) fn discard_totals(&self) {
        *self.totals.lock() = None;
        *self.views.lock() = Default::default();
        self.saved.lock().forget_totals();
    }
}

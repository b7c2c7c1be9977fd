//! Running totals of a watched process's own counts.
//!
//! The runtime adds other runs' files to the counters at a dump, zeroes them at a reset, and unmaps
//! them with their library. Given the counters before and after each of those, this keeps a sum
//! that only grows. Until one happens, that sum is the memory itself.

use crate::counts::{Counts, Movement};
use crate::ledger::Gap;
use crate::modules::ModuleId;
use crate::reading::{Content, ModuleCounts, ObjectCounts};

#[derive(Default)]
pub(crate) struct Totals {
    tallies: Vec<Tally>,
    pub(crate) gaps: Vec<Gap>,
}

/// One module's.
struct Tally {
    /// `None` once it has been unloaded.
    id: Option<ModuleId>,
    /// The memory as it was last seen.
    last: ModuleCounts,
    /// The memory has been zeroed or unmapped since.
    is_cleared: bool,
    /// It had been dumped before the watch began, so what is in it is not known.
    was_dumped_unseen: bool,
    /// For each object, all that was counted up to `level`. Empty while the memory is the total.
    sums: Vec<Counts>,
    /// For each object, the memory when `sums` was made. Empty if that was zero.
    level: Vec<Counts>,
}

impl Tally {
    fn movement_to(&self, now: &ModuleCounts) -> Movement {
        let mut movement = Movement::default();
        if !self.is_cleared {
            self.last
                .counts()
                .zip(now.counts())
                .for_each(|(before, now)| movement.add(before, now));
        }
        movement
    }

    fn totals(&self) -> Vec<Counts> {
        if self.sums.is_empty() {
            return self.last.counts().cloned().collect();
        }
        let mut totals = self.sums.clone();
        for (place, (total, last)) in totals.iter_mut().zip(self.last.counts()).enumerate() {
            match self.level.get(place) {
                _ if self.is_cleared => {}
                Some(level) => total.add(&last.since(level)),
                None => total.add(last),
            }
        }
        totals
    }

    fn clear(&mut self) {
        (self.sums, self.level) = (self.totals(), Vec::new());
        (self.is_cleared, self.last.is_dumped) = (true, false);
    }

    /// The memory has become `now` by no work of the program's.
    fn skip_to(&mut self, now: ModuleCounts) {
        (self.sums, self.level) = (self.totals(), now.counts().cloned().collect());
        (self.last, self.is_cleared) = (now, false);
    }

    fn present(&self) -> ModuleCounts {
        let mut objects = Vec::new();
        for (object, counts) in self.last.objects.iter().zip(self.totals()) {
            let content = match (self.sums.is_empty(), self.was_dumped_unseen) {
                (true, true) => Content::Unwatched,
                (true, false) => Content::Own,
                _ => {
                    Content::Total { in_memory: (!self.is_cleared).then(|| object.counts.clone()) }
                }
            };
            objects.push(ObjectCounts { name: object.name.clone(), counts, content });
        }
        ModuleCounts { is_dumped: self.last.is_dumped, objects }
    }
}

impl Totals {
    fn tally(&mut self, id: ModuleId) -> Option<&mut Tally> {
        self.tallies.iter_mut().find(|tally| tally.id == Some(id))
    }

    /// Takes the counters of a process whose every dump is seen.
    pub(crate) fn see(&mut self, id: ModuleId, now: ModuleCounts) {
        // A file that was rewritten in place may have been loaded where the old one was.
        if self.tally(id).is_some_and(|tally| !tally.last.has_objects_of(&now)) {
            self.keep_loaded(|other| other != id);
        }
        let own = self.tallies.iter().position(|tally| tally.id == Some(id));
        let is_reloaded = |tally: &Tally| tally.id.is_none() && tally.last.has_objects_of(&now);
        let Some(place) = own.or_else(|| self.tallies.iter().position(is_reloaded)) else {
            let (sums, level) = (Vec::new(), Vec::new());
            let tally = Tally {
                id: Some(id),
                last: now,
                is_cleared: false,
                was_dumped_unseen: false,
                sums,
                level,
            };
            return self.tallies.push(tally);
        };
        let tally = &mut self.tallies[place];
        if tally.last.is_dumped && !now.is_dumped {
            tally.clear();
        } else if tally.movement_to(&now).shows_reset() {
            tally.clear();
            self.gaps.push(Gap::Reset);
        }
        (tally.id, tally.last, tally.is_cleared) = (Some(id), now, false);
    }

    /// Takes the counters of a process whose dumps are not seen, or no longer. Gives them back if no
    /// total is kept of them.
    pub(crate) fn see_unwatched(
        &mut self,
        id: ModuleId,
        now: ModuleCounts,
    ) -> Option<ModuleCounts> {
        let Some(tally) = self.tally(id) else { return Some(now) };
        if tally.sums.is_empty() {
            let is_as_it_was =
                tally.last.is_dumped == now.is_dumped && !tally.movement_to(&now).shows_reset();
            if !is_as_it_was {
                self.tallies.retain(|tally| tally.id != Some(id));
                return Some(now);
            }
        } else if now.is_dumped && !tally.last.is_dumped {
            tally.skip_to(now);
            self.gaps.push(Gap::Merged);
            return None;
        }
        self.see(id, now);
        None
    }

    /// For the first counters that are seen.
    pub(crate) fn begin(&mut self) {
        self.tallies.iter_mut().for_each(|tally| tally.was_dumped_unseen = tally.last.is_dumped);
    }

    /// Since they were last seen, a dump has added files to them.
    pub(crate) fn see_merged(&mut self, id: ModuleId, now: ModuleCounts) {
        if let Some(tally) = self.tally(id) {
            tally.skip_to(now);
        }
    }

    /// They have been reset since they were last seen.
    pub(crate) fn clear(&mut self, id: ModuleId) {
        self.tally(id).into_iter().for_each(Tally::clear);
    }

    pub(crate) fn has_fallen(&mut self, id: ModuleId, now: &ModuleCounts) -> bool {
        self.tally(id).is_some_and(|tally| tally.movement_to(now).has_fallen())
    }

    /// Takes all other modules to have been unloaded.
    pub(crate) fn keep_loaded(&mut self, is_loaded: impl Fn(ModuleId) -> bool) {
        for tally in &mut self.tallies {
            if tally.id.take_if(|id| !is_loaded(*id)).is_some() {
                self.gaps.extend((!tally.last.is_dumped).then_some(Gap::Unloaded));
                tally.clear();
            }
        }
    }

    pub(crate) fn present(&self) -> impl Iterator<Item = ModuleCounts> {
        self.tallies.iter().map(Tally::present)
    }
}

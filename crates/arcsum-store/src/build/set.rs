//! The builds that are in memory. Each is loaded once, however many requests want it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_api::{BuildName, Selection};
use parking_lot::Mutex;

use super::loaded::Build;
use super::room::{is_in_use, least_needed_first};
use super::saved::SavedSummary;
use super::view::View;
use crate::budget::{Budget, BuildBudget};
use crate::cache::{Cache, Key};
use crate::error::{Error, Result};
use crate::journal::{Journals, Listed, Revision};
use crate::options::StoreOptions;

/// A journal that failed to open is looked at again after this, in case it has been put back.
const RETRY_DAMAGED: Duration = Duration::from_secs(30);

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Loaded(Arc<Build>),
    Damaged(Error, Instant),
}

pub(crate) struct LoadedBuilds {
    pub(crate) journals: Box<dyn Journals>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) budget: Arc<Budget>,
    most_loaded: usize,
    slots: Mutex<HashMap<BuildName, Arc<Mutex<Slot>>>>,
}

impl LoadedBuilds {
    pub(crate) fn new(journals: Box<dyn Journals>, cache: Cache, options: &StoreOptions) -> Self {
        Self {
            journals,
            cache: Arc::new(cache),
            budget: Budget::new(options.max_memory),
            most_loaded: options.max_loaded_builds,
            slots: Mutex::default(),
        }
    }

    pub(crate) fn budget_of(&self, name: &BuildName) -> BuildBudget {
        self.budget.of_build(Some(name))
    }

    fn slot(&self, name: &BuildName) -> Arc<Mutex<Slot>> {
        self.slots.lock().entry(name.clone()).or_default().clone()
    }

    /// Runs `action` on a build, and again if a compaction or another daemon replaced its journal,
    /// or if it lacked memory and some could be freed.
    pub(crate) fn with<T>(
        &self,
        name: &BuildName,
        mut action: impl FnMut(&Arc<Build>) -> Result<T>,
    ) -> Result<T> {
        const MOST_TRIES: usize = 3;
        let mut tries = 1;
        self.making_room(Some(name), || {
            loop {
                match self.get(name).and_then(|build| build.watch(action(&build))) {
                    Err(Error::Gone) if tries < MOST_TRIES => tries += 1,
                    result => return result,
                }
            }
        })
    }

    pub(crate) fn view(&self, name: &BuildName, selection: &Selection) -> Result<Arc<View>> {
        self.with(name, |build| build.view(selection))
    }

    fn get(&self, name: &BuildName) -> Result<Arc<Build>> {
        let slot = self.slot(name);
        let mut slot = slot.lock();
        if let Some(build) = self.usable(&mut slot)? {
            *build.last_used.lock() = Instant::now();
            return Ok(build);
        }
        let loaded = self.load(name).map(Arc::new);
        match &loaded {
            Ok(build) => *slot = Slot::Loaded(build.clone()),
            Err(error) if error.is_unreadable() => {
                tracing::error!(build = %name, detail = %error, "out of service");
                *slot = Slot::Damaged(error.clone(), Instant::now());
            }
            Err(_) => {}
        }
        drop(slot);
        self.unload(Duration::MAX);
        loaded
    }

    /// Returns the slot's build if it is in service. After `None` the slot is empty, ready for
    /// loading.
    fn usable(&self, slot: &mut Slot) -> Result<Option<Arc<Build>>> {
        match &*slot {
            Slot::Damaged(error, since) if since.elapsed() < RETRY_DAMAGED => {
                return Err(error.clone());
            }
            Slot::Loaded(build) if build.is_gone() => self.close(build),
            Slot::Loaded(build) => {
                let Some(error) = build.damage().cloned() else { return Ok(Some(build.clone())) };
                build.journal.close();
                *slot = Slot::Damaged(error.clone(), Instant::now());
                return Err(error);
            }
            _ => {}
        }
        *slot = Slot::Empty;
        Ok(None)
    }

    fn load(&self, name: &BuildName) -> Result<Build> {
        let journal = self.journals.open(name, &|id| self.cache.get(id, Key::Bookmark))?;
        let journal = journal.ok_or_else(|| Error::NoBuild(name.clone()))?;
        Build::load(name.clone(), journal, Some(self.cache.clone()), self.budget_of(name))
    }

    fn close(&self, gone: &Build) {
        gone.journal.close();
        self.cache.forget(gone.journal.id());
    }

    /// What the cache says of a build, if its journal has not moved since.
    pub(crate) fn saved_summary(&self, listed: &Listed) -> Option<SavedSummary> {
        let saved: SavedSummary = self.cache.get(listed.revision?.id, Key::Summary)?;
        // A journal file may have been renamed, and the cache goes by the id within.
        let is_current = Some(saved.revision) == listed.revision
            && saved.summary.build == listed.build
            && listed.fingerprint.is_none_or(|last| last == saved.fingerprint);
        (is_current && !self.damaged().contains(&listed.build)).then_some(saved)
    }

    /// Lets go of a build whose journal is gone.
    pub(crate) fn forget(&self, build: &Arc<Build>) {
        let slot = self.slot(&build.name);
        let mut slot = slot.lock();
        if matches!(&*slot, Slot::Loaded(current) if Arc::ptr_eq(current, build)) {
            self.close(build);
            *slot = Slot::Empty;
        }
    }

    pub(crate) fn delete(&self, name: &BuildName, only_at: Option<Revision>) -> Result<bool> {
        let slot = self.slot(name);
        let mut slot = slot.lock();
        if let Slot::Loaded(build) = std::mem::take(&mut *slot) {
            build.journal.close();
        }
        let deleted = self.journals.delete(name, only_at)?;
        drop(slot);
        self.forget_vanished().map(|()| deleted)
    }

    /// Removes what the cache has of journals that no longer exist, whichever daemon deleted them.
    pub(crate) fn forget_vanished(&self) -> Result<()> {
        let known = self.cache.journals();
        let listed = self.journals.list()?;
        let existing: std::collections::HashSet<_> =
            listed.iter().filter_map(|listed| Some(listed.revision?.id)).collect();
        known.into_iter().filter(|id| !existing.contains(id)).for_each(|id| self.cache.forget(id));
        Ok(())
    }

    /// The builds in service, except any whose slot is locked just now, as during a load.
    pub(crate) fn loaded(&self) -> Vec<Arc<Build>> {
        let loaded = |slot: &Arc<Mutex<Slot>>| match &*slot.try_lock()? {
            Slot::Loaded(build) if build.damage().is_none() => Some(build.clone()),
            _ => None,
        };
        self.slots.lock().values().filter_map(loaded).collect()
    }

    pub(crate) fn damaged(&self) -> Vec<BuildName> {
        let is_damaged = |slot: &Mutex<Slot>| match slot.try_lock().as_deref() {
            Some(Slot::Loaded(build)) => build.damage().is_some(),
            other => matches!(other, Some(Slot::Damaged(..))),
        };
        self.slots
            .lock()
            .iter()
            .filter(|(_, slot)| is_damaged(slot))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Saves and unloads the builds that are idle, and the least needed if too many are loaded.
    pub(crate) fn unload(&self, idle: Duration) {
        for (rank, build) in least_needed_first(self.loaded()).into_iter().rev().enumerate() {
            if rank >= self.most_loaded || build.last_used.lock().elapsed() >= idle {
                self.unload_if_unused(build);
            }
        }
        self.slots
            .lock()
            .retain(|_, slot| Arc::strong_count(slot) > 1 || !matches!(*slot.lock(), Slot::Empty));
    }

    pub(super) fn unload_if_unused(&self, build: Arc<Build>) {
        if is_in_use(&build) {
            return;
        }
        let _ = build.watch(build.checkpoint());
        let slot = self.slot(&build.name);
        let mut slot = slot.lock();
        let is_current = matches!(&*slot, Slot::Loaded(current) if Arc::ptr_eq(current, &build));
        if is_current && !is_in_use(&build) && build.damage().is_none() {
            *slot = Slot::Empty;
        }
    }
}

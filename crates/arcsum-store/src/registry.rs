//! The builds that are in memory. Each is loaded once, however many requests want it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_api::{BuildName, Code, Problem};
use parking_lot::Mutex;

use crate::Result;
use crate::build::Build;
use crate::error::no_build;
use crate::journal::{Journals, Revision};
use crate::state::{Key, State};

/// A journal that failed to open is looked at again after this, in case it has been put back.
const RETRY_DAMAGED: Duration = Duration::from_secs(30);

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Loaded(Arc<Build>),
    Damaged(Problem, Instant),
}

pub(crate) struct Registry {
    pub(crate) journals: Box<dyn Journals>,
    pub(crate) state: Arc<State>,
    slots: Mutex<HashMap<BuildName, Arc<Mutex<Slot>>>>,
}

impl Registry {
    pub(crate) fn new(journals: Box<dyn Journals>, state: State) -> Self {
        Self { journals, state: Arc::new(state), slots: Mutex::default() }
    }

    fn slot(&self, name: &BuildName) -> Arc<Mutex<Slot>> {
        self.slots.lock().entry(name.clone()).or_default().clone()
    }

    /// Also says whether the build had to be loaded.
    pub(crate) fn get(&self, name: &BuildName) -> Result<(Arc<Build>, bool)> {
        let slot = self.slot(name);
        let mut slot = slot.lock();
        match &*slot {
            Slot::Damaged(problem, since) if since.elapsed() < RETRY_DAMAGED => {
                return Err(problem.clone());
            }
            Slot::Loaded(build) => {
                let Some(problem) = build.damage().cloned() else {
                    return Ok((build.clone(), false));
                };
                build.journal.close();
                *slot = Slot::Damaged(problem.clone(), Instant::now());
                return Err(problem);
            }
            _ => *slot = Slot::Empty,
        }
        let journal = self.journals.open(name, &|id| self.state.get(id, Key::Bookmark));
        let loaded = journal.and_then(|journal| {
            Build::load(name.clone(), journal.ok_or_else(|| no_build(name))?, self.state.clone())
        });
        let loaded = loaded.map(Arc::new);
        match &loaded {
            Ok(build) => *slot = Slot::Loaded(build.clone()),
            Err(problem) if matches!(problem.code, Code::JournalDamaged | Code::FormatTooNew) => {
                tracing::error!(build = %name, detail = problem.detail, "out of service");
                *slot = Slot::Damaged(problem.clone(), Instant::now());
            }
            Err(_) => {}
        }
        loaded.map(|build| (build, true))
    }

    /// Lets go of a build whose journal is gone.
    pub(crate) fn forget(&self, build: &Arc<Build>) {
        let slot = self.slot(&build.name);
        let mut slot = slot.lock();
        if matches!(&*slot, Slot::Loaded(current) if Arc::ptr_eq(current, build)) {
            build.journal.close();
            self.state.forget(build.journal.id());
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

    /// Removes the state of journals that no longer exist, whichever daemon deleted them.
    pub(crate) fn forget_vanished(&self) -> Result<()> {
        let known = self.state.journals();
        let listed = self.journals.list()?;
        let existing: std::collections::HashSet<_> =
            listed.iter().filter_map(|listed| Some(listed.revision?.id)).collect();
        known.into_iter().filter(|id| !existing.contains(id)).for_each(|id| self.state.forget(id));
        Ok(())
    }

    /// Those that are not just now being loaded.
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

    /// Saves and unloads the builds that are idle, and the least used beyond `most`.
    pub(crate) fn unload(&self, most: usize, idle: Duration) {
        let mut builds = self.loaded();
        builds.sort_by_cached_key(|build| std::cmp::Reverse(*build.last_used.lock()));
        for (rank, build) in builds.into_iter().enumerate() {
            // Two references are the slot's and ours: any more, and a request is using it.
            if (rank < most && build.last_used.lock().elapsed() < idle)
                || Arc::strong_count(&build) > 2
            {
                continue;
            }
            let _ = build.watch(build.checkpoint());
            let slot = self.slot(&build.name);
            let mut slot = slot.lock();
            let is_current =
                matches!(&*slot, Slot::Loaded(current) if Arc::ptr_eq(current, &build));
            if is_current && Arc::strong_count(&build) == 2 && build.damage().is_none() {
                *slot = Slot::Empty;
            }
        }
        self.slots
            .lock()
            .retain(|_, slot| Arc::strong_count(slot) > 1 || !matches!(*slot.lock(), Slot::Empty));
    }
}

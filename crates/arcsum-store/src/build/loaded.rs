//! One build in memory.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arcsum_api::{BuildName, Refusal, Selection};
use parking_lot::{Mutex, RwLock};

use super::pending::{Outcome, PreparedUpload};
use super::queue::Queue;
use super::saved::{Restored, Running, Saved, restore};
use super::selections::Selections;
use super::view::View;
use crate::cache::{Cache, Key, Update};
use crate::error::{Error, Result};
use crate::index::{Index, ParsedRecord};
use crate::journal::{Journal, Parts, Records};
use crate::schema::Meta;

const MOST_REFUSALS: usize = 20;

pub(crate) struct Build {
    pub(crate) name: BuildName,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) index: RwLock<Index>,
    pub(crate) uploads: Queue<PreparedUpload, Outcome>,
    /// Newest first. They are no part of the journal, so they go when the cache does.
    pub(crate) refusals: Mutex<VecDeque<Refusal>>,
    pub(super) last_used: Mutex<Instant>,
    pub(super) cache: Arc<Cache>,
    /// May lag behind the index, and is `None` until it is first needed.
    pub(super) running: Mutex<Option<Running>>,
    pub(super) views: Mutex<LatestViews>,
    pub(super) selections: Mutex<Selections>,
    pub(super) saved: Mutex<Saved>,
    damage: OnceLock<Error>,
}

/// The last record that the index has.
pub(super) struct Reached {
    position: u64,
    fingerprint: u32,
}

#[derive(Default)]
pub(super) struct LatestViews {
    /// Of all uploads.
    pub(super) plain: Option<Arc<View>>,
    pub(super) selected: Option<Arc<View>>,
}

impl LatestViews {
    pub(super) fn find(&self, selection: &Selection, position: u64) -> Option<Arc<View>> {
        let mut views = self.plain.iter().chain(&self.selected);
        views.find(|view| view.totals.position == position && view.selection == *selection).cloned()
    }
}

impl Build {
    /// Starts from the checkpoint if there is a good one, and otherwise from the first record.
    pub(crate) fn load(
        name: BuildName,
        journal: Arc<dyn Journal>,
        cache: Arc<Cache>,
    ) -> Result<Self> {
        let refusals = cache.get(journal.id(), Key::Refusals).unwrap_or_default();
        let Restored { index, running, saved } = restore(&*journal, &cache)?.unwrap_or_default();
        let build = Self {
            name,
            journal,
            cache,
            index: RwLock::new(index),
            running: Mutex::new(running),
            saved: Mutex::new(saved),
            refusals: Mutex::new(refusals),
            last_used: Mutex::new(Instant::now()),
            uploads: Queue::default(),
            views: Mutex::default(),
            selections: Mutex::default(),
            damage: OnceLock::new(),
        };
        build.catch_up()?;
        Ok(build)
    }

    /// Takes in what other daemons have written.
    pub(crate) fn catch_up(&self) -> Result<()> {
        // In this order, since our own writers move the index only after the journal.
        let reached = self.reached();
        self.catch_up_from(reached, &*self.journal, self.journal.head()?)
    }

    pub(super) fn reached(&self) -> Reached {
        let index = self.index.read();
        Reached { position: index.history.position, fingerprint: index.fingerprint }
    }

    pub(super) fn catch_up_from(
        &self,
        reached: Reached,
        records: &dyn Records,
        head: u64,
    ) -> Result<()> {
        let Reached { position, fingerprint } = reached;
        let may_have_changed = self.journal.is_shared() && position > 0;
        if head < position || (may_have_changed && records.fingerprint(position)? != fingerprint) {
            tracing::warn!(build = %self.name, head, position, "the journal has gone back, as after a restore");
            return Err(Error::Gone);
        }
        records.read(position + 1..=head, Parts::Meta, &mut |position, record| {
            let (meta, payload) = (Meta::decode(&record.meta)?, || {
                Ok(records.read_one(position, Parts::All)?.payload)
            });
            let parsed = ParsedRecord::new(&meta, record.fingerprint(), payload)?;
            self.index.write().take_in(position, parsed)
        })
    }

    pub(crate) fn stamps(&self) -> Vec<u32> {
        self.index.read().catalog.iter().map(|(_, _, object)| object.notes().stamp).collect()
    }

    pub(crate) fn position(&self) -> u64 {
        self.index.read().history.position
    }

    pub(crate) fn damage(&self) -> Option<&Error> {
        self.damage.get()
    }

    /// Takes the build out of service if `result` shows damage. Dropping the checkpoint makes the
    /// next start read the whole journal, and so find the damage again.
    pub(crate) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error @ Error::Damaged(_)) = &result
            && self.damage.set(error.clone()).is_ok()
        {
            tracing::error!(build = %self.name, detail = %error, "out of service");
            let _saving = self.saved.lock();
            self.cache.forget(self.journal.id());
        }
        result
    }

    pub(crate) fn note_refusal(&self, refusal: Refusal) {
        let mut refusals = self.refusals.lock();
        refusals.push_front(refusal);
        refusals.truncate(MOST_REFUSALS);
        let mut update = Update::of(self.journal.id());
        if update.put(Key::Refusals, &*refusals).is_ok() {
            self.cache.write(update);
        }
    }
}

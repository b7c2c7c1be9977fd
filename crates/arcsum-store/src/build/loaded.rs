//! One build in memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arcsum_api::BuildName;
use parking_lot::{Mutex, RwLock};

use super::cached::{Selections, Views};
use super::folding_claim::FoldingClaim;
use super::footprint::Footprint;
use super::pending::QueuedUpload;
use super::queue::Queue;
use super::run_lines::RunLines;
use super::saved::{Restored, RunningTotals, SaveState, restore};
use super::source_records::SourceRecords;
use crate::budget::BuildBudget;
use crate::cache::{Cache, Key, Update};
use crate::error::{Error, Result};
use crate::fold::SenderStacks;
use crate::index::{Index, ParsedRecord};
use crate::journal::{Journal, Parts, Reached, Records};
use crate::schema::Meta;

pub(crate) struct Build {
    pub(crate) name: BuildName,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) index: RwLock<Index>,
    pub(crate) uploads: Queue<QueuedUpload>,
    pub(crate) budget: BuildBudget,
    pub(super) footprint: Mutex<Footprint>,
    pub(super) last_used: Mutex<Instant>,
    pub(super) cache: Arc<Cache>,
    /// The running totals may lag behind the index, and are `None` until first needed.
    pub(super) running: Mutex<Option<RunningTotals>>,
    pub(super) views: Mutex<Views>,
    /// The stacks for the view of all uploads, which is made under this lock.
    pub(super) sender_stacks: Mutex<SenderStacks>,
    pub(super) selections: Mutex<Selections>,
    pub(super) run_lines: Mutex<Option<RunLines>>,
    pub(super) source_records: SourceRecords,
    pub(super) saved: Mutex<SaveState>,
    pub(super) folding_claim: Mutex<FoldingClaim>,
    damage: OnceLock<Error>,
    is_gone: AtomicBool,
}

impl Build {
    /// Starts from a checkpoint if there is a good one. Without a cache it reads every record's meta.
    pub(crate) fn load(
        name: BuildName,
        journal: Arc<dyn Journal>,
        cache: Option<Arc<Cache>>,
        budget: BuildBudget,
    ) -> Result<Self> {
        let mut footprint = Footprint::new(&budget);
        let restored = cache.as_ref().map(|cache| restore(&*journal, cache, &mut footprint.index));
        let Restored { index, running, saved } =
            restored.transpose()?.flatten().unwrap_or_default();
        footprint.measure_index(&index);
        if let Some(running) = &running {
            footprint.measure_totals(&running.totals);
        }
        let build = Self {
            name,
            journal,
            cache: cache.unwrap_or_default(),
            budget,
            footprint: Mutex::new(footprint),
            index: RwLock::new(index),
            running: Mutex::new(running),
            saved: Mutex::new(saved),
            last_used: Mutex::new(Instant::now()),
            uploads: Queue::default(),
            views: Mutex::default(),
            selections: Mutex::default(),
            sender_stacks: Mutex::default(),
            run_lines: Mutex::default(),
            source_records: SourceRecords::default(),
            folding_claim: Mutex::default(),
            damage: OnceLock::new(),
            is_gone: AtomicBool::new(false),
        };
        build.catch_up()?;
        Ok(build)
    }

    /// Takes in what other daemons have written.
    pub(crate) fn catch_up(&self) -> Result<()> {
        // The index is read first. Writers move it after the journal, so it cannot then be past the
        // head.
        let reached = self.reached();
        self.catch_up_from(reached, &*self.journal, self.journal.head()?)
    }

    pub(crate) fn reached(&self) -> Reached {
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
        let gone = || {
            tracing::warn!(build = %self.name, head, position, "the journal has gone back, as after a restore");
            Err(Error::Gone)
        };
        if head < position {
            return gone();
        }
        // A shared database may have been restored from a backup, so its last record is checked again.
        let first = position + u64::from(position == 0 || self.journal.sharing().is_none());
        records.read(first..=head, Parts::Meta, &mut |at, record| {
            if at == position {
                return if record.fingerprint() == fingerprint { Ok(()) } else { gone() };
            }
            let (meta, payload) =
                (Meta::decode(&record.meta)?, || Ok(records.read_one(at, Parts::All)?.payload));
            let parsed = ParsedRecord::new(&meta, record.fingerprint(), payload, &self.budget)?;
            self.take_in(at, [parsed])
        })
    }

    /// Moves the index on by the records from position `first`.
    pub(super) fn take_in<'a>(
        &self,
        first: u64,
        records: impl IntoIterator<Item = ParsedRecord<'a>>,
    ) -> Result<()> {
        let mut index = self.index.write();
        for (record, position) in records.into_iter().zip(first..) {
            index.take_in(position, record)?;
        }
        self.footprint.lock().measure_index(&index);
        Ok(())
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

    /// Whether its journal was found deleted or replaced.
    pub(super) fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::Relaxed)
    }

    /// Takes the build out of service if `result` shows damage. The mark in the cache makes the next
    /// load read the whole journal, and so find the damage again.
    pub(crate) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(Error::Gone) = &result {
            self.is_gone.store(true, Ordering::Relaxed);
        }
        if let Err(error @ Error::Damaged(_)) = &result
            && self.damage.set(error.clone()).is_ok()
        {
            tracing::error!(build = %self.name, detail = %error, "out of service");
            let _saving = self.saved.lock();
            self.cache.forget(self.journal.id());
            let mut update = Update::of(self.journal.id());
            if update.put(Key::Damaged, &()).is_ok() {
                self.cache.write(update);
            }
        }
        result
    }
}

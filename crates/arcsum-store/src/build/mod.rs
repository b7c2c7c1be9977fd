//! One build in memory. Locks are taken in the order: journal, checkpoint, totals, books.

mod checkpoint;
mod commit;
mod view;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arcsum_api::{BuildName, Code, Problem, Refusal};
use parking_lot::{Mutex, RwLock};

use self::checkpoint::Saved;
pub(crate) use self::checkpoint::SavedSummary;
pub(crate) use self::commit::NewRecord;
pub(crate) use self::view::View;
use crate::Result;
use crate::books::{Books, Posting};
use crate::error::gone;
use crate::fold::Totals;
use crate::group_commit::GroupCommit;
use crate::journal::{Journal, Parts, Records};
use crate::ops::{PreparedUpload, Stored};
use crate::record::Meta;
use crate::state::{Key, State, Update};

const MOST_REFUSALS: usize = 20;

pub(crate) struct Build {
    pub(crate) name: BuildName,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) books: RwLock<Books>,
    pub(crate) uploads: GroupCommit<PreparedUpload, Result<Stored<arcsum_api::Receipt>>>,
    pub(crate) last_used: Mutex<Instant>,
    /// Newest first. They are no part of the journal, so they go when the state does.
    pub(crate) refusals: Mutex<VecDeque<Refusal>>,
    state: Arc<State>,
    /// May lag behind the books, and is `None` until it is first needed.
    totals: Mutex<Option<Folded>>,
    /// The latest view of all uploads, and the latest of a selection.
    views: Mutex<[Option<Arc<View>>; 2]>,
    saved: Mutex<Saved>,
    damage: OnceLock<Problem>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Folded {
    /// The ledger's, when the fold began.
    last_toggle: u64,
    totals: Totals,
}

impl Build {
    /// Starts from the checkpoint if there is a good one, and otherwise from the first record.
    pub(crate) fn load(
        name: BuildName,
        journal: Arc<dyn Journal>,
        state: Arc<State>,
    ) -> Result<Self> {
        let refusals = state.get(journal.id(), Key::Refusals).unwrap_or_default();
        let (books, totals, saved) = checkpoint::restore(&*journal, &state)?.unwrap_or_default();
        let build = Self {
            name,
            journal,
            state,
            books: RwLock::new(books),
            totals: Mutex::new(totals),
            saved: Mutex::new(saved),
            refusals: Mutex::new(refusals),
            last_used: Mutex::new(Instant::now()),
            uploads: GroupCommit::default(),
            views: Mutex::default(),
            damage: OnceLock::new(),
        };
        build.catch_up()?;
        Ok(build)
    }

    /// Takes in what other daemons have written.
    pub(crate) fn catch_up(&self) -> Result<()> {
        // In this order, since our own writers move the books only after the journal.
        let position = self.position();
        self.catch_up_from(position, &*self.journal, self.journal.head()?)
    }

    fn catch_up_from(&self, position: u64, records: &dyn Records, head: u64) -> Result<()> {
        if head < position {
            tracing::warn!(build = %self.name, head, position, "the journal has gone back, as after a restore");
            return Err(gone());
        }
        records.read(position + 1..=head, Parts::Meta, &mut |position, record| {
            let meta = Meta::decode(&record.meta)?;
            let posting =
                Posting::new(&meta, || Ok(records.read_one(position, Parts::All)?.payload))?;
            self.books.write().post(position, posting)
        })
    }

    pub(crate) fn position(&self) -> u64 {
        self.books.read().ledger.position
    }

    pub(crate) fn damage(&self) -> Option<&Problem> {
        self.damage.get()
    }

    /// Takes the build out of service if `result` shows damage. Dropping the checkpoint makes the
    /// next start read the whole journal, and so find the damage again.
    pub(crate) fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(problem) = &result
            && problem.code == Code::JournalDamaged
            && self.damage.set(problem.clone()).is_ok()
        {
            tracing::error!(build = %self.name, detail = problem.detail, "out of service");
            let _saving = self.saved.lock();
            self.state.forget(self.journal.id());
        }
        result
    }

    pub(crate) fn note_refusal(&self, refusal: Refusal) {
        let mut refusals = self.refusals.lock();
        refusals.push_front(refusal);
        refusals.truncate(MOST_REFUSALS);
        let mut update = Update::of(self.journal.id());
        if update.put(Key::Refusals, &*refusals).is_ok() {
            self.state.write(update);
        }
    }
}

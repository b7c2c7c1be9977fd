//! What the cache holds of a build, and reading it back.

use std::sync::Arc;
use std::time::Instant;

use arcsum_api::{BuildSummary, Warning};
use serde::{Deserialize, Serialize};

use crate::budget::Reservation;
use crate::cache::{Cache, Key, LargeValues};
use crate::error::Result;
use crate::fold::Totals;
use crate::index::{History, IdIndex, Index, Unread, read_catalog};
use crate::journal::{Journal, Parts, Reached, Revision};

/// The totals of all uploads that count, which each write carries forward.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RunningTotals {
    /// The history's last drop or restore when the fold began. A later one makes the totals stale.
    pub(super) last_toggle: u64,
    pub(super) totals: Totals,
}

/// A build's saved state. Ids and milestones never change once written, so they have keys of their
/// own, and this holds only their number.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub(super) history: SavedHistory,
    pub(super) id_pages: u32,
    pub(super) running: Option<RunningTotals>,
    pub(super) milestones: u32,
}

/// An index without its notes and ids, as a checkpoint holds it and as daemons share it.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedHistory {
    /// The last record's fingerprint. A journal put back from a copy may have another record there.
    fingerprint: u32,
    pub(super) history: History,
}

impl SavedHistory {
    pub(super) const SHARED_NAME: &str = "history";

    pub(super) fn of(index: &Index) -> Self {
        Self { fingerprint: index.fingerprint, history: index.history.clone() }
    }

    /// `None` if the journal no longer has this history. `memory` grows by what the notes take.
    fn restore(
        self,
        journal: &dyn Journal,
        unread: Unread,
        memory: &mut Reservation,
    ) -> Result<Option<Restored>> {
        let Self { fingerprint, history } = self;
        let position = history.position;
        if position > journal.head()? || journal.fingerprint(position)? != fingerprint {
            return Ok(None);
        }
        let catalog = read_catalog(journal, &history.notes_records, memory)?;
        let index = Index { history, catalog, ids: IdIndex::lacking(unread), fingerprint };
        let saved = SaveState { unread_through: position, ..SaveState::default() };
        Ok(Some(Restored { index, running: None, saved }))
    }
}

/// Lets a build be listed without being loaded, while its journal is still at `revision`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSummary {
    pub(super) revision: Revision,
    pub(crate) summary: BuildSummary,
    /// The findings that the summary lacks, since they are about no upload.
    pub(crate) of_profile: Vec<Warning>,
    pub(crate) fingerprint: u32,
}

/// How much of a loaded build has been saved, and when to save next.
#[derive(Default)]
pub(super) struct SaveState {
    pub(super) position: u64,
    pub(super) objects: usize,
    pub(super) has_summary: bool,
    pub(super) milestones: u32,
    /// The milestones are from the fold after this drop or restore.
    pub(super) last_toggle: u64,
    /// The position at which totals were last saved, or found not to be due.
    pub(super) totals_considered: u64,
    pub(super) history_shared: u64,
    pub(super) totals_failed_at: Option<Instant>,
    pub(super) next: Option<NextCheckpoint>,
    /// The records up to here were taken on trust from a checkpoint, and have not been read since.
    pub(super) unread_through: u64,
}

/// The earliest times for the next checkpoint.
#[derive(Clone, Copy)]
pub(super) struct NextCheckpoint {
    pub(super) if_busy: Instant,
    pub(super) if_quiet: Instant,
}

impl SaveState {
    pub(super) fn forget_totals(&mut self) {
        (self.position, self.milestones, self.totals_considered, self.history_shared) =
            (0, 0, 0, 0);
    }
}

#[derive(Default)]
pub(super) struct Restored {
    pub(super) index: Index,
    pub(super) running: Option<RunningTotals>,
    pub(super) saved: SaveState,
}

/// Restores a build from this daemon's checkpoint, or else from the history that another has shared.
/// `memory` grows by what is read.
pub(super) fn restore(
    journal: &dyn Journal,
    cache: &Cache,
    memory: &mut Reservation,
) -> Result<Option<Restored>> {
    if cache.get::<()>(journal.id(), Key::Damaged).is_some() {
        // The whole journal is read, since totals that other daemons saved would hide the damage.
        journal.read(1..=journal.head()?, Parts::All, &mut |_, _| Ok(()))?;
        cache.forget(journal.id());
    }
    match restore_own(journal, cache, memory)? {
        None => restore_shared(journal, memory),
        restored => Ok(restored),
    }
}

fn restore_shared(journal: &dyn Journal, memory: &mut Reservation) -> Result<Option<Restored>> {
    let nowhere = Reached { position: 0, fingerprint: 0 };
    let values = journal.sharing().map(|sharing| LargeValues::new(sharing.blobs(nowhere)));
    let shared = values.and_then(|values| values.get::<SavedHistory>(SavedHistory::SHARED_NAME));
    let Some(shared) = shared else { return Ok(None) };
    let mut restored = shared.restore(journal, Unread::Journal, memory)?;
    if let Some(Restored { index, saved, .. }) = &mut restored {
        saved.history_shared = index.history.position;
    }
    Ok(restored)
}

fn restore_own(
    journal: &dyn Journal,
    cache: &Cache,
    memory: &mut Reservation,
) -> Result<Option<Restored>> {
    let id = journal.id();
    let Some(checkpoint) = cache.get::<Checkpoint>(id, Key::Checkpoint) else { return Ok(None) };
    let Checkpoint { history, id_pages, running, milestones } = checkpoint;
    let Some(Restored { index, mut saved, .. }) =
        history.restore(journal, Unread::Pages(id_pages), memory)?
    else {
        tracing::warn!("the checkpoint is not of this journal as it now stands, and is discarded");
        cache.forget(id);
        return Ok(None);
    };
    let running = running.and_then(|mut running| {
        let saved =
            (0..milestones).map(|number| cache.get(id, Key::Milestone(number)).map(Arc::new));
        running.totals.milestones = saved.collect::<Option<_>>()?;
        Some(running)
    });
    memory.add(running.as_ref().map_or(0, |running| running.totals.memory()))?;
    let summary = cache.get::<SavedSummary>(id, Key::Summary);
    saved.has_summary = summary.is_some_and(|it| it.summary.position == index.history.position);
    saved.objects = index.catalog.len();
    if let Some(RunningTotals { last_toggle, totals }) = &running {
        (saved.position, saved.milestones, saved.last_toggle) =
            (totals.position, milestones, *last_toggle);
    }

    Ok(Some(Restored { index, running, saved }))
}

//! What the cache holds of a build, and reading it back.

use std::sync::Arc;
use std::time::Instant;

use arcsum_api::BuildSummary;
use serde::{Deserialize, Serialize};

use crate::budget::Reservation;
use crate::cache::{Cache, Key, LargeValues};
use crate::error::Result;
use crate::fold::Totals;
use crate::index::{History, IdIndex, Index, Unread, read_catalog};
use crate::journal::{Journal, Parts, Reached, Revision};

/// The totals of all uploads that count, which each write carries forward.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Running {
    /// The history's, when the fold began.
    pub(super) last_toggle: u64,
    pub(super) totals: Totals,
}

/// Ids and milestones never change once written, so they have keys of their own.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// Of the meta at the history's position. A journal put back from a copy may have gone another way.
    pub(super) last_record: u32,
    pub(super) history: History,
    pub(super) id_pages: u32,
    pub(super) running: Option<Running>,
    pub(super) milestones: u32,
}

/// What one daemon leaves for the others.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedHistory {
    pub(super) last_record: u32,
    pub(super) history: History,
}

impl SharedHistory {
    pub(super) const NAME: &str = "history";
}

/// Lets a build be listed without being loaded, while its journal is still at `revision`.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedSummary {
    pub(super) revision: Revision,
    pub(super) summary: BuildSummary,
    pub(super) fingerprint: u32,
}

/// What the cache holds already.
#[derive(Default)]
pub(super) struct Saved {
    pub(super) position: u64,
    pub(super) objects: usize,
    pub(super) has_summary: bool,
    pub(super) milestones: u32,
    /// The milestones are from the fold after this drop or restore.
    pub(super) last_toggle: u64,
    /// The positions at which totals were last saved or found not to be due, and the history was shared.
    pub(super) totals_considered: u64,
    pub(super) history_shared: u64,
    pub(super) totals_failed_at: Option<Instant>,
    pub(super) next: Option<NextCheckpoint>,
    /// The records up to here were taken on trust from a checkpoint, and have not been read since.
    pub(super) unread_through: u64,
}

/// The earliest time for it.
#[derive(Clone, Copy)]
pub(super) struct NextCheckpoint {
    pub(super) if_busy: Instant,
    pub(super) if_quiet: Instant,
}

impl Saved {
    pub(super) fn forget_totals(&mut self) {
        (self.position, self.milestones, self.totals_considered, self.history_shared) =
            (0, 0, 0, 0);
    }
}

#[derive(Default)]
pub(super) struct Restored {
    pub(super) index: Index,
    pub(super) running: Option<Running>,
    pub(super) saved: Saved,
}

/// From this daemon's checkpoint, or else from another's. `memory` grows by what is read.
pub(super) fn restore(
    journal: &dyn Journal,
    cache: &Cache,
    memory: &mut Reservation,
) -> Result<Option<Restored>> {
    if cache.get::<()>(journal.id(), Key::Damaged).is_some() {
        // Totals that other daemons have saved would hide it.
        journal.read(1..=journal.head()?, Parts::All, &mut |_, _| Ok(()))?;
        cache.forget(journal.id());
    }
    match restore_own(journal, cache, memory)? {
        None => restore_shared(journal, memory),
        restored => Ok(restored),
    }
}

fn is_of(journal: &dyn Journal, history: &History, last_record: u32) -> Result<bool> {
    Ok(history.position <= journal.head()? && journal.fingerprint(history.position)? == last_record)
}

fn restore_shared(journal: &dyn Journal, memory: &mut Reservation) -> Result<Option<Restored>> {
    let nowhere = Reached { position: 0, fingerprint: 0 };
    let shared = journal
        .sharing()
        .and_then(|sharing| LargeValues::new(sharing.blobs(nowhere)).get(SharedHistory::NAME));
    let Some(SharedHistory { last_record, history }) = shared else { return Ok(None) };
    if !is_of(journal, &history, last_record)? {
        return Ok(None);
    }
    let catalog = read_catalog(journal, &history.notes_records, memory)?;
    let saved = Saved {
        unread_through: history.position,
        history_shared: history.position,
        ..Saved::default()
    };
    let index = Index {
        history,
        catalog,
        ids: IdIndex::lacking(Unread::Journal),
        fingerprint: last_record,
    };
    Ok(Some(Restored { index, running: None, saved }))
}

fn restore_own(
    journal: &dyn Journal,
    cache: &Cache,
    memory: &mut Reservation,
) -> Result<Option<Restored>> {
    let id = journal.id();
    let Some(checkpoint) = cache.get::<Checkpoint>(id, Key::Checkpoint) else { return Ok(None) };
    let Checkpoint { history, id_pages, milestones, .. } = checkpoint;
    if !is_of(journal, &history, checkpoint.last_record)? {
        tracing::warn!("the checkpoint is not of this journal as it now stands, and is discarded");
        cache.forget(id);
        return Ok(None);
    }
    let running = checkpoint.running.and_then(|mut running| {
        let saved =
            (0..milestones).map(|number| cache.get(id, Key::Milestone(number)).map(Arc::new));
        running.totals.milestones = saved.collect::<Option<_>>()?;
        Some(running)
    });
    memory.add(running.as_ref().map_or(0, |running| running.totals.memory()))?;
    let catalog = read_catalog(journal, &history.notes_records, memory)?;
    let summary = cache.get::<SavedSummary>(id, Key::Summary);
    let mut saved = Saved {
        objects: catalog.len(),
        has_summary: summary.is_some_and(|saved| saved.summary.position == history.position),
        unread_through: history.position,
        ..Saved::default()
    };
    if let Some(Running { last_toggle, totals }) = &running {
        (saved.position, saved.milestones, saved.last_toggle) =
            (totals.position, milestones, *last_toggle);
    }
    let index = Index {
        history,
        catalog,
        ids: IdIndex::lacking(Unread::Pages(id_pages)),
        fingerprint: checkpoint.last_record,
    };
    Ok(Some(Restored { index, running, saved }))
}

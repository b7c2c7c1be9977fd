//! Saves a build's derived state now and then, and reads it back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_api::{BuildSummary, Selection};
use serde::{Deserialize, Serialize};

use super::{Build, Folded};
use crate::Result;
use crate::books::{Books, read_catalog};
use crate::ids::{IdIndex, IdPage, id_key};
use crate::journal::{Journal, Parts, Revision};
use crate::ledger::Ledger;
use crate::record::{Event, Meta};
use crate::state::{Key, State, Update};

/// A restart replays what came after the last checkpoint, so a busy build is saved this often.
const BUSY_RECORDS: u64 = 1024;
const QUIET_INTERVAL: Duration = Duration::from_secs(2);

/// Ids and milestones never change once written, so they have keys of their own.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// Of the meta at the ledger's position. A journal put back from a copy may have gone another way.
    last_record: u32,
    ledger: Ledger,
    id_pages: u32,
    folded: Option<Folded>,
    milestones: u32,
}

/// Lets a build be listed without being loaded, while its journal is still at `revision`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSummary {
    pub(crate) revision: Revision,
    pub(crate) summary: BuildSummary,
}

/// What the state holds already.
#[derive(Default)]
pub(super) struct Saved {
    position: u64,
    objects: usize,
    has_summary: bool,
    /// How many milestones, and from the fold after which drop or restore.
    milestones: (u32, u64),
    not_before: Option<(Instant, Instant)>,
    /// The history up to here was taken on trust from a checkpoint, and has not been read since.
    unread_history: u64,
}

impl Saved {
    pub(super) fn forget_totals(&mut self) {
        (self.position, self.milestones) = (0, (0, 0));
    }
}

fn last_record(journal: &dyn Journal, position: u64) -> Result<u32> {
    Ok(crc32fast::hash(&journal.read_one(position, Parts::Meta)?.meta))
}

pub(super) fn restore(
    journal: &dyn Journal,
    state: &State,
) -> Result<Option<(Books, Option<Folded>, Saved)>> {
    let id = journal.id();
    let Some(checkpoint) = state.get::<Checkpoint>(id, Key::Checkpoint) else { return Ok(None) };
    let Checkpoint { ledger, id_pages, milestones, .. } = checkpoint;
    if ledger.position > journal.head()?
        || last_record(journal, ledger.position)? != checkpoint.last_record
    {
        tracing::warn!("the checkpoint is not of this journal as it now stands, and is discarded");
        state.forget(id);
        return Ok(None);
    }
    let folded = checkpoint.folded.and_then(|mut folded| {
        let saved =
            (0..milestones).map(|number| state.get(id, Key::Milestone(number)).map(Arc::new));
        folded.totals.milestones = saved.collect::<Option<_>>()?;
        Some(folded)
    });
    let catalog = read_catalog(journal, &ledger.notes_records)?;
    let saved = Saved {
        position: folded.as_ref().map_or(0, |folded| folded.totals.position),
        objects: catalog.len(),
        has_summary: state
            .get::<SavedSummary>(id, Key::Summary)
            .is_some_and(|saved| saved.summary.position == ledger.position),
        milestones: folded.as_ref().map_or((0, 0), |folded| (milestones, folded.last_toggle)),
        not_before: None,
        unread_history: ledger.position,
    };
    Ok(Some((Books { ledger, catalog, ids: IdIndex::saved_in(id_pages) }, folded, saved)))
}

impl Build {
    /// Folds what is outstanding and saves, if enough has happened or enough time has passed.
    pub(crate) fn checkpoint_if_due(&self) -> Result<()> {
        let (position, now) = (self.position(), Instant::now());
        let saved = self.saved.lock();
        let is_busy = position >= saved.position + BUSY_RECORDS;
        let may_start =
            saved.not_before.is_none_or(|(busy, quiet)| now >= if is_busy { busy } else { quiet });
        if (saved.position == position && saved.has_summary) || !may_start {
            return Ok(());
        }
        drop(saved);
        self.current_totals()?;
        self.checkpoint()
    }

    /// Saves what there is. Totals that would need a refold are left out.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        let mut saved = self.saved.lock();
        if self.damage().is_some() || (saved.position == self.position() && saved.has_summary) {
            return Ok(());
        }
        let (started, id) = (Instant::now(), self.journal.id());
        let mut update = Update::of(id);
        let mut folded = self.totals.lock().clone();
        let books = self.books.read();
        let (ledger, catalog) = (books.ledger.clone(), books.catalog.clone());
        let (new_ids, mut id_pages) = (books.ids.unsaved.clone(), books.ids.saved_pages);
        drop(books);
        folded.take_if(|folded| folded.last_toggle != ledger.last_toggle());

        let bookmark = self.journal.bookmark()?;
        update.put(Key::Bookmark, &bookmark)?;
        let is_current =
            folded.as_ref().is_some_and(|folded| folded.totals.position == bookmark.head);
        let summary = is_current
            .then(|| self.view(&Selection::default()))
            .transpose()?
            .map(|view| self.summary(&view));
        let summary = summary.filter(|summary| summary.position == bookmark.head);
        let has_summary = summary.is_some();
        if let Some(summary) = summary {
            update.put(Key::Summary, &SavedSummary { revision: bookmark.revision, summary })?;
        }
        if catalog.len() != saved.objects {
            update.put(Key::Stamps, &self.stamps())?;
        }
        if !new_ids.is_empty() {
            update.put(Key::IdPage(id_pages), &new_ids)?;
            id_pages += 1;
        }
        let milestones = folded
            .as_mut()
            .map(|folded| std::mem::take(&mut folded.totals.milestones))
            .unwrap_or_default();
        let already =
            if saved.milestones.1 == ledger.last_toggle() { saved.milestones.0 } else { 0 };
        for (milestone, number) in milestones.iter().zip(0..).skip(already as usize) {
            update.put(Key::Milestone(number), milestone)?;
        }
        let (position, milestones) = (
            folded.as_ref().map_or(0, |folded| folded.totals.position),
            (milestones.len() as u32, ledger.last_toggle()),
        );
        let last_record = last_record(&*self.journal, ledger.position)?;
        update.put(
            Key::Checkpoint,
            &Checkpoint { last_record, ledger, id_pages, folded, milestones: milestones.0 },
        )?;

        if self.state.write(update) {
            *saved = Saved { position, objects: catalog.len(), has_summary, milestones, ..*saved };
            let ids = &mut self.books.write().ids;
            ids.unsaved = ids.unsaved.split_off(new_ids.len());
            ids.saved_pages = id_pages;
        }
        // However large the build, saving it takes a small part of the time.
        let busy = Instant::now() + 20 * started.elapsed();
        saved.not_before = Some((busy, busy.max(started + QUIET_INTERVAL)));
        Ok(())
    }

    /// Must come before any look-up of an id.
    pub(crate) fn read_ids(&self) -> Result<()> {
        if self.books.read().ids.unread_pages == 0 {
            return Ok(());
        }
        let _saving = self.saved.lock();
        let pages = 0..self.books.read().ids.unread_pages;
        let pages: Option<Vec<IdPage>> =
            pages.map(|number| self.state.get(self.journal.id(), Key::IdPage(number))).collect();
        if let Some(pages) = pages {
            self.books.write().ids.take_in(pages.concat());
            return Ok(());
        }
        let mut entries = IdPage::new();
        self.journal.read(1..=self.position(), Parts::Meta, &mut |position, record| {
            if let Event::Upload(upload) = Meta::decode(&record.meta)?.event {
                entries.push((id_key(&upload.id), position));
            }
            Ok(())
        })?;
        let ids = &mut self.books.write().ids;
        ids.take_in(entries);
        ids.save_afresh();
        Ok(())
    }

    /// For when the state has been started afresh under a loaded build.
    pub(crate) fn save_afresh(&self) -> Result<()> {
        self.read_ids()?;
        let mut saved = self.saved.lock();
        *saved = Saved { unread_history: saved.unread_history, ..Saved::default() };
        self.books.write().ids.save_afresh();
        Ok(())
    }

    /// Checks the next stretch of the history that opening did not read, newest first, so that
    /// damage there is found without waiting for a refold.
    pub(crate) fn scrub(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        let mut last = self.saved.lock().unread_history;
        while last > 0 && started.elapsed() < time {
            let before = last.saturating_sub(256);
            self.journal.read(before + 1..=last, Parts::All, &mut |_, _| Ok(()))?;
            last = before;
        }
        self.saved.lock().unread_history = last;
        Ok(())
    }
}

//! Saves a build's index and totals now and then, and fills in what loading it left out.

use std::time::{Duration, Instant};

use arcsum_api::Selection;

use super::loaded::Build;
use super::saved::{Checkpoint, NextCheckpoint, SaveState, SavedHistory, SavedSummary};
use super::training::warnings_of_profile;
use crate::cache::{Key, Update};
use crate::error::Result;
use crate::fold::SHORTEST_STRETCH;
use crate::index::{IdEntry, IdPage, Unread};
use crate::journal::{Parts, each_upload};

/// A restart replays what came after the last checkpoint, so a build with this many unsaved records is
/// saved without waiting for `QUIET_INTERVAL`.
const BUSY_RECORDS: u64 = 1024;
const QUIET_INTERVAL: Duration = Duration::from_secs(2);

/// A long refold is done in parts, so that the other builds get their turn.
const FOLD_TIME: Duration = Duration::from_millis(500);

impl Build {
    /// Folds what is outstanding and saves, if enough has happened or enough time has passed.
    pub(crate) fn checkpoint_if_due(&self) -> Result<()> {
        let (position, now) = (self.position(), Instant::now());
        let saved = self.saved.lock();
        let is_busy = position >= saved.position + BUSY_RECORDS;
        let may_start =
            saved.next.is_none_or(|next| now >= if is_busy { next.if_busy } else { next.if_quiet });
        if (saved.position == position && saved.has_summary) || !may_start {
            return Ok(());
        }
        drop(saved);
        let has_folded = self.should_fold_ahead()
            && self.fold_for(FOLD_TIME).inspect_err(|_| self.folding_claim.lock().give_up())?;
        // A daemon that leaves the folding to another still saves its index now and then.
        let has_long_index = self.folding_claim.lock().held_by_another
            && self.index.read().ids.unsaved.len() as u64 >= BUSY_RECORDS;
        if has_folded || has_long_index {
            if self.index.read().ids.unread == Unread::Journal {
                self.read_ids()?;
            }
            self.checkpoint()?;
        }
        if has_folded {
            self.share_history_if_due();
        }
        Ok(())
    }

    /// Shares the history, so that a daemon with an empty disk need not read every record's meta.
    fn share_history_if_due(&self) {
        let mut saved = self.saved.lock();
        if self.journal.sharing().is_some()
            && self.position() >= saved.history_shared + SHORTEST_STRETCH
        {
            let shared = SavedHistory::of(&self.index.read());
            self.saved_totals().put(SavedHistory::SHARED_NAME, &shared);
            saved.history_shared = shared.history.position;
        }
    }

    /// Saves the index and the totals. Totals that would need a refold are left out, and a build whose
    /// ids would need the whole journal read is not saved at all.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        if self.index.read().ids.unread == Unread::Journal {
            return Ok(());
        }
        let mut saved = self.saved.lock();
        if self.damage().is_some() || (saved.position == self.position() && saved.has_summary) {
            return Ok(());
        }
        let (started, id) = (Instant::now(), self.journal.id());
        let _saving = self.budget.reserve(self.bytes_to_fold())?;
        let mut update = Update::of(id);
        let mut running = self.running.lock().clone();
        let index = self.index.read();
        let (history, objects) = (SavedHistory::of(&index), index.catalog.len());
        let (fingerprint, last_toggle) = (index.fingerprint, index.history.last_toggle());
        let (new_ids, mut id_pages) = (index.ids.unsaved.clone(), index.ids.saved_pages);
        drop(index);
        running.take_if(|running| running.last_toggle != last_toggle);

        let bookmark = self.journal.bookmark()?;
        update.put(Key::Bookmark, &bookmark)?;
        let mut has_summary = false;
        if running.as_ref().is_some_and(|running| running.totals.position == bookmark.head) {
            let view = self.view(&Selection::default())?;
            let summary = self.summary(&view);
            has_summary = summary.position == bookmark.head;
            if has_summary {
                let (revision, of_profile) = (bookmark.revision, warnings_of_profile(&view));
                update.put(
                    Key::Summary,
                    &SavedSummary { revision, summary, of_profile, fingerprint },
                )?;
            }
        }
        if objects != saved.objects {
            update.put(Key::Stamps, &self.stamps())?;
        }
        if !new_ids.is_empty() {
            update.put(Key::IdPage(id_pages), &new_ids)?;
            id_pages += 1;
        }
        let milestones = running
            .as_mut()
            .map(|running| std::mem::take(&mut running.totals.milestones))
            .unwrap_or_default();
        let already = if saved.last_toggle == last_toggle { saved.milestones } else { 0 };
        for (milestone, number) in milestones.iter().zip(0..).skip(already as usize) {
            update.put(Key::Milestone(number), milestone)?;
        }
        let position = running.as_ref().map_or(0, |running| running.totals.position);
        let milestones = milestones.len() as u32;
        update.put(Key::Checkpoint, &Checkpoint { history, id_pages, running, milestones })?;

        if self.cache.write(update) {
            *saved =
                SaveState { position, objects, has_summary, milestones, last_toggle, ..*saved };
            let ids = &mut self.index.write().ids;
            ids.unsaved = ids.unsaved.split_off(new_ids.len());
            ids.saved_pages = id_pages;
        }
        // The pause grows with the time that saving took, so that a large build is not always saving.
        let if_busy = Instant::now() + 20 * started.elapsed();
        saved.next =
            Some(NextCheckpoint { if_busy, if_quiet: if_busy.max(started + QUIET_INTERVAL) });
        Ok(())
    }

    /// Reads the saved ids into the index. It must be called before any look-up of an id.
    pub(crate) fn read_ids(&self) -> Result<()> {
        if self.index.read().ids.unread == Unread::Nothing {
            return Ok(());
        }
        let _saving = self.saved.lock();
        let unread = self.index.read().ids.unread;
        let pages: Option<Vec<IdPage>> = match unread {
            Unread::Nothing => return Ok(()),
            Unread::Pages(pages) => (0..pages)
                .map(|number| self.cache.get(self.journal.id(), Key::IdPage(number)))
                .collect(),
            Unread::Journal => None,
        };
        if let Some(pages) = pages {
            self.index.write().ids.take_in(pages.concat());
            return Ok(());
        }
        let mut entries = IdPage::new();
        each_upload(&*self.journal, 1..=self.position(), |recorded| {
            entries.extend(IdEntry::of(recorded.position, recorded.upload))
        })?;
        let ids = &mut self.index.write().ids;
        ids.take_in(entries);
        ids.save_afresh();
        Ok(())
    }

    /// Marks everything as unsaved, after the cache was started afresh under a loaded build.
    pub(crate) fn save_afresh(&self) -> Result<()> {
        self.read_ids()?;
        let mut saved = self.saved.lock();
        *saved = SaveState { unread_through: saved.unread_through, ..SaveState::default() };
        self.index.write().ids.save_afresh();
        Ok(())
    }

    /// Checks the next stretch of the history that opening did not read, newest first, so that
    /// damage there is found without waiting for a refold.
    pub(crate) fn scrub(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        let mut last = self.saved.lock().unread_through;
        while last > 0 && started.elapsed() < time {
            let before = last.saturating_sub(256);
            self.journal.read(before + 1..=last, Parts::All, &mut |_, _| Ok(()))?;
            last = before;
        }
        self.saved.lock().unread_through = last;
        Ok(())
    }
}

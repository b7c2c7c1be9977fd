//! What a write needs to know of a build. It follows from the records' metas and the notes.

pub(crate) mod attempts;
mod history;
mod ids;
mod labels;
mod layouts;
mod notes;
pub(crate) mod pushes;
mod snapshots;

use std::sync::Arc;

use arcsum_api::{BuildName, Code, UploadId};
use arcsum_profile::Catalog;
use bytes::Bytes;

pub(crate) use self::history::{Base, History, SenderState};
pub(crate) use self::ids::{IdEntry, IdIndex, IdPage, Unread};
pub(crate) use self::layouts::{Layouts, LoadedUpload};
use self::notes::{ParsedNotes, extend_catalog, parse_payload};
pub(crate) use self::notes::{read_catalog, read_notes_files, reserve_to_parse_notes};
pub(crate) use self::snapshots::LatestSnapshots;
use crate::budget::{BuildBudget, Reservation};
use crate::error::{Result, refused};
use crate::schema::{Event, Meta};

/// The history, the catalog and the ids, which are always at the same position.
#[derive(Default)]
pub(crate) struct Index {
    pub(crate) history: History,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) ids: IdIndex,
    /// The fingerprint of the last record taken in.
    pub(crate) fingerprint: u32,
}

/// A record whose notes have been parsed beforehand, so that the index is not locked meanwhile.
pub(crate) struct ParsedRecord<'a> {
    meta: &'a Meta,
    fingerprint: u32,
    notes: ParsedNotes,
    _memory: Reservation,
}

impl<'a> ParsedRecord<'a> {
    /// `payload` is called only for a record of notes.
    pub(crate) fn new(
        meta: &'a Meta,
        fingerprint: u32,
        payload: impl FnOnce() -> Result<Bytes>,
        budget: &BuildBudget,
    ) -> Result<Self> {
        let mut memory = budget.empty();
        let notes = match meta.event.notes() {
            Some(notes) => parse_payload(notes, &payload()?, &mut memory)?,
            None => ParsedNotes::default(),
        };
        Ok(Self { meta, fingerprint, notes, _memory: memory })
    }
}

impl Index {
    /// A writer and a reader may both bring the same record, so a repeated position is ignored.
    pub(crate) fn take_in(&mut self, position: u64, record: ParsedRecord<'_>) -> Result<()> {
        if position != self.history.position + 1 {
            return Ok(());
        }
        self.history.apply(record.meta)?;
        self.fingerprint = record.fingerprint;
        match &record.meta.event {
            event @ (Event::Notes(_) | Event::WholeNotes(_)) => {
                extend_catalog(Arc::make_mut(&mut self.catalog), event, record.notes)
            }
            Event::Upload(upload) => {
                IdEntry::of(position, upload).for_each(|entry| self.ids.insert(entry))
            }
            _ => {}
        }
        Ok(())
    }

    /// About how many bytes it takes.
    pub(crate) fn memory(&self) -> u64 {
        let of_senders = self.history.senders.len() * (200 + 16 * self.catalog.len());
        self.catalog.memory()
            + self.history.layouts.memory()
            + 100 * self.history.uploads
            + of_senders as u64
    }

    pub(crate) fn position_of(&self, id: &UploadId, build: &BuildName) -> Result<u64> {
        self.ids.get(id).ok_or_else(|| {
            let hint = format!("`arcsum uploads {build}` lists the ids");
            refused(Code::UploadNotFound, format!("{build} has no upload {id}"), hint)
        })
    }
}

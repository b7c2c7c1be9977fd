//! The position of each upload, by id and by label. Checkpoints add to it a page at a time, and it
//! is read back only when first needed, so a long history does not slow a restart.

use std::collections::HashMap;

use arcsum_api::{Label, UploadId};
use serde::{Deserialize, Serialize};

use super::labels::{LabelBits, WantedLabels};
use crate::schema::{UploadMeta, short_hash};

/// A hash of the id, so that every entry has the same small size.
type IdKey = [u8; 16];

fn id_key(id: &UploadId) -> IdKey {
    short_hash(blake3::hash(id.as_str().as_bytes()))
}

/// The NUL, which no id has, sets a test's key apart from that of an upload with the same id.
fn test_key(test: &UploadId) -> IdKey {
    short_hash(blake3::hash(format!("\0{test}").as_bytes()))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct IdEntry {
    key: IdKey,
    position: u64,
    labels: LabelBits,
}

impl IdEntry {
    /// An upload has an entry for its id, and another for its test if it is a part of an attempt.
    pub(crate) fn of(position: u64, upload: &UploadMeta) -> impl Iterator<Item = Self> + use<> {
        let part = upload.remarks().ok().and_then(|remarks| remarks.part);
        let keys = [Some(id_key(&upload.id)), part.map(|part| test_key(&part.test))];
        let labels = LabelBits::of(&upload.labels);
        keys.into_iter().flatten().map(move |key| Self { key, position, labels })
    }
}

pub(crate) type IdPage = Vec<IdEntry>;

/// Where to find the entries that have not been read into memory yet.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Unread {
    #[default]
    Nothing,
    /// In this many saved pages.
    Pages(u32),
    Journal,
}

/// Look-ups can miss an upload until `unread` is `Nothing`.
#[derive(Default)]
pub(crate) struct IdIndex {
    positions: HashMap<IdKey, u64>,
    /// The label bits of each position. They are empty for a record that is no upload.
    labels: Vec<LabelBits>,
    pub(crate) unsaved: IdPage,
    pub(crate) saved_pages: u32,
    pub(crate) unread: Unread,
}

impl IdIndex {
    pub(crate) fn lacking(unread: Unread) -> Self {
        let saved_pages = if let Unread::Pages(pages) = unread { pages } else { 0 };
        Self { saved_pages, unread, ..Self::default() }
    }

    pub(crate) fn insert(&mut self, entry: IdEntry) {
        self.enter(entry);
        self.unsaved.push(entry);
    }

    fn enter(&mut self, IdEntry { key, position, labels }: IdEntry) {
        let latest = self.positions.entry(key).or_default();
        *latest = position.max(*latest);
        let place = position as usize;
        self.labels.resize(self.labels.len().max(place + 1), LabelBits::default());
        self.labels[place] = labels;
    }

    pub(crate) fn get(&self, id: &UploadId) -> Option<u64> {
        self.positions.get(&id_key(id)).copied()
    }

    pub(crate) fn latest_part_of(&self, test: &UploadId) -> Option<u64> {
        self.positions.get(&test_key(test)).copied()
    }

    /// In order, the positions of all uploads that `labels` select, and of a few others.
    pub(crate) fn maybe_labelled(&self, labels: &[Label]) -> Vec<u64> {
        let wanted = WantedLabels::new(labels);
        let all = (0..).zip(&self.labels);
        all.filter(|(_, bits)| wanted.may_be_in(**bits)).map(|(position, _)| position).collect()
    }

    pub(crate) fn take_in(&mut self, entries: IdPage) {
        self.positions.reserve(entries.len());
        entries.into_iter().for_each(|entry| self.enter(entry));
        self.unread = Unread::Nothing;
    }

    /// Marks every entry as unsaved, after the saved pages have been lost.
    pub(crate) fn save_afresh(&mut self) {
        let entry = |(&key, &position): (&IdKey, &u64)| IdEntry {
            key,
            position,
            labels: self.labels[position as usize],
        };
        self.unsaved = self.positions.iter().map(entry).collect();
        self.saved_pages = 0;
    }
}

//! The position of each upload, by id. Checkpoints add to it a page at a time, and it is read back
//! only when first needed, so a long history does not slow a restart.

use std::collections::HashMap;

use arcsum_api::UploadId;

use crate::schema::short_hash;

/// A hash of the id, so that every entry has the same small size.
pub(crate) type IdKey = [u8; 16];
pub(crate) type IdPage = Vec<(IdKey, u64)>;

pub(crate) fn id_key(id: &UploadId) -> IdKey {
    short_hash(blake3::hash(id.as_str().as_bytes()))
}

#[derive(Default)]
pub(crate) struct IdIndex {
    positions: HashMap<IdKey, u64>,
    pub(crate) unsaved: IdPage,
    pub(crate) saved_pages: u32,
    /// The first so many saved pages are not in `positions` yet.
    pub(crate) unread_pages: u32,
}

impl IdIndex {
    pub(crate) fn saved_in(pages: u32) -> Self {
        Self { saved_pages: pages, unread_pages: pages, ..Self::default() }
    }

    pub(crate) fn insert(&mut self, id: &UploadId, position: u64) {
        let key = id_key(id);
        self.positions.insert(key, position);
        self.unsaved.push((key, position));
    }

    /// Complete only once `unread_pages` is 0.
    pub(crate) fn get(&self, id: &UploadId) -> Option<u64> {
        self.positions.get(&id_key(id)).copied()
    }

    pub(crate) fn take_in(&mut self, entries: IdPage) {
        self.positions.extend(entries);
        self.unread_pages = 0;
    }

    /// For when the saved pages have been lost.
    pub(crate) fn save_afresh(&mut self) {
        self.unsaved = self.positions.iter().map(|(&key, &position)| (key, position)).collect();
        self.saved_pages = 0;
    }
}

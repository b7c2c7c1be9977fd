//! A batch: one program's new counts as a tar.zst, with a note at its front.

use arcsum_archive::{pack_data, preface};
use arcsum_model::{File, FilePath, failed};
use serde::{Deserialize, Serialize};

use super::Result;
use crate::{NewCounts, NewFile};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BatchNote {
    /// Of all the program's objects, by which the daemon knows its build.
    pub stamps: Vec<u32>,
    pub lost: bool,
    pub doubled: bool,
}

impl BatchNote {
    /// An earlier release's batches have none.
    pub fn of(mut batch: &[u8]) -> Option<Self> {
        serde_json::from_slice(&preface::read(&mut batch).ok()??).ok()
    }
}

#[derive(Default)]
pub(super) struct Batch {
    pub(super) files: Vec<NewFile>,
    pub(super) note: BatchNote,
}

impl From<NewCounts> for Batch {
    fn from(new: NewCounts) -> Self {
        let note = BatchNote { stamps: new.stamps, lost: !new.doubts.is_empty(), doubled: false };
        Self { files: new.files, note }
    }
}

impl Batch {
    pub(super) fn is_inexact(&self) -> bool {
        self.note.lost || self.note.doubled
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.is_inexact()
    }

    pub(super) fn pack(self) -> Result<Vec<u8>> {
        let note = serde_json::to_vec(&self.note).map_err(failed("encode a batch"))?;
        let file = |file: NewFile| File { path: FilePath::new(file.name), bytes: file.bytes };
        let files: Vec<_> = self.files.into_iter().map(file).collect();
        Ok([&preface::frame(&note)[..], &pack_data(&files)?].concat())
    }
}

//! Values that are too large for sled, which gives no space back: each is a file of its own.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Result, io_failure};
use crate::journal::{Blob, Blobs, JournalId};

const FOLDER: &str = "totals";

/// The directory that holds one journal's files.
pub(super) struct BlobFiles(PathBuf);

fn entries_of(directory: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

pub(super) fn journals_with_files(cache: &Path) -> Vec<JournalId> {
    let id = |entry: fs::DirEntry| {
        Some(JournalId(hex::decode(entry.file_name().to_str()?).ok()?.try_into().ok()?))
    };
    entries_of(&cache.join(FOLDER)).filter_map(id).collect()
}

impl BlobFiles {
    pub(super) fn of(cache: &Path, journal: JournalId) -> Self {
        Self(cache.join(FOLDER).join(hex::encode(journal.0)))
    }

    pub(super) fn remove_all(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Blobs for BlobFiles {
    fn list(&self) -> Vec<Blob> {
        let blob = |entry: fs::DirEntry| {
            Some(Blob {
                name: entry.file_name().into_string().ok()?,
                written: entry.metadata().ok()?.modified().ok()?,
            })
        };
        entries_of(&self.0).filter_map(blob).collect()
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(name)).ok()
    }

    /// It is not synced: a file that a crash tears fails its checksum.
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let written =
            fs::create_dir_all(&self.0).and_then(|()| fs::write(self.0.join(name), bytes));
        written.inspect_err(|_| self.remove(name)).map_err(io_failure)
    }

    fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.0.join(name));
    }
}

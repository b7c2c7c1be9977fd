//! Values that are too large for sled, which gives no space back: each is a file of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::value::{seal, unseal};
use crate::journal::JournalId;

const FOLDER: &str = "totals";

/// Those of one journal. The default keeps nothing.
#[derive(Default)]
pub(crate) struct CacheFiles(Option<PathBuf>);

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub(super) fn journals_with_files(cache: &Path) -> Vec<JournalId> {
    let id = |name: String| Some(JournalId(hex::decode(name).ok()?.try_into().ok()?));
    names_in(&cache.join(FOLDER)).into_iter().filter_map(id).collect()
}

impl CacheFiles {
    pub(super) fn of(cache: Option<&Path>, journal: JournalId) -> Self {
        Self(cache.map(|cache| cache.join(FOLDER).join(hex::encode(journal.0))))
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.0.as_deref().map(names_in).unwrap_or_default()
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        unseal(name.as_bytes(), &fs::read(self.0.as_ref()?.join(name)).ok()?)
    }

    pub(crate) fn written_at(&self, name: &str) -> Option<SystemTime> {
        self.0.as_ref()?.join(name).metadata().ok()?.modified().ok()
    }

    /// False if that fails. It is not synced: a file that a crash tears fails its checksum.
    pub(crate) fn put(&self, name: &str, value: &impl Serialize) -> bool {
        let Some(directory) = &self.0 else { return true };
        let Ok(bytes) = seal(name.as_bytes(), value) else { return false };
        let written =
            fs::create_dir_all(directory).and_then(|()| fs::write(directory.join(name), bytes));
        if let Err(error) = &written {
            tracing::warn!(%error, "totals could not be saved, which will slow some reads");
            self.remove(name);
        }
        written.is_ok()
    }

    pub(crate) fn remove(&self, name: &str) {
        let _ = self.0.as_ref().map(|directory| fs::remove_file(directory.join(name)));
    }

    pub(crate) fn clear(&self) {
        let _ = self.0.as_ref().map(fs::remove_dir_all);
    }
}

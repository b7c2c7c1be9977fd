//! sled, treated as a cache. It survives a killed process but not a power cut, so it is trusted
//! only after a clean stop or within one boot, and any failure in it is just a miss.

use std::fs::{self, File};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{BlobFiles, journals_with_files};
use super::large::LargeValues;
use super::value::{seal, unseal};
use crate::error::Result;
use crate::journal::JournalId;

/// This file holds `CLEAN` or the boot's id, either of which lets the directory be trusted. It is
/// absent while sled opens, in case that kills the process.
const MARK: &str = "arcsum-mark";
const CLEAN: &str = "stopped cleanly";

/// On a full disk every fresh start fails again, so they are spaced out.
const FRESH_START_INTERVAL: Duration = Duration::from_secs(30);

/// The values that are cached for each journal.
#[derive(Clone, Copy)]
pub(crate) enum Key {
    Bookmark,
    Checkpoint,
    Summary,
    CoveredLines,
    Stamps,
    IdPage(u32),
    Milestone(u32),
    /// This mark is set when damage is found, until the whole journal has been read without any.
    Damaged,
}

impl Key {
    fn bytes(self, journal: JournalId) -> Vec<u8> {
        let (tag, number) = match self {
            Self::Bookmark => (b'b', 0),
            Self::Damaged => (b'd', 0),
            Self::Checkpoint => (b'c', 0),
            Self::Summary => (b's', 0),
            Self::CoveredLines => (b'l', 0),
            Self::Stamps => (b't', 0),
            Self::IdPage(number) => (b'i', number),
            Self::Milestone(number) => (b'm', number),
        };
        [&journal.0[..], &[tag], &number.to_be_bytes()].concat()
    }
}

/// Values that are written together or not at all.
pub(crate) struct Update {
    journal: JournalId,
    batch: sled::Batch,
}

impl Update {
    pub(crate) fn of(journal: JournalId) -> Self {
        Self { journal, batch: sled::Batch::default() }
    }

    pub(crate) fn remove(&mut self, key: Key) {
        self.batch.remove(key.bytes(self.journal));
    }

    pub(crate) fn put(&mut self, key: Key, value: &impl Serialize) -> Result<()> {
        let key = key.bytes(self.journal);
        self.batch.insert(&key[..], seal(&key, value)?);
        Ok(())
    }
}

/// The default cache stores nothing.
#[derive(Default)]
pub(crate) struct Cache {
    directory: Option<PathBuf>,
    db: RwLock<Option<sled::Db>>,
    last_fresh_start: Mutex<Option<Instant>>,
}

fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

fn write_mark(directory: &Path, text: &str) -> io::Result<()> {
    fs::write(directory.join(MARK), text)?;
    File::open(directory.join(MARK))?.sync_all()?;
    File::open(directory)?.sync_all()
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

fn open_sled(directory: &Path) -> io::Result<sled::Db> {
    fs::create_dir_all(directory)?;
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        // A file that a kill left half made would block every later open.
        if path.ends_with(MARK)
            || path.extension().is_some_and(|extension| extension == "generating")
        {
            fs::remove_file(path)?;
        }
    }
    // The old mark must be gone for good before sled writes anything that it does not sync.
    File::open(directory)?.sync_all()?;
    let config = sled::Config::new().path(directory).cache_capacity(4 << 20).flush_every_ms(None);
    let db = catch_unwind(AssertUnwindSafe(|| config.open()))
        .map_err(|_| io::Error::other("sled panicked"))??;
    fs::write(directory.join(MARK), boot_id().unwrap_or_default())?;
    Ok(db)
}

impl Cache {
    pub(crate) fn open(directory: PathBuf) -> Self {
        let mark = fs::read_to_string(directory.join(MARK)).ok();
        let trusted = mark.is_some_and(|mark| mark == CLEAN || Some(mark) == boot_id());
        let warn = |error: &_| tracing::warn!(%error, "the state does not open");
        let db = if trusted { open_sled(&directory).inspect_err(warn).ok() } else { None };
        let cache = Self { directory: Some(directory), db: RwLock::new(db), ..Self::default() };
        cache.start_afresh_if_lost();
        cache
    }

    /// Replaces a database that failed with an empty one, and returns whether it did. Without a cache
    /// the daemon still works, from the journals.
    pub(crate) fn start_afresh_if_lost(&self) -> bool {
        let Some(directory) = self.directory.as_ref().filter(|_| self.db.read().is_none()) else {
            return false;
        };
        let mut last = self.last_fresh_start.lock();
        if last.is_some_and(|last| last.elapsed() < FRESH_START_INTERVAL) {
            return false;
        }
        *last = Some(Instant::now());
        if fs::remove_dir_all(directory).is_ok() {
            tracing::warn!(
                "discarded the state; each build is rebuilt from its journal on first use"
            );
        }
        let db = open_sled(directory)
            .inspect_err(|error| tracing::error!(%error, "going on without a state"))
            .ok();
        *self.db.write() = db.clone();
        db.is_some()
    }

    fn with_db<T>(&self, action: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Option<T> {
        let db = self.db.read().clone()?;
        match catch_unwind(AssertUnwindSafe(|| action(&db))) {
            Ok(Ok(value)) => Some(value),
            failed => {
                tracing::error!(cause = ?failed.ok().and_then(|result| result.err()), "the state failed and will be discarded");
                *self.db.write() = None;
                let _ = fs::remove_file(self.directory.as_ref()?.join(MARK));
                None
            }
        }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, journal: JournalId, key: Key) -> Option<T> {
        let key = key.bytes(journal);
        unseal(&key, &self.with_db(|db| db.get(&key))??)
    }

    /// Returns whether it was written.
    pub(crate) fn write(&self, update: Update) -> bool {
        self.with_db(|db| db.apply_batch(update.batch).and_then(|()| db.flush())).is_some()
    }

    /// Every journal that has something stored.
    pub(crate) fn journals(&self) -> Vec<JournalId> {
        let (mut journals, mut after) = (Vec::new(), Vec::new());
        while let Some(Some((key, _))) = self.with_db(|db| db.get_gt(&after))
            && let Some(&id) = key.first_chunk()
        {
            journals.push(JournalId(id));
            after = key.to_vec().max([&id[..], &[u8::MAX]].concat());
        }
        journals.extend(self.directory.iter().flat_map(|directory| journals_with_files(directory)));
        journals
    }

    pub(crate) fn files(&self, journal: JournalId) -> LargeValues {
        let files = |directory| LargeValues::new(Box::new(BlobFiles::of(directory, journal)));
        self.directory.as_deref().map(files).unwrap_or_default()
    }

    pub(crate) fn forget(&self, journal: JournalId) {
        self.directory.iter().for_each(|directory| BlobFiles::of(directory, journal).remove_all());
        let mut update = Update::of(journal);
        let keys = self
            .with_db(|db| db.scan_prefix(journal.0).keys().collect::<sled::Result<Vec<_>>>())
            .unwrap_or_default();
        if !keys.is_empty() {
            keys.into_iter().for_each(|key| update.batch.remove(key));
            self.write(update);
        }
    }

    /// Makes the state durable, and says so for the next start.
    pub(crate) fn close(&self) {
        let Some(directory) = self.with_db(|db| db.flush()).and(self.directory.as_ref()) else {
            return;
        };
        *self.db.write() = None;
        if let Err(error) = sync_tree(directory).and_then(|()| write_mark(directory, CLEAN)) {
            tracing::warn!(%error, "the state could not be synced");
        }
    }
}

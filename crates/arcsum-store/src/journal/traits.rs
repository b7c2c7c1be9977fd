//! What every kind of journal does.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arcsum_api::{BuildName, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::{Result, damaged, unavailable};
use crate::schema::RawRecord;

/// A journal's random id. Unlike names and positions, it never recurs after a delete or an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JournalId(pub(crate) [u8; 16]);

pub(crate) fn random_bytes() -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(unavailable)?;
    Ok(bytes)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parts {
    /// The payload is left empty.
    Meta,
    All,
}

/// A value that changes with every append, and can be read without opening the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub(crate) id: JournalId,
    pub(crate) extent: u64,
}

#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) build: BuildName,
    /// `None` if the journal is too damaged to say.
    pub(crate) revision: Option<Revision>,
    pub(crate) modified: Timestamp,
    /// The last record's fingerprint, if the journal [is shared](Journal::sharing).
    pub(crate) fingerprint: Option<u32>,
}

/// Where a journal stood, in a form that lets it open without reading its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    pub(crate) head: u64,
    pub(crate) revision: Revision,
    /// The offsets of records at regular intervals, if the journal is a file.
    pub(crate) offsets: Vec<u64>,
}

/// Only this many of a build's latest refusals are stored.
pub(crate) const MOST_REFUSALS: usize = 200;

/// The uploads that a build did not take. They are no part of its history, and have no positions.
#[derive(Default)]
pub(crate) struct Refusals {
    pub(crate) total: u64,
    /// Newest first. Each is one line.
    pub(crate) latest: Vec<String>,
}

pub(crate) type Visit<'a> = &'a mut dyn FnMut(u64, RawRecord) -> Result<()>;

pub(crate) trait Records {
    /// Visits each position in turn, having checked its checksums. Positions start at 1.
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()>;

    fn read_one(&self, position: u64, parts: Parts) -> Result<RawRecord> {
        let mut found = None;
        self.read(position..=position, parts, &mut |_, record| {
            found = Some(record);
            Ok(())
        })?;
        found.ok_or_else(|| damaged(format!("record {position} is missing")))
    }

    fn fingerprint(&self, position: u64) -> Result<u32> {
        Ok(self.read_one(position, Parts::Meta)?.fingerprint())
    }
}

/// The last record that a daemon has taken in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reached {
    pub(crate) position: u64,
    pub(crate) fingerprint: u32,
}

/// Named bytes that are derived from one journal. Any may be lost, so a failure is only a miss.
pub(crate) trait Blobs {
    fn list(&self) -> Vec<Blob>;

    fn get(&self, name: &str) -> Option<Vec<u8>>;

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()>;

    fn remove(&self, name: &str);
}

pub(crate) struct Blob {
    pub(crate) name: String,
    pub(crate) written: SystemTime,
}

/// What the daemons of one journal do for each other.
pub(crate) trait Sharing {
    /// The blobs ignore writes once the journal lacks `reached`, as after a restore from a backup.
    fn blobs(&self, reached: Reached) -> Box<dyn Blobs>;

    /// Tries to make this daemon the one that folds ahead of reads, for `time`. Returns whether it is.
    fn claim_folding(&self, time: Duration) -> Result<bool>;
}

/// Calls fail with `Error::Gone` once the journal has been deleted or replaced.
pub(crate) trait Journal: Records + Send + Sync {
    fn id(&self) -> JournalId;

    /// `Some` if other daemons can change the journal while it is open, or a backup can replace it.
    fn sharing(&self) -> Option<&dyn Sharing>;

    /// The last position that is durable, whoever wrote it.
    fn head(&self) -> Result<u64>;

    fn bookmark(&self) -> Result<Bookmark>;

    /// About how much room these records take.
    fn bytes(&self, positions: RangeInclusive<u64>) -> Result<u64>;

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>>;

    /// Keeps every other writer, in any daemon, waiting.
    fn lock(&self) -> Result<Box<dyn Writer + '_>>;

    /// Waits for a write in progress, and fails all later ones.
    fn close(&self);
}

/// Goes through a journal as it stood at one moment, even if it is then deleted or replaced.
pub(crate) trait Reader: Send + Sync {
    fn head(&self) -> u64;

    /// Records from `first` on: a few megabytes at most unless one is larger, and none after the head.
    fn records_from(&mut self, first: u64) -> Result<Vec<RawRecord>>;
}

pub(crate) trait Writer: Records {
    fn head(&self) -> u64;

    /// Returns once the records are durable. After an error, each is there wholly or not at all.
    fn append(self: Box<Self>, records: &[RawRecord]) -> Result<()>;

    /// Puts a draft in this journal's place, in one step.
    fn replace_with(self: Box<Self>, draft: JournalId) -> Result<()>;
}

pub(crate) trait Journals: Send + Sync {
    /// Sorted by name.
    fn list(&self) -> Result<Vec<Listed>>;

    /// Recovers the journal. At most one handle to it may be written through in a process.
    fn open(
        &self,
        build: &BuildName,
        bookmark: &dyn Fn(JournalId) -> Option<Bookmark>,
    ) -> Result<Option<Arc<dyn Journal>>>;

    /// Creates a journal that belongs to no build until it is published.
    fn draft(&self) -> Result<Arc<dyn Journal>>;

    /// False if the build exists.
    fn publish(&self, build: &BuildName, draft: JournalId) -> Result<bool>;

    /// Does nothing to a draft that was published.
    fn discard(&self, draft: JournalId);

    /// Removes the drafts that a daemon left when it died.
    fn discard_abandoned(&self) -> Result<()>;

    /// False if there is no such build, or it is no longer at `only_at`.
    fn delete(&self, build: &BuildName, only_at: Option<Revision>) -> Result<bool>;

    /// Returns once it is durable. Does nothing if there is no such build.
    fn add_refusal(&self, build: &BuildName, refusal: &str) -> Result<()>;

    fn refusals(&self, build: &BuildName) -> Result<Refusals>;

    /// Fails unless the storage answers and can be written.
    fn probe(&self) -> Result<()>;
}

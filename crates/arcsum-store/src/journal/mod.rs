//! An append-only list of records for each build, in files or in PostgreSQL.

pub(crate) mod file;
pub(crate) mod postgres;

use std::ops::RangeInclusive;
use std::sync::Arc;

use arcsum_api::{BuildName, Timestamp};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::damaged;

/// The version of the journal format, as `migrations/README.md` describes it.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// Names and positions recur after a delete or an import; this never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JournalId(pub(crate) [u8; 16]);

/// A small part that says what happened, and the bulk that goes with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RawRecord {
    pub(crate) meta: Bytes,
    pub(crate) payload: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parts {
    /// The payload is left empty.
    Meta,
    All,
}

/// Changes with every append, and can be had without opening the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub(crate) id: JournalId,
    pub(crate) extent: u64,
}

pub(crate) struct Listed {
    pub(crate) build: BuildName,
    /// `None` if the journal is too damaged to say.
    pub(crate) revision: Option<Revision>,
    pub(crate) modified: Timestamp,
}

/// Where a journal stood, in a form that lets it open without reading its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    pub(crate) head: u64,
    pub(crate) revision: Revision,
    /// In a file, the offset of every so many records.
    pub(crate) offsets: Vec<u64>,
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
}

/// Calls fail with [`crate::error::gone`] once the journal has been deleted or replaced.
pub(crate) trait Journal: Records + Send + Sync {
    fn id(&self) -> JournalId;

    /// The last position that is durable, whoever wrote it.
    fn head(&self) -> Result<u64>;

    fn bookmark(&self) -> Result<Bookmark>;

    /// Keeps every other writer, in any daemon, waiting.
    fn lock(&self) -> Result<Box<dyn Writer + '_>>;

    /// Waits for a write in progress, and fails all later ones.
    fn close(&self);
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

    /// A journal that is nobody's until it is published.
    fn draft(&self) -> Result<Arc<dyn Journal>>;

    /// False if the build exists.
    fn publish(&self, build: &BuildName, draft: JournalId) -> Result<bool>;

    /// Does nothing to a draft that was published.
    fn discard(&self, draft: JournalId);

    /// False if there is no such build, or it is no longer at `only_at`.
    fn delete(&self, build: &BuildName, only_at: Option<Revision>) -> Result<bool>;

    /// Whether the storage answers.
    fn probe(&self) -> Result<()>;
}

/// A draft that is discarded unless it has been published.
pub(crate) struct Draft<'a> {
    journals: &'a dyn Journals,
    pub(crate) journal: Arc<dyn Journal>,
    pending: Vec<RawRecord>,
    pending_bytes: usize,
}

impl<'a> Draft<'a> {
    const BYTES_PER_SYNC: usize = 8 << 20;

    pub(crate) fn new(journals: &'a dyn Journals) -> Result<Self> {
        Ok(Self { journals, journal: journals.draft()?, pending: Vec::new(), pending_bytes: 0 })
    }

    pub(crate) fn push(&mut self, record: RawRecord) -> Result<()> {
        self.pending_bytes += record.meta.len() + record.payload.len();
        self.pending.push(record);
        if self.pending_bytes >= Self::BYTES_PER_SYNC { self.flush() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.pending_bytes = 0;
        match std::mem::take(&mut self.pending) {
            records if records.is_empty() => Ok(()),
            records => self.journal.lock()?.append(&records),
        }
    }

    /// False if the build exists.
    pub(crate) fn publish(mut self, build: &BuildName) -> Result<bool> {
        self.flush()?;
        self.journals.publish(build, self.journal.id())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.journals.discard(self.journal.id());
    }
}

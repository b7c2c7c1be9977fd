use std::sync::Arc;

use arcsum_api::BuildName;

use super::{Journal, Journals};
use crate::error::Result;
use crate::schema::RawRecord;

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

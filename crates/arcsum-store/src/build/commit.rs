//! Deciding and appending as one step.

use arcsum_profile::Batch;
use bytes::Bytes;

use super::Build;
use crate::Result;
use crate::books::{Books, Posting};
use crate::fold::Choice;
use crate::journal::{Records, Writer};
use crate::record::{Event, Meta};

/// A writer folds this many records that it did not write. A longer way is left to readers and to
/// maintenance, so that uploads go on during a refold.
const MOST_LAG: u64 = 256;

pub(crate) struct NewRecord {
    meta: Meta,
    payload: Bytes,
    /// An upload's files, so that folding need not parse them again.
    batch: Batch,
}

impl NewRecord {
    pub(crate) fn new(event: Event, payload: Bytes, batch: Batch) -> Self {
        Self { meta: Meta::now(event), payload, batch }
    }

    pub(crate) fn to_raw(&self) -> Result<crate::journal::RawRecord> {
        self.meta.with_payload(self.payload.clone())
    }
}

impl Build {
    /// The journal's lock, with the books brought up to its head.
    pub(crate) fn lock(&self) -> Result<Box<dyn Writer + '_>> {
        let writer = self.journal.lock()?;
        self.catch_up_from(self.position(), &*writer, writer.head())?;
        Ok(writer)
    }

    /// Nothing else is written between `decide` and the end of the sync.
    pub(crate) fn commit<T>(
        &self,
        decide: impl FnOnce(&Books, &dyn Records) -> Result<(Vec<NewRecord>, T)>,
    ) -> Result<T> {
        let writer = self.lock()?;
        let first = writer.head() + 1;
        let (records, outcome) = decide(&self.books.read(), &*writer)?;
        if records.is_empty() {
            return Ok(outcome);
        }
        let postings =
            records.iter().map(|record| Posting::new(&record.meta, || Ok(record.payload.clone())));
        let postings = postings.collect::<Result<Vec<_>>>()?;
        writer.append(&records.iter().map(NewRecord::to_raw).collect::<Result<Vec<_>>>()?)?;
        let mut books = self.books.write();
        postings
            .into_iter()
            .zip(first..)
            .try_for_each(|(posting, position)| books.post(position, posting))?;
        drop(books);
        // The records are durable, so a failure to fold them is no reason to refuse them.
        let _ = self.watch(self.fold_new(first, records));
        Ok(outcome)
    }

    fn fold_new(&self, first: u64, records: Vec<NewRecord>) -> Result<()> {
        let Some(mut slot) = self.totals.try_lock() else { return Ok(()) };
        let last_toggle = self.books.read().ledger.last_toggle();
        let reached = slot
            .as_ref()
            .filter(|folded| folded.last_toggle == last_toggle)
            .map_or(0, |folded| folded.totals.position);
        if reached >= first || first - reached > MOST_LAG || last_toggle >= first {
            return Ok(());
        }
        if reached + 1 < first || reached == 0 {
            // This goes up to the books' position, which covers the new records too.
            return self.fold_to_books(&mut slot).map(drop);
        }
        let Some(mut folded) = slot.take() else { return Ok(()) };
        let choice = Choice::default();
        for NewRecord { meta, batch, .. } in records {
            folded.totals.step(&*self.journal, &meta, |_| Ok(batch), &choice)?;
        }
        *slot = Some(folded);
        Ok(())
    }
}

//! Folds old uploads into one record. The journal is rewritten with every record in its place, but
//! the old uploads keep only their meta: ids, labels and receipts stay, and the bulk goes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{BuildName, Code, Compaction, Problem, Timestamp};
use bytes::Bytes;

use crate::build::Build;
use crate::fold::{Choice, Totals};
use crate::journal::{Draft, Parts, RawRecord};
use crate::record::{Event, Meta};
use crate::{Result, Store};

/// Which uploads to compact.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Horizon {
    Through(u64),
    OlderThan(Duration),
}

impl Horizon {
    fn position(self, build: &Build) -> Result<u64> {
        let age = match self {
            Self::Through(position) => return Ok(position.min(build.position())),
            Self::OlderThan(age) => age,
        };
        let (mut old, mut young) = (0, build.position() + 1);
        while young - old > 1 {
            let middle = old.midpoint(young);
            let is_old =
                Timestamp::from_nanos(Meta::read(&*build.journal, middle)?.time).elapsed() >= age;
            *if is_old { &mut old } else { &mut young } = middle;
        }
        Ok(old)
    }
}

impl Store {
    /// Uploads go on meanwhile, but for a moment at the end.
    pub fn compact(&self, name: &BuildName, horizon: Horizon) -> Result<Compaction> {
        self.compact_at_least(name, horizon, 1)
    }

    pub(crate) fn compact_at_least(
        &self,
        name: &BuildName,
        horizon: Horizon,
        least_records: u64,
    ) -> Result<Compaction> {
        self.with_build(name, |build| {
            build.catch_up()?;
            let through = horizon.position(build)?;
            let (already, base) = {
                let ledger = &build.books.read().ledger;
                (ledger.compacted_through(), ledger.base)
            };
            let only_the_last_base =
                through == already + 1 && base.is_some_and(|base| base.position == through);
            if through < already + least_records || only_the_last_base {
                return Ok(Compaction {
                    build: name.clone(),
                    position: build.position(),
                    uploads: 0,
                });
            }
            self.rewrite(build, through).inspect(|_| self.registry.forget(build))
        })
    }

    fn rewrite(&self, build: &Arc<Build>, through: u64) -> Result<Compaction> {
        let (records, ledger) = (&*build.journal, build.books.read().ledger.clone());
        let choice = Choice::all_but(ledger.dropped.clone());
        let mut totals = Totals::start(records, ledger.base, &choice)?;
        totals.advance(records, through, &choice)?;
        // Live snapshots are not in the totals, and a source's next one is compared with its last.
        let still_needed: BTreeSet<_> = totals
            .live_snapshots()
            .chain(ledger.sources.values().flat_map(|source| source.live.positions()))
            .collect();

        let (mut draft, mut uploads) = (Draft::new(&*self.registry.journals)?, 0);
        records.read(1..=ledger.position, Parts::All, &mut |position, record| {
            let keeps_payload = match Meta::decode(&record.meta)?.event {
                Event::Upload(_) if position <= through => {
                    uploads += u64::from(position > ledger.compacted_through());
                    still_needed.contains(&position)
                }
                Event::Base { .. } => false,
                _ => true,
            };
            draft.push(if keeps_payload {
                record
            } else {
                RawRecord { meta: Bytes::copy_from_slice(&record.meta), payload: Bytes::new() }
            })
        })?;
        let base = Meta::now(Event::Base { through }).with_payload(totals.to_payload()?.into())?;
        draft.flush()?;

        let writer = build.lock()?;
        if build.books.read().ledger.last_toggle_within(through) > ledger.position {
            return Err(Problem::new(
                Code::Busy,
                "an old upload was dropped or restored during the compaction",
                "nothing was changed; compact again",
            ));
        }
        let position = writer.head() + 1;
        writer.read(ledger.position + 1..=writer.head(), Parts::All, &mut |_, record| {
            draft.push(record)
        })?;
        draft.push(base)?;
        draft.flush()?;
        writer.replace_with(draft.journal.id())?;
        tracing::info!(build = %build.name, through, uploads, "compacted");
        Ok(Compaction { build: build.name.clone(), position, uploads })
    }
}

//! Folds old uploads into one record. The journal is rewritten with every record in its place, but
//! the old uploads keep only their meta: ids, labels and receipts stay, and the bulk goes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{BuildName, Code, Compaction, Timestamp};
use bytes::Bytes;

use crate::build::{Build, LoadedBuilds};
use crate::error::{Result, refused};
use crate::fold::Filter;
use crate::journal::{Draft, Parts};
use crate::schema::{Event, Meta, RawRecord};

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
            let is_old = Timestamp::from_nanos(
                Meta::decode(&build.journal.read_one(middle, Parts::Meta)?.meta)?.time,
            )
            .elapsed()
                >= age;
            *if is_old { &mut old } else { &mut young } = middle;
        }
        Ok(old)
    }
}

/// Does nothing unless it would fold `least_records` more.
pub(crate) fn compact(
    builds: &LoadedBuilds,
    name: &BuildName,
    horizon: Horizon,
    least_records: u64,
) -> Result<Compaction> {
    builds.with(name, |build| {
        build.catch_up()?;
        let through = horizon.position(build)?;
        let (already, base) = {
            let history = &build.index.read().history;
            (history.compacted_through(), history.base)
        };
        let only_the_last_base =
            through == already + 1 && base.is_some_and(|base| base.position == through);
        if through < already + least_records || only_the_last_base {
            return Ok(Compaction { build: name.clone(), position: build.position(), uploads: 0 });
        }
        rewrite(builds, build, through).inspect(|_| builds.forget(build))
    })
}

fn rewrite(builds: &LoadedBuilds, build: &Arc<Build>, through: u64) -> Result<Compaction> {
    let (records, history) = (&*build.journal, build.index.read().history.clone());
    let filter = Filter::all_but(history.dropped.clone());
    let totals = build.replay(&filter).through(history.base, through)?;
    // Live snapshots are not in the totals, and a source's next one is compared with its last.
    let still_needed: BTreeSet<_> = totals
        .live_snapshots()
        .chain(history.sources.values().flat_map(|source| source.live.positions()))
        .collect();

    let (mut draft, mut uploads) = (Draft::new(&*builds.journals)?, 0);
    records.read(1..=history.position, Parts::All, &mut |position, record| {
        let keeps_payload = match Meta::decode(&record.meta)?.event {
            Event::Upload(_) if position <= through => {
                uploads += u64::from(position > history.compacted_through());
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

    let writer = build.lock()?.writer;
    if build.index.read().history.last_toggle_within(through) > history.position {
        return Err(refused(
            Code::Busy,
            "an old upload was dropped or restored during the compaction",
            "nothing was changed; compact again",
        ));
    }
    let position = writer.head() + 1;
    writer.read(history.position + 1..=writer.head(), Parts::All, &mut |_, record| {
        draft.push(record)
    })?;
    draft.push(base)?;
    draft.flush()?;
    writer.replace_with(draft.journal.id())?;
    tracing::info!(build = %build.name, through, uploads, "compacted");
    Ok(Compaction { build: build.name.clone(), position, uploads })
}

//! Folds old uploads into one record. The journal is rewritten with every record in its place, but
//! the old uploads keep only their meta: ids, labels and receipts stay, and the bulk goes.
//!
//! Compaction writes a new journal in which old uploads keep their small part and lose their
//! payload, and one more record holds their fold. Positions, ids, receipts and the index's code are
//! thereby the same as before, at a cost of some 200 bytes for each upload.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{BuildName, Code, Compaction, Timestamp};
use bytes::Bytes;

use crate::build::{Build, LoadedBuilds};
use crate::error::{Result, refused};
use crate::fold::Filter;
use crate::journal::{Draft, Parts, each_meta};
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
        // Times are checked in order, since a clock that was put back leaves old ones among fresh
        // ones.
        let (now, head) = (Timestamp::now(), build.position());
        let mut old = build.index.read().history.compacted_through();
        let mut has_met_young = false;
        for first in (old + 1..=head).step_by(256) {
            each_meta(&*build.journal, first..=head.min(first + 255), |position, meta| {
                // A time from the future says nothing, so the next record decides.
                let time = Timestamp::from_nanos(meta.time);
                has_met_young |= time <= now && time.elapsed() < age;
                if time <= now && !has_met_young {
                    old = position;
                }
                Ok(())
            })?;
            if has_met_young {
                break;
            }
        }
        Ok(old)
    }
}

/// When a journal is rewritten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Threshold {
    AnyGain,
    /// Rewriting costs in proportion to the whole journal, so it waits until it frees a good part.
    GoodGain,
}

/// A good gain covers at least this many records, and frees 1/`LEAST_PART` of the journal's bytes.
pub(super) const LEAST_RECORDS: u64 = 100;
const LEAST_PART: u64 = 4;

pub(crate) fn compact(
    builds: &LoadedBuilds,
    name: &BuildName,
    horizon: Horizon,
    threshold: Threshold,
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
        let is_worth_it = match threshold {
            Threshold::AnyGain => through > already && !only_the_last_base,
            Threshold::GoodGain => {
                through >= already + LEAST_RECORDS
                    && LEAST_PART * bytes_freed(build, already + 1..=through)?
                        >= build.journal.bytes(1..=build.position())?
            }
        };
        if !is_worth_it {
            return Ok(Compaction { build: name.clone(), position: build.position(), uploads: 0 });
        }
        rewrite(builds, build, through).inspect(|_| builds.forget(build))
    })
}

/// About how many bytes a compaction frees. Notes stay, and may be most of a journal.
fn bytes_freed(build: &Build, positions: RangeInclusive<u64>) -> Result<u64> {
    let notes = build.index.read().history.notes_records.clone();
    let mut bytes = build.journal.bytes(positions.clone())?;
    for position in notes.into_iter().filter(|position| positions.contains(position)) {
        bytes = bytes
            .saturating_sub(build.journal.read_one(position, Parts::All)?.payload.len() as u64);
    }
    Ok(bytes)
}

fn rewrite(builds: &LoadedBuilds, build: &Arc<Build>, through: u64) -> Result<Compaction> {
    let (records, history) = (&*build.journal, build.index.read().history.clone());
    let _folding = build.budget.reserve(2 * build.bytes_to_fold())?;
    let filter = Filter::all_but(history.dropped.clone());
    let totals = build.replay(&filter).through(history.base, through)?;
    // The latest snapshots are not in the totals, and a sender's next one is compared with its last.
    let still_needed: BTreeSet<_> = totals
        .latest_snapshots()
        .chain(history.senders.values().flat_map(|sender| sender.latest.positions()))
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

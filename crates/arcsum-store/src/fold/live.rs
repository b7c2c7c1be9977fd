//! Puts each source's live snapshot on top of the totals, in position order.
//!
//! With many sources, reading them all again would be most of a read. So they are cut into short
//! stacks, each added up once and kept until one of its sources sends another snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_profile::{Milestone, Profile, Stack, StackBuilder};

use super::replay::Replay;
use super::statistics::Counted;
use super::totals::Totals;
use crate::budget::Reservation;
use crate::error::{Error, Result, damaged};
use crate::index::LiveSnapshots;

/// Up to so many sources are simply read. The tests have few.
const FEW_SOURCES: usize = if cfg!(test) { 1 } else { 16 };

/// Longer stacks take longer to make anew, and shorter ones more time and memory to add.
const USUAL_LENGTH: u32 = if cfg!(test) { 2 } else { 6 };

struct StackOfSources {
    counters: Stack,
    sources: Vec<Counted<'static>>,
    _memory: Reservation,
}

/// Totals that no record can follow.
pub(crate) struct Finished {
    /// Its profile may still lack the value profiles of the live snapshots.
    pub(crate) totals: Totals,
    /// The profile among the live snapshots, at about each power of two, by its number of uploads.
    pub(crate) late_milestones: Vec<(u64, Milestone)>,
    stacks: Vec<Arc<StackOfSources>>,
}

impl Finished {
    /// Top-N counters depend on their order, so this goes over those of every snapshot.
    pub(crate) fn whole_profile(&self) -> Profile {
        let mut profile = self.totals.profile.clone();
        profile.add_values(self.stacks.iter().map(|stack| &stack.counters));
        profile
    }
}

/// The stacks of the last read, by the positions of their snapshots.
#[derive(Default)]
pub(crate) struct LiveSums(HashMap<Vec<u64>, Arc<StackOfSources>>);

/// It goes by the snapshot alone, so a source that leaves one stack changes no other.
fn ends_stack(source: &LiveSnapshots) -> bool {
    crc32fast::hash(&source.newest().unwrap_or(0).to_le_bytes()).is_multiple_of(USUAL_LENGTH)
}

impl LiveSums {
    pub(crate) fn finish(&mut self, replay: Replay<'_>, mut totals: Totals) -> Result<Finished> {
        let mut sources: Vec<_> = std::mem::take(&mut totals.sources).into_values().collect();
        sources.sort_by_cached_key(LiveSnapshots::newest);
        let earlier = std::mem::take(&mut self.0);
        // A balance weighs each snapshot anew as others come.
        if sources.len() > FEW_SOURCES && replay.filter.selection.balance.is_none() {
            match self.finish_by_stacks(earlier, replay, totals.clone(), &sources) {
                Ok(Some(finished)) => return Ok(finished),
                Ok(None) | Err(Error::OutOfBudget) => self.0.clear(),
                Err(error) => return Err(error),
            }
        }
        sources.iter().try_for_each(|live| replay.fold_snapshots(&mut totals, live))?;
        Ok(Finished { totals, late_milestones: Vec::new(), stacks: Vec::new() })
    }

    /// `None` if stacks would take too much memory, or might not give the same bytes.
    fn finish_by_stacks(
        &mut self,
        mut earlier: HashMap<Vec<u64>, Arc<StackOfSources>>,
        replay: Replay<'_>,
        totals: Totals,
        sources: &[LiveSnapshots],
    ) -> Result<Option<Finished>> {
        // The last stack is still growing, so each of its sources stands alone.
        let (settled, growing) =
            sources.split_at(sources.iter().rposition(ends_stack).map_or(0, |last| last + 1));
        let mut finished = Finished { totals, late_milestones: Vec::new(), stacks: Vec::new() };
        let (before, mut memory) = (finished.totals.profile.clone(), 0);
        for sources in settled.split_inclusive(ends_stack).chain(growing.chunks(1)) {
            let positions: Vec<_> = sources.iter().flat_map(LiveSnapshots::positions).collect();
            let stack =
                earlier.remove(&positions).map_or_else(|| read_stack(replay, sources), Ok)?;
            memory += stack.counters.memory();
            if memory > replay.account.room_for_cache()
                || !add_stack(&mut finished, &stack, replay, sources)?
            {
                return Ok(None);
            }
            finished.totals.folded_snapshots.extend(&positions);
            finished.stacks.push(stack.clone());
            self.0.insert(positions, stack);
        }
        let stacks = finished.stacks.iter().map(|stack| &stack.counters);
        Ok(finished.totals.profile.is_exact_sum_of(&before, stacks).then_some(finished))
    }
}

fn read_stack(replay: Replay<'_>, sources: &[LiveSnapshots]) -> Result<Arc<StackOfSources>> {
    let (mut builder, mut counted) = (StackBuilder::default(), Vec::new());
    for live in sources {
        counted.extend(
            replay.each_part(live, |batch, weight| builder.add(batch, weight).map_err(damaged))?,
        );
    }
    let counters = builder.finish();
    let memory = replay.account.reserve(counters.memory())?;
    Ok(Arc::new(StackOfSources { counters, sources: counted, _memory: memory }))
}

/// False if the stack does not fit the profile.
fn add_stack(
    finished: &mut Finished,
    stack: &StackOfSources,
    replay: Replay<'_>,
    sources: &[LiveSnapshots],
) -> Result<bool> {
    let Totals { profile, statistics, .. } = &mut finished.totals;
    // A stack holds counts only, so a function that is new here takes its shape from the files.
    let mut unread = sources.iter();
    while !profile.has_room_for(&stack.counters) {
        let Some(live) = unread.next() else { return Ok(false) };
        replay.each_part(live, |batch, _| {
            profile.make_room_for(batch);
            Ok(())
        })?;
    }
    if profile.add_counts(&stack.counters).is_none() {
        return Ok(false);
    }
    let next_power = (statistics.all.uploads + 1).next_power_of_two();
    stack.sources.iter().for_each(|source| statistics.count(source));
    if statistics.all.uploads >= next_power && replay.filter.selects_all() {
        finished.late_milestones.push((statistics.all.uploads, profile.milestone()));
    }
    Ok(true)
}

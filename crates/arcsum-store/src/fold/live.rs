//! Puts each source's live snapshot on top of the totals, in position order.
//!
//! With many sources, reading them all again would be most of a read. So they are cut into short
//! stacks, each added up once and kept until one of its sources sends another snapshot. The counts
//! of several stacks in a row are kept too, as a pile.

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

/// In sources, on average. Longer stacks take longer to make anew, and shorter ones more memory.
const STACK_LENGTH: u32 = if cfg!(test) { 2 } else { 4 };
const PILE_LENGTH: u32 = if cfg!(test) { 4 } else { 8 * STACK_LENGTH };

struct StackOfSources {
    counters: Stack,
    /// Empty for a pile, whose stacks have them.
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

/// The stacks and piles of the last read, by the positions of their snapshots.
#[derive(Default)]
pub(crate) struct LiveSums(HashMap<Vec<u64>, Arc<StackOfSources>>);

/// It goes by the snapshot alone, so a source that leaves one stack or pile changes no other.
fn ends(usual_length: u32) -> impl Fn(&LiveSnapshots) -> bool + Copy {
    /// 2⁶⁴ over the golden ratio, whose multiples spread evenly.
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    move |source| {
        let mixed = source.newest().unwrap_or(0).wrapping_mul(MIXER);
        (mixed >> 32) * u64::from(usual_length) < 1 << 32
    }
}

fn positions_of(sources: &[LiveSnapshots]) -> Vec<u64> {
    sources.iter().flat_map(LiveSnapshots::positions).collect()
}

impl LiveSums {
    pub(crate) fn finish(&mut self, replay: Replay<'_>, mut totals: Totals) -> Result<Finished> {
        let mut sources: Vec<_> = std::mem::take(&mut totals.sources).into_values().collect();
        sources.sort_by_cached_key(LiveSnapshots::newest);
        let earlier = std::mem::take(&mut self.0);
        // A balance weighs each snapshot anew as others come.
        if sources.len() > FEW_SOURCES && replay.filter.selection.balance.is_none() {
            let finished = Finished {
                totals: totals.clone(),
                late_milestones: Vec::new(),
                stacks: Vec::new(),
            };
            let stacking = Stacking { replay, earlier, kept: &mut self.0, memory: 0, finished };
            match stacking.add_all(&sources) {
                Ok(Some(finished)) => return Ok(finished),
                Ok(None) | Err(Error::OutOfBudget) => self.0.clear(),
                Err(error) => return Err(error),
            }
        }
        sources.iter().try_for_each(|live| replay.fold_snapshots(&mut totals, live))?;
        Ok(Finished { totals, late_milestones: Vec::new(), stacks: Vec::new() })
    }
}

struct Stacking<'a> {
    replay: Replay<'a>,
    earlier: HashMap<Vec<u64>, Arc<StackOfSources>>,
    kept: &'a mut HashMap<Vec<u64>, Arc<StackOfSources>>,
    memory: u64,
    finished: Finished,
}

impl Stacking<'_> {
    /// `None` if stacks might not give the same bytes.
    fn add_all(mut self, sources: &[LiveSnapshots]) -> Result<Option<Finished>> {
        let before = self.finished.totals.profile.clone();
        for pile in sources.split_inclusive(ends(PILE_LENGTH)) {
            if !self.add_pile(pile)? {
                return Ok(None);
            }
        }
        let Finished { totals, stacks, .. } = &mut self.finished;
        totals.folded_snapshots.append(&mut positions_of(sources).into_iter().collect());
        let is_exact =
            totals.profile.is_exact_sum_of(&before, stacks.iter().map(|stack| &stack.counters));
        Ok(is_exact.then_some(self.finished))
    }

    /// False if it does not fit the profile.
    fn add_pile(&mut self, sources: &[LiveSnapshots]) -> Result<bool> {
        // The last stack is still growing, so each of its sources stands alone.
        let whole = sources.iter().rposition(ends(STACK_LENGTH)).map_or(0, |last| last + 1);
        let parts =
            sources[..whole].split_inclusive(ends(STACK_LENGTH)).chain(sources[whole..].chunks(1));
        let (parts, replay, mut stacks) = (parts.collect::<Vec<_>>(), self.replay, Vec::new());
        for part in &parts {
            stacks.push(self.kept_or(part, || read_stack(replay, part))?);
        }
        self.finished.stacks.extend(stacks.iter().cloned());
        // Early on, a pile would step over several milestones.
        let is_early = self.finished.totals.statistics.all.uploads < 2 * u64::from(PILE_LENGTH);
        if stacks.len() > 1 && !is_early && sources.last().is_some_and(ends(PILE_LENGTH)) {
            let counts = || Stack::counts_of(stacks.iter().map(|stack| &stack.counters));
            let pile = self.kept_or(sources, || Ok((counts(), Vec::new())))?;
            return self.add_counts(&pile.counters, &stacks, sources);
        }
        for (stack, part) in stacks.iter().zip(parts) {
            if !self.add_counts(&stack.counters, std::slice::from_ref(stack), part)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn kept_or(
        &mut self,
        sources: &[LiveSnapshots],
        make: impl FnOnce() -> Result<(Stack, Vec<Counted<'static>>)>,
    ) -> Result<Arc<StackOfSources>> {
        let (positions, account) = (positions_of(sources), self.replay.account);
        let stack = match self.earlier.remove(&positions) {
            Some(stack) => stack,
            None => {
                let (counters, sources) = make()?;
                Arc::new(StackOfSources {
                    _memory: account.reserve(counters.memory())?,
                    counters,
                    sources,
                })
            }
        };
        self.memory += stack.counters.memory();
        if self.memory > account.room_for_cache() {
            return Err(Error::OutOfBudget);
        }
        self.kept.insert(positions, stack.clone());
        Ok(stack)
    }

    /// `counts` are those of `stacks`, which hold `sources`. False if they do not fit the profile.
    fn add_counts(
        &mut self,
        counts: &Stack,
        stacks: &[Arc<StackOfSources>],
        sources: &[LiveSnapshots],
    ) -> Result<bool> {
        let Totals { profile, statistics, .. } = &mut self.finished.totals;
        // A stack holds counts only, so a function that is new here takes its shape from the files.
        let mut unread = sources.iter();
        while !profile.has_room_for(counts) {
            let Some(live) = unread.next() else { return Ok(false) };
            self.replay.each_part(live, |batch, _| {
                profile.make_room_for(batch);
                Ok(())
            })?;
        }
        if profile.add_counts(counts).is_none() {
            return Ok(false);
        }
        let next_power = (statistics.all.uploads + 1).next_power_of_two();
        stacks.iter().flat_map(|stack| &stack.sources).for_each(|source| statistics.count(source));
        if statistics.all.uploads >= next_power {
            self.finished.late_milestones.push((statistics.all.uploads, profile.milestone()));
        }
        Ok(true)
    }
}

fn read_stack(
    replay: Replay<'_>,
    sources: &[LiveSnapshots],
) -> Result<(Stack, Vec<Counted<'static>>)> {
    let (mut builder, mut counted) = (StackBuilder::default(), Vec::new());
    for live in sources {
        counted.extend(
            replay.each_part(live, |batch, weight| builder.add(batch, weight).map_err(damaged))?,
        );
    }
    Ok((builder.finish(), counted))
}

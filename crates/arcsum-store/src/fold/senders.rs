//! Puts the latest snapshots of each cumulative sender on top of the totals, in position order.
//!
//! With many senders, reading them all again would be most of a read. So they are cut into stacks,
//! each added up once and cached until one of its senders sends another snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_profile::{Milestone, Profile, Stack, StackBuilder};

use super::replay::Replay;
use super::statistics::CountedUpload;
use super::totals::Totals;
use crate::budget::Reservation;
use crate::error::{Error, Result, damaged};
use crate::index::LatestSnapshots;

/// Up to this many senders are read each time, without stacks.
const FEW_SENDERS: usize = 16;

/// The average number of senders in a stack. Longer stacks take longer to make anew, and shorter ones
/// take longer to add up.
const STACK_LENGTH: u64 = 24;

struct SenderStack {
    counts: Stack,
    senders: Vec<CountedUpload<'static>>,
    _memory: Reservation,
}

/// Totals with the latest snapshots on top, so that no further record can be folded into them.
pub(crate) struct FinishedTotals {
    /// The profile may still lack the top-N counters of the latest snapshots.
    pub(crate) totals: Totals,
    /// The milestones that the latest snapshots reached, each with its number of uploads.
    pub(crate) late_milestones: Vec<(u64, Milestone)>,
    stacks: Vec<Arc<SenderStack>>,
}

impl FinishedTotals {
    fn new(totals: Totals) -> Self {
        Self { totals, late_milestones: Vec::new(), stacks: Vec::new() }
    }

    /// Top-N counters depend on their order, so this goes over those of every snapshot.
    pub(crate) fn whole_profile(&self) -> Result<Profile> {
        let mut profile = self.totals.profile.clone();
        profile.try_add_values(self.stacks.iter().map(|stack| &stack.counts)).map_err(damaged)?;
        Ok(profile)
    }

    fn add(&mut self, stack: Arc<SenderStack>) -> Result<()> {
        let Totals { profile, statistics, .. } = &mut self.totals;
        profile.add_counts(&stack.counts).ok_or_else(|| damaged("a snapshot has another shape"))?;
        let next_power = (statistics.all.uploads + 1).next_power_of_two();
        stack.senders.iter().for_each(|sender| statistics.count(sender));
        if statistics.all.uploads >= next_power {
            self.late_milestones.push((statistics.all.uploads, profile.milestone()));
        }
        self.stacks.push(stack);
        Ok(())
    }
}

/// The stacks of the last read, by the positions of their snapshots.
#[derive(Default)]
pub(crate) struct SenderStacks(HashMap<Vec<u64>, Arc<SenderStack>>);

/// Stacks end by a hash of the snapshot's position, so a sender that moves changes only its stack.
fn ends_a_stack(sender: &LatestSnapshots) -> bool {
    /// 2⁶⁴ over the golden ratio, whose multiples spread evenly.
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    (sender.newest().unwrap_or(0).wrapping_mul(MIXER) >> 32) * STACK_LENGTH < 1 << 32
}

fn positions_of(senders: &[LatestSnapshots]) -> Vec<u64> {
    senders.iter().flat_map(LatestSnapshots::positions).collect()
}

impl SenderStacks {
    pub(crate) fn finish(
        &mut self,
        replay: Replay<'_>,
        mut totals: Totals,
    ) -> Result<FinishedTotals> {
        let mut senders: Vec<_> = std::mem::take(&mut totals.senders).into_values().collect();
        senders.sort_by_cached_key(LatestSnapshots::newest);
        // A balance changes the weights as uploads come, so its stacks could not be used again.
        if senders.len() > FEW_SENDERS && replay.filter.selection.balance.is_none() {
            match self.stack_up(replay, totals.clone(), &senders) {
                Err(Error::OutOfBudget) => {}
                finished => return finished,
            }
        }
        self.0.clear();
        senders.iter().try_for_each(|sender| replay.fold_snapshots(&mut totals, sender))?;
        Ok(FinishedTotals::new(totals))
    }

    fn stack_up(
        &mut self,
        replay: Replay<'_>,
        totals: Totals,
        senders: &[LatestSnapshots],
    ) -> Result<FinishedTotals> {
        let (mut earlier, mut finished) =
            (std::mem::take(&mut self.0), FinishedTotals::new(totals));
        // The first senders get a stack each, since a whole stack would step over several milestones.
        let (early, rest) = senders.split_at(senders.len().min(STACK_LENGTH as usize));
        let mut memory = 0;
        for part in early.chunks(1).chain(rest.split_inclusive(ends_a_stack)) {
            let positions = positions_of(part);
            let stack = earlier.remove(&positions).map_or_else(|| read_stack(replay, part), Ok)?;
            memory += stack.counts.memory();
            if memory > replay.budget.room_for_cache() {
                return Err(Error::OutOfBudget);
            }
            self.0.insert(positions, stack.clone());
            finished.add(stack)?;
        }
        finished.totals.folded_snapshots.append(&mut positions_of(senders).into_iter().collect());
        Ok(finished)
    }
}

fn read_stack(replay: Replay<'_>, senders: &[LatestSnapshots]) -> Result<Arc<SenderStack>> {
    let (mut builder, mut counted) = (StackBuilder::default(), Vec::new());
    for sender in senders {
        let add = |counts: &_, weight| builder.add(counts, weight).map_err(damaged);
        counted.extend(replay.each_part(sender, add)?);
    }
    let counts = builder.finish();
    let _memory = replay.budget.reserve(counts.memory())?;
    Ok(Arc::new(SenderStack { counts, senders: counted, _memory }))
}

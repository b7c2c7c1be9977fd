//! Works out the count of every arc and block from the arcs that have counters.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use arcsum_format::{CounterKind, FlowArc, FunctionNotes};

const ENTRY: u32 = 0;
const EXIT: u32 = 1;

/// The order in which one function's arcs can be solved. It depends only on the graph.
#[derive(Debug)]
pub(crate) struct Flow {
    blocks: usize,
    /// The block that runs once for each call. The entry's own count also has the fake arcs to
    /// the targets of computed gotos and `longjmp`.
    first_block: u32,
    counted: Vec<(u32, u32)>,
    steps: Vec<Step>,
}

/// A tree arc that is the last unknown one at `leaf`.
#[derive(Debug)]
struct Step {
    /// The arc's number in its function. The added arc from the exit to the entry has `u32::MAX`.
    arc: u32,
    leaf: u32,
    other_end: u32,
    leaves_leaf: bool,
    may_be_negative: bool,
}

/// The counts of the function solved last. One value serves many functions, to spare allocations.
#[derive(Default)]
pub(crate) struct Solution {
    /// The first half is each block's inflow. The second is its inflow less its known outflow.
    flows: Vec<i64>,
}

impl Solution {
    pub(crate) fn block_counts(&self) -> &[i64] {
        &self.flows[..self.flows.len() / 2]
    }
}

impl Flow {
    /// Peels the spanning tree leaf by leaf. `None` if the arcs marked as the tree are not one.
    pub(crate) fn plan(function: &FunctionNotes) -> Option<Self> {
        let blocks = Some(function.blocks as usize).filter(|&blocks| blocks >= 2)?;
        let closing = FlowArc { from: EXIT, to: ENTRY, on_tree: true, fake: false };
        let on_tree = function.arcs.iter().zip(0..).filter(|(arc, _)| arc.on_tree);
        let (mut tree, numbers): (Vec<FlowArc>, Vec<u32>) = on_tree.unzip();
        tree.push(closing);
        // With one unknown arc left at a block, the XOR of their numbers is that arc's number.
        let mut unknown = vec![(0_usize, 0_usize); blocks];
        for (number, arc) in tree.iter().enumerate() {
            for end in [arc.from, arc.to] {
                let (count, numbers) = &mut unknown[end as usize];
                (*count, *numbers) = (*count + 1, *numbers ^ number);
            }
        }
        let mut leaves: Vec<_> = (0..blocks).filter(|&block| unknown[block].0 == 1).collect();
        let mut steps = Vec::with_capacity(tree.len());
        while let Some(leaf) = leaves.pop() {
            let (1, number) = unknown[leaf] else { continue };
            let FlowArc { from, to, fake, .. } = tree[number];
            for end in [from as usize, to as usize] {
                unknown[end] = (unknown[end].0 - 1, unknown[end].1 ^ number);
                if unknown[end].0 == 1 {
                    leaves.push(end);
                }
            }
            // A call that returns twice shows as a negative count on its fake arc to the exit.
            let may_be_negative = fake && from != ENTRY;
            let leaves_leaf = from as usize == leaf;
            steps.push(Step {
                arc: numbers.get(number).copied().unwrap_or(u32::MAX),
                leaf: leaf as u32,
                other_end: if leaves_leaf { to } else { from },
                leaves_leaf,
                may_be_negative,
            });
        }
        let counted = function.arcs.iter().filter(|arc| !arc.on_tree).map(|arc| (arc.from, arc.to));
        let called =
            function.arcs.iter().find(|arc| arc.from == ENTRY && !arc.fake).map(|arc| arc.to);
        let has_one_way_in =
            |block: &u32| function.arcs.iter().filter(|arc| arc.to == *block).count() == 1;
        let first_block = called.filter(has_one_way_in).unwrap_or(ENTRY);
        (steps.len() == tree.len()).then(|| Self {
            blocks,
            first_block,
            counted: counted.collect(),
            steps,
        })
    }

    /// How often the function was called, given the counts of all its `arcs`.
    pub(crate) fn calls(&self, function: &FunctionNotes, arcs: &[i64]) -> i64 {
        let mut calls = 0_i64;
        for (arc, &count) in function.arcs.iter().zip(arcs) {
            let block = if self.first_block == ENTRY { arc.from } else { arc.to };
            if block == self.first_block {
                calls = calls.saturating_add(count);
            }
        }
        calls
    }

    /// Returns whether the counts are consistent: no real arc comes out negative.
    pub(crate) fn solve(
        &self,
        counters: impl Iterator<Item = i64>,
        solution: &mut Solution,
    ) -> bool {
        solution.flows.clear();
        solution.flows.resize(2 * self.blocks, 0);
        let (inflow, excess) = solution.flows.split_at_mut(self.blocks);
        let add = |total: &mut i64, count: i64| *total = total.wrapping_add(count);
        // These loops avoid branching on a count or a step, since the processor could not predict
        // it.
        let mut signs = 0;
        for (&(from, to), count) in self.counted.iter().zip(counters) {
            signs |= count;
            add(&mut excess[from as usize], count.wrapping_neg());
            add(&mut excess[to as usize], count);
            add(&mut inflow[to as usize], count);
        }
        for step in &self.steps {
            let surplus = excess[step.leaf as usize];
            add(&mut excess[step.other_end as usize], surplus);
            let (count, to) = select_unpredictable(
                step.leaves_leaf,
                (surplus, step.other_end),
                (surplus.wrapping_neg(), step.leaf),
            );
            signs |= select_unpredictable(step.may_be_negative, 0, count);
            add(&mut inflow[to as usize], count);
        }
        signs >= 0
    }
}

/// The counters that `new` would have had where `old` had `counters`; `None` if the graphs differ.
///
/// Equal graphs need not count the same arcs. The compiler leaves the arcs that it guesses to be hot
/// without counters, and no checksum covers that choice.
pub(crate) fn recount<'a>(
    counters: &'a [i64],
    old: &FunctionNotes,
    new: &FunctionNotes,
) -> Option<Cow<'a, [i64]>> {
    if !has_same_graph(old, new) {
        return None;
    }
    if counters.is_empty() || has_same_tree(old, new) {
        return Some(counters.into());
    }
    let counts = all_arcs(&Flow::plan(old)?, old, counters);
    // Racing threads can leave an arc negative, and no flag makes GCC take a negative counter.
    let counted = new.arcs.iter().zip(counts).filter(|(arc, _)| !arc.on_tree);
    Some(counted.map(|(_, count)| count.max(0)).collect())
}

/// The count of each of the function's arcs. One that is too large saturates, as counters do.
pub(crate) fn all_arcs(flow: &Flow, function: &FunctionNotes, counters: &[i64]) -> Vec<i64> {
    let mut given = counters.iter().copied();
    let known = |arc: &FlowArc| if arc.on_tree { 0 } else { given.next().unwrap_or(0) };
    let mut counts: Vec<_> = function.arcs.iter().map(known).collect();
    let mut excess = vec![0_i128; flow.blocks];
    for (&(from, to), &count) in flow.counted.iter().zip(counters) {
        excess[from as usize] -= i128::from(count);
        excess[to as usize] += i128::from(count);
    }
    for step in &flow.steps {
        let surplus = excess[step.leaf as usize];
        excess[step.other_end as usize] += surplus;
        if let Some(count) = counts.get_mut(step.arc as usize) {
            let exact = if step.leaves_leaf { surplus } else { -surplus };
            *count = exact.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        }
    }
    counts
}

pub(crate) fn has_same_graph(a: &FunctionNotes, b: &FunctionNotes) -> bool {
    let ends = |arc: &FlowArc| (arc.from, arc.to);
    let counted = |function: &FunctionNotes| function.implied_counters(CounterKind::Arcs);
    a.id.cfg_checksum == b.id.cfg_checksum
        && counted(a) == counted(b)
        && a.arcs.iter().map(ends).eq(b.arcs.iter().map(ends))
}

pub(crate) fn has_same_tree(a: &FunctionNotes, b: &FunctionNotes) -> bool {
    a.arcs.iter().map(|arc| arc.on_tree).eq(b.arcs.iter().map(|arc| arc.on_tree))
}

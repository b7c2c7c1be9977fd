//! One function's graph with its counts, and what it gives to a line.

use arcsum_format::{FunctionLines, FunctionNotes};
use arcsum_model::{BranchKind, ConditionCoverage};

use super::cycles::{InnerArc, cancel_cycles};
use super::exceptions::compilers_blocks;

pub(crate) const ENTRY: u32 = 0;

/// A branch whose count may still be negative.
#[derive(Clone, Copy)]
pub(crate) struct Branch {
    pub(crate) count: i64,
    pub(crate) throws: bool,
    target: u32,
}

/// The numbers of a function's arcs, by the block at one of their ends.
pub(super) struct ArcsByBlock {
    arcs: Vec<u32>,
    starts: Vec<u32>,
}

impl ArcsByBlock {
    fn new(
        blocks: u32,
        ends: impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone,
    ) -> Self {
        let (mut arcs, mut starts) = (vec![0; ends.len()], vec![0_u32; blocks as usize + 1]);
        ends.clone().for_each(|block| starts[block as usize] += 1);
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        for (arc, block) in ends.enumerate().rev() {
            starts[block as usize] -= 1;
            arcs[starts[block as usize] as usize] = arc as u32;
        }
        Self { arcs, starts }
    }

    pub(super) fn at(&self, block: u32) -> impl Iterator<Item = usize> + Clone {
        let (start, end) = (self.starts[block as usize], self.starts[block as usize + 1]);
        self.arcs[start as usize..end as usize].iter().map(|&arc| arc as usize)
    }
}

/// Block numbers that are given to it must be below the function's number of blocks.
pub(crate) struct Solved<'a> {
    pub(super) notes: &'a FunctionNotes,
    pub(super) lines: &'a FunctionLines<'a>,
    /// For each arc. It is empty if the function never ran.
    counts: Vec<i64>,
    /// Two for each condition, or none.
    masks: &'a [i64],
    pub(super) ins: ArcsByBlock,
    pub(super) outs: ArcsByBlock,
    /// For each block, whether it ends in a call.
    pub(super) is_call: Vec<bool>,
    branch_kind: BranchKind,
    /// For each block, whether its branches are left out. It is empty if none are.
    is_left_out: Vec<bool>,
    /// The numbers of its conditions, in the order of their blocks.
    conditions: Vec<usize>,
}

impl<'a> Solved<'a> {
    pub(crate) fn new(
        notes: &'a FunctionNotes,
        lines: &'a FunctionLines<'a>,
        counts: Vec<i64>,
        masks: &'a [i64],
        branch_kind: BranchKind,
    ) -> Self {
        let ins = ArcsByBlock::new(notes.blocks, notes.arcs.iter().map(|arc| arc.to));
        let outs = ArcsByBlock::new(notes.blocks, notes.arcs.iter().map(|arc| arc.from));
        let mut conditions: Vec<_> = (0..lines.conditions.len()).collect();
        conditions.sort_by_key(|&number| lines.conditions[number].block);
        let mut is_call = vec![false; notes.blocks as usize];
        for arc in notes.arcs.iter().filter(|arc| arc.fake && arc.from != ENTRY) {
            is_call[arc.from as usize] = true;
        }
        let is_left_out = Vec::new();
        let mut solved = Self {
            notes,
            lines,
            counts,
            masks,
            ins,
            outs,
            is_call,
            branch_kind,
            is_left_out,
            conditions,
        };
        if branch_kind == BranchKind::Source {
            solved.is_left_out = compilers_blocks(&solved);
        }
        solved
    }

    pub(super) fn is_real(&self, arc: usize) -> bool {
        !self.notes.arcs[arc].fake
    }

    pub(super) fn real_arcs_from(&self, block: u32) -> impl Iterator<Item = usize> + Clone {
        self.outs.at(block).filter(|&arc| self.is_real(arc))
    }

    /// Whether an exception takes it.
    pub(super) fn throws(&self, arc: usize) -> bool {
        self.is_real(arc)
            && self.is_call[self.notes.arcs[arc].from as usize]
            && self.lines.falls_through.get(arc) == Some(&false)
    }

    fn is_left_out(&self, block: u32) -> bool {
        self.is_left_out.get(block as usize) == Some(&true)
    }

    fn count(&self, arc: usize) -> i64 {
        self.counts.get(arc).copied().unwrap_or(0)
    }

    fn sum(&self, arcs: impl Iterator<Item = usize>) -> i64 {
        arcs.fold(0, |sum, arc| sum.saturating_add(self.count(arc)))
    }

    pub(crate) fn block_count(&self, block: u32) -> i64 {
        self.sum(if block == ENTRY { self.outs.at(block) } else { self.ins.at(block) })
    }

    pub(crate) fn has_run(&self) -> bool {
        self.counts.iter().any(|&count| count > 0)
    }

    /// How often a line with these blocks was entered, or ran again. They are sorted, and one that is there twice counts twice.
    pub(crate) fn line_count(&self, blocks: &[u32]) -> i64 {
        if self.counts.is_empty() {
            return 0;
        }
        let (mut entered, mut inner) = (0_i64, Vec::new());
        // A block that is there twice goes by its first place.
        let place_of = |block: u32| blocks.partition_point(|&other| other < block);
        for same in blocks.chunk_by(|a, b| a == b) {
            let mut from_outside = if same[0] == ENTRY { self.block_count(ENTRY) } else { 0 };
            for arc in self.ins.at(same[0]) {
                let (source, count) = (self.notes.arcs[arc].from, self.count(arc));
                let from = place_of(source);
                if blocks.get(from) == Some(&source) {
                    inner.push(InnerArc { from, to: place_of(same[0]), count });
                } else {
                    from_outside = from_outside.saturating_add(count);
                }
            }
            entered = entered.saturating_add(from_outside.saturating_mul(same.len() as i64));
        }
        entered.saturating_add(cancel_cycles(blocks.len(), &inner))
    }

    /// None unless the block has a choice. `sorts` puts them in the order of their targets.
    pub(crate) fn add_branches(&self, block: u32, sorts: bool, branches: &mut Vec<Branch>) {
        let counts_throws = self.branch_kind == BranchKind::All;
        let choices = self.real_arcs_from(block).filter(|&arc| counts_throws || !self.throws(arc));
        if self.is_left_out(block) || choices.clone().count() < 2 {
            return;
        }
        let first = branches.len();
        for arc in choices {
            let target = self.notes.arcs[arc].to;
            branches.push(Branch { count: self.count(arc), throws: self.throws(arc), target });
        }
        if sorts {
            branches[first..].sort_by_key(|branch| branch.target);
        }
    }

    pub(crate) fn add_conditions(&self, block: u32, conditions: &mut Vec<ConditionCoverage>) {
        if self.is_left_out(block) {
            return;
        }
        let block_of = |number: usize| self.lines.conditions[number].block;
        let first = self.conditions.partition_point(|&number| block_of(number) < block);
        for &number in self.conditions[first..].iter().take_while(|&&it| block_of(it) == block) {
            let terms = self.lines.conditions[number].terms.min(64);
            let mask = |place: usize| {
                self.masks
                    .get(2 * number + place)
                    .map_or(0, |mask| mask.cast_unsigned() & u64::MAX.unbounded_shr(64 - terms))
            };
            conditions.push(ConditionCoverage { terms, seen_true: mask(0), seen_false: mask(1) });
        }
    }
}

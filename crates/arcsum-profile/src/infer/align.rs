//! Pairs the blocks of two versions of a function. A diff finds those that are most alike, and the
//! pairs then spread along the arcs; each later round asks for less.

use std::collections::HashSet;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::graph::{ENTRY, EXIT, Graph, Likeness};

/// For each round, how alike two blocks must be for the diff to pair them, and how alike for a pair
/// to spread to them along an arc.
const ROUNDS: [(Likeness, Likeness); 3] = [
    (Likeness::Surroundings, Likeness::Lines),
    (Likeness::Place, Likeness::Lines),
    (Likeness::Lines, Likeness::Arcs),
];

pub(super) struct Pairs {
    pub(super) old_of: Vec<Option<usize>>,
    pub(super) new_of: Vec<Option<usize>>,
}

/// A block, as the diff sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Token {
    /// A block that has a partner is known by the old block's number.
    Paired(usize),
    Free(u64),
}

pub(super) fn align(old: &Graph<'_>, new: &Graph<'_>) -> Pairs {
    let mut pairs = Pairs::new(old, new);
    for (in_order, along_arcs) in ROUNDS {
        pairs.diff(&old.signatures(in_order), &new.signatures(in_order), Order::FromStart);
        pairs.spread(old, new, along_arcs);
    }
    pairs
}

/// A second opinion. [`align`] takes new code for the old code after it if the two look alike, and
/// this takes it for the code before.
pub(super) fn align_from_end(old: &Graph<'_>, new: &Graph<'_>) -> Pairs {
    let mut pairs = Pairs::new(old, new);
    for likeness in [Likeness::Surroundings, Likeness::Lines] {
        pairs.diff(&old.signatures(likeness), &new.signatures(likeness), Order::FromEnd);
    }
    pairs.spread(old, new, Likeness::Arcs);
    pairs
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    FromStart,
    FromEnd,
}

/// The tokens that `other` has too, with their blocks. The rest cannot pair, and would slow the
/// diff.
fn in_common(tokens: &[Token], other: &[Token], order: Order) -> (Vec<usize>, Vec<Token>) {
    let other: HashSet<_> = other.iter().collect();
    let mut common: Vec<_> =
        tokens.iter().copied().enumerate().filter(|(_, token)| other.contains(token)).collect();
    if order == Order::FromEnd {
        common.reverse();
    }
    common.into_iter().unzip()
}

impl Pairs {
    fn new(old: &Graph<'_>, new: &Graph<'_>) -> Self {
        let mut pairs = Self { old_of: vec![None; new.blocks()], new_of: vec![None; old.blocks()] };
        pairs.add(ENTRY, ENTRY);
        pairs.add(EXIT, EXIT);
        pairs
    }

    /// False if either has a partner already.
    fn add(&mut self, old: usize, new: usize) -> bool {
        let is_free = self.new_of[old].is_none() && self.old_of[new].is_none();
        if is_free {
            (self.new_of[old], self.old_of[new]) = (Some(new), Some(old));
        }
        is_free
    }

    fn diff(&mut self, old: &[u64], new: &[u64], order: Order) {
        let old_token = |(block, &signature): (usize, _)| {
            self.new_of[block].map_or(Token::Free(signature), |_| Token::Paired(block))
        };
        let new_token = |(partner, &signature): (&Option<usize>, _)| {
            partner.map_or(Token::Free(signature), Token::Paired)
        };
        let old: Vec<_> = old.iter().enumerate().map(old_token).collect();
        let new: Vec<_> = self.old_of.iter().zip(new).map(new_token).collect();
        let ((old_blocks, old), (new_blocks, new)) =
            (in_common(&old, &new, order), in_common(&new, &old, order));
        for part in capture_diff_slices(Algorithm::Patience, &old, &new) {
            if let DiffOp::Equal { old_index, new_index, len } = part {
                for offset in 0..len {
                    self.add(old_blocks[old_index + offset], new_blocks[new_index + offset]);
                }
            }
        }
    }

    /// Where paired blocks have as many arcs, pairs the blocks at their other ends.
    fn spread(&mut self, old: &Graph<'_>, new: &Graph<'_>, likeness: Likeness) {
        let (old_signatures, new_signatures) = (old.signatures(likeness), new.signatures(likeness));
        let mut waiting: Vec<_> = (0..old.blocks()).rev().collect();
        while let Some(block) = waiting.pop() {
            let Some(partner) = self.new_of[block] else { continue };
            let mut neighbours = Vec::new();
            if old.outs[block].len() == new.outs[partner].len() {
                let arcs = old.outs[block].iter().zip(&new.outs[partner]);
                neighbours.extend(arcs.map(|(&a, &b)| (old.target(a), new.target(b))));
            }
            if old.ins[block].len() == new.ins[partner].len() && block != EXIT {
                let arcs = old.ins[block].iter().zip(&new.ins[partner]);
                neighbours.extend(arcs.map(|(&a, &b)| (old.origin(a), new.origin(b))));
            }
            for (a, b) in neighbours {
                if old_signatures[a] == new_signatures[b] && self.add(a, b) {
                    waiting.push(a);
                }
            }
        }
    }
}

//! A function's graph, with the likenesses by which its blocks are known in another version.

use arcsum_format::FunctionNotes;

use crate::catalog::Object;
use crate::outline::{BlockOutline, mix};

pub(super) const ENTRY: usize = 0;
pub(super) const EXIT: usize = 1;

/// Beyond this, the number of a block's arcs changes with any edit to a `switch` or a cleanup.
const MANY_ARCS: usize = 4;

/// How alike two blocks must be. Each includes those after it.
#[derive(Clone, Copy)]
pub(super) enum Likeness {
    /// The neighbouring blocks are alike too, both by number and along the arcs.
    Surroundings,
    /// As many arcs come in, and it starts as far from the block before.
    Place,
    /// Its lines are as many and as far apart.
    Lines,
    /// As many arcs go out, and it ends in a call or not.
    Arcs,
}

pub(super) struct Graph<'a> {
    pub(super) notes: &'a FunctionNotes,
    outlines: &'a [BlockOutline],
    /// For each block, the numbers of its arcs.
    pub(super) outs: Vec<Vec<usize>>,
    pub(super) ins: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    pub(super) fn of(object: &'a Object, function: usize) -> Option<Self> {
        let (notes, outlines) =
            (object.notes().functions.get(function)?, object.outlines.of_functions.get(function)?);
        let (mut outs, mut ins) =
            (vec![Vec::new(); outlines.len()], vec![Vec::new(); outlines.len()]);
        for (number, arc) in notes.arcs.iter().enumerate() {
            outs.get_mut(arc.from as usize)?.push(number);
            ins.get_mut(arc.to as usize)?.push(number);
        }
        (outlines.len() > EXIT).then_some(Self { notes, outlines, outs, ins })
    }

    pub(super) fn blocks(&self) -> usize {
        self.outlines.len()
    }

    /// The arcs whose counts add up to the block's.
    pub(super) fn arcs_through(&self, block: usize) -> &[usize] {
        if block == EXIT { &self.ins[EXIT] } else { &self.outs[block] }
    }

    pub(super) fn origin(&self, arc: usize) -> usize {
        self.notes.arcs[arc].from as usize
    }

    pub(super) fn target(&self, arc: usize) -> usize {
        self.notes.arcs[arc].to as usize
    }

    /// For each block, a hash that is equal for blocks that are so alike.
    pub(super) fn signatures(&self, likeness: Likeness) -> Vec<u64> {
        let blocks = 0..self.blocks();
        match likeness {
            Likeness::Arcs => {
                let signature = |outs: &Vec<usize>| {
                    let is_call = outs.iter().any(|&arc| self.notes.arcs[arc].fake);
                    mix(outs.len().min(MANY_ARCS) as u64, is_call.into())
                };
                self.outs.iter().map(signature).collect()
            }
            Likeness::Lines => {
                let of_arcs = self.signatures(Likeness::Arcs).into_iter().zip(self.outlines);
                of_arcs.map(|(hash, outline)| mix(hash, outline.pattern.into())).collect()
            }
            Likeness::Place => {
                let mut signatures = self.signatures(Likeness::Lines);
                for block in blocks {
                    let with_arcs_in =
                        mix(signatures[block], self.ins[block].len().min(MANY_ARCS) as u64);
                    signatures[block] = mix(with_arcs_in, self.outlines[block].first_step.into());
                }
                signatures
            }
            Likeness::Surroundings => {
                let own = self.signatures(Likeness::Place);
                let around = |block: usize| {
                    let in_order = own[block.saturating_sub(2)..].iter().take(5);
                    let along_arcs =
                        self.outs[block].iter().take(MANY_ARCS).map(|&arc| &own[self.target(arc)]);
                    in_order.chain(along_arcs).fold(own[block], |hash, &other| mix(hash, other))
                };
                blocks.map(around).collect()
            }
        }
    }
}

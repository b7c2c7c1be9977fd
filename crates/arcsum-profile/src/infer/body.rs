//! How alike two functions' code is, whatever their names.

use std::cmp::Ordering;

use super::FunctionOf;
use super::graph::{EXIT, Graph, Likeness};
use crate::outline::mix;

pub(crate) struct Body {
    /// What each block is like, alone and with its surroundings. They are sorted.
    traits: Vec<u64>,
    /// Equal for bodies with the same arcs, and with lines that are as far apart.
    pub(crate) hash: u64,
    /// How many blocks choose between ways.
    pub(crate) branches: usize,
}

impl Body {
    pub(crate) fn of(function: FunctionOf<'_>) -> Option<Self> {
        let graph = Graph::of(function.object, function.number)?;
        let lines = graph.signatures(Likeness::Lines);
        let hash = lines.iter().copied().fold(graph.notes.id.cfg_checksum.into(), mix);
        let mut traits = Vec::new();
        for signatures in
            [lines, graph.signatures(Likeness::Place), graph.signatures(Likeness::Surroundings)]
        {
            // Every function has an entry and an exit.
            traits.extend(&signatures[EXIT + 1..]);
        }
        traits.sort_unstable();
        let ways = |outs: &[usize]| outs.iter().filter(|&&arc| !graph.notes.arcs[arc].fake).count();
        let branches = graph.outs.iter().filter(|outs| ways(outs) > 1).count();
        Some(Self { traits, hash, branches })
    }

    /// The steps that a comparison spends on this body.
    pub(crate) fn size(&self) -> usize {
        self.traits.len() + 1
    }

    /// From 0, only for equal bodies, to 1, for those with no block in common.
    pub(crate) fn distance(&self, other: &Self) -> f64 {
        if self.hash == other.hash {
            return 0.0;
        }
        let (mut ours, mut theirs, mut shared) = (0, 0, 0);
        while let (Some(our), Some(their)) = (self.traits.get(ours), other.traits.get(theirs)) {
            let order = our.cmp(their);
            ours += usize::from(order != Ordering::Greater);
            theirs += usize::from(order != Ordering::Less);
            shared += usize::from(order == Ordering::Equal);
        }
        1.0 - 2.0 * shared as f64 / (self.size() + other.size()) as f64
    }
}

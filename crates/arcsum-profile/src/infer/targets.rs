//! What each part of the new graph should count, and what it costs to depart from that.

use std::collections::HashMap;

use arcsum_format::FlowArc;

use super::align::Pairs;
use super::graph::{ENTRY, EXIT, Graph};
use super::nearest_flow::{Edge, nearest_flow};

/// What it costs to move an edge's count by one. Falling short of a measured count is worse than
/// passing it, since code that is taken for cold is harmed more than code that is taken for hot.
const ABOVE_TARGET: i64 = 10;
const ABOVE_ZERO: i64 = 11;
const BELOW_TARGET: i64 = 20;
const WITHOUT_TARGET: i64 = 1;
const INTO_NEW_DEAD_END: i64 = 30;
const OUT_OF_A_CALL: i64 = 1000;
const UNEVEN: i64 = 1;
const SETTLED: i64 = 1 << 20;

/// Larger counts are not inferred, so that no sum of a function's counts comes near 63 bits.
pub(super) const LARGEST_COUNT: i64 = 1 << 46;

/// The old count of each arc and block of the new graph that has an old counterpart.
pub(super) struct Targets {
    pub(super) arcs: Vec<Option<i64>>,
    blocks: Vec<Option<i64>>,
}

impl Targets {
    pub(super) fn new(old: &Graph<'_>, new: &Graph<'_>, pairs: &Pairs, counts: &[i64]) -> Self {
        let mut targets =
            Self { arcs: vec![None; new.notes.arcs.len()], blocks: vec![None; new.blocks()] };
        for (block, old_block) in pairs.old_of.iter().enumerate() {
            let Some(old_block) = *old_block else { continue };
            let (outs, old_outs) = (&new.outs[block], &old.outs[old_block]);
            targets.blocks[block] =
                Some(old.arcs_through(old_block).iter().map(|&arc| counts[arc]).sum());
            let by_end: HashMap<_, _> = old_outs
                .iter()
                .map(|&arc| ((old.target(arc), old.notes.arcs[arc].fake), arc))
                .collect();
            for (place, &arc) in outs.iter().enumerate() {
                let (end, is_fake) = (pairs.old_of[new.target(arc)], new.notes.arcs[arc].fake);
                let same_ends = end.and_then(|end| by_end.get(&(end, is_fake)));
                // A branch keeps its odds although the code that it leads to has changed.
                let same_place = old_outs.get(place).filter(|&&old_arc| {
                    let is_still_there = |end| outs.iter().any(|&arc| new.target(arc) == end);
                    outs.len() == old_outs.len()
                        && outs.len() <= 2
                        && old.notes.arcs[old_arc].fake == is_fake
                        && !pairs.new_of[old.target(old_arc)].is_some_and(is_still_there)
                });
                targets.arcs[arc] = same_ends.or(same_place).map(|&old_arc| counts[old_arc]);
            }
        }
        targets
    }

    /// The count of each arc in the whole flow that is nearest to these.
    pub(super) fn solve(&self, graph: &Graph<'_>) -> Option<Vec<i64>> {
        let mut flow = nearest_flow(2 * graph.blocks(), &self.edges(graph))?;
        flow.truncate(self.arcs.len());
        Some(flow)
    }

    /// Where new code branches, the cheapest flow takes one way alone, and GCC would treat the others as
    /// cold. This shares `flow` out evenly there, as far as the counts of the old code allow.
    /// `None` leaves it as it is.
    pub(super) fn even_out(&self, flow: &[i64], graph: &Graph<'_>) -> Option<Vec<i64>> {
        let is_free = |arc: usize| self.arcs[arc].is_none() && !graph.notes.arcs[arc].fake;
        let sum = |arcs: &[usize], counts: &[i64]| {
            arcs.iter().fold(0, |sum, &arc| LARGEST_COUNT.min(sum + counts[arc]))
        };
        let mut wanted = flow.to_vec();
        for (block, outs) in graph.outs.iter().enumerate().skip(EXIT + 1) {
            let (free, fixed): (Vec<usize>, Vec<_>) = outs.iter().partition(|&&arc| is_free(arc));
            let left = (sum(&graph.ins[block], &wanted) - sum(&fixed, &wanted)).max(0);
            free.iter().for_each(|&arc| wanted[arc] = left / free.len() as i64);
        }
        if wanted == flow {
            return None;
        }
        let mut edges = self.edges(graph);
        let (arcs, blocks) = edges.split_at_mut(flow.len());
        for (arc, edge) in arcs.iter_mut().enumerate() {
            let cost = if is_free(arc) { UNEVEN } else { SETTLED };
            (edge.target, edge.above, edge.below) = (wanted[arc], cost, cost);
        }
        for (block, (edge, known)) in blocks.iter_mut().zip(&self.blocks).enumerate() {
            let cost = if known.is_some() { SETTLED } else { 0 };
            (edge.target, edge.above, edge.below) =
                (sum(graph.arcs_through(block), flow), cost, cost);
        }
        blocks.last_mut()?.target = sum(graph.arcs_through(ENTRY), flow);
        nearest_flow(2 * graph.blocks(), &edges)
    }

    /// The arcs, in their order, and then an edge through each block and one back to the entry.
    fn edges(&self, graph: &Graph<'_>) -> Vec<Edge> {
        let (way_in, way_out) = (|block: usize| 2 * block, |block: usize| 2 * block + 1);
        let edge = |from, to, target: Option<i64>| {
            let above = target
                .map_or(WITHOUT_TARGET, |count| if count == 0 { ABOVE_ZERO } else { ABOVE_TARGET });
            Edge { from, to, target: target.unwrap_or(0), above, below: BELOW_TARGET }
        };
        let mut edges = Vec::new();
        for (&FlowArc { from, to, fake, .. }, &target) in graph.notes.arcs.iter().zip(&self.arcs) {
            let (from, to) = (from as usize, to as usize);
            let mut edge = edge(way_out(from), way_in(to), target);
            // Fake arcs are also the only way into and out of the targets of a computed goto.
            if fake && from != ENTRY && graph.outs[from].len() > 1 {
                edge.above = OUT_OF_A_CALL;
            } else if fake && target.is_none() {
                edge.above = INTO_NEW_DEAD_END;
            }
            edges.push(edge);
        }
        let blocks = self.blocks.iter().enumerate();
        edges.extend(blocks.map(|(block, &target)| edge(way_in(block), way_out(block), target)));
        edges.push(edge(way_out(EXIT), way_in(ENTRY), None));
        edges
    }
}

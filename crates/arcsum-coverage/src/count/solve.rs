//! The count of every arc, as the producer's own tool works it out.

use arcsum_format::{FunctionNotes, Producer};
use arcsum_profile::Object;

const ENTRY: usize = 0;
const EXIT: usize = 1;

/// `None` if the function's graph cannot be solved.
pub(crate) fn solve(object: &Object, function: usize, counters: &[i64]) -> Option<Vec<i64>> {
    let counts = object.solve(function, counters)?;
    if object.notes().dialect.producer == Producer::Clang && counts.iter().any(|&count| count < 0) {
        return Some(without_signs(&object.notes().functions[function], counts));
    }
    Some(counts)
}

/// clang has no arc for a call that does not return, so a `longjmp` can leave an arc negative.
/// llvm-cov drops the sign, and carries that on towards the entry.
fn without_signs(function: &FunctionNotes, mut counts: Vec<i64>) -> Vec<i64> {
    let blocks = function.blocks as usize;
    let (mut excess, mut neighbours) = (vec![0_i64; blocks], vec![Vec::new(); blocks]);
    for (number, (arc, &count)) in function.arcs.iter().zip(&counts).enumerate() {
        let (from, to) = (arc.from as usize, arc.to as usize);
        if arc.on_tree {
            neighbours[from].push((to, number));
            neighbours[to].push((from, number));
        } else {
            excess[from] = excess[from].wrapping_sub(count);
            excess[to] = excess[to].wrapping_add(count);
        }
    }
    // Each block with the arc that leads to it from the roots, which the arc back from the exit joins.
    let (mut order, mut next) = (vec![(ENTRY, None), (EXIT, None)], 0);
    while let Some(&(block, arrived_by)) = order.get(next).filter(|_| order.len() <= blocks) {
        let onward =
            neighbours.get(block).into_iter().flatten().filter(|(_, arc)| Some(*arc) != arrived_by);
        order.extend(onward.map(|&(other, arc)| (other, Some(arc))));
        next += 1;
    }
    for (block, arc) in order.into_iter().rev().filter_map(|(block, arc)| Some((block, arc?))) {
        let (from, to) = (function.arcs[arc].from as usize, function.arcs[arc].to as usize);
        counts[arc] = excess[block].wrapping_abs();
        excess[from] = excess[from].wrapping_sub(counts[arc]);
        excess[to] = excess[to].wrapping_add(counts[arc]);
    }
    counts
}

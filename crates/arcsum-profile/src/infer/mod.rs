//! Infers the counts of a function whose control flow has changed: aligns its blocks with the old
//! ones, and finds the whole flow that is nearest to their counts.

mod align;
mod body;
mod graph;
mod nearest_flow;
mod targets;

use self::align::{align, align_from_end};
pub(crate) use self::body::Body;
use self::graph::Graph;
use self::targets::{LARGEST_COUNT, Targets};
use crate::catalog::Object;
use crate::flow::all_arcs;

/// A wrong profile gives slower code than none, so a guess is dropped if more than these shares of
/// the old counts had to move to make a flow, or found no place in the new graph.
const MOST_MOVED: f64 = 0.15;
const MOST_UNPLACED: f64 = 0.4;

/// A guess with less doubt than this needs no second opinion.
const SURE: f64 = 0.005;

/// One function of an object.
#[derive(Clone, Copy)]
pub(crate) struct FunctionOf<'a> {
    pub(crate) object: &'a Object,
    pub(crate) number: usize,
}

/// The counters of `new`, given those of `old`. `None` if the result is not to be trusted.
pub(crate) fn infer(
    counters: &[i64],
    old: FunctionOf<'_>,
    new: FunctionOf<'_>,
) -> Option<Vec<i64>> {
    new.object.flow(new.number)?;
    let (old_graph, new_graph) =
        (Graph::of(old.object, old.number)?, Graph::of(new.object, new.number)?);
    let mut counts = all_arcs(old.object.flow(old.number)?, old_graph.notes, counters);
    counts.iter_mut().for_each(|count| *count = (*count).max(0));
    let whole = counts.iter().try_fold(0_i64, |sum, &count| sum.checked_add(count))?;
    if !(1..LARGEST_COUNT).contains(&whole) {
        return None;
    }

    let guess = |pairs| {
        Guess::new(Targets::new(&old_graph, &new_graph, &pairs, &counts), &new_graph, whole)
    };
    let first = guess(align(&old_graph, &new_graph));
    let is_sure = first.as_ref().is_some_and(|first| first.doubt < SURE);
    let second = (!is_sure).then(|| guess(align_from_end(&old_graph, &new_graph))).flatten();
    let best = first.into_iter().chain(second).min_by(|a, b| a.doubt.total_cmp(&b.doubt))?;
    let flow = best.targets.even_out(&best.flow, &new_graph).unwrap_or(best.flow);
    let counted = new_graph.notes.arcs.iter().zip(flow).filter(|(arc, _)| !arc.on_tree);
    Some(counted.map(|(_, count)| count).collect())
}

/// The flow that follows from one alignment.
struct Guess {
    targets: Targets,
    flow: Vec<i64>,
    /// The part of the old counts that had to move or found no place.
    doubt: f64,
}

impl Guess {
    /// `None` if it is not to be trusted. `whole` is the sum of the old counts.
    fn new(targets: Targets, graph: &Graph<'_>, whole: i64) -> Option<Self> {
        let placed: f64 = targets.arcs.iter().flatten().map(|&count| count as f64).sum();
        let unplaced = (1.0 - placed / whole as f64).max(0.0);
        let flow = (unplaced <= MOST_UNPLACED).then(|| targets.solve(graph))??;
        let both = targets.arcs.iter().zip(&flow);
        let moves = both.filter_map(|(target, count)| Some(count.abs_diff((*target)?) as f64));
        let moved = moves.sum::<f64>() / whole as f64;
        (moved <= MOST_MOVED).then_some(Self { targets, flow, doubt: moved + unplaced })
    }
}

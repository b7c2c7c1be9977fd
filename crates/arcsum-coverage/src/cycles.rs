//! How often a line ran again without being left: the loops that lie wholly within its blocks.

use std::collections::HashMap;

/// An arc between two of a line's blocks, with what is left of its count.
pub(crate) struct InnerArc {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) left: i64,
}

/// Takes one cycle at a time out of `arcs`, and adds up their counts. A walk never comes back to
/// an arc that leads nowhere, so this is quadratic at worst.
pub(crate) fn cancel_cycles(arcs: &mut [InnerArc]) -> i64 {
    if arcs.iter().all(|arc| arc.from < arc.to || arc.left <= 0) {
        return 0;
    }
    let mut outs = HashMap::<u32, Vec<usize>>::new();
    for (number, arc) in arcs.iter().enumerate().rev() {
        outs.entry(arc.from).or_default().push(number);
    }
    let mut sum = 0_i64;
    for start in 0..arcs.len() {
        // The arcs that were followed, and for each block on the way the place of the arc that leaves it.
        let (mut path, mut places) = (Vec::<usize>::new(), HashMap::from([(arcs[start].from, 0)]));
        loop {
            let block = path.last().map_or(arcs[start].from, |&arc| arcs[arc].to);
            let untried = outs.entry(block).or_default();
            while untried.pop_if(|arc| arcs[*arc].left <= 0).is_some() {}
            let Some(&next) = untried.last() else {
                let Some(dead_end) = path.pop() else { break };
                arcs[dead_end].left = 0;
                places.remove(&block);
                continue;
            };
            path.push(next);
            let Some(&first) = places.get(&arcs[next].to) else {
                places.insert(arcs[next].to, path.len());
                continue;
            };
            let least = path[first..].iter().map(|&arc| arcs[arc].left).min().unwrap_or(0);
            sum = sum.saturating_add(least);
            for arc in path.split_off(first) {
                arcs[arc].left -= least;
                if arc != next {
                    places.remove(&arcs[arc].to);
                }
            }
        }
    }
    sum
}

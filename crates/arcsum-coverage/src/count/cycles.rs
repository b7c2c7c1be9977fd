//! How often a line ran again without being left: the loops that lie wholly within its blocks.

use super::forest::Forest;

/// An arc between two of a line's blocks, which are numbered from 0 in their order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InnerArc {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) count: i64,
}

#[derive(Clone, Default)]
struct Block {
    /// Its arcs that have not been followed yet, the first last.
    untried: Vec<InnerArc>,
    /// Where the arc leads that it follows now.
    target: Option<usize>,
    /// The blocks that have followed an arc to it.
    sources: Vec<usize>,
}

/// Takes one cycle at a time out of `arcs`, and adds up their counts.
///
/// Each block follows the first of its arcs that has some count left. Those arcs are kept as a
/// forest, so that the part which many cycles share is not walked again for each.
pub(crate) fn cancel_cycles(blocks: usize, arcs: &[InnerArc]) -> i64 {
    if arcs.iter().all(|arc| arc.from < arc.to || arc.count <= 0) {
        return 0;
    }
    let (mut forest, mut blocks) = (Forest::new(blocks), vec![Block::default(); blocks]);
    for arc in arcs.iter().rev().filter(|arc| arc.count > 0) {
        blocks[arc.from].untried.push(*arc);
    }
    let mut sum = 0_i64;
    for start in 0..blocks.len() {
        loop {
            let end = forest.cut_at_zero(start);
            let Some(InnerArc { to, count, .. }) = blocks[end].untried.pop() else {
                // No cycle goes through a dead end, so the arcs into it are spent.
                for source in std::mem::take(&mut blocks[end].sources) {
                    if blocks[source].target == Some(end) {
                        forest.set(source, 0);
                    }
                }
                if end == start {
                    break;
                }
                continue;
            };
            forest.set(end, count);
            blocks[end].target = Some(to);
            if forest.cut_at_zero(to) == end {
                sum = sum.saturating_add(forest.take_least(to));
            }
            if forest.cut_at_zero(to) != end {
                forest.link(end, to);
                blocks[to].sources.push(end);
            }
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows first arcs from each block until it comes round or to a dead end, again and again.
    fn by_walking(blocks: usize, mut arcs: Vec<InnerArc>) -> i64 {
        let mut sum = 0;
        for start in 0..blocks {
            let mut path = Vec::<usize>::new();
            loop {
                let block = path.last().map_or(start, |&arc| arcs[arc].to);
                if let Some(first) = path.iter().position(|&arc| arcs[arc].from == block) {
                    let least = path[first..].iter().map(|&arc| arcs[arc].count).min().unwrap();
                    path.drain(first..).for_each(|arc| arcs[arc].count -= least);
                    sum += least;
                } else if let Some(next) =
                    arcs.iter().position(|it| it.from == block && it.count > 0)
                {
                    path.push(next);
                } else if let Some(last) = path.pop() {
                    arcs[last].count = 0;
                } else {
                    break;
                }
            }
        }
        sum
    }

    #[test]
    fn the_forest_finds_what_a_plain_walk_does() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (blocks, arcs) = (random.usize(1..30), random.usize(..80));
            let arc = |_| InnerArc {
                from: random.usize(..blocks),
                to: random.usize(..blocks),
                count: random.i64(-1..20),
            };
            let arcs: Vec<_> = (0..arcs).map(arc).collect();
            assert_eq!(cancel_cycles(blocks, &arcs), by_walking(blocks, arcs), "seed {seed}");
        }
    }
}

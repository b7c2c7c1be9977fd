//! The whole flow that is nearest to given targets: a minimum-cost circulation, by successive
//! shortest paths. It starts from the targets, so it works only where they do not add up.
//!
//! This is written here because the crates for it have 32-bit capacities, or a copyleft licence.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Steps of search, after which a function is given up. A clock would make the result vary.
const MOST_STEPS: u64 = 20_000_000;

pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) target: i64,
    /// The cost of each unit above the target, and below it.
    pub(super) above: i64,
    pub(super) below: i64,
}

/// Raising an edge's count, which leads along it, or lowering it, which leads against it.
#[derive(Clone, Copy)]
struct Move {
    edge: usize,
    raises: bool,
}

/// A move can be made so often at this cost each.
struct Offer {
    start: usize,
    end: usize,
    times: i64,
    cost: i64,
}

#[derive(Clone, Default)]
struct Node {
    moves: Vec<Move>,
    /// What comes in, less what goes out.
    excess: i64,
    /// The potential shifts the costs that a search sees, so that none is negative.
    potential: i64,
    /// During a search: its distance, and the move that leads here.
    reached: Option<(i64, Option<Move>)>,
}

struct Network<'a> {
    edges: &'a [Edge],
    counts: Vec<i64>,
    nodes: Vec<Node>,
    steps: u64,
}

/// A count for each edge. `None` if it takes too long.
pub(super) fn nearest_flow(nodes: usize, edges: &[Edge]) -> Option<Vec<i64>> {
    let counts = edges.iter().map(|edge| edge.target).collect();
    let mut network = Network { edges, counts, nodes: vec![Node::default(); nodes], steps: 0 };
    for (number, edge) in edges.iter().enumerate() {
        network.nodes[edge.from].moves.push(Move { edge: number, raises: true });
        network.nodes[edge.from].excess -= edge.target;
        network.nodes[edge.to].moves.push(Move { edge: number, raises: false });
        network.nodes[edge.to].excess += edge.target;
    }
    for node in 0..nodes {
        while network.nodes[node].excess > 0 {
            network.drain(node)?;
        }
    }
    Some(network.counts)
}

impl Network<'_> {
    fn offer(&self, Move { edge, raises }: Move) -> Offer {
        let (&Edge { from, to, target, above, below }, count) =
            (&self.edges[edge], self.counts[edge]);
        match raises {
            true if count < target => {
                Offer { start: from, end: to, times: target - count, cost: -below }
            }
            true => Offer { start: from, end: to, times: i64::MAX, cost: above },
            false if count > target => {
                Offer { start: to, end: from, times: count - target, cost: -above }
            }
            false => Offer { start: to, end: from, times: count, cost: below },
        }
    }

    /// Sends what it can of the excess at `origin` to the nearest node that lacks some.
    fn drain(&mut self, origin: usize) -> Option<()> {
        let (sink, seen) = self.search(origin)?;
        let mut path = Vec::new();
        let mut node = sink;
        while let Some((_, Some(step))) = self.nodes[node].reached {
            path.push(step);
            node = self.offer(step).start;
        }
        let most = self.nodes[origin].excess.min(-self.nodes[sink].excess);
        let amount = path.iter().map(|&step| self.offer(step).times).fold(most, i64::min);
        for Move { edge, raises } in path {
            self.counts[edge] += if raises { amount } else { -amount };
        }
        self.nodes[origin].excess -= amount;
        self.nodes[sink].excess += amount;

        let (furthest, _) = self.nodes[sink].reached?;
        for node in seen {
            let (distance, _) = self.nodes[node].reached.take()?;
            self.nodes[node].potential += (distance - furthest).min(0);
        }
        Some(())
    }

    /// Finds the nearest node that lacks flow, and returns it with all the nodes reached on the
    /// way.
    fn search(&mut self, origin: usize) -> Option<(usize, Vec<usize>)> {
        // Of nodes that are equally far, one that lacks something comes first, and then the earliest seen.
        let (mut queue, mut seen) =
            (BinaryHeap::from([Reverse((0, true, 0, origin))]), vec![origin]);
        self.nodes[origin].reached = Some((0, None));
        while let Some(Reverse((distance, .., node))) =
            queue.pop().filter(|_| self.steps < MOST_STEPS)
        {
            if self.nodes[node].reached?.0 < distance {
                continue;
            } else if self.nodes[node].excess < 0 {
                return Some((node, seen));
            }
            for place in 0..self.nodes[node].moves.len() {
                self.steps += 1;
                let step = self.nodes[node].moves[place];
                let Offer { end, times, cost, .. } = self.offer(step);
                let further =
                    distance + cost + self.nodes[node].potential - self.nodes[end].potential;
                let next = &mut self.nodes[end];
                if times > 0 && next.reached.is_none_or(|(known, _)| further < known) {
                    seen.extend(
                        next.reached.replace((further, Some(step))).is_none().then_some(end),
                    );
                    queue.push(Reverse((further, next.excess >= 0, self.steps, end)));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(edges: &[Edge], counts: &[i64]) -> i64 {
        let each = |(edge, count): (&Edge, &i64)| {
            ((count - edge.target) * edge.above).max((edge.target - count) * edge.below)
        };
        edges.iter().zip(counts).map(each).sum()
    }

    fn adds_up(edges: &[Edge], counts: &[i64]) -> bool {
        let mut excess = [0; 3];
        for (edge, count) in edges.iter().zip(counts) {
            excess[edge.from] -= count;
            excess[edge.to] += count;
        }
        excess == [0; 3] && counts.iter().all(|&count| count >= 0)
    }

    #[test]
    fn no_flow_of_a_small_graph_is_nearer() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let mut edge = || Edge {
                from: random.usize(..3),
                to: random.usize(..3),
                target: random.i64(0..3),
                above: random.i64(1..9),
                below: random.i64(1..9),
            };
            let edges = [(); 4].map(|()| edge());
            let all = (0..9_i64.pow(4))
                .map(|number| [0, 1, 2, 3].map(|digit| number / 9_i64.pow(digit) % 9));
            let flows = all.filter(|counts| adds_up(&edges, counts));
            let least = flows.map(|counts| cost(&edges, &counts)).min();
            let found = nearest_flow(3, &edges).unwrap();
            assert!(adds_up(&edges, &found) && Some(cost(&edges, &found)) == least);
        }
    }
}

//! Trees of nodes that each have an amount, where every operation on the path from a node to its
//! root takes logarithmic time on average. This is Sleator and Tarjan's link-cut tree.
//!
//! The trees are split into paths, and each path is kept as a splay tree.

const ROOTWARD: usize = 0;
const LEAFWARD: usize = 1;

#[derive(Clone, Copy, Default)]
struct Node {
    /// In its splay tree; or, at the top of that, the node that its path hangs from.
    parent: Option<usize>,
    children: [Option<usize>; 2],
    amount: i64,
    /// The least amount in its part of the splay tree.
    least: i64,
    /// What has been taken from it, and is yet to be taken from its children.
    owed: i64,
}

pub(crate) struct Forest(Vec<Node>);

impl Forest {
    /// Each node is a root, with an amount of 0.
    pub(crate) fn new(nodes: usize) -> Self {
        Self(vec![Node::default(); nodes])
    }

    /// `amount` must not be negative.
    pub(crate) fn set(&mut self, node: usize, amount: i64) {
        self.expose(node);
        self.0[node].amount = amount;
        self.update(node);
    }

    /// `parent` must be in another tree.
    pub(crate) fn link(&mut self, root: usize, parent: usize) {
        self.expose(root);
        self.0[root].parent = Some(parent);
    }

    /// Takes the least amount on the path from `node` to its root from all that are on it.
    pub(crate) fn take_least(&mut self, node: usize) -> i64 {
        self.expose(node);
        let least = self.0[node].least;
        self.take(node, least);
        least
    }

    /// Makes a root of the first node from `start` on whose amount is 0, if there is one. Returns
    /// the root that `start` then has.
    pub(crate) fn cut_at_zero(&mut self, start: usize) -> usize {
        self.expose(start);
        let mut node = start;
        loop {
            self.settle(node);
            let Node { children, amount, .. } = self.0[node];
            let nearer = children[LEAFWARD].filter(|&child| self.0[child].least == 0);
            match nearer.or(children[ROOTWARD].filter(|_| amount != 0)) {
                Some(next) => node = next,
                None => break,
            }
        }
        self.expose(node);
        if let Some(rest) = self.0[node].children[ROOTWARD].take() {
            self.0[rest].parent = None;
            self.update(node);
        }
        node
    }

    /// Puts just the path from `node` to its root in one splay tree, with `node` on top.
    fn expose(&mut self, node: usize) {
        let (mut next, mut below) = (Some(node), None);
        while let Some(current) = next {
            self.splay(current);
            self.0[current].children[LEAFWARD] = below;
            self.update(current);
            (next, below) = (self.0[current].parent, Some(current));
        }
        self.splay(node);
    }

    /// Its parent in its splay tree, and which child of that it is.
    fn place(&self, node: usize) -> Option<(usize, usize)> {
        let parent = self.0[node].parent?;
        Some((parent, self.0[parent].children.iter().position(|&child| child == Some(node))?))
    }

    fn splay(&mut self, node: usize) {
        let above = |&node: &usize| self.place(node).map(|(parent, _)| parent);
        let upward: Vec<_> = std::iter::successors(Some(node), above).collect();
        upward.into_iter().rev().for_each(|node| self.settle(node));
        while let Some((parent, side)) = self.place(node) {
            if let Some((_, parents_side)) = self.place(parent) {
                self.rotate(if side == parents_side { parent } else { node });
            }
            self.rotate(node);
        }
    }

    /// Moves `node` above its parent.
    fn rotate(&mut self, node: usize) {
        let Some((parent, side)) = self.place(node) else { return };
        if let Some((grandparent, parents_side)) = self.place(parent) {
            self.0[grandparent].children[parents_side] = Some(node);
        }
        self.0[node].parent = self.0[parent].parent.replace(node);
        let inner = self.0[node].children[1 - side].replace(parent);
        self.0[parent].children[side] = inner;
        if let Some(inner) = inner {
            self.0[inner].parent = Some(parent);
        }
        self.update(parent);
        self.update(node);
    }

    fn take(&mut self, node: usize, taken: i64) {
        let Node { children, amount, least, owed, .. } = &mut self.0[node];
        (*amount, *least) = (*amount - taken, *least - taken);
        *owed += if *children == [None; 2] { 0 } else { taken };
    }

    fn settle(&mut self, node: usize) {
        let owed = std::mem::take(&mut self.0[node].owed);
        for child in self.0[node].children.into_iter().flatten() {
            self.take(child, owed);
        }
    }

    fn update(&mut self, node: usize) {
        let of_children = self.0[node].children.into_iter().flatten().map(|at| self.0[at].least);
        self.0[node].least = of_children.fold(self.0[node].amount, i64::min);
    }
}

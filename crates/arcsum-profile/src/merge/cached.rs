//! Figures that are cached with an object's total.

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figures {
    /// The sum of the arc counters, of the object and of its hottest function.
    pub(crate) counts: u128,
    pub(crate) hottest_function: u128,
    pub(crate) highest_arc: u64,
    pub(crate) functions_with_data: usize,
    pub(crate) functions_with_counts: usize,
}

/// The numbers of a total's functions that disagree with its notes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Health {
    pub(crate) misplaced: usize,
    /// Those whose counts the compiler will not take as they are, with value profiles and without.
    pub(crate) inconsistent: usize,
    pub(crate) inconsistent_in_arcs: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cached {
    pub(super) figures: OnceLock<Figures>,
    /// The health is cached with the digest of the notes that it was checked against.
    pub(super) health: OnceLock<(blake3::Hash, Health)>,
}

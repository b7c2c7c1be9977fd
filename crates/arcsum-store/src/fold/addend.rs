//! An upload's counts, in whatever form they are at hand.

use arcsum_profile::{Batch, Increment};

/// Up to this much content, an upload is made into an increment. A larger one is not worth a copy.
pub(crate) const MOST_INCREMENT_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(crate) enum Addend {
    /// Only the payload has them.
    #[default]
    Stored,
    Batch(Batch),
    Increment(Increment),
}

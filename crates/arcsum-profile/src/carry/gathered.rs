//! What the old builds have given to the new one's functions so far.

use std::sync::Arc;

use arcsum_format::ByteOrder;

use crate::merge::{FunctionSum, SummaryTotal};
use crate::value_sites::{SiteSizes, ValueSites};

#[derive(Clone, Default)]
pub(super) struct GatheredFunction {
    /// `None` until some build has had a record for it, if only one of zeros.
    pub(super) sum: Option<FunctionSum>,
    /// The value sites of the first version whose value profile was taken. Later ones must match.
    pub(super) sites: Option<SiteSizes>,
    /// The old counts that went into `sum`, and the part of them that brought value sites.
    pub(super) counts: u128,
    pub(super) counts_with_values: u128,
    /// The old counts of all its versions, even those that were left out.
    pub(super) offered: u128,
    /// The total counts of the old builds that show how often it runs, even if that is never.
    pub(super) training: u128,
    /// The runs of those builds.
    pub(super) runs: u64,
    /// The symbol of its latest version that had another.
    pub(super) renamed_from: Option<Vec<u8>>,
    pub(super) has_unchanged_version: bool,
    pub(super) has_changed_version: bool,
    pub(super) is_inferred: bool,
    /// GCC would not take some version's counts without their being rewritten.
    pub(super) needs_rewriting: bool,
    /// Its code ran, but in another object's copy, which the linker chose instead of this one.
    pub(super) ran_elsewhere: bool,
    /// Some version is not known to be from the same source, so a site may be in another block.
    pub(super) may_be_edited: bool,
    /// Its versions have different sites, so they cannot all be from the same source.
    pub(super) has_other_sites: bool,
}

/// What an object has gathered, either from its donors or from its twins.
#[derive(Clone, Default)]
pub(super) struct GatheredCounts {
    pub(super) functions: Vec<GatheredFunction>,
    pub(super) summary: SummaryTotal,
    /// The total counts of the old builds that gave the object anything.
    pub(super) training: u128,
    /// `None` until some build has had data for it.
    pub(super) order: Option<ByteOrder>,
    pub(super) has_values: bool,
    pub(super) is_saturated: bool,
    /// Some of the data is from another major version of the compiler.
    pub(super) has_other_compiler: bool,
}

pub(super) struct GatheredObject {
    pub(super) sites: Option<Arc<ValueSites>>,
    pub(super) own: GatheredCounts,
    /// A twin's counts are used only if the object has next to none, so that sums stay exact.
    pub(super) of_twins: GatheredCounts,
}

impl GatheredObject {
    pub(super) fn counts(&self) -> &GatheredCounts {
        const NEXT_TO_NONE_ONE_IN: u128 = 10;
        let sum = |counts: &GatheredCounts| {
            counts.functions.iter().map(|function| function.counts).sum::<u128>()
        };
        let prefers_twins = || {
            self.own.order.is_none() || NEXT_TO_NONE_ONE_IN * sum(&self.own) < sum(&self.of_twins)
        };
        if self.of_twins.order.is_some() && prefers_twins() { &self.of_twins } else { &self.own }
    }
}

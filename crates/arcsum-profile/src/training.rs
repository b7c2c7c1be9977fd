//! All of the counts of `--version` may apply, and still be worth nothing.

use arcsum_model::{Warning, WarningCode, counted, grouped};

use crate::functions::counts_of;
use crate::merge::Entry;

const FEW_COUNTS: u64 = 1000;
const FEW_FUNCTIONS_ONE_IN: u64 = 20;

pub(crate) struct Training {
    pub(crate) counts: u64,
    /// The functions that have counts, and all of them.
    pub(crate) trained: u64,
    pub(crate) functions: u64,
}

impl Training {
    pub(crate) fn warning(self) -> Option<Warning> {
        let detail = format!(
            "the training is thin: it has {} in {} of the {}, and GCC optimises what never ran for size. Train with a real workload, or pool more builds",
            counted(self.counts, "count"),
            grouped(self.trained),
            counted(self.functions, "function"),
        );
        let is_thin =
            self.counts < FEW_COUNTS || FEW_FUNCTIONS_ONE_IN * self.trained < self.functions;
        is_thin.then(|| Warning::new(WarningCode::ThinTraining, detail))
    }
}

/// The warning for a profile with few counts, or with counts in few of its functions.
pub fn thin_training(entries: &[Entry<'_>]) -> Option<Warning> {
    // Discarded copies of inline functions have no data, and so do not thin it out.
    let mut training = Training {
        counts: counts_of(entries).try_into().unwrap_or(u64::MAX),
        trained: 0,
        functions: 0,
    };
    for figures in entries.iter().filter_map(|entry| Some(entry.total?.figures())) {
        training.trained += figures.functions_with_counts as u64;
        training.functions += figures.functions_with_data as u64;
    }
    training.warning()
}

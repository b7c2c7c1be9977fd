//! Warns of a profile that matches its build but is worth little, such as one run of `--version`.

use arcsum_format::CounterKind;
use arcsum_model::{Warning, WarningCode, counted, grouped};

use crate::functions::counts_of;
use crate::merge::Entry;

const FEW_COUNTS: u64 = 1000;
const FEW_FUNCTIONS_ONE_IN: u64 = 20;

/// `trained` is the number of the `functions` that have counts.
pub(crate) fn warn_if_thin(counts: u64, trained: u64, functions: u64) -> Option<Warning> {
    let detail = format!(
        "the training is thin: it has {} in {} of the {}, and GCC optimises what never ran for size. Train with a real workload, or pool more builds",
        counted(counts, "count"),
        grouped(trained),
        counted(functions, "function"),
    );
    let is_thin = counts < FEW_COUNTS || FEW_FUNCTIONS_ONE_IN * trained < functions;
    is_thin.then(|| Warning::new(WarningCode::ThinTraining, detail))
}

/// `kinds` are those of each object's counters. Only `-fprofile-generate` adds a time profile.
pub(crate) fn is_for_coverage<'a>(kinds: impl Iterator<Item = &'a [CounterKind]>) -> bool {
    let mut kinds = kinds.filter(|kinds| !kinds.is_empty()).peekable();
    kinds.peek().is_some() && kinds.all(|kinds| !kinds.contains(&CounterKind::TimeProfiler))
}

/// The warning for a profile with few counts, or with counts in few of its functions.
pub fn thin_training(entries: &[Entry<'_>]) -> Option<Warning> {
    // Discarded copies of inline functions have no data, and so do not thin it out.
    let (mut trained, mut functions) = (0, 0);
    for figures in entries.iter().filter_map(|entry| Some(entry.total?.figures())) {
        trained += figures.functions_with_counts as u64;
        functions += figures.functions_with_data as u64;
    }
    warn_if_thin(counts_of(entries).try_into().unwrap_or(u64::MAX), trained, functions)
}

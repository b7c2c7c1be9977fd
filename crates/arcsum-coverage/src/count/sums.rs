//! Adding up lines, and reports.

use std::collections::{BTreeMap, HashMap};

use arcsum_model::{
    BranchCoverage, CoverageReport, CoverageTotals, FunctionCoverage, LineCoverage,
};
use arcsum_profile::demangle;

/// One file's lines. Most come in order, from the first object that has the file, and need no map.
#[derive(Default)]
pub(crate) struct LineSums {
    in_order: Vec<LineCoverage>,
    others: BTreeMap<u32, LineCoverage>,
    /// Where each condition is among those of its line.
    condition_places: HashMap<ConditionKey, usize>,
}

/// Instances of a template may have folded different terms away, and then have other conditions.
/// So a condition is added to the one with as many terms and as many such before it.
#[derive(PartialEq, Eq, Hash)]
struct ConditionKey {
    line: u32,
    terms: u32,
    earlier: usize,
}

impl LineSums {
    /// As in lcov, a line's first branch is added to its first branch in other objects, and so on.
    pub(crate) fn add(&mut self, more: &LineCoverage) {
        let line = more.line;
        let new = || LineCoverage { line, ..LineCoverage::default() };
        let found = if self.in_order.last().is_none_or(|last| last.line < line) {
            self.in_order.push(new());
            Ok(self.in_order.len() - 1)
        } else {
            self.in_order.binary_search_by_key(&line, |sum| sum.line)
        };
        let sum = match found {
            Ok(place) => &mut self.in_order[place],
            Err(_) => self.others.entry(line).or_insert_with(new),
        };
        sum.count = sum.count.saturating_add(more.count);
        sum.text_hash = sum.text_hash.or(more.text_hash);
        let branches = sum.branches.len().max(more.branches.len());
        sum.branches.reserve_exact(branches - sum.branches.len());
        sum.branches.resize(branches, BranchCoverage::default());
        for (sum, branch) in sum.branches.iter_mut().zip(&more.branches) {
            sum.count = sum.count.saturating_add(branch.count);
            sum.throws |= branch.throws;
        }
        let mut seen_by_terms = BTreeMap::new();
        for condition in &more.conditions {
            let seen = seen_by_terms.entry(condition.terms).or_insert(0);
            let key = ConditionKey { line, terms: condition.terms, earlier: *seen };
            *seen += 1;
            let place = *self.condition_places.entry(key).or_insert_with(|| {
                sum.conditions.push(*condition);
                sum.conditions.len() - 1
            });
            sum.conditions[place].seen_true |= condition.seen_true;
            sum.conditions[place].seen_false |= condition.seen_false;
        }
    }

    pub(crate) fn into_sorted(self) -> Vec<LineCoverage> {
        let mut lines = self.in_order;
        lines.extend(self.others.into_values());
        lines.sort_unstable_by_key(|sum| sum.line);
        lines.shrink_to_fit();
        lines
    }
}

/// Adds up the functions that have one symbol.
pub(crate) fn sum_of_functions<'a>(
    functions: impl Iterator<Item = &'a FunctionCoverage>,
) -> Vec<FunctionCoverage> {
    let mut sums = BTreeMap::new();
    for more in functions {
        let new = || FunctionCoverage { count: 0, ..more.clone() };
        let sum = sums.entry(&more.symbol).or_insert_with(new);
        sum.count = sum.count.saturating_add(more.count);
    }
    in_order(sums.into_values().collect())
}

/// Sorts functions by their lines, and marks the variants of one constructor or destructor.
pub(crate) fn in_order(mut functions: Vec<FunctionCoverage>) -> Vec<FunctionCoverage> {
    let may_be_variant = |symbol: &str| {
        symbol.starts_with("_Z")
            && ["C1", "C2", "CI", "D0", "D1", "D2"].iter().any(|it| symbol.contains(it))
    };
    functions.sort_by_key(|function| function.line);
    for of_line in functions.chunk_by_mut(|a, b| a.line == b.line).filter(|all| all.len() > 1) {
        let mut first_symbols = HashMap::new();
        for function in of_line.iter_mut().filter(|function| may_be_variant(&function.symbol)) {
            let name = demangle(function.symbol.as_bytes());
            let first = first_symbols.entry(name).or_insert_with(|| function.symbol.clone());
            // Names that were cut short can be equal too, but a variant differs in one digit.
            let differing = first.bytes().zip(function.symbol.bytes()).filter(|(a, b)| a != b);
            function.variant_of = (differing.count() == 1).then(|| first.clone());
        }
    }
    functions
}

/// Drops the files that have nothing left, and works out the totals anew.
pub(crate) fn add_up(report: &mut CoverageReport) {
    report.files.retain(|file| !file.lines.is_empty() || !file.functions.is_empty());
    report.totals = CoverageTotals::default();
    for file in &mut report.files {
        file.totals = file.add_up();
        report.totals += file.totals;
    }
}

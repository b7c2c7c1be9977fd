//! Adding up lines, and reports.

use std::collections::BTreeMap;

use arcsum_model::{BranchCoverage, CoverageReport, CoverageTotals, LineCoverage};

/// One file's lines. Most come in order, from the first object that has the file, and need no map.
#[derive(Default)]
pub(crate) struct LineSums {
    in_order: Vec<LineCoverage>,
    others: BTreeMap<u32, LineCoverage>,
}

impl LineSums {
    pub(crate) fn at(&mut self, line: u32) -> &mut LineCoverage {
        let new = || LineCoverage { line, ..LineCoverage::default() };
        let found = if self.in_order.last().is_none_or(|last| last.line < line) {
            self.in_order.push(new());
            Ok(self.in_order.len() - 1)
        } else {
            self.in_order.binary_search_by_key(&line, |sum| sum.line)
        };
        match found {
            Ok(place) => &mut self.in_order[place],
            Err(_) => self.others.entry(line).or_insert_with(new),
        }
    }

    pub(crate) fn into_sorted(self) -> Vec<LineCoverage> {
        let mut lines = self.in_order;
        lines.extend(self.others.into_values());
        lines.sort_unstable_by_key(|sum| sum.line);
        lines
    }
}

/// As in lcov, a line's first branch is added to its first branch in other objects, and so on.
pub(crate) fn add_to_line(sum: &mut LineCoverage, more: &LineCoverage) {
    sum.count = sum.count.saturating_add(more.count);
    let branches = sum.branches.len().max(more.branches.len());
    sum.branches.reserve_exact(branches - sum.branches.len());
    sum.branches.resize(branches, BranchCoverage::default());
    for (sum, branch) in sum.branches.iter_mut().zip(&more.branches) {
        sum.count = sum.count.saturating_add(branch.count);
        sum.throws |= branch.throws;
    }
    // Instances of a template may have folded different terms away, and then have other conditions.
    let mut taken = Vec::new();
    for condition in &more.conditions {
        let is_same = |place: &usize| {
            sum.conditions[*place].terms == condition.terms && !taken.contains(place)
        };
        let place = (0..sum.conditions.len()).find(is_same).unwrap_or(sum.conditions.len());
        sum.conditions.resize(sum.conditions.len().max(place + 1), *condition);
        sum.conditions[place].seen_true |= condition.seen_true;
        sum.conditions[place].seen_false |= condition.seen_false;
        taken.push(place);
    }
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

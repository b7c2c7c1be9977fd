//! Adding up lines, and reports.

use arcsum_model::{BranchCoverage, CoverageReport, CoverageTotals, LineCoverage};

/// As in lcov, a line's first branch is added to its first branch in other objects, and so on.
pub(crate) fn add_to_line(sum: &mut LineCoverage, more: &LineCoverage) {
    sum.count = sum.count.saturating_add(more.count);
    sum.branches.resize(sum.branches.len().max(more.branches.len()), BranchCoverage::default());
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

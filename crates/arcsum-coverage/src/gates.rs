//! Whether a report reaches what its settings ask for.

use arcsum_model::{
    Code, CoverageReport, Covered, Problem, WarningCode, counted, grouped, percent,
};

use crate::baseline::Comparison;

/// One for each gate that fails. With a patch, the thresholds are for the patch.
pub fn failed_gates(report: &CoverageReport, comparison: Option<&Comparison>) -> Vec<Problem> {
    let (settings, patch, mut failed) = (&report.settings, report.patch.as_ref(), Vec::new());
    let mut fail =
        |detail: String, hint: &str| failed.push(Problem::new(Code::Failed, detail, hint));
    let [lines, branches, functions] = match patch {
        Some(patch) => [patch.lines, patch.branches, patch.functions],
        None => [report.totals.lines, report.totals.branches, report.totals.functions],
    };
    let changed = if patch.is_some() { "changed " } else { "" };
    for (covered, least, what, option) in [
        (lines, settings.fail_under, "line", "--fail-under"),
        (branches, settings.fail_under_branches, "branch", "--fail-under-branches"),
        (functions, settings.fail_under_functions, "function", "--fail-under-functions"),
    ] {
        if let Some(least) = least.filter(|&least| falls_short(covered, least)) {
            let detail = format!(
                "only {}, and {option} asks for {least}%",
                share_that_ran(covered, &format!("{changed}{what}"))
            );
            fail(detail, "test more of them, or see with --expect that every shard has arrived");
        }
    }
    if let Some((most, Comparison { lost, .. })) = settings.max_lost.zip(comparison)
        && lost.len() as u64 > most
    {
        let detail = format!(
            "{} of the base stopped running, and --max-lost allows {most}",
            counted(lost.len(), "unchanged line")
        );
        fail(
            detail,
            "see whether a test was removed or skipped. If a line runs only at times, give several bases",
        );
    }
    if let Some(warning) =
        report.warnings.iter().find(|it| settings.strict && it.code == WarningCode::SourcesDiffer)
    {
        fail(
            format!("--strict needs the sources that were compiled, and {}", warning.detail),
            "build and test again",
        );
    }
    if let Some(patch) = patch.filter(|_| settings.strict) {
        if patch.is_empty {
            fail(
                "the patch is empty, so --strict has nothing to check".into(),
                "see that the diff was made, and against the right revision",
            );
        }
        if let Some(first) = patch.uncompiled.first() {
            let places = counted(patch.uncompiled.len(), "place");
            let detail = format!(
                "the patch adds code that no object has in {places}, such as {}:{}",
                first.file, first.line
            );
            fail(detail, "compile it into this build, or leave it out with --exclude or a marker");
        }
    }
    failed
}

/// Without dividing, so that 29 of 100 is not short of 29%.
fn falls_short(Covered { covered, total }: Covered, least_percent: f64) -> bool {
    100.0 * (covered as f64) < least_percent * total as f64 * (1.0 - f64::EPSILON)
}

/// Such as `3 of 4 lines ran (75.0%)`.
pub fn share_that_ran(covered: Covered, what: &str) -> String {
    let all = match covered.total {
        total @ (0 | 2..) if what.ends_with("ch") => format!("{} {what}es", grouped(total)),
        total => counted(total, what),
    };
    format!("{} of {all} ran ({})", grouped(covered.covered), percent(covered.share()))
}

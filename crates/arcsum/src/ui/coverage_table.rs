//! A report of coverage, for people.

use std::collections::BTreeMap;

use arcsum_api::{
    CoverageReport, CoverageTotals, Covered, PatchCoverage, counted, grouped, percent,
};

use crate::ui::console::table;

fn cell(covered: Covered) -> String {
    match covered.total {
        0 => String::new(),
        total => format!(
            "{}/{} {:>5}",
            grouped(covered.covered),
            grouped(total),
            percent(covered.share())
        ),
    }
}

fn row(name: String, totals: CoverageTotals) -> [String; 5] {
    [
        name,
        cell(totals.lines),
        cell(totals.branches),
        cell(totals.functions),
        cell(totals.conditions),
    ]
}

pub(crate) fn coverage_table(report: &CoverageReport) -> Vec<String> {
    let mut directories = BTreeMap::<_, Vec<_>>::new();
    for file in &report.files {
        let (directory, name) = file.name.rsplit_once('/').unwrap_or((".", &file.name));
        directories.entry(directory).or_default().push((name, file.totals));
    }
    let mut rows = Vec::new();
    for (directory, files) in directories {
        let mut totals = CoverageTotals::default();
        files.iter().for_each(|(_, of_file)| totals += *of_file);
        rows.push(row(format!("{directory}/"), totals));
        rows.extend(files.into_iter().map(|(name, totals)| row(format!("  {name}"), totals)));
    }
    rows.push(row("Total".into(), report.totals));
    let conditions = if report.totals.conditions.total > 0 { ">CONDITIONS" } else { "" };
    table(["FILE", ">LINES", ">BRANCHES", ">FUNCTIONS", conditions], rows)
}

pub(crate) fn share_of_lines(lines: Covered, what: &str) -> String {
    format!(
        "{} of {} ran ({})",
        grouped(lines.covered),
        counted(lines.total, what),
        percent(lines.share())
    )
}

pub(crate) fn patch_lines(patch: &PatchCoverage) -> Vec<String> {
    let mut lines = vec![match patch.lines.total {
        0 => "The patch changes no line that has code.".into(),
        _ => format!("{}.", share_of_lines(patch.lines, "changed line")),
    }];
    for file in &patch.files {
        for stretch in file.not_run.chunk_by(|a, b| a + 1 == *b) {
            let last = stretch[1..].last().map(|last| format!("-{last}")).unwrap_or_default();
            lines.push(format!("{}:{}{last}: not run", file.name, stretch[0]));
        }
    }
    lines
}

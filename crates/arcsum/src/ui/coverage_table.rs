//! A report of coverage, for people.

use std::collections::BTreeMap;

use arcsum_api::{
    CoverageReport, CoverageTotals, Covered, PatchCoverage, TurnedLine, counted, grouped, percent,
    printable,
};
use arcsum_coverage::wording::{Stretch, change, stretches};
use arcsum_coverage::{Comparison, share_that_ran};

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

fn row(name: String, totals: CoverageTotals, change: String) -> [String; 6] {
    [
        name,
        cell(totals.lines),
        change,
        cell(totals.branches),
        cell(totals.functions),
        cell(totals.conditions),
    ]
}

fn coverage_table(report: &CoverageReport, comparison: Option<&Comparison>) -> Vec<String> {
    let base_files = comparison.iter().flat_map(|comparison| &comparison.base.files);
    let before: BTreeMap<_, _> =
        base_files.map(|file| (file.name.as_str(), file.totals.lines)).collect();
    let moved = |now: CoverageTotals, before: Option<Covered>| match before {
        Some(before) => change(now.lines, before),
        None => comparison.map_or("", |_| "new").into(),
    };
    let mut directories = BTreeMap::<_, Vec<_>>::new();
    for file in &report.files {
        let (directory, name) = file.name.rsplit_once('/').unwrap_or((".", &file.name));
        directories.entry(directory).or_default().push((name, file));
    }
    let mut rows = Vec::new();
    for (directory, files) in directories {
        let mut totals = CoverageTotals::default();
        files.iter().for_each(|(_, file)| totals += file.totals);
        rows.push(row(format!("{directory}/"), totals, String::new()));
        for (name, file) in files {
            rows.push(row(
                format!("  {name}"),
                file.totals,
                moved(file.totals, before.get(file.name.as_str()).copied()),
            ));
        }
    }
    rows.push(row(
        "Total".into(),
        report.totals,
        moved(report.totals, comparison.map(|it| it.base.totals.lines)),
    ));
    let conditions = if report.totals.conditions.total > 0 { ">CONDITIONS" } else { "" };
    match comparison {
        Some(_) => {
            table(["FILE", ">LINES", ">CHANGE", ">BRANCHES", ">FUNCTIONS", conditions], rows)
        }
        None => {
            let rows = rows.into_iter().map(|[name, lines, _, branches, functions, conditions]| {
                [name, lines, branches, functions, conditions]
            });
            table(["FILE", ">LINES", ">BRANCHES", ">FUNCTIONS", conditions], rows)
        }
    }
}

fn patch_lines(patch: &PatchCoverage) -> Vec<String> {
    let mut lines = vec![match patch.lines.total {
        0 => "The patch changes no line that has code.".into(),
        _ => format!("{}.", share_that_ran(patch.lines, "changed line")),
    }];
    for file in &patch.files {
        for (numbers, what) in [(&file.not_run, "not run"), (&file.partly_taken, "partly taken")] {
            lines.extend(
                stretches(numbers).map(|stretch| format!("{}:{stretch}: {what}", file.name)),
            );
        }
    }
    lines.extend(
        patch.uncompiled.iter().map(|place| format!("{}:{}: not compiled", place.file, place.line)),
    );
    lines
}

fn turned_lines<'a>(lines: &'a [TurnedLine], what: &'a str) -> impl Iterator<Item = String> + 'a {
    const SHOWN_TESTS: usize = 5;
    Stretch::all(lines).map(move |stretch| {
        let tests: Vec<_> = stretch.first.tests.iter().take(SHOWN_TESTS).map(printable).collect();
        let by = if tests.is_empty() { "" } else { "; it ran in " };
        format!(
            "{}: {what}{by}{}{}",
            stretch.place,
            tests.join(", "),
            stretch.more_tests(SHOWN_TESTS)
        )
    })
}

fn against_base(
    report: &CoverageReport,
    Comparison { base, lost, gained, .. }: &Comparison,
) -> Vec<String> {
    let heading = format!(
        "Against {}: {} lost, {} gained; {} of the lines ran there, and {} here.",
        base.names.join(", "),
        counted(lost.len(), "line"),
        grouped(gained.len() as u64),
        percent(base.totals.lines.share()),
        percent(report.totals.lines.share()),
    );
    [heading].into_iter().chain(turned_lines(lost, "lost")).collect()
}

/// For when the report itself goes elsewhere.
pub(crate) fn summary(report: &CoverageReport, comparison: Option<&Comparison>) -> Vec<String> {
    let totals = || vec![format!("{}.", share_that_ran(report.totals.lines, "line"))];
    let mut lines = report.patch.as_ref().map_or_else(totals, patch_lines);
    lines.extend(comparison.iter().flat_map(|comparison| against_base(report, comparison)));
    lines
}

/// A patch's lines take the place of the table, unless there is a base.
pub(crate) fn whole_text(report: &CoverageReport, comparison: Option<&Comparison>) -> Vec<String> {
    let Some(comparison) = comparison else {
        return report.patch.as_ref().map_or_else(|| coverage_table(report, None), patch_lines);
    };
    let mut lines = coverage_table(report, Some(comparison));
    lines.push(String::new());
    lines.extend(report.patch.iter().flat_map(patch_lines));
    lines.extend(against_base(report, comparison));
    lines.extend(turned_lines(&comparison.gained, "gained"));
    for file in &comparison.base.files {
        lines.extend(
            file.renamed_from.as_ref().map(|before| format!("{}: was {before}", file.name)),
        );
        lines
            .extend(file.is_gone.then(|| format!("{}: is gone, or no longer has code", file.name)));
    }
    lines
}

//! How the reports for people put their figures.

use arcsum_model::{CoverageTotals, Covered, TurnedLine, grouped};

/// Each measure that a report can have, with its name.
pub fn measures(totals: CoverageTotals) -> [(&'static str, Covered); 4] {
    let CoverageTotals { lines, branches, functions, conditions } = totals;
    [("Lines", lines), ("Branches", branches), ("Functions", functions), ("Conditions", conditions)]
}

/// In points of a percent, such as `+1.5`. It is empty if there is none, or nothing to compare.
pub fn change(now: Covered, before: Covered) -> String {
    let points = 100.0 * (now.share() - before.share());
    match points.abs() {
        _ if now.total == 0 || before.total == 0 => String::new(),
        ..1e-9 => String::new(),
        ..0.05 => format!("{}<0.1", if points < 0.0 { '-' } else { '+' }),
        _ => format!("{points:+.1}"),
    }
}

/// Such as `3` or `7-9`, for each stretch of these sorted lines.
pub fn stretches(lines: &[u32]) -> impl Iterator<Item = String> {
    lines
        .chunk_by(|a, b| a.checked_add(1) == Some(*b))
        .map(|stretch| span(stretch[0], stretch[stretch.len() - 1]))
}

fn span(first: u32, last: u32) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// Lost or gained lines in a row, which the same tests ran.
pub struct Stretch<'a> {
    pub first: &'a TurnedLine,
    /// Such as `src/a.c:7-9`.
    pub place: String,
}

impl<'a> Stretch<'a> {
    pub fn all(lines: &'a [TurnedLine]) -> impl Iterator<Item = Self> {
        let goes_on = |a: &TurnedLine, b: &TurnedLine| {
            a.file == b.file && a.line.checked_add(1) == Some(b.line) && a.tests == b.tests
        };
        lines.chunk_by(goes_on).map(|lines| {
            let (first, last) = (&lines[0], &lines[lines.len() - 1]);
            Self { first, place: format!("{}:{}", first.file, span(first.line, last.line)) }
        })
    }

    /// Such as ` and 3 more`, for the tests after the first `shown`.
    pub fn more_tests(&self, shown: usize) -> String {
        match self
            .first
            .test_count
            .unwrap_or(0)
            .saturating_sub(shown.min(self.first.tests.len()) as u64)
        {
            0 => String::new(),
            more => format!(" and {} more", grouped(more)),
        }
    }
}

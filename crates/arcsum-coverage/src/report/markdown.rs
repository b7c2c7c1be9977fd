//! A summary for a merge request or a job. Outside text is always in a code span, where it cannot
//! be markup, a link or a mention.

use arcsum_model::{
    CoverageReport, Covered, FileCoverage, PatchCoverage, PatchedFile, TurnedLine, counted,
    grouped, percent,
};

use super::wording::{Stretch, change, measures, stretches};
use crate::baseline::Comparison;
use crate::gates::{failed_gates, share_that_ran};

/// In bytes. GitHub takes 65,536 characters in a comment.
const MOST_BYTES: usize = 58_000;
const LONGEST_SPAN: usize = 400;
const SHOWN_TESTS: usize = 5;

fn code(text: &str) -> String {
    let cut = text.floor_char_boundary(LONGEST_SPAN);
    let fence = "`".repeat(1 + text[..cut].split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let space = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!(
        "{fence}{space}{}{}{space}{fence}",
        &text[..cut],
        if cut < text.len() { "…" } else { "" }
    )
}

/// A heading with rows, of which only as many are written as there is room for.
struct List {
    head: String,
    rows: Vec<String>,
    /// What one row is, for saying how many were left out.
    noun: &'static str,
}

impl List {
    fn new(title: &str, rows: impl Iterator<Item = String>, noun: &'static str) -> Self {
        Self {
            head: format!("\n### {title}\n\n"),
            rows: rows.map(|row| format!("- {row}\n")).collect(),
            noun,
        }
    }

    fn length(&self) -> usize {
        self.rows.iter().map(String::len).sum()
    }

    fn write(&self, text: &mut String, mut room: usize) {
        let fits =
            |row: &&String| room.checked_sub(row.len()).inspect(|&left| room = left).is_some();
        let shown: Vec<_> = self.rows.iter().take_while(fits).collect();
        text.push_str(&self.head);
        text.extend(shown.iter().map(|row| row.as_str()));
        if shown.len() < self.rows.len() {
            let more = counted(self.rows.len() - shown.len(), &format!("more {}", self.noun));
            text.push_str(&format!(
                "\nLeft out for length: {more}. The HTML and JSON reports have them all.\n"
            ));
        }
    }
}

pub(super) fn markdown(report: &CoverageReport, comparison: Option<&Comparison>) -> String {
    let mut text = summary(report, comparison);
    let warnings = report.warnings.iter().chain(comparison.into_iter().flat_map(|it| &it.warnings));
    let failed = failed_gates(report, comparison).into_iter().map(|problem| code(&problem.detail));
    let mut lists = vec![List::new("Failed", failed, "gate")];
    lists.extend(report.patch.iter().flat_map(patch_lists));
    if let Some(Comparison { lost, gained, .. }) = comparison {
        lists.push(turned("Lost: unchanged lines that no longer run", lost));
        lists.push(turned("Gained: unchanged lines that now run", gained));
    }
    if comparison.is_some() || report.patch.is_none() {
        lists.push(files(report, comparison));
    }
    lists.push(List::new("Warnings", warnings.map(|warning| code(&warning.detail)), "warning"));
    lists.retain(|list| !list.rows.is_empty());

    // The lists share the room equally, and short ones leave theirs to the others.
    let mut lengths: Vec<_> = lists.iter().map(List::length).collect();
    lengths.sort_unstable();
    let (mut room, mut each) = (MOST_BYTES - text.len(), MOST_BYTES);
    for (done, length) in lengths.into_iter().enumerate() {
        each = room / (lists.len() - done);
        if length > each {
            break;
        }
        room -= length;
    }
    lists.iter().for_each(|list| list.write(&mut text, each));
    text
}

fn figure(covered: Covered) -> String {
    format!(
        "{} ({} of {})",
        percent(covered.share()),
        grouped(covered.covered),
        grouped(covered.total)
    )
}

fn summary(report: &CoverageReport, comparison: Option<&Comparison>) -> String {
    let mut text = format!("## Coverage: {}\n\n", percent(report.totals.lines.share()));
    text += if comparison.is_some() {
        "| | Covered | Base | Change |\n|---|--:|--:|--:|\n"
    } else {
        "| | Covered |\n|---|--:|\n"
    };
    for (place, (name, now)) in
        measures(report.totals).into_iter().enumerate().filter(|(_, (_, now))| now.total > 0)
    {
        text += &format!("| {name} | {} |", figure(now));
        if let Some((_, before)) = comparison.map(|it| measures(it.base.totals)[place]) {
            text += &format!(" {} | {} |", figure(before), change(now, before));
        }
        text += "\n";
    }
    match &report.patch {
        Some(patch) if patch.lines.total == 0 => {
            text += "\nThe patch changes no line that has code.\n"
        }
        Some(patch) => text += &format!("\n{}.\n", share_that_ran(patch.lines, "changed line")),
        None => {}
    }
    if let Some(Comparison { base, lost, gained, .. }) = comparison {
        let first = base.names.first().map_or("", String::as_str);
        let others = if base.names.len() > 1 {
            format!(" and {}", counted(base.names.len() - 1, "other base"))
        } else {
            String::new()
        };
        text += &format!(
            "\nAgainst {}{others}: {} lost, {} gained.\n",
            code(first),
            counted(lost.len(), "line"),
            grouped(gained.len() as u64)
        );
    }
    text
}

fn patch_lists(patch: &PatchCoverage) -> [List; 3] {
    let places = |lines_of: fn(&PatchedFile) -> &[u32]| {
        patch.files.iter().flat_map(move |file| {
            stretches(lines_of(file)).map(|lines| code(&format!("{}:{lines}", file.name)))
        })
    };
    let uncompiled =
        patch.uncompiled.iter().map(|place| code(&format!("{}:{}", place.file, place.line)));
    [
        List::new("Changed lines that did not run", places(|file| &file.not_run), "place"),
        List::new(
            "Changed lines with a branch that was never taken",
            places(|file| &file.partly_taken),
            "place",
        ),
        List::new("Changed code that was not compiled", uncompiled, "place"),
    ]
}

fn turned(title: &str, lines: &[TurnedLine]) -> List {
    let row = |stretch: Stretch<'_>| {
        let tests: Vec<_> =
            stretch.first.tests.iter().take(SHOWN_TESTS).map(|test| code(test)).collect();
        let by = if tests.is_empty() { "" } else { ", which ran in " };
        format!(
            "{}{by}{}{}",
            code(&stretch.place),
            tests.join(", "),
            stretch.more_tests(SHOWN_TESTS)
        )
    };
    List::new(title, Stretch::all(lines).map(row), "place")
}

/// With a base, those whose figures changed. Those with the most lines that did not run come first.
fn files(report: &CoverageReport, comparison: Option<&Comparison>) -> List {
    let before = |file: &FileCoverage| Some(comparison?.file(&file.name)?.totals.lines);
    let mut files: Vec<_> =
        report.files.iter().filter(|file| before(file) != Some(file.totals.lines)).collect();
    files
        .sort_by_key(|file| std::cmp::Reverse(file.totals.lines.total - file.totals.lines.covered));
    let row = |file: &&FileCoverage| {
        let lines = file.totals.lines;
        let moved =
            comparison.map(|_| before(file).map_or("new".into(), |before| change(lines, before)));
        format!(
            "| {} | {} |{}\n",
            code(&file.name).replace('|', "\\|"),
            figure(lines),
            moved.map(|it| format!(" {it} |")).unwrap_or_default()
        )
    };
    let head = match comparison {
        Some(_) => "\n### Files that changed\n\n| File | Lines | Change |\n|---|--:|--:|\n",
        None => "\n### Files\n\n| File | Lines |\n|---|--:|\n",
    };
    List { head: head.into(), rows: files.iter().map(row).collect(), noun: "file" }
}

//! One file, line by line.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arcsum_model::{ConditionCoverage, FileCoverage, LineCoverage, counted, grouped, printable};
use arcsum_profile::demangle;
use maud::{Markup, html};

use super::Views;
use super::parts::figures;
use crate::sources::text::{every_nth_line, line_count, lines_of};

pub(super) const LINES_IN_A_PAGE: u32 = 2000;

/// In bytes. Only generated code has longer lines.
const LONGEST_LINE: usize = 1000;
const MOST_BRANCHES: usize = 1000;
const MOST_FUNCTIONS: usize = 500;
const HOTTEST_LINES: usize = 5;

/// One page of a file.
#[derive(Clone)]
pub struct SourceView<'a> {
    views: Views<'a>,
    file: &'a FileCoverage,
    /// For each page, the text from there on.
    text: Option<Arc<[&'a [u8]]>>,
    last_line: u32,
    /// The highest count of the whole report.
    hottest: u64,
    hottest_lines: Vec<u32>,
    /// The page is the one that has this line.
    pub focus: u32,
    /// A link that opens a line, if a number is added to it.
    pub opening: Option<String>,
    /// What to show under the line in focus.
    pub opened: Option<Markup>,
}

fn shown_line(line: &[u8]) -> Cow<'_, str> {
    let is_plain =
        line.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b'\t' | b' '..=b'~'));
    if is_plain && line.len() <= LONGEST_LINE {
        return String::from_utf8_lossy(line);
    }
    let is_within_character = |place: usize| line.get(place).is_some_and(|byte| byte >> 6 == 0b10);
    let cut = (LONGEST_LINE - 3..=LONGEST_LINE).rfind(|&place| !is_within_character(place));
    let shown = &line[..line.len().min(cut.unwrap_or(LONGEST_LINE))];
    let mut parts = shown.split(|&byte| byte == b'\t').map(printable);
    let text = parts
        .next()
        .map(|first| parts.fold(first, |text, part| text + "\t" + &part))
        .unwrap_or_default();
    if shown.len() < line.len() { text + "…" } else { text }.into()
}

impl<'a> Views<'a> {
    pub fn hottest_count(&self) -> u64 {
        self.report
            .files
            .iter()
            .flat_map(|file| &file.lines)
            .map(|line| line.count)
            .max()
            .unwrap_or(0)
    }

    /// `hottest` is [`Self::hottest_count`].
    pub fn source(
        self,
        file: &'a FileCoverage,
        text: Option<&'a [u8]>,
        hottest: u64,
    ) -> SourceView<'a> {
        let of_text = text.map_or(0, line_count).try_into().unwrap_or(u32::MAX);
        let last_line = of_text.max(file.lines.last().map_or(1, |last| last.line)).max(1);
        let mut run: Vec<_> = file.lines.iter().filter(|line| line.count > 0).collect();
        let by_heat = |line: &&LineCoverage| (std::cmp::Reverse(line.count), line.line);
        if run.len() > HOTTEST_LINES {
            run.select_nth_unstable_by_key(HOTTEST_LINES, by_heat);
            run.truncate(HOTTEST_LINES);
        }
        run.sort_by_key(by_heat);
        let text = text.map(|text| every_nth_line(text, LINES_IN_A_PAGE as usize).into());
        let hottest_lines = run.iter().map(|line| line.line).collect();
        SourceView {
            views: self,
            file,
            text,
            last_line,
            hottest,
            hottest_lines,
            focus: 1,
            opening: None,
            opened: None,
        }
    }
}

impl SourceView<'_> {
    pub fn render(&self) -> Markup {
        let (views, file) = (self.views, self.file);
        html! {
            (views.breadcrumbs(&file.name))
            (figures(file.totals, views.before(&file.name)))
            (self.guide())
            (self.functions())
            (self.table())
            (self.pager())
        }
    }

    fn shown(&self) -> RangeInclusive<u32> {
        let focus = self.focus.clamp(1, self.last_line);
        let first = focus - (focus - 1) % LINES_IN_A_PAGE;
        first..=self.last_line.min(first.saturating_add(LINES_IN_A_PAGE - 1))
    }

    fn link(&self, line: u32, text: impl maud::Render) -> Markup {
        html! { a href=(self.views.links.file(&self.file.name, Some(line))) { (text) } }
    }

    /// Sorted.
    fn lost_lines(&self) -> Vec<u32> {
        let all = self.views.comparison.map_or(&[][..], |comparison| &comparison.lost);
        let from_first = &all[all.partition_point(|lost| lost.file < self.file.name)..];
        from_first
            .iter()
            .take_while(|lost| lost.file == self.file.name)
            .map(|lost| lost.line)
            .collect()
    }

    fn guide(&self) -> Markup {
        let (first_missed, lost) =
            (self.file.lines.iter().find(|line| line.count == 0), self.lost_lines());
        let renamed_from =
            self.views.comparison.and_then(|it| it.file(&self.file.name)?.renamed_from.as_ref());
        html! {
            p.row {
                @if let Some(name) = renamed_from { span { "Was " code { (name) } } }
                @if let Some(&first) = lost.first() { span { (counted(lost.len(), "line")) " lost, from " (self.link(first, first)) } }
                @if !self.hottest_lines.is_empty() { span { "Hottest lines: " @for &line in &self.hottest_lines { (self.link(line, line)) " " } } }
                @if let Some(line) = first_missed { span { "First that never ran: " (self.link(line.line, line.line)) } }
                span.quiet {
                    span.chip.missed { "never ran" } " " span.chip.heat-1 { "warm" } " " span.chip.heat-3 { "hot" }
                    @if self.opening.is_some() { " A line's number opens its branches and tests." }
                }
            }
        }
    }

    fn functions(&self) -> Markup {
        let mut functions = self.file.written_functions();
        functions.retain(|function| self.shown().contains(&function.line));
        let never_run = functions.iter().filter(|function| function.count == 0).count();
        html! {
            @if !functions.is_empty() {
                details #functions {
                    summary { (counted(functions.len(), "function")) " on this page, of which " (never_run) " never ran" }
                    table {
                        tr { th { "Function" } th.number { "Calls" } }
                        @for function in functions.iter().take(MOST_FUNCTIONS) {
                            tr.missed[function.count == 0] {
                                td { a.function href={ "#L" (function.line) } { code { (demangle(function.symbol.as_bytes())) } } }
                                td.number { (grouped(function.count)) }
                            }
                        }
                    }
                    @if functions.len() > MOST_FUNCTIONS { p.quiet { "The JSON report has the others." } }
                }
            }
        }
    }

    /// Each step of heat is a factor of ten below the report's hottest line.
    fn class(&self, line: &LineCoverage, is_lost: bool) -> &'static str {
        match self.hottest.checked_div(line.count) {
            None if is_lost => "missed lost",
            None => "missed",
            Some(_) if line.count < 100 => "ran",
            Some(..10) => "ran heat-3",
            Some(..100) => "ran heat-2",
            Some(..1000) => "ran heat-1",
            Some(_) => "ran",
        }
    }

    fn table(&self) -> Markup {
        let (lost, first) = (self.lost_lines(), *self.shown().start());
        let page = (first / LINES_IN_A_PAGE) as usize;
        let mut lines =
            self.text.as_ref().map(|pages| lines_of(pages.get(page).copied().unwrap_or_default()));
        let mut with_code = self.file.lines
            [self.file.lines.partition_point(|line| line.line < first)..]
            .iter()
            .peekable();
        html! {
            table.source {
                tr { th.number { "Line" } th.number { "Count" } th.number { abbr title="Branches taken" { "Br." } } th {} }
                @for number in self.shown() {
                    @let line = with_code.next_if(|line| line.line == number);
                    @let text = lines.as_mut().map(|lines| shown_line(lines.next().unwrap_or_default())).or_else(|| self.symbol_at(number));
                    @if let Some(line) = line {
                        (self.row(line, &text.unwrap_or_default(), lost.binary_search(&number).is_ok()))
                    } @else if text.is_some() || number == self.focus {
                        tr id={ "L" (number) } { td.number { (number) } td {} td {} td.text { (text.unwrap_or_default()) } }
                    }
                }
            }
        }
    }

    fn row(&self, line: &LineCoverage, text: &str, is_lost: bool) -> Markup {
        let number = line.line;
        html! {
            tr id={ "L" (number) } class=(self.class(line, is_lost)) {
                td.number { @if let Some(opening) = &self.opening { a href={ (opening) (number) "#L" (number) } { (number) } } @else { (number) } }
                td.number.count { (grouped(line.count)) }
                td.number { (self.branches_taken(line)) }
                td.text { (text) @if is_lost { " " span.chip.lost { "lost" } } }
            }
            @if let Some(more) = self.opened.as_ref().filter(|_| number == self.focus) {
                tr.opened { td colspan="4" { (details(line)) (more) } }
            }
        }
    }

    /// That of the function that begins on a line, which stands in for its text.
    fn symbol_at(&self, number: u32) -> Option<Cow<'_, str>> {
        let functions = &self.file.functions;
        let first = functions.get(functions.partition_point(|function| function.line < number))?;
        (first.line == number).then(|| shown_line(first.symbol.as_bytes()))
    }

    /// Where a line cannot be opened, a partly taken one unfolds.
    fn branches_taken(&self, line: &LineCoverage) -> Markup {
        let taken = line.branches_taken();
        html! {
            @if line.is_partly_taken() && self.opening.is_none() {
                details { summary.partial { (taken.covered) "/" (taken.total) } (branch_counts(line)) }
            } @else if taken.total > 0 {
                span.partial[taken.covered < taken.total] { (taken.covered) "/" (taken.total) }
            }
        }
    }

    fn pager(&self) -> Markup {
        let (first, last) = self.shown().into_inner();
        let link = |line| self.views.links.file(&self.file.name, Some(line));
        // Without text, the pages between two lines of code have nothing to show.
        let lines = &self.file.lines;
        let (mut before, mut after) =
            (Some(first - 1).filter(|&line| line > 0), (last < self.last_line).then(|| last + 1));
        if self.text.is_none() {
            before = lines[..lines.partition_point(|line| line.line < first)]
                .last()
                .map(|line| line.line);
            after =
                lines.get(lines.partition_point(|line| line.line <= last)).map(|line| line.line);
        }
        html! {
            nav.row aria-label="Pages" {
                span.quiet { "Lines " (grouped(first.into())) "–" (grouped(last.into())) " of " (grouped(self.last_line.into())) }
                @if let Some(line) = before { a rel="prev" href=(link(line)) { "← Previous" } }
                @if let Some(line) = after { a rel="next" href=(link(line)) { "Next →" } }
            }
        }
    }
}

fn branch_counts(line: &LineCoverage) -> Markup {
    html! { @for branch in line.branches.iter().take(MOST_BRANCHES) { span.chip.warn[branch.count == 0] { (grouped(branch.count)) @if branch.throws { " (exception)" } } " " } }
}

fn details(line: &LineCoverage) -> Markup {
    html! {
        @if !line.branches.is_empty() { p { "Its branches were taken " (branch_counts(line)) "times." } }
        @for ConditionCoverage { terms, seen_true, seen_false } in line.conditions.iter().take(MOST_BRANCHES) {
            p {
                "A condition's terms decided it as "
                @for term in 0..u64::BITS.min(*terms) {
                    @let seen = [seen_true, seen_false].map(|mask| mask >> term & 1 == 1);
                    span.chip.warn[seen != [true; 2]] { (match seen { [true, true] => "both", [true, false] => "only true", [false, true] => "only false", _ => "neither" }) } " "
                }
            }
        }
        @if line.branches.len().max(line.conditions.len()) > MOST_BRANCHES { p.quiet { "The line has more branches or conditions than are shown here. The JSON report has them all." } }
    }
}

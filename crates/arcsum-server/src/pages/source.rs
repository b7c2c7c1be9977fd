//! One file, line by line.

use std::ops::RangeInclusive;

use arcsum_api::{
    BuildName, Code, CoverageParams, CoveringParams, FileCoverage, LineCoverage, Problem, Query,
    Selection, counted, grouped, printable,
};
use arcsum_store::Store;
use maud::{Markup, html};

use super::coverage::{breadcrumbs, figures, without_sources};
use super::layout::{Document, Tab, build_page};
use super::parts;
use super::selecting::with_query;
use super::visit::Visit;
use crate::admission::work::Work;
use crate::extract::ToRead;
use crate::reply::Reply;

const LINES_IN_A_PAGE: u32 = 2000;
/// In bytes. Only generated code has longer lines.
const LONGEST_LINE: usize = 1000;
const MOST_BRANCHES: usize = 1000;
const HOTTEST_LINES: usize = 5;
const MOST_VALUES: usize = 200;

/// Which file is wanted, and where in it.
struct Wanted {
    /// Its name in the report; with `symbol`, as that function's notes spell it.
    file: String,
    symbol: Option<String>,
    object: String,
    near: Option<u32>,
    /// The line whose branches and tests are shown, and the label that names tests.
    line: Option<u32>,
    by: Option<String>,
}

impl Wanted {
    fn take(query: &mut Query) -> Result<Self, Problem> {
        Ok(Self {
            file: query.take("file")?.unwrap_or_default(),
            symbol: query.take("symbol")?,
            object: query.take("object")?.unwrap_or_default(),
            near: query.take("near")?,
            line: query.take("line")?,
            by: query.take("by")?,
        })
    }

    fn find<'a>(&self, files: &'a [FileCoverage]) -> Option<&'a FileCoverage> {
        let Some(symbol) = &self.symbol else {
            return files.iter().find(|file| file.name == self.file);
        };
        let has_function =
            |file: &&FileCoverage| file.functions.iter().any(|function| function.symbol == *symbol);
        // Static functions and `main` have namesakes.
        let likeness = |file: &&FileCoverage| {
            let same_ending = file
                .path
                .rsplit('/')
                .zip(self.file.rsplit('/'))
                .take_while(|(a, b)| a == b)
                .count();
            let same_line = file
                .functions
                .iter()
                .any(|function| function.symbol == *symbol && Some(function.line) == self.near);
            (
                same_ending,
                same_line,
                file.path
                    .split('/')
                    .filter(|name| self.object.split('/').any(|other| other == *name))
                    .count(),
            )
        };
        // Exclusion markers may have taken the function out, and left its file.
        let has_name = |file: &&FileCoverage| likeness(file).0 > 0;
        files
            .iter()
            .filter(has_function)
            .max_by_key(likeness)
            .or_else(|| files.iter().filter(has_name).max_by_key(likeness))
    }
}

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let wanted = visit.parameters(Wanted::take)?;
    let rendered = work.read(build, visit.selection.clone(), move |store, build, selection| {
        let mut params = CoverageParams::default();
        params.selection = selection.clone();
        let coverage = store.shared_coverage(build, &params)?;
        let Some(file) = wanted.find(&coverage.report.files) else {
            let content = html! {
                (breadcrumbs(&visit, build, ""))
                p.notice { code { (printable(&wanted.file)) } " is not in this report: it has no code, or is outside the registered sources." }
            };
            return Ok(build_page(build, Tab::Coverage, &visit, &Query::default(), content));
        };
        let text = coverage.sources.iter().find(|source| source.path == file.path).map(|source| &source.text[..]);
        let hottest = coverage.report.files.iter().flat_map(|file| &file.lines).map(|line| line.count).max().unwrap_or(0);
        let listing = Listing { visit: &visit, build, file, text: text.map(Text::new), hottest, wanted: &wanted };
        let tests = wanted.line.map(|line| listing.tests(store, selection, line)).transpose()?;
        let content = html! {
            (breadcrumbs(&visit, build, &file.name))
            (figures(file.totals))
            (listing.guide())
            (listing.table(tests))
            (listing.pager())
            @if text.is_none() { section { (without_sources(&visit, build)) } }
        };
        let page_query = Query::default().with("file", [&file.name]).with("near", wanted.near).with("line", wanted.line).with("by", &wanted.by);
        Ok(build_page(build, Tab::Coverage, &visit, &page_query, content))
    });
    rendered.await
}

/// A source file's.
#[derive(Clone, Copy)]
struct Text<'a> {
    bytes: &'a [u8],
    last_line: u32,
}

impl<'a> Text<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let has_open_end = bytes.last().is_some_and(|&last| last != b'\n');
        let lines = memchr::memchr_iter(b'\n', bytes).count() + usize::from(has_open_end);
        Self { bytes, last_line: lines.try_into().unwrap_or(u32::MAX) }
    }

    fn lines_from(self, first: u32) -> impl Iterator<Item = &'a [u8]> {
        let mut starts =
            std::iter::once(0).chain(memchr::memchr_iter(b'\n', self.bytes).map(|end| end + 1));
        let start = starts.nth(first as usize - 1).unwrap_or(self.bytes.len());
        self.bytes[start..].split(|&byte| byte == b'\n')
    }
}

fn shown_line(line: &[u8]) -> String {
    let line = line.trim_ascii_end();
    let is_within_character = |place: usize| line.get(place).is_some_and(|byte| byte >> 6 == 0b10);
    let cut = (LONGEST_LINE - 3..=LONGEST_LINE).rfind(|&place| !is_within_character(place));
    let shown = &line[..line.len().min(cut.unwrap_or(LONGEST_LINE))];
    let mut parts = shown.split(|&byte| byte == b'\t').map(printable);
    let text = parts
        .next()
        .map(|first| parts.fold(first, |text, part| text + "\t" + &part))
        .unwrap_or_default();
    if shown.len() < line.len() { text + "…" } else { text }
}

struct Listing<'a> {
    visit: &'a Visit,
    build: &'a BuildName,
    file: &'a FileCoverage,
    /// If it was registered.
    text: Option<Text<'a>>,
    /// The highest count of the whole build.
    hottest: u64,
    wanted: &'a Wanted,
}

impl Listing<'_> {
    fn last_line(&self) -> u32 {
        let with_code = self.file.lines.last().map_or(1, |last| last.line);
        self.text.map_or(0, |text| text.last_line).max(with_code)
    }

    fn shown(&self) -> RangeInclusive<u32> {
        let focus = self.wanted.line.or(self.wanted.near).unwrap_or(1).min(self.last_line()).max(1);
        let first = focus - (focus - 1) % LINES_IN_A_PAGE;
        first..=self.last_line().min(first.saturating_add(LINES_IN_A_PAGE - 1))
    }

    /// `key` is `near` to show the line, or `line` to open it too.
    fn link(&self, key: &str, line: u32, by: Option<&str>) -> String {
        format!(
            "{}#L{line}",
            with_query(
                &self
                    .visit
                    .query()
                    .with("file", [&self.file.name])
                    .with(key, [line])
                    .with("by", by)
            )
        )
    }

    /// Each step of heat is a factor of ten below the build's hottest line.
    fn class(&self, line: &LineCoverage) -> &'static str {
        match self.hottest.checked_div(line.count) {
            None => "missed",
            Some(_) if line.count < 100 => "ran",
            Some(..10) => "ran heat-3",
            Some(..100) => "ran heat-2",
            Some(..1000) => "ran heat-1",
            Some(_) => "ran",
        }
    }

    fn guide(&self) -> Markup {
        let mut hottest: Vec<_> = self.file.lines.iter().filter(|line| line.count > 0).collect();
        hottest.sort_by_key(|line| std::cmp::Reverse(line.count));
        let first_missed = self.file.lines.iter().find(|line| line.count == 0);
        html! {
            p.row {
                @if !hottest.is_empty() { span { "Hottest lines: " @for line in hottest.iter().take(HOTTEST_LINES) { a href=(self.link("near", line.line, None)) { (line.line) } " " } } }
                @if let Some(line) = first_missed { span { "First that never ran: " a href=(self.link("near", line.line, None)) { (line.line) } } }
                span.quiet { span.chip.missed { "never ran" } " " span.chip.heat-1 { "warm" } " " span.chip.heat-3 { "hot" } " A line's number opens its branches and tests." }
            }
        }
    }

    fn table(&self, tests: Option<Markup>) -> Markup {
        let coverage_of = |number| {
            self.file
                .lines
                .binary_search_by_key(&number, |line| line.line)
                .ok()
                .map(|place| &self.file.lines[place])
        };
        // Without its text, only the lines with code are worth a row.
        let numbers = self.shown().filter(|&number| {
            self.text.is_some() || coverage_of(number).is_some() || Some(number) == self.wanted.near
        });
        let mut lines = self.text.map(|text| text.lines_from(*self.shown().start()));
        let opening =
            self.visit.query().with("file", [&self.file.name]).with("by", &self.wanted.by);
        let opening = with_query(&opening);
        html! {
            table.source {
                tr { th.number { "Line" } th.number { "Count" } th.number { abbr title="Branches taken" { "Br." } } th {} }
                @for number in numbers {
                    @let line = coverage_of(number);
                    tr id={ "L" (number) } class=[line.map(|line| self.class(line))] {
                        td.number { @if line.is_some() { a href={ (opening) "&line=" (number) "#L" (number) } { (number) } } @else { (number) } }
                        td.number.count { @if let Some(line) = line { (grouped(line.count)) } }
                        td.number { @if let Some(line) = line { (branches_taken(line)) } }
                        td.text { (lines.as_mut().map_or_else(|| self.symbol_at(number), |lines| shown_line(lines.next().unwrap_or_default()))) }
                    }
                    @if let Some((line, tests)) = line.zip(tests.as_ref()).filter(|_| Some(number) == self.wanted.line) {
                        tr.opened { td colspan="4" { (details(line)) (tests) } }
                    }
                }
            }
        }
    }

    /// That of the function that begins on a line, which stands in for its text.
    fn symbol_at(&self, number: u32) -> String {
        let functions = &self.file.functions;
        let first = functions.get(functions.partition_point(|function| function.line < number));
        let beginning = first.filter(|function| function.line == number);
        beginning.map(|function| shown_line(function.symbol.as_bytes())).unwrap_or_default()
    }

    fn pager(&self) -> Markup {
        let (first, last) = self.shown().into_inner();
        html! {
            nav.row aria-label="Pages" {
                span.quiet { "Lines " (grouped(first.into())) "–" (grouped(last.into())) " of " (grouped(self.last_line().into())) }
                @if first > 1 { a rel="prev" href=(self.link("near", first - 1, None)) { "← Previous" } }
                @if last < self.last_line() { a rel="next" href=(self.link("near", last + 1, None)) { "Next →" } }
            }
        }
    }

    /// The values of a label whose uploads ran `line`.
    fn tests(&self, store: &Store, selection: &Selection, line: u32) -> Result<Markup, Problem> {
        let groups = store.selected_status(self.build, selection, &[])?.by_label;
        let keys: Vec<_> = groups.iter().map(|group| group.key.as_str()).collect();
        let usual =
            ["test", "suite"].into_iter().find(|key| keys.contains(key)).or(keys.last().copied());
        let Some(by) = self.wanted.by.as_deref().or(usual) else {
            return Ok(
                html! { p.quiet { "No selected upload has a label. To see which tests ran a line, run them with " code { "--label test=NAME" } "." } },
            );
        };
        let mut params = CoveringParams::default();
        (params.selection, params.by, params.lines) =
            (selection.clone(), by.into(), vec![format!("{}:{line}", self.file.name)]);
        let values = match store.covering(self.build, &params, None) {
            Err(problem) if problem.code == Code::Busy => return Err(problem),
            Err(problem) => html! { p { (parts::sentence(&problem.detail)) } },
            Ok(covering) => html! {
                p {
                    "Run under " (counted(covering.values.len(), "value")) " of " code { (by) } @if covering.values.is_empty() { "." } @else { ": " }
                    @for value in covering.values.iter().take(MOST_VALUES) {
                        a.chip href={ (with_query(&self.visit.query_for(by, value).with("file", [&self.file.name]).with("near", [line]))) "#L" (line) } { (printable(value)) } " "
                    }
                    @if covering.values.len() > MOST_VALUES { "and more, which the command lists." }
                }
                (parts::warnings(&covering.warnings))
                (self.visit.command_with(&["covering", self.build.as_str(), &params.lines[0]], &self.visit.query().with("by", [by])))
            },
        };
        Ok(
            html! { (values) p.row { @for key in keys.iter().filter(|&&key| key != by) { a href=(self.link("line", line, Some(key))) { "By " (key) } } } },
        )
    }
}

fn branches_taken(line: &LineCoverage) -> Markup {
    let (taken, all) =
        (line.branches.iter().filter(|branch| branch.count > 0).count(), line.branches.len());
    html! { @if all > 0 { span.partial[taken < all] { (taken) "/" (all) } } }
}

fn details(line: &LineCoverage) -> Markup {
    html! {
        @if !line.branches.is_empty() {
            p { "Its branches were taken " @for branch in line.branches.iter().take(MOST_BRANCHES) { span.chip.warn[branch.count == 0] { (grouped(branch.count)) @if branch.throws { " (exception)" } } " " } "times." }
        }
        @if line.branches.len().max(line.conditions.len()) > MOST_BRANCHES { p.quiet { "The line has more branches or conditions than are shown here. The JSON report has them all." } }
        @for condition in line.conditions.iter().take(MOST_BRANCHES) {
            p {
                "A condition's terms decided it as "
                @for term in 0..condition.terms.min(u64::BITS) {
                    @let seen = [condition.seen_true, condition.seen_false].map(|mask| mask >> term & 1 == 1);
                    span.chip.warn[seen != [true; 2]] { (match seen { [true, true] => "both", [true, false] => "only true", [false, true] => "only false", _ => "neither" }) } " "
                }
            }
        }
    }
}

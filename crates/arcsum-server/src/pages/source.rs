//! One file, line by line.

use arcsum_api::{
    Code, CoveringParams, FileCoverage, Label, Problem, Query, Selection, counted, printable,
};
use arcsum_coverage::html::Views;
use arcsum_store::Store;
use maud::{Markup, html};

use super::coverage::CoveragePages;
use super::layout::{Document, Tab, build_page};
use super::parts;
use super::selecting::with_query;
use super::visit::Visit;
use crate::admission::work::Work;
use crate::extract::ToRead;
use crate::reply::Reply;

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
        // A file of the same name in another directory is not it.
        let names =
            self.file.rsplit('/').take_while(|name| !matches!(*name, "" | "." | "..")).count();
        let has_path = |file: &&FileCoverage| likeness(file).0 >= names.max(1);
        let namesakes = files.iter().filter(|file| likeness(file).0 > 0);
        // Exclusion markers may have taken the function out, and left its file.
        (namesakes.clone().filter(has_path).filter(has_function).max_by_key(likeness))
            .or_else(|| namesakes.filter(has_path).max_by_key(likeness))
    }
}

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (pages, wanted) = CoveragePages::new(visit, &build, Wanted::take)?;
    let rendered = work.read(build, pages.visit.selection.clone(), move |store, build, selection| {
        let mut params = pages.params(selection);
        let mut compared = store.compared_coverage(build, &params)?;
        // A function's link may lead to a file that the report leaves out, such as a system header.
        let is_left_out = wanted.find(&compared.coverage.report.files).is_none();
        if is_left_out {
            (params.without_sources, params.without_settings) = (true, true);
            compared = store.compared_coverage(build, &params)?;
        }
        let (report, sources) = (&compared.coverage.report, &compared.coverage.sources);
        let views = Views { report, comparison: compared.comparison.as_ref(), links: &pages };
        let Some(file) = wanted.find(&report.files) else {
            let content = html! {
                (views.breadcrumbs(""))
                p.notice { code { (printable(&wanted.file)) } " has no code in this build." }
            };
            return Ok(build_page(build, Tab::Coverage, &pages.visit, &Query::default(), content));
        };
        let text = sources.iter().find(|source| source.name == file.name).map(|source| &source.text[..]);
        let mut source = views.source(file, text, views.hottest_count());
        source.focus = wanted.line.or(wanted.near).unwrap_or(1);
        source.opening = Some(with_query(&pages.query().with("file", [&file.name]).with("by", &wanted.by)) + "&line=");
        let opened = wanted.line.filter(|_| !is_left_out).map(|line| OpenedLine { pages: &pages, file, line });
        source.opened = opened.map(|line| line.tests(store, selection, wanted.by.as_deref())).transpose()?;
        let content = html! {
            (views.warnings())
            @if is_left_out { p.notice { "This file is excluded, or is outside the registered sources, so it is not in the build's totals." } }
            (source.render())
            @if text.is_none() && !is_left_out { section { (pages.without_sources()) } }
        };
        let own = Query::default().with("file", [&file.name]).with("near", wanted.near).with("line", wanted.line).with("by", &wanted.by);
        Ok(build_page(build, Tab::Coverage, &pages.visit, &pages.with_bases(own), content))
    });
    rendered.await
}

struct OpenedLine<'a> {
    pages: &'a CoveragePages,
    file: &'a FileCoverage,
    line: u32,
}

impl OpenedLine<'_> {
    /// `key` is `near` to show the line, or `line` to open it too.
    fn link(&self, query: Query, key: &str) -> String {
        format!(
            "{}#L{}",
            with_query(&query.with("file", [&self.file.name]).with(key, [self.line])),
            self.line
        )
    }

    /// The values of a label whose uploads ran it.
    fn tests(
        &self,
        store: &Store,
        selection: &Selection,
        by: Option<&str>,
    ) -> Result<Markup, Problem> {
        let CoveragePages { visit, build, .. } = self.pages;
        let groups = store.selected_status(build, selection, &[])?.by_label;
        let keys: Vec<_> = groups.iter().map(|group| group.key.as_str()).collect();
        let Some(by) = by.or(Label::key_of_tests(keys.iter().copied())).or(keys.last().copied())
        else {
            return Ok(
                html! { p.quiet { "No selected upload has a label. To see which tests ran a line, run them with " code { "--label test=NAME" } "." } },
            );
        };
        // A name that starts with a dash would be taken for an option.
        let place = format!(
            "{}{}:{}",
            if self.file.name.starts_with('-') { "./" } else { "" },
            self.file.name,
            self.line
        );
        let mut params = CoveringParams::default();
        (params.selection, params.by, params.lines) = (selection.clone(), by.into(), vec![place]);
        let values = match store.covering(build, &params, None) {
            Err(problem) if problem.code == Code::Busy => return Err(problem),
            Err(problem) => html! { p { (parts::sentence(&problem.detail)) } },
            Ok(covering) => html! {
                p {
                    "Run under " (counted(covering.values.len(), "value")) " of " code { (by) } @if covering.values.is_empty() { "." } @else { ": " }
                    @for value in covering.values.iter().take(MOST_VALUES) {
                        a.chip href=(self.link(visit.query_for(by, value), "near")) { (printable(value)) } " "
                    }
                    @if covering.values.len() > MOST_VALUES { "and more, which the command lists." }
                }
                (parts::warnings(&covering.warnings))
                (visit.command_with(&["covering", build.as_str(), &params.lines[0]], &visit.query().with("by", [by])))
            },
        };
        Ok(html! {
            (values)
            p.row { @for key in keys.iter().filter(|&&key| key != by) { a href=(self.link(self.pages.query().with("by", [key]), "line")) { "By " (key) } } }
        })
    }
}

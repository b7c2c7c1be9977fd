//! Coverage by directory and file, and what was lost since a base.

use arcsum_api::{BuildName, CoverageParams, Problem, Query, Selection, printable};
use arcsum_coverage::html::{Links, Views, common_directory, entries};
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::paging::{Paging, Rows};
use super::parts;
use super::selecting::{hidden_fields, with_query};
use super::visit::Visit;
use crate::admission::work::Work;
use crate::auth::tokens::Scope;
use crate::extract::ToRead;
use crate::reply::Reply;

const MOST_LOST_PLACES: usize = 500;

/// The coverage pages of one build, under one selection and against the same bases.
pub(super) struct CoveragePages {
    pub(super) visit: Visit,
    pub(super) build: BuildName,
    bases: Vec<BuildName>,
}

impl CoveragePages {
    /// `take` reads the page's other parameters. A base without a project is one of the build's own.
    pub(super) fn new<T>(
        visit: Visit,
        build: &BuildName,
        take: impl FnOnce(&mut Query) -> Result<T, Problem>,
    ) -> Result<(Self, T), Problem> {
        let (names, own) =
            visit.parameters(|query| Ok((query.take_all::<String>("base")?, take(query)?)))?;
        let mut bases = Vec::new();
        for name in names.iter().flat_map(|names| names.split_whitespace()) {
            let whole = if name.contains('/') {
                name.into()
            } else {
                format!("{}/{name}", build.project())
            };
            bases.push(whole.parse().map_err(Problem::bad_request)?);
            visit.caller.require(Scope::Read, bases.last())?;
        }
        Ok((Self { visit, build: build.clone(), bases }, own))
    }

    pub(super) fn params(&self, selection: &Selection) -> CoverageParams {
        let mut params = CoverageParams::default();
        (params.selection, params.bases) = (selection.clone(), self.bases.clone());
        params
    }

    pub(super) fn with_bases(&self, query: Query) -> Query {
        query.with("base", &self.bases)
    }

    pub(super) fn query(&self) -> Query {
        self.with_bases(self.visit.query())
    }

    fn base_form(&self, directory: &Option<String>) -> Markup {
        let (others, names) = (
            self.visit.query().with("directory", directory),
            Vec::from_iter(self.bases.iter().map(BuildName::as_str)),
        );
        html! {
            form.row {
                input name="base" value=(names.join(" ")) placeholder="An earlier build, to see what was lost" aria-label="Base";
                (hidden_fields(&others))
                button { "Compare" }
                @if !names.is_empty() { a href=(with_query(&others)) { "Without a base" } }
            }
        }
    }

    fn reports(&self, pinned: &Query, has_sources: bool) -> Markup {
        let Self { visit, build, .. } = self;
        html! {
            section {
                h2 { "The whole report" }
                (visit.command_with(&["coverage", build.as_str()], pinned))
                p.row {
                    span.quiet { "Or download it:" }
                    @for (extension, text) in [("info", "LCOV"), ("xml", "Cobertura"), ("json", "JSON"), ("md", "Markdown"), ("svg", "Badge")] {
                        (parts::download(visit, build, "coverage", extension, pinned, text))
                    }
                }
                @if !has_sources { (self.without_sources()) }
            }
        }
    }

    pub(super) fn without_sources(&self) -> Markup {
        html! {
            p { "This build has no sources. To see its text here, and leave out the system's headers, run this where it was compiled:" }
            (self.visit.command(["register", self.build.as_str(), "build/", "--sources", "."]))
        }
    }
}

impl Links for CoveragePages {
    fn directory(&self, name: &str) -> String {
        let query = self.query().with("directory", (!name.is_empty()).then_some(name));
        self.visit.link(&self.build, "/coverage", query)
    }

    fn file(&self, name: &str, line: Option<u32>) -> String {
        let page = self.visit.link(
            &self.build,
            "/source",
            self.query().with("file", [name]).with("near", line),
        );
        line.map_or_else(|| page.clone(), |line| format!("{page}#L{line}"))
    }
}

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (pages, (paging, directory)) = CoveragePages::new(visit, &build, |query| {
        Ok((Paging::take(query)?, query.take::<String>("directory")?))
    })?;
    let rendered = work.read(build, pages.visit.selection.clone(), move |store, build, selection| {
        let mut params = pages.params(selection);
        let compared = store.compared_coverage(build, &params)?;
        let (report, page) = (&compared.coverage.report, &paging.page);
        let views = Views { report, comparison: compared.comparison.as_ref(), links: &pages };
        let top = directory.as_deref().unwrap_or_else(|| common_directory(report.files.iter().map(|file| file.name.as_str())));
        let files: Vec<_> = report.files.iter().filter(|file| file.name.starts_with(top) && page.keeps(&file.name)).collect();
        let entries = entries(&files, top, page.filter.is_some());
        let (shown, next_cursor) = page.of(&entries, page.rows(), |_| true)?;

        params.selection.at = Some(report.position);
        let (page_query, within) = (pages.query().with("directory", &directory), directory.as_deref().unwrap_or_default());
        let content = html! {
            (views.warnings())
            (views.breadcrumbs(top))
            @if let Some(filter) = &page.filter { p { "These figures are only of the files whose names have " code { (printable(filter)) } "." } }
            (views.totals(&entries, page.filter.is_none().then_some(within)))
            (views.lost_and_gained(within, MOST_LOST_PLACES))
            div.row { (paging.filter_form("File", &page_query, html! {})) (pages.base_form(&directory)) }
            section { (views.table(top, &shown)) }
            (paging.pager(&page_query, Rows { shown: shown.len(), total: Some(entries.len() as u64), next_cursor }))
            (pages.reports(&params.to_query(), !compared.coverage.sources.is_empty()))
        };
        let own = pages.with_bases(Query::default().with("directory", &directory));
        Ok(build_page(build, Tab::Coverage, &pages.visit, &own, content))
    });
    rendered.await
}

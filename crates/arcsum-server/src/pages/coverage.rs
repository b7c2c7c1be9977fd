//! Coverage by directory and file.

use std::collections::BTreeMap;

use arcsum_api::{
    BuildName, CoverageParams, CoverageTotals, FileCoverage, Query, grouped, percent,
};
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::paging::{Paging, Rows};
use super::parts;
use super::visit::Visit;
use crate::admission::work::Work;
use crate::extract::ToRead;
use crate::reply::Reply;

/// A file or a directory.
#[derive(Clone)]
struct Entry<'a> {
    /// From the report's top. A directory's ends in a slash.
    name: &'a str,
    totals: CoverageTotals,
    hottest_line: u64,
}

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (paging, directory) =
        visit.parameters(|query| Ok((Paging::take(query)?, query.take::<String>("directory")?)))?;
    let rendered = work.read(build, visit.selection.clone(), move |store, build, selection| {
        let mut params = CoverageParams::default();
        params.selection = selection.clone();
        let coverage = store.shared_coverage(build, &params)?;
        let (report, page) = (&coverage.report, &paging.page);
        let top = directory.as_deref().unwrap_or_else(|| common_directory(report.files.iter().map(|file| file.name.as_str())));
        let files: Vec<_> = report.files.iter().filter(|file| file.name.starts_with(top) && page.keeps(&file.name)).collect();
        let entries = entries(&files, top, page.filter.is_some());
        let (shown, next_cursor) = page.of(&entries, page.rows(), |_| true)?;
        let mut totals = CoverageTotals::default();
        files.iter().for_each(|file| totals += file.totals);

        params.selection.at = Some(report.position);
        let page_query = visit.query().with("directory", &directory);
        let content = html! {
            (parts::warnings(&report.warnings))
            (breadcrumbs(&visit, build, top))
            (figures(totals))
            (paging.filter_form("File", &page_query, html! {}))
            section { (table(&visit, build, top, &shown)) }
            (paging.pager(&page_query, Rows { shown: shown.len(), total: Some(entries.len() as u64), next_cursor }))
            (reports(&visit, build, &params.to_query(), !coverage.sources.is_empty()))
        };
        Ok(build_page(build, Tab::Coverage, &visit, &Query::default().with("directory", &directory), content))
    });
    rendered.await
}

/// The longest that all `names` start with.
fn common_directory<'a>(mut names: impl Iterator<Item = &'a str>) -> &'a str {
    let first = names.next().unwrap_or_default();
    let same =
        names.map(|name| name.bytes().zip(first.bytes()).take_while(|(a, b)| a == b).count()).min();
    let end =
        first.as_bytes()[..same.unwrap_or(first.len())].iter().rposition(|&byte| byte == b'/');
    &first[..end.map_or(0, |slash| slash + 1)]
}

/// Directories first. One with nothing but another directory in it is shown as that.
fn entries<'a>(files: &[&'a FileCoverage], top: &str, is_flat: bool) -> Vec<Entry<'a>> {
    let mut groups = BTreeMap::<_, Vec<&FileCoverage>>::new();
    for file in files {
        let rest = &file.name[top.len()..];
        let directory =
            rest.split_inclusive('/').next().filter(|first| first.ends_with('/') && !is_flat);
        groups.entry((directory.is_none(), directory.unwrap_or(rest))).or_default().push(file);
    }
    let mut entries = Vec::new();
    for ((is_file, _), files) in groups {
        let mut names = files.iter().map(|file| file.name.as_str());
        let name = if is_file { names.next().unwrap_or_default() } else { common_directory(names) };
        let hottest_line =
            files.iter().flat_map(|file| &file.lines).map(|line| line.count).max().unwrap_or(0);
        let mut totals = CoverageTotals::default();
        files.iter().for_each(|file| totals += file.totals);
        entries.push(Entry { name, totals, hottest_line });
    }
    entries
}

/// For a directory, with its final slash, or a file.
pub(super) fn breadcrumbs(visit: &Visit, build: &BuildName, name: &str) -> Markup {
    let mut crumbs = Vec::new();
    let mut end = 0;
    for part in name.split_inclusive('/') {
        end += part.len();
        let link = (end < name.len()).then(|| {
            visit.link(build, "/coverage", visit.query().with("directory", [&name[..end]]))
        });
        crumbs.push(
            html! { @if let Some(link) = link { a href=(link) { (part) } } @else { (part) } },
        );
    }
    html! { h2 { a href=(visit.link(build, "/coverage", visit.query())) { "All files" } @if !crumbs.is_empty() { span.quiet { " › " } } @for crumb in crumbs { (crumb) } } }
}

pub(super) fn figures(totals: CoverageTotals) -> Markup {
    let all = [
        ("Lines", totals.lines),
        ("Branches", totals.branches),
        ("Functions", totals.functions),
        ("Conditions", totals.conditions),
    ];
    html! {
        dl.figures {
            @for (name, covered) in all.into_iter().filter(|(_, covered)| covered.total > 0) {
                (parts::figure(name, html! { (percent(covered.share())) " " small.count { (grouped(covered.covered)) " of " (grouped(covered.total)) } }))
            }
        }
    }
}

fn table(visit: &Visit, build: &BuildName, top: &str, entries: &[Entry<'_>]) -> Markup {
    html! {
        table {
            tr { th { "Name" } th.number { "Lines" } th.number.wide { "Branches" } th.number.wide { "Functions" } th.number { "Hottest line" } }
            @for Entry { name, totals, hottest_line } in entries {
                @let (page, key) = if name.ends_with('/') { ("/coverage", "directory") } else { ("/source", "file") };
                tr {
                    td { a href=(visit.link(build, page, visit.query().with(key, [name]))) { code { (&name[top.len()..]) } } }
                    td.number { (parts::covered(totals.lines)) }
                    td.number.wide { (parts::covered(totals.branches)) }
                    td.number.wide { (parts::covered(totals.functions)) }
                    td.number { (grouped(*hottest_line)) }
                }
            }
        }
    }
}

fn reports(visit: &Visit, build: &BuildName, pinned: &Query, has_sources: bool) -> Markup {
    html! {
        section {
            h2 { "The whole report" }
            (visit.command_with(&["coverage", build.as_str()], pinned))
            p.row {
                span.quiet { "Or download it:" }
                @for (extension, text) in [("info", "LCOV"), ("xml", "Cobertura"), ("json", "JSON")] { (parts::download(visit, build, "coverage", extension, pinned, text)) }
            }
            @if !has_sources { (without_sources(visit, build)) }
        }
    }
}

pub(super) fn without_sources(visit: &Visit, build: &BuildName) -> Markup {
    html! {
        p { "This build has no sources. To see its text here, and leave out the system's headers, run this where it was compiled:" }
        (visit.command(["register", build.as_str(), "build/", "--sources", "."]))
    }
}

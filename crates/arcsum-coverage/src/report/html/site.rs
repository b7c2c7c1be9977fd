//! A report as static pages, which open from a file and load nothing from elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::parts::head;
use arcsum_model::{CoverageReport, FileCoverage, counted, printable};
use maud::{DOCTYPE, Markup, html};
use rayon::prelude::*;

use super::directory::{common_directory, entries};
use super::source::LINES_IN_A_PAGE;
use super::{Links, STYLE, Views};
use crate::baseline::Comparison;
use crate::sources::SourceFile;
use crate::sources::text::line_count;

/// Pages are named by a hash, so that any name is safe on any file system, and a link to one
/// holds from one report to the next.
struct SiteLinks;

fn page_name(kind: &str, name: &str, part: u32) -> String {
    format!("{kind}-{}-{part}.html", &blake3::hash(name.as_bytes()).to_hex()[..16])
}

/// Whether a file of this name is a page that [`write_site`] could have written, other than the first.
pub fn is_site_file(name: &str) -> bool {
    let parts: Vec<_> = name.strip_suffix(".html").unwrap_or_default().split('-').collect();
    matches!(parts[..], ["directory" | "file", hash, part]
        if hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() && part.parse::<u32>().is_ok())
}

fn part_of(line: u32) -> u32 {
    line.saturating_sub(1) / LINES_IN_A_PAGE
}

impl Links for SiteLinks {
    fn directory(&self, name: &str) -> String {
        if name.is_empty() { "index.html".into() } else { page_name("directory", name, 0) }
    }

    fn file(&self, name: &str, line: Option<u32>) -> String {
        let page = page_name("file", name, line.map_or(0, part_of));
        line.map_or_else(|| page.clone(), |line| format!("{page}#L{line}"))
    }
}

fn document(title: &str, name: &str, runs: u64, content: Markup) -> String {
    let start = if name.is_empty() { String::new() } else { format!("{name} · ") };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            (head(&format!("{start}Coverage of {title}"), "style.css"))
            body { main { h1 { "Coverage of " (title) " " small { (counted(runs, "run")) } } (content) } }
        }
    };
    markup.into_string()
}

/// Gives `write` the name and the text of each file, on several threads. `sources` go by their names.
pub fn write_site<E: Send>(
    title: &str,
    report: &CoverageReport,
    comparison: Option<&Comparison>,
    sources: &[SourceFile],
    write: impl Fn(&str, String) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let (views, title) = (Views { report, comparison, links: &SiteLinks }, printable(title));
    let texts: HashMap<_, _> =
        sources.iter().map(|source| (&source.name, &source.text[..])).collect();
    let hottest = views.hottest_count();
    report.files.par_iter().try_for_each(|file| {
        let text = texts.get(&file.name).copied();
        let whole = views.source(file, text, hottest);
        let of_text = 0..=part_of(text.map_or(0, line_count) as u32);
        let parts: BTreeSet<_> = file.lines.iter().map(|line| part_of(line.line)).chain(of_text).collect();
        parts.into_par_iter().try_for_each(|part| {
            let mut source = whole.clone();
            source.focus = part * LINES_IN_A_PAGE + 1;
            let content = html! {
                @if !report.warnings.is_empty() { p.notice { a href="index.html" { "This report has " (counted(report.warnings.len(), "warning")) } "." } }
                (source.render())
                @if text.is_none() { p.quiet { "Its text is not known. Make the report with " code { "--sources" } " to see it." } }
            };
            write(&page_name("file", &file.name, part), document(&title, &file.name, report.runs, content))
        })
    })?;
    let mut directories = BTreeMap::<_, Vec<&FileCoverage>>::new();
    for file in &report.files {
        for (slash, _) in file.name.match_indices('/') {
            directories.entry(&file.name[..=slash]).or_default().push(file);
        }
    }
    for (name, files) in directories {
        let content = directory(views, name, &files);
        write(&SiteLinks.directory(name), document(&title, name, report.runs, content))?;
    }
    write("style.css", STYLE.into())?;
    write(
        "index.html",
        document(&title, "", report.runs, directory(views, "", &Vec::from_iter(&report.files))),
    )
}

fn directory(views: Views<'_>, name: &str, files: &[&FileCoverage]) -> Markup {
    let top = if name.is_empty() {
        common_directory(files.iter().map(|file| file.name.as_str()))
    } else {
        name
    };
    let entries = entries(files, top, false);
    html! {
        @if name.is_empty() { (views.warnings()) }
        (views.breadcrumbs(top))
        (views.totals(&entries, Some(name)))
        @if let Some(patch) = views.report.patch.as_ref().filter(|_| name.is_empty()) { (views.patch(patch)) }
        (views.lost_and_gained(name, 1000))
        section { (views.table(top, &entries)) }
    }
}

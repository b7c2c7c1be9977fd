//! Coverage by directory and file.

use std::collections::BTreeMap;

use arcsum_model::{BaseFile, CoverageTotals, FileCoverage, grouped};
use maud::{Markup, html};

use super::Views;
use super::parts::{covered, figures, moved};

/// A file or a directory.
#[derive(Clone)]
pub struct Entry<'a> {
    /// From the report's top. A directory's ends in a slash.
    name: &'a str,
    totals: CoverageTotals,
    hottest_line: u64,
}

/// The longest that all `names` start with.
pub fn common_directory<'a>(mut names: impl Iterator<Item = &'a str>) -> &'a str {
    let first = names.next().unwrap_or_default();
    let same =
        names.map(|name| name.bytes().zip(first.bytes()).take_while(|(a, b)| a == b).count()).min();
    let end =
        first.as_bytes()[..same.unwrap_or(first.len())].iter().rposition(|&byte| byte == b'/');
    &first[..end.map_or(0, |slash| slash + 1)]
}

fn sum(totals: impl Iterator<Item = CoverageTotals>) -> CoverageTotals {
    let mut sum = CoverageTotals::default();
    totals.for_each(|totals| sum += totals);
    sum
}

/// `files` are under `top`. Directories come first, and one with nothing but another in it is shown as that.
pub fn entries<'a>(files: &[&'a FileCoverage], top: &str, is_flat: bool) -> Vec<Entry<'a>> {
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
        entries.push(Entry {
            name,
            totals: sum(files.iter().map(|file| file.totals)),
            hottest_line,
        });
    }
    entries
}

impl Views<'_> {
    /// What the base had under this name. `None` if that is nothing.
    pub(super) fn before(&self, name: &str) -> Option<CoverageTotals> {
        let comparison = self.comparison?;
        if !name.is_empty() && !name.ends_with('/') {
            return comparison.file(name).map(|file| file.totals);
        }
        let files = &comparison.base.files;
        let from_first = &files[files.partition_point(|file| file.name.as_str() < name)..];
        let within: Vec<&BaseFile> =
            from_first.iter().take_while(|file| file.name.starts_with(name)).collect();
        (!within.is_empty()).then(|| sum(within.iter().map(|file| file.totals)))
    }

    /// Those of all `entries`, which are compared with the base's if they are all of `directory`.
    pub fn totals(&self, entries: &[Entry<'_>], directory: Option<&str>) -> Markup {
        figures(
            sum(entries.iter().map(|entry| entry.totals)),
            directory.and_then(|name| self.before(name)),
        )
    }

    pub fn table(&self, top: &str, entries: &[Entry<'_>]) -> Markup {
        let has_base = self.comparison.is_some();
        html! {
            table {
                tr {
                    th { "Name" } th.number { "Lines" } th.number.wide { "Branches" } th.number.wide { "Functions" }
                    th.number { @if has_base { "Change" } @else { "Hottest line" } }
                }
                @for Entry { name, totals, hottest_line } in entries {
                    @let link = if name.ends_with('/') { self.links.directory(name) } else { self.links.file(name, None) };
                    tr {
                        td { a href=(link) { code { (&name[top.len()..]) } } }
                        td.number { (covered(totals.lines)) }
                        td.number.wide { (covered(totals.branches)) }
                        td.number.wide { (covered(totals.functions)) }
                        td.number {
                            @match self.before(name) {
                                Some(before) => (moved(totals.lines, before.lines)),
                                None if has_base => span.quiet { "new" },
                                None => (grouped(*hottest_line)),
                            }
                        }
                    }
                }
            }
        }
    }
}

//! What source files do to a report: they choose its files, name them, and exclude lines.

mod markers;
pub(crate) mod settings;
pub(crate) mod stored;
pub(crate) mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_model::{BranchKind, CoverageReport, FileCoverage, WarningCode};
use regex::bytes::RegexSet;

use self::markers::{MarkerWarnings, apply_markers};
use self::text::{hash_text, line_count, lines_of};
use crate::cases::Cases;
use crate::count::sums::{LineSums, sum_of_functions};
use crate::patch::LineHash;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As a report has it.
    pub path: String,
    /// Relative to the directory of the sources.
    pub name: String,
    pub text: Vec<u8>,
}

impl SourceFile {
    /// The directory of the sources, as the notes spell it.
    pub fn root(&self) -> &str {
        self.path.strip_suffix(&self.name).unwrap_or_default()
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        (100 + self.path.len() + self.name.len() + self.text.len()) as u64
    }

    /// What placing a patch in it takes besides.
    pub fn memory_to_index(&self) -> u64 {
        (300 + self.path.len() + self.name.len() + size_of::<LineHash>() * line_count(&self.text))
            as u64
    }
}

/// As much of the sources as placing a patch needs, by path.
#[derive(Default)]
pub(crate) struct SourceIndex(HashMap<String, IndexedSource>);

pub(crate) struct IndexedSource {
    pub(crate) name: String,
    pub(crate) lines: Vec<LineHash>,
}

impl SourceIndex {
    pub(crate) fn new(sources: &[SourceFile]) -> Self {
        let indexed = |source: &SourceFile| {
            let mut lines = Vec::with_capacity(line_count(&source.text));
            lines.extend(lines_of(&source.text).map(LineHash::of));
            IndexedSource { name: source.name.clone(), lines }
        };
        Self(sources.iter().map(|source| (source.path.clone(), indexed(source))).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, path: &str) -> Option<&IndexedSource> {
        self.0.get(path)
    }

    pub(crate) fn memory(&self) -> usize {
        self.0.values().map(|source| 300 + size_of_val(&source.lines[..])).sum()
    }
}

/// Keeps only these files, under their names and without what their markers and `patterns` exclude.
pub(crate) fn keep_sources(
    report: &mut CoverageReport,
    sources: &[SourceFile],
    patterns: &RegexSet,
    is_hashed: bool,
) {
    let by_path: HashMap<_, _> = sources.iter().map(|source| (&source.path, source)).collect();
    let roots: BTreeSet<_> =
        sources.iter().filter_map(|it| it.path.strip_suffix(&it.name)).collect();
    let (mut by_name, mut missing) = (BTreeMap::new(), Cases::default());
    for file in std::mem::take(&mut report.files) {
        // An empty root stands for relative paths.
        let is_under = |root: &&str| {
            file.path.starts_with(root) && file.path.starts_with('/') == root.starts_with('/')
        };
        match by_path.get(&file.path) {
            Some(source) => {
                by_name.entry(&source.name).or_insert((*source, Vec::new())).1.push(file)
            }
            None if roots.iter().any(is_under) => missing.add(|| file.path),
            None => {}
        }
    }
    let (mut short, mut past_end) = (Cases::default(), Cases::default());
    let mut of_markers = MarkerWarnings::default();
    for (source, files) in by_name.into_values() {
        let mut file = FileCoverage { name: source.name.clone(), ..join(files) };
        let last_line = u32::try_from(line_count(&source.text)).unwrap_or(u32::MAX);
        if file.lines.last().is_some_and(|last| last.line > last_line) {
            // Under `#line`, a function of the generated file goes on past the end of this one.
            let ends = file.functions.iter().map(|function| function.line.max(function.last_line));
            if ends.max().is_some_and(|end| end > last_line) {
                short.add(|| file.name.clone());
            } else {
                past_end.add(|| file.name.clone());
                file.lines.retain(|line| line.line <= last_line);
            }
        }
        apply_markers(&mut file, &source.text, patterns, &mut of_markers);
        if report.settings.branches == Some(BranchKind::Source) {
            drop_branches_of_braces(&mut file, &source.text);
        }
        if is_hashed {
            hash_text(&mut file, &source.text);
        }
        report.files.push(file);
    }
    report.files.sort_by(|a, b| a.path.cmp(&b.path));
    report.warnings.extend(of_markers.all());
    let left_out = "had code under the directory of the sources but no text, and went unreported; give --sources again with all that was compiled";
    report.warnings.extend(missing.warning(WarningCode::SourcesMissing, "file", left_out));
    let other = "had fewer lines than were compiled, so these may be the sources of another commit";
    report.warnings.extend(short.warning(WarningCode::SourcesDiffer, "source file", other));
    let generated = "had code past the last line, as the #line directives of generated code give it. Those lines were left out";
    report.warnings.extend(past_end.warning(WarningCode::LinesPastEnd, "source file", generated));
}

/// At the end of a scope the compiler runs destructors, and then chooses how the scope was left.
fn drop_branches_of_braces(file: &mut FileCoverage, text: &[u8]) {
    let mut with_code = file.lines.iter_mut().peekable();
    for (text, number) in lines_of(text).zip(1..=u32::MAX) {
        while let Some(line) = with_code.next_if(|line| line.line <= number) {
            if matches!(text.trim_ascii_start(), b"}" | b"} else {") {
                line.branches.clear();
            }
        }
    }
}

/// Adds up one file that the notes may have under several paths.
fn join(mut files: Vec<FileCoverage>) -> FileCoverage {
    if files.len() > 1 {
        let mut lines = LineSums::default();
        files.iter().flat_map(|file| &file.lines).for_each(|line| lines.add(line));
        let functions = sum_of_functions(files.iter().flat_map(|file| &file.functions));
        (files[0].lines, files[0].functions) = (lines.into_sorted(), functions);
    }
    files.into_iter().next().unwrap_or_default()
}

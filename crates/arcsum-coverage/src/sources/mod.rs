//! What source files do to a report: they choose its files, name them, and exclude lines.

mod markers;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_model::{CoverageReport, FileCoverage, FunctionCoverage, WarningCode};

use self::markers::apply_markers;
use crate::cases::Cases;
use crate::count::sums::LineSums;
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
        (300 + self.path.len() + self.name.len() + size_of::<LineHash>() * self.line_count()) as u64
    }

    fn line_count(&self) -> usize {
        let has_open_end = self.text.last().is_some_and(|&last| last != b'\n');
        memchr::memchr_iter(b'\n', &self.text).count() + usize::from(has_open_end)
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split_inclusive(|&byte| byte == b'\n')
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
            let mut lines = Vec::with_capacity(source.line_count());
            lines.extend(source.lines().map(LineHash::of));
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

/// Keeps only these files, under their names and without what their markers exclude.
pub(crate) fn keep_sources(report: &mut CoverageReport, sources: &[SourceFile]) {
    let by_path: HashMap<_, _> = sources.iter().map(|source| (&source.path, source)).collect();
    let roots: BTreeSet<_> = sources.iter().map(SourceFile::root).collect();
    let (mut by_name, mut missing, mut short) =
        (BTreeMap::<_, Vec<_>>::new(), Cases::default(), Cases::default());
    for mut file in std::mem::take(&mut report.files) {
        let Some(source) = by_path.get(&file.path) else {
            // An empty root stands for relative paths.
            let is_under = |root: &&str| {
                file.path.starts_with(root) && file.path.starts_with('/') == root.starts_with('/')
            };
            if roots.iter().any(is_under) {
                missing.add(|| file.path);
            }
            continue;
        };
        file.name.clone_from(&source.name);
        if file.lines.last().is_some_and(|last| last.line as usize > source.line_count()) {
            short.add(|| file.name.clone());
        }
        report.warnings.extend(apply_markers(&mut file, &source.text));
        by_name.entry(&source.name).or_default().push(file);
    }
    report.files.extend(by_name.into_values().filter_map(join));
    report.files.sort_by(|a, b| a.path.cmp(&b.path));
    let left_out = "had code under the directory of the sources but no text, and went unreported; give --sources again with all that was compiled";
    report.warnings.extend(missing.warning(WarningCode::SourcesMissing, "file", left_out));
    let other = "had fewer lines than were compiled, so these may be the sources of another commit";
    report.warnings.extend(short.warning(WarningCode::SourcesDiffer, "source file", other));
}

/// Adds up one file that the notes may have under several paths.
fn join(mut files: Vec<FileCoverage>) -> Option<FileCoverage> {
    if files.len() > 1 {
        let (mut lines, mut functions) = (LineSums::default(), BTreeMap::new());
        for file in &files {
            file.lines.iter().for_each(|line| lines.add(line));
            for more in &file.functions {
                let new = || FunctionCoverage { count: 0, ..more.clone() };
                let sum = functions.entry(&more.symbol).or_insert_with(new);
                sum.count = sum.count.saturating_add(more.count);
            }
        }
        let mut functions: Vec<_> = functions.into_values().collect();
        functions.sort_by_key(|function| function.line);
        (files[0].lines, files[0].functions) = (lines.into_sorted(), functions);
    }
    files.into_iter().next()
}

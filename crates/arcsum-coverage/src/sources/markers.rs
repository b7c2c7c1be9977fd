//! The comments with which lcov and gcovr are told to leave code out.

use std::collections::BTreeMap;

use arcsum_model::{FileCoverage, FunctionCoverage, Warning, WarningCode};
use memchr::memmem;
use roaring::RoaringBitmap;

/// What one kind of marker leaves out.
#[derive(Default)]
struct Excluded {
    lines: RoaringBitmap,
    /// The first line of a section that has not been stopped.
    open_from: Option<u32>,
}

impl Excluded {
    /// As in both tools, a section has the line that starts it and not the one that stops it.
    fn mark(&mut self, line: u32, word: &[u8]) {
        if word.starts_with(b"LINE") {
            self.lines.insert(line);
        } else if word.starts_with(b"START") {
            self.open_from.get_or_insert(line);
        } else if let Some(first) = self.open_from.take_if(|_| word.starts_with(b"STOP")) {
            self.lines.insert_range(first..line);
        }
    }

    fn has(&self, line: u32) -> bool {
        self.lines.contains(line) || self.open_from.is_some_and(|first| first <= line)
    }
}

/// What follows each `LCOV_EXCL_` and `GCOVR_EXCL_`.
fn marker_names(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    const MIDDLE: &[u8] = b"_EXCL_";
    let places = memmem::find_iter(line, MIDDLE)
        .filter(|&at| line[..at].ends_with(b"LCOV") || line[..at].ends_with(b"GCOVR"));
    places.map(|at| &line[at + MIDDLE.len()..])
}

/// Excludes the functions that begin on a marked line, or else the innermost around it.
fn exclude_functions(
    functions: &[FunctionCoverage],
    marked: &RoaringBitmap,
    last_of_file: u32,
    excluded: &mut RoaringBitmap,
) {
    let mut last_lines = BTreeMap::new();
    for function in functions {
        let last = last_lines.entry(function.line).or_insert(function.line);
        *last = function.last_line.min(last_of_file).max(*last);
    }
    let mut ahead = last_lines.into_iter().map(|(first, last)| first..=last).peekable();
    let mut begun = Vec::new();
    for line in marked {
        begun.extend(std::iter::from_fn(|| ahead.next_if(|lines| *lines.start() <= line)));
        while begun.pop_if(|lines| *lines.end() < line).is_some() {}
        if let Some(innermost) = begun.last() {
            excluded.insert_range(innermost.clone());
        }
    }
}

pub(crate) fn apply_markers(file: &mut FileCoverage, text: &[u8]) -> Option<Warning> {
    memmem::find(text, b"_EXCL_")?;
    let [mut lines, mut branches, mut throwing] = <[Excluded; 3]>::default();
    let (mut in_functions, mut last_line) = (RoaringBitmap::new(), 0);
    for (line, number) in text.split(|&byte| byte == b'\n').zip(1..u32::MAX) {
        last_line = number;
        for name in marker_names(line) {
            if let Some(word) = name.strip_prefix(b"BR_") {
                branches.mark(number, word);
            } else if let Some(word) = name.strip_prefix(b"EXCEPTION_BR_") {
                throwing.mark(number, word);
            } else if name.starts_with(b"FUNCTION") {
                in_functions.insert(number);
            } else {
                lines.mark(number, name);
            }
        }
    }
    exclude_functions(&file.functions, &in_functions, last_line, &mut lines.lines);
    file.functions.retain(|function| !lines.has(function.line));
    file.lines.retain_mut(|line| {
        if branches.has(line.line) {
            (line.branches, line.conditions) = Default::default();
        } else if throwing.has(line.line) {
            line.branches.retain(|branch| !branch.throws);
        }
        !lines.has(line.line)
    });
    let detail = || {
        format!(
            "{} has a START marker without a STOP, so it holds to the end of the file",
            file.name
        )
    };
    [lines, branches, throwing]
        .iter()
        .any(|excluded| excluded.open_from.is_some())
        .then(|| Warning::new(WarningCode::UnclosedMarker, detail()))
}

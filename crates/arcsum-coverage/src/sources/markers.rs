//! The comments with which lcov and gcovr are told to leave code out.

use std::collections::BTreeMap;

use arcsum_model::{FileCoverage, FunctionCoverage, LineRange, Warning, WarningCode, printable};
use memchr::memmem;
use regex::bytes::RegexSet;
use roaring::RoaringBitmap;

use super::text::lines_of;
use crate::cases::Cases;

/// What the markers of all files have drawn.
#[derive(Default)]
pub(super) struct MarkerWarnings {
    unclosed: Cases,
    unused: Cases,
    reached: Cases,
}

impl MarkerWarnings {
    pub(super) fn all(&self) -> impl Iterator<Item = Warning> {
        let unclosed = "had no STOP or no START to go with it, and left nothing out";
        let reached = "ran although marked as unreachable, and was left out";
        [
            self.unclosed.warning(WarningCode::UnclosedMarker, "marker", unclosed),
            self.unused.warning(WarningCode::UnusedMarker, "marker", "left nothing out"),
            self.reached.warning(WarningCode::UnusedMarker, "line", reached),
        ]
        .into_iter()
        .flatten()
    }
}

/// What one kind of marker leaves out.
#[derive(Default)]
struct Marked {
    lines: RoaringBitmap,
    /// The first lines of the sections that have not been stopped, outermost first.
    open: Vec<u32>,
    in_functions: RoaringBitmap,
}

#[derive(Default)]
struct Markers {
    lines: Marked,
    unreachable: Marked,
    branches: Marked,
    throwing: Marked,
}

/// A marker's name after its prefix, such as `BR_LINE`, and all that follows on its line.
fn markers_in(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let after_tool = memmem::find_iter(line, b"COV").filter_map(|at| {
        let rest = line[at + 3..].strip_prefix(b"R").unwrap_or(&line[at + 3..]);
        matches!(line[..at].last(), Some(b'L' | b'G')).then_some(rest)
    });
    after_tool.filter_map(|rest| {
        let unreachable = rest.strip_prefix(b"_").filter(|name| name.starts_with(b"UNREACHABLE_"));
        rest.strip_prefix(b"_EXCL_").or(unreachable)
    })
}

impl Markers {
    fn read(
        &mut self,
        file: &FileCoverage,
        number: u32,
        marker: &[u8],
        warnings: &mut MarkerWarnings,
    ) {
        let length =
            marker.iter().take_while(|&&byte| byte.is_ascii_uppercase() || byte == b'_').count();
        let (name, rest) = marker.split_at(length);
        let case = |why: &str| format!("{} at {}:{number}{why}", printable(name), file.name);
        let (marked, word) = if let Some(word) = name.strip_prefix(b"BR_") {
            (&mut self.branches, word)
        } else if let Some(word) = name.strip_prefix(b"EXCEPTION_BR_") {
            (&mut self.throwing, word)
        } else if let Some(word) = name.strip_prefix(b"UNREACHABLE_") {
            (&mut self.unreachable, word)
        } else {
            (&mut self.lines, name)
        };
        match word {
            b"LINE" => drop(marked.lines.insert(number)),
            b"FUNCTION" => drop(marked.in_functions.insert(number)),
            b"START" => marked.open.push(number),
            // As in both tools, a section has the line that starts it and not the one that stops it.
            b"STOP" => match marked.open.pop() {
                Some(first) => drop(marked.lines.insert_range(first..number)),
                None => warnings.unclosed.add(|| case("")),
            },
            b"WITHOUT_HIT" => {
                let taken = file.line(number).map(|line| line.branches_taken()).unwrap_or_default();
                let expected = format!("{}/{}", taken.total - taken.covered, taken.total);
                let given = rest.strip_prefix(b":").unwrap_or(rest).trim_ascii_start();
                let after = given.strip_prefix(expected.as_bytes());
                if after.is_some_and(|after| !after.first().is_some_and(u8::is_ascii_digit)) {
                    marked.lines.insert(number);
                } else {
                    warnings
                        .unused
                        .add(|| case(&format!(" (its branches without a hit are {expected})")));
                }
            }
            _ => warnings.unused.add(|| case(" (arcsum does not know it)")),
        }
    }
}

impl Marked {
    /// Adds the lines of the function that each `FUNCTION` marker is in, without those of the
    /// functions within it, such as lambdas.
    fn add_functions(&mut self, functions: &[FunctionCoverage], last_of_file: u32) -> Option<u32> {
        let mut last_lines = BTreeMap::new();
        for function in functions.iter().filter(|function| function.line <= last_of_file) {
            let last = last_lines.entry(function.line).or_insert(function.line);
            *last = function.last_line.min(last_of_file).max(*last);
        }
        let (mut ahead, mut begun) = (last_lines.iter().peekable(), Vec::new());
        let (mut chosen, mut stray) = (BTreeMap::new(), None);
        for line in &self.in_functions {
            begun.extend(std::iter::from_fn(|| ahead.next_if(|(first, _)| **first <= line)));
            while begun.pop_if(|(_, last)| **last < line).is_some() {}
            match begun.last() {
                Some(&(&first, &last)) => drop(chosen.insert(first, last)),
                None => stray = stray.or(Some(line)),
            }
        }
        for (first, last) in chosen {
            let mut next = first;
            while let Some((&inner, &end)) =
                last_lines.range(next.max(first + 1)..).next().filter(|(inner, _)| **inner <= last)
            {
                self.lines.insert_range(next..inner);
                next = end + 1;
            }
            self.lines.insert_range(next..=last);
        }
        stray
    }
}

/// Takes out of `file` what the markers in its text, and `patterns`, leave out.
pub(super) fn apply_markers(
    file: &mut FileCoverage,
    text: &[u8],
    patterns: &RegexSet,
    warnings: &mut MarkerWarnings,
) {
    let has_markers = |text: &[u8]| {
        ["_EXCL_", "_UNREACHABLE_"].iter().any(|it| memmem::find(text, it.as_bytes()).is_some())
    };
    let is_marked = has_markers(text);
    if !is_marked && patterns.is_empty() {
        return;
    }
    let (mut markers, mut last_line) = (Markers::default(), 0);
    for (line, number) in lines_of(text).zip(1..u32::MAX) {
        last_line = number;
        if is_marked {
            markers_in(line).for_each(|marker| markers.read(file, number, marker, warnings));
        }
        if !patterns.is_empty() && file.line(number).is_some() && patterns.is_match(line) {
            markers.lines.lines.insert(number);
        }
    }
    let Markers { lines, unreachable, branches, throwing } = &mut markers;
    for marked in [&mut *lines, unreachable, branches, throwing] {
        for first in &marked.open {
            warnings.unclosed.add(|| format!("START at {}:{first}", file.name));
        }
        if !marked.in_functions.is_empty()
            && let Some(line) = marked.add_functions(&file.functions, last_line)
        {
            warnings.unused.add(|| {
                format!("FUNCTION at {}:{line} (the notes have no function there)", file.name)
            });
        }
    }
    for line in
        file.lines.iter().filter(|line| line.count > 0 && unreachable.lines.contains(line.line))
    {
        warnings.reached.add(|| format!("{}:{}", file.name, line.line));
    }
    let excluded = &lines.lines | &unreachable.lines;
    file.functions.retain(|function| !excluded.contains(function.line));
    file.lines.retain_mut(|line| {
        if branches.lines.contains(line.line) {
            (line.branches, line.conditions) = Default::default();
        } else if throwing.lines.contains(line.line) {
            line.branches.retain(|branch| !branch.throws);
        }
        !excluded.contains(line.line)
    });
    let mut lines = excluded.iter();
    let ranges = std::iter::from_fn(|| lines.next_range());
    file.excluded =
        ranges.map(|range| LineRange { first: *range.start(), last: *range.end() }).collect();
}

//! Which lines of a file lie within functions.

use std::ops::RangeInclusive;

use arcsum_model::{FileCoverage, LineRange};

/// The lines of each outermost function, in order. Those that share a line count as one.
#[derive(Default)]
pub(crate) struct Extents(pub(crate) Vec<RangeInclusive<u32>>);

impl Extents {
    pub(crate) fn new(mut functions: Vec<LineRange>) -> Self {
        functions.sort_by_key(|function| function.first);
        let mut extents = Vec::<RangeInclusive<u32>>::new();
        for LineRange { first, last } in functions {
            match extents.last_mut().filter(|outer| outer.contains(&first)) {
                Some(outer) => *outer = *outer.start()..=last.max(*outer.end()),
                None => extents.push(first..=last.max(first)),
            }
        }
        Self(extents)
    }

    /// GCC 7 and clang give no last line, so there a function ends with the last code before the next.
    pub(crate) fn of_file(file: &FileCoverage) -> Self {
        let last_before_next = |first: u32| {
            let later = file.functions.partition_point(|other| other.line <= first);
            let next = file.functions.get(later).map_or(u32::MAX, |next| next.line);
            file.lines[..file.lines.partition_point(|line| line.line < next)]
                .last()
                .map_or(first, |it| it.line)
        };
        let ranges = file.functions.iter().map(|function| LineRange {
            first: function.line,
            last: if function.last_line == 0 {
                last_before_next(function.line)
            } else {
                function.last_line
            },
        });
        Self::new(ranges.collect())
    }

    /// The place among them of the one that has `line`.
    pub(crate) fn around(&self, line: u32) -> Option<usize> {
        let place = self.0.partition_point(|extent| *extent.end() < line);
        self.0.get(place)?.contains(&line).then_some(place)
    }
}

/// `excluded` are a file's, in order.
pub(crate) fn is_excluded(excluded: &[LineRange], line: u32) -> bool {
    excluded
        .get(excluded.partition_point(|range| range.last < line))
        .is_some_and(|range| range.first <= line)
}

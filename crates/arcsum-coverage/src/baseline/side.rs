//! One of two reports that are being paired, with its lines numbered through all its files.

use std::collections::HashMap;
use std::ops::Range;

use arcsum_model::{FileCoverage, FunctionCoverage, LineCoverage};

use crate::count::extents::Extents;
use crate::patch::placing::by_paths;
use crate::patch::{FileChanges, Patch};

pub(super) struct Side<'a> {
    pub(super) files: Vec<SideFile<'a>>,
    pub(super) lines: Vec<SideLine<'a>>,
    pub(super) pieces: Vec<Piece<'a>>,
}

pub(super) struct SideFile<'a> {
    /// As the newer report would name it.
    pub(super) name: String,
    pub(super) coverage: &'a FileCoverage,
    /// Its parts of the side's lines and pieces.
    pub(super) lines: Range<usize>,
    pub(super) pieces: Range<usize>,
    /// The lines that it has and the other side lacks, if a patch names it.
    pub(super) changes: Option<&'a FileChanges>,
}

#[derive(Clone, Copy)]
pub(super) struct SideLine<'a> {
    pub(super) file: usize,
    pub(super) coverage: &'a LineCoverage,
    /// The same line on the other side.
    pub(super) partner: Option<usize>,
}

/// An outermost function with all that is within it, or the lines between two.
pub(super) struct Piece<'a> {
    pub(super) file: usize,
    pub(super) functions: &'a [FunctionCoverage],
    pub(super) lines: Range<usize>,
}

impl<'a> Side<'a> {
    pub(super) fn new(files: impl Iterator<Item = (String, &'a FileCoverage)>) -> Self {
        let mut side = Self { files: Vec::new(), lines: Vec::new(), pieces: Vec::new() };
        for (file, (name, coverage)) in files.enumerate() {
            let (first_line, first_piece) = (side.lines.len(), side.pieces.len());
            let extents = Extents::of_file(coverage);
            for lines in
                coverage.lines.chunk_by(|a, b| extents.around(a.line) == extents.around(b.line))
            {
                let functions = extents.around(lines[0].line).map_or(&[][..], |place| {
                    let (all, extent) = (&coverage.functions, &extents.0[place]);
                    let through = |line: u32| all.partition_point(|function| function.line <= line);
                    &all[all.partition_point(|it| it.line < *extent.start())
                        ..through(*extent.start())]
                });
                let start = side.lines.len();
                side.lines.extend(lines.iter().map(|coverage| SideLine {
                    file,
                    coverage,
                    partner: None,
                }));
                side.pieces.push(Piece { file, functions, lines: start..side.lines.len() });
            }
            let (lines, pieces) = (first_line..side.lines.len(), first_piece..side.pieces.len());
            side.files.push(SideFile { name, coverage, lines, pieces, changes: None });
        }
        side
    }

    pub(super) fn take_changes(&mut self, patch: &'a Patch, is_old: bool) {
        let paths: Vec<_> = self.files.iter().map(|file| file.coverage.path.as_str()).collect();
        let located = by_paths(patch, if is_old { &patch.old_files } else { &patch.files }, &paths);
        let by_path: HashMap<_, _> =
            located.iter().filter_map(|file| Some((file.paths.first()?, file.changes))).collect();
        for file in &mut self.files {
            file.changes = by_path.get(&file.coverage.path).copied();
        }
    }

    pub(super) fn has_text(&self, file: usize) -> bool {
        self.files[file].coverage.text_hash.is_some()
    }
}

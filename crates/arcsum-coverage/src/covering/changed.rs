//! The lines of a build that a patch bears on.

use std::collections::HashMap;

use arcsum_model::{FileLine, Problem, Warning};
use roaring::RoaringBitmap;

use super::line_index::LineIndex;
use crate::patch::looks::{Looks, is_code_file};
use crate::patch::placing::place;
use crate::patch::{Change, FileChanges, Patch};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ChangedLines {
    /// Those of the patch that have code. Where it only removes lines, the nearest on either side.
    pub lines: RoaringBitmap,
    /// The changed lines that have no code of their own, and yet can change what other lines do.
    pub unsure: Vec<FileLine>,
    /// All that those could bear on: the function that one is in, or else the whole build.
    pub within_reach: RoaringBitmap,
}

impl LineIndex {
    /// The `lines` of [`Self::changed_by`].
    pub fn lines_of(
        &self,
        patch: &Patch,
        warnings: &mut Vec<Warning>,
    ) -> Result<RoaringBitmap, Problem> {
        self.changed_by(patch, warnings).map(|changed| changed.lines)
    }

    pub fn changed_by(
        &self,
        patch: &Patch,
        warnings: &mut Vec<Warning>,
    ) -> Result<ChangedLines, Problem> {
        let paths: Vec<_> = self.paths.iter().map(String::as_str).collect();
        let ids: HashMap<_, _> = paths.iter().copied().zip(0..).collect();
        let (mut changed, mut reaches_all) = (ChangedLines::default(), false);
        for located in place(patch, &paths, &self.sources, warnings)? {
            let files: Vec<usize> =
                located.paths.iter().filter_map(|path| ids.get(path.as_str()).copied()).collect();
            if files.is_empty() && !is_code_file(located.name) {
                continue;
            }
            for change in &located.changes.changes {
                files
                    .iter()
                    .for_each(|&file| _ = changed.lines.insert_range(self.with_code(file, change)));
                for Unsure { line, is_within_function } in
                    self.unsure_lines(&files, located.changes, change)
                {
                    changed.unsure.push(FileLine { file: located.name.into(), line });
                    reaches_all |= !is_within_function;
                    for lines in self.functions_around(&files, line) {
                        changed.within_reach.insert_range(lines);
                    }
                }
            }
        }
        if reaches_all {
            for file in 0..paths.len() {
                changed.within_reach.insert_range(self.numbers(file, 0..=u32::MAX));
            }
        }
        Ok(changed)
    }

    fn with_code(&self, file: usize, change: &Change) -> std::ops::Range<u32> {
        let all = self.numbers(file, 0..=u32::MAX);
        let from = |line| self.numbers(file, line..=u32::MAX).start;
        let (start, end) = (from(change.added.start), from(change.added.end));
        let is_in_function = self.functions[file].around(change.added.start).is_some();
        let is_more_than_comment = change.removed > Some(Looks::Nothing);
        let margin = u32::from(start == end && is_more_than_comment && is_in_function);
        start.saturating_sub(margin).max(all.start)..(end + margin).min(all.end)
    }

    /// The numbers of the lines of the function that `line` is in, under each of its file's paths.
    fn functions_around(&self, files: &[usize], line: u32) -> Vec<std::ops::Range<u32>> {
        let of_file = |&file: &usize| {
            let functions = &self.functions[file];
            Some(self.numbers(file, functions.0[functions.around(line)?].clone()))
        };
        files.iter().filter_map(of_file).collect()
    }

    /// A change that only removes something is named by the line after it.
    fn unsure_lines(&self, files: &[usize], changes: &FileChanges, change: &Change) -> Vec<Unsure> {
        let has_code =
            |line: u32| files.iter().any(|&file| !self.numbers(file, line..=line).is_empty());
        let mut unsure = Vec::new();
        for (line, looks) in changes.added_by(change) {
            if looks >= Looks::Label || (looks > Looks::Joint && !has_code(line)) {
                // A directive holds past the end of the function that it is in.
                let is_within_function =
                    looks != Looks::Directive && !self.functions_around(files, line).is_empty();
                unsure.push(Unsure { line, is_within_function });
            }
        }
        let (line, Some(removed)) = (change.added.start, change.removed) else { return unsure };
        let around = self.functions_around(files, line);
        let is_between = change.added.is_empty()
            && around != self.functions_around(files, line.saturating_sub(1));
        let is_within_function = removed != Looks::Directive && !around.is_empty() && !is_between;
        if removed >= Looks::Label || (removed > Looks::Joint && !is_within_function) {
            match unsure.first_mut() {
                Some(first) => first.is_within_function &= is_within_function,
                None => unsure.push(Unsure { line, is_within_function }),
            }
        }
        unsure
    }
}

struct Unsure {
    line: u32,
    /// Whether it can bear only on the function that it is in.
    is_within_function: bool,
}

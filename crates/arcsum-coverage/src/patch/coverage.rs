//! The coverage of the lines that a patch adds or changes.

use arcsum_model::{FileCoverage, FileLine, PatchCoverage, PatchedFile};

use super::looks::{Looks, is_code_file};
use super::placing::LocatedFile;
use super::{Change, FileChanges};
use crate::count::extents::{Extents, is_excluded};

/// `files` are sorted by path. `is_wanted` says whether a file of some name would be reported.
pub(crate) fn coverage_of_patch(
    located: &[LocatedFile<'_>],
    files: &[FileCoverage],
    is_wanted: impl Fn(&str) -> bool,
) -> PatchCoverage {
    let mut coverage = PatchCoverage::default();
    for LocatedFile { name, paths, changes } in located {
        let place =
            paths.iter().find_map(|path| files.binary_search_by(|it| it.path.cmp(path)).ok());
        let at = |line| FileLine { file: (*name).into(), line };
        let Some(file) = place.map(|place| &files[place]) else {
            coverage.other_files.push((*name).into());
            if paths.is_empty() && is_code_file(name) && is_wanted(name) {
                coverage.uncompiled.extend(uncompiled(&FileCoverage::default(), changes).map(at));
            }
            continue;
        };
        let mut patched = PatchedFile {
            name: (*name).into(),
            reported_as: file.name.clone(),
            ..PatchedFile::default()
        };
        for line in file.lines.iter().filter(|line| changes.adds(line.line)) {
            patched.lines.count(line.count > 0);
            patched.not_run.extend((line.count == 0).then_some(line.line));
            patched.partly_taken.extend(line.is_partly_taken().then_some(line.line));
            coverage.branches += line.branches_taken();
        }
        for function in file.written_functions().iter().filter(|it| changes.adds(it.line)) {
            coverage.functions.count(function.count > 0);
        }
        coverage.lines += patched.lines;
        coverage.uncompiled.extend(uncompiled(file, changes).map(at));
        coverage.files.push(patched);
    }
    coverage
}

/// The first line of each change that adds code which the file's objects lack.
fn uncompiled<'a>(
    file: &'a FileCoverage,
    changes: &'a FileChanges,
) -> impl Iterator<Item = u32> + 'a {
    let functions = Extents::of_file(file);
    let first_in = move |change: &Change| {
        let has_code = changes.added_by(change).any(|(line, _)| file.line(line).is_some());
        let is_lacking = |&(line, looks): &(u32, Looks)| match functions.around(line) {
            _ if is_excluded(&file.excluded, line) || file.line(line).is_some() => false,
            // The optimiser takes single lines out of a function, but an `#if` takes all.
            Some(_) => looks == Looks::Statement && !has_code,
            None => matches!(looks, Looks::Body | Looks::Statement),
        };
        changes.added_by(change).find(is_lacking).map(|(line, _)| line)
    };
    changes.changes.iter().filter_map(first_in)
}

//! What counting takes, so that a daemon can refuse it before it starts.

use std::collections::{HashMap, HashSet};

use arcsum_format::{FunctionLines, FunctionNotes, Producer};
use arcsum_model::{CoverageReport, File};
use arcsum_profile::Entry;

use super::file_names::each_object;

const FILE_BYTES: usize = 400;
const FUNCTION_BYTES: usize = 300;
const LINE_BYTES: usize = 140;
const BRANCH_BYTES: usize = 24;

/// Of a file's path, while it is being counted.
const COPIES_OF_PATH: usize = 3;

/// About how many bytes [`crate::count`] takes at most, and so do [`crate::LineIndex::new`] and
/// [`crate::named_sources`]. Their time is in proportion to it too.
pub fn memory_to_count(entries: &[Entry<'_>], notes: &[File]) -> u64 {
    let mut sources_by_directory = HashMap::<_, HashSet<_>>::new();
    let mut bytes = 0_usize;
    for tables in each_object(entries, notes) {
        let notes = tables.object.notes();
        let directory =
            if notes.cwd.is_empty() { tables.entry.path.as_bytes() } else { &notes.cwd };
        let mut sources = HashSet::new();
        for (function, lines) in notes.functions.iter().zip(&tables.functions) {
            bytes = bytes.saturating_add(of_function(function, lines, notes.dialect.producer));
            sources.insert(&function.source[..]);
            sources.extend(lines.runs.chunk_by(|a, b| a.source == b.source).map(|of| of[0].source));
        }
        let (absolute, relative): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|source| source.starts_with(b"/"));
        sources_by_directory.entry(&[][..]).or_default().extend(absolute);
        sources_by_directory.entry(directory).or_default().extend(relative);
    }
    let shown_length = |name: &[u8]| arcsum_model::printable(name).len();
    for (directory, sources) in sources_by_directory {
        let of_file = FILE_BYTES + COPIES_OF_PATH * shown_length(directory);
        for source in sources {
            bytes = bytes.saturating_add(of_file + COPIES_OF_PATH * shown_length(source));
        }
    }
    bytes as u64
}

/// A block's arcs and conditions are gone over again for each line that owns it.
fn of_function(function: &FunctionNotes, lines: &FunctionLines<'_>, producer: Producer) -> usize {
    let mut ends = vec![0_usize; function.blocks as usize];
    let of_arcs = function.arcs.iter().flat_map(|arc| [arc.from, arc.to]);
    for block in of_arcs.chain(lines.conditions.iter().map(|condition| condition.block)) {
        ends.get_mut(block as usize).into_iter().for_each(|ends| *ends += 1);
    }
    let mut branches = function.arcs.len();
    for run in &lines.runs {
        let owners = if producer == Producer::Clang { run.lines.len() } else { 1 };
        let of_block = ends.get(run.block as usize).copied().unwrap_or(0);
        branches = branches.saturating_add(owners.saturating_mul(of_block));
    }
    let own = FUNCTION_BYTES + 2 * function.name.len() + LINE_BYTES * lines.lines.len();
    branches.saturating_mul(BRANCH_BYTES).saturating_add(own)
}

/// About how many bytes a report takes. No format that it is written in takes more than twice
/// that, apart from Cobertura's demangled names.
pub fn memory_of_report(report: &CoverageReport) -> u64 {
    let mut bytes = 0;
    for file in &report.files {
        bytes += FILE_BYTES + file.path.len() + file.name.len();
        for function in &file.functions {
            bytes += 2 * size_of_val(function) + function.symbol.len();
        }
        for line in &file.lines {
            bytes +=
                size_of_val(line) + BRANCH_BYTES * (line.branches.len() + line.conditions.len());
        }
    }
    bytes as u64
}

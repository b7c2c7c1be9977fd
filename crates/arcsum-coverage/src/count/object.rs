//! Which blocks each line of an object is counted by. That depends on the notes alone.

use std::collections::HashMap;
use std::ops::Range;

use arcsum_format::{FunctionLines, FunctionNotes, Producer};

use super::file_names::{FileId, FileNames, Tables};
use super::function::ENTRY;

/// A line that a block names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mention {
    pub(crate) file: FileId,
    pub(crate) line: u32,
    /// A function of a group, such as one instance of a template, counts its own lines apart.
    /// This is then its number and 1; otherwise it is 0.
    pub(crate) scope: u32,
    pub(crate) function: u32,
    pub(crate) block: u32,
    pub(crate) role: Role,
}

/// How a block bears on a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Role {
    /// A line that owns no block adds up the counts of these.
    pub(crate) is_summed: bool,
    /// One that does is counted by the flow into them.
    pub(crate) is_owned: bool,
    pub(crate) has_branches: bool,
}

impl Mention {
    pub(crate) fn is_of_same_line(&self, other: &Self) -> bool {
        (self.file, self.line, self.scope) == (other.file, other.line, other.scope)
    }
}

/// Those mentions of one line that decide its count.
pub(crate) fn counting(line: &[Mention]) -> impl Iterator<Item = &Mention> {
    let owns_any = line.iter().any(|mention| mention.role.is_owned);
    line.iter().filter(
        move |mention| if owns_any { mention.role.is_owned } else { mention.role.is_summed },
    )
}

/// gcov leaves out the others.
pub(crate) fn shown_functions<'a, 'b>(
    tables: &'b Tables<'a>,
) -> impl Iterator<Item = (usize, &'a FunctionNotes, &'b FunctionLines<'a>)> {
    let functions = tables.object.notes().functions.iter().zip(&tables.functions).enumerate();
    functions
        .filter(|(_, (_, lines))| !lines.is_artificial)
        .map(|(number, (notes, lines))| (number, notes, lines))
}

/// Sorted.
pub(crate) fn mentions<'a>(tables: &Tables<'a>, names: &mut FileNames<'a>) -> Vec<Mention> {
    let dialect = tables.object.notes().dialect;
    let mut beginning_at = HashMap::<_, usize>::new();
    for (_, notes, _) in shown_functions(tables) {
        *beginning_at.entry((names.id(tables, &notes.source), notes.line)).or_default() += 1;
    }
    let mut all = Vec::new();
    for (number, notes, lines) in shown_functions(tables) {
        let own_file = names.id(tables, &notes.source);
        let is_in_group =
            dialect.has_function_groups() && beginning_at[&(own_file, notes.line)] > 1;
        let first = all.len();
        let mut runs = Vec::with_capacity(lines.runs.len());
        for run in lines.runs.iter().filter(|run| run.block < notes.blocks) {
            let (file, start) = (names.id(tables, run.source), all.len() - first);
            for &line in &lines.lines[run.lines.clone()] {
                let is_apart = is_in_group
                    && file == own_file
                    && (notes.line..=lines.last_line).contains(&line);
                let (function, scope) =
                    (number as u32, if is_apart { number as u32 + 1 } else { 0 });
                all.push(Mention { file, line, scope, function, block: run.block, role: SUMMED });
            }
            runs.push(Run { block: run.block, mentions: start..all.len() - first });
        }
        let more = match dialect.producer {
            Producer::Clang => as_llvm_cov(&mut all[first..]),
            Producer::Gcc if dialect.has_function_groups() => {
                as_gcov(&mut all[first..], &runs, notes.blocks)
            }
            Producer::Gcc => as_old_gcov(&all[first..], notes.blocks),
        };
        all.extend(more);
    }
    all.sort_unstable();
    all
}

const SUMMED: Role = Role { is_summed: true, is_owned: false, has_branches: false };
const BRANCHES: Role = Role { is_summed: false, is_owned: false, has_branches: true };
const OWNED: Role = Role { is_owned: true, ..BRANCHES };

/// Some lines of one block in one file, as a part of their function's mentions.
struct Run {
    block: u32,
    mentions: Range<usize>,
}

/// gcov takes the highest block for the exit, which it has not been since GCC 4.8.
fn is_inner(block: u32, blocks: u32) -> bool {
    block != ENTRY && block + 1 != blocks
}

/// The highest line of each run owns its block. A run without lines repeats the owner before it.
///
/// Like the next two, this is given what one function's blocks name, and returns further mentions.
fn as_gcov(named: &mut [Mention], runs: &[Run], blocks: u32) -> Vec<Mention> {
    let (mut last_owner, mut repeats) = (None, Vec::new());
    for run in runs.iter().filter(|run| is_inner(run.block, blocks)) {
        match named[run.mentions.clone()].iter_mut().max_by_key(|mention| mention.line) {
            Some(highest) => {
                highest.role = Role { is_summed: true, ..OWNED };
                last_owner = Some(Mention { role: OWNED, ..*highest });
            }
            None => repeats.extend(last_owner.filter(|owner| owner.block == run.block)),
        }
    }
    repeats
}

/// Up to GCC 7 every line is a plain sum. A block's branches are on its last line, or if it has
/// none, on that of the block before.
fn as_old_gcov(named: &[Mention], blocks: u32) -> Vec<Mention> {
    let last_line =
        |block: u32| named[..named.partition_point(|mention| mention.block <= block)].last();
    let with_branches = |block| Some(Mention { block, role: BRANCHES, ..*last_line(block)? });
    (0..blocks).filter(|&block| is_inner(block, blocks)).filter_map(with_branches).collect()
}

/// Every line owns each block that names it, and the last has its branches.
fn as_llvm_cov(named: &mut [Mention]) -> Vec<Mention> {
    named.iter_mut().for_each(|mention| mention.role.is_owned = true);
    let of_blocks = named.chunk_by(|a, b| a.block == b.block);
    of_blocks.filter_map(|of_block| Some(Mention { role: BRANCHES, ..*of_block.last()? })).collect()
}

//! What the line tables say of each block, in a form that survives edits elsewhere in the file.

use arcsum_format::{Notes, read_function_lines};

/// Lines further apart than this are just far apart: the distance to inlined code changes with any edit.
const NEAR: i64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockOutline {
    /// A hash of the number of its lines and the steps between them. 0 if it has none.
    pub(crate) pattern: u32,
    pub(crate) first_line: u32,
    pub(crate) last_line: u32,
}

pub(crate) fn step(from: u32, to: u32) -> u64 {
    let distance = i64::from(to) - i64::from(from);
    if distance.abs() > NEAR { 0 } else { (distance + NEAR + 1).cast_unsigned() }
}

/// This hash is the same in every release, unlike the standard library's, so that the same inputs
/// give the same counts.
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The outline of each block of each function.
pub(crate) fn outlines(bytes: &[u8], notes: &Notes) -> Vec<Box<[BlockOutline]>> {
    let blank = |blocks: u32| vec![BlockOutline::default(); blocks as usize].into_boxed_slice();
    let mut all: Vec<_> = notes.functions.iter().map(|function| blank(function.blocks)).collect();
    // Damaged line tables are ignored: stored notes must stay readable, and only inference suffers.
    for (function, blocks) in read_function_lines(bytes).unwrap_or_default().iter().zip(&mut all) {
        for run in &function.runs {
            let Some(block) = blocks.get_mut(run.block as usize) else { continue };
            function.lines[run.lines.clone()].iter().for_each(|&line| block.add(line));
        }
    }
    all
}

impl BlockOutline {
    fn add(&mut self, line: u32) {
        if self.first_line == 0 {
            (self.first_line, self.last_line) = (line, line);
        }
        self.pattern = (mix(self.pattern.into(), step(self.last_line, line)) >> 32) as u32;
        self.last_line = line;
    }
}

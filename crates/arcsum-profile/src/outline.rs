//! What the line tables say of each block, in a form that survives edits elsewhere in the file.

use arcsum_format::{FunctionLines, FunctionNotes, Notes, read_function_lines};

/// Lines further apart than this are just far apart: the distance to inlined code changes with any edit.
const NEAR: i64 = 4;

/// How many values a step has.
pub(crate) const STEPS: u32 = 2 * NEAR as u32 + 2;

/// Bundles store these two numbers, so their meaning must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockOutline {
    /// The steps between its lines, as the digits of a number. 0 if it has no line.
    pub(crate) pattern: u32,
    /// The step to its first line from the last one of the blocks before it.
    pub(crate) first_step: u32,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Outlines {
    /// The outline of each block of each function.
    pub(crate) of_functions: Vec<Box<[BlockOutline]>>,
    /// This changes with any line, even where no outline does.
    hash_of_lines: u64,
}

fn step(from: u32, to: u32) -> u32 {
    let distance = i64::from(to) - i64::from(from);
    if distance.abs() > NEAR { 0 } else { (distance + NEAR + 1) as u32 }
}

/// This hash is the same in every release, unlike the standard library's, so that the same inputs
/// give the same counts.
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Outlines {
    pub(crate) fn new(of_functions: Vec<Box<[BlockOutline]>>) -> Self {
        Self { of_functions, hash_of_lines: 0 }
    }

    pub(crate) fn read(bytes: &[u8], notes: &Notes) -> Self {
        // Damaged line tables are ignored: stored notes must stay readable, and only inference suffers.
        let (tables, no_lines) =
            (read_function_lines(bytes).unwrap_or_default(), FunctionLines::default());
        let mut outlines = Self::default();
        for (number, function) in notes.functions.iter().enumerate() {
            let table = tables.get(number).unwrap_or(&no_lines);
            outlines.of_functions.push(outline_blocks(function, table));
            let lines = table.lines.iter().map(|&line| u64::from(line));
            outlines.hash_of_lines = lines.fold(outlines.hash_of_lines, mix);
        }
        outlines
    }
}

#[derive(Clone, Copy, Default)]
struct BlockLines {
    pattern: u32,
    first: u32,
    last: u32,
}

impl BlockLines {
    fn add(&mut self, line: u32) {
        if self.first == 0 {
            (self.first, self.pattern) = (line, 1);
        } else {
            // With an odd base, the first lines of a long block still count once it overflows.
            let shifted = self.pattern.wrapping_sub(1).wrapping_mul(STEPS + 1);
            self.pattern = shifted.wrapping_add(step(self.last, line) + 2);
        }
        self.last = line;
    }
}

fn outline_blocks(function: &FunctionNotes, table: &FunctionLines<'_>) -> Box<[BlockOutline]> {
    let mut blocks = vec![BlockLines::default(); function.blocks as usize];
    for run in &table.runs {
        let Some(block) = blocks.get_mut(run.block as usize) else { continue };
        table.lines[run.lines.clone()].iter().for_each(|&line| block.add(line));
    }
    let (mut outlines, mut line_before) = (Vec::with_capacity(blocks.len()), function.line);
    for BlockLines { pattern, first, last } in blocks {
        outlines.push(BlockOutline { pattern, first_step: step(line_before, first) });
        line_before = if last == 0 { line_before } else { last };
    }
    outlines.into()
}

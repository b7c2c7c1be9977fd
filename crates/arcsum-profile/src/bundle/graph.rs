//! One function's notes, to and from their stored [`Version`].

use arcsum_format::{FlowArc, FunctionId, FunctionNotes, checksum, name_checksum};

use super::numbers::{NumberReader, NumberWriter, fold_sign, unfold_sign};
use super::stored::Version;
use crate::outline::{BlockOutline, STEPS};

const EXIT: u32 = 1;

/// An arc is one number. Its lowest two bits are its flags, the next two say which block it
/// leaves, and the rest is 0 for the exit or else tells how far it leads.
const LEAVES_SAME_BLOCK: u64 = 0;
const LEAVES_NEXT_BLOCK: u64 = 1;
const LEAVES_BLOCK_THAT_FOLLOWS: u64 = 2;

/// The block after `block` that has arcs.
fn next_block(block: u32) -> u32 {
    if block == 0 { EXIT + 1 } else { block.wrapping_add(1) }
}

/// What GCC's numbers for a function mostly are. They would not compress, so only the differences
/// from these are stored, and a wrong guess costs nothing but room.
fn usual_id(function: &FunctionNotes) -> [u32; 3] {
    let (mut of_graph, mut block) = (function.blocks, 0);
    for arc in function.arcs.iter().filter(|arc| arc.from != 0) {
        if std::mem::replace(&mut block, arc.from) != arc.from {
            of_graph = checksum(of_graph, &[arc.from as u8]);
        }
        of_graph = checksum(of_graph, &[arc.to as u8]);
    }
    let of_place = name_checksum(name_checksum(function.line, &function.source), &function.name);
    [name_checksum(0, &function.name) & 0x7fff_ffff, of_place, of_graph]
}

fn differences(a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
    std::array::from_fn(|index| a[index] ^ b[index])
}

pub(super) fn pack_function(function: &FunctionNotes, blocks: &[BlockOutline]) -> Version {
    let (mut arcs, mut block) = (NumberWriter::default(), 0);
    for &FlowArc { from, to, on_tree, fake } in &function.arcs {
        let leaves = match from {
            _ if from == block => LEAVES_SAME_BLOCK,
            _ if from == next_block(block) => LEAVES_NEXT_BLOCK,
            _ => LEAVES_BLOCK_THAT_FOLLOWS,
        };
        let leads = if to == EXIT { 0 } else { 1 + fold_sign(i64::from(to) - i64::from(from)) };
        arcs.put(leads << 4 | leaves << 2 | u64::from(fake) << 1 | u64::from(on_tree));
        if leaves == LEAVES_BLOCK_THAT_FOLLOWS {
            arcs.put(from);
        }
        block = from;
    }
    let mut outlines = NumberWriter::default();
    for outline in blocks {
        outlines.put(u64::from(outline.pattern) * u64::from(STEPS) + u64::from(outline.first_step));
    }
    let FunctionId { ident, lineno_checksum, cfg_checksum } = function.id;
    Version {
        source: function.source.clone().into(),
        line: function.line,
        surprises: differences([ident, lineno_checksum, cfg_checksum], usual_id(function)),
        arcs: arcs.0.into(),
        outlines: outlines.0.into(),
    }
}

fn unpack_arcs(mut numbers: NumberReader<'_>) -> Option<Vec<FlowArc>> {
    let (mut arcs, mut from) = (Vec::with_capacity(numbers.0.len()), 0);
    while !numbers.is_empty() {
        let code: u64 = numbers.next()?;
        from = match code >> 2 & 3 {
            LEAVES_SAME_BLOCK => from,
            LEAVES_NEXT_BLOCK => next_block(from),
            _ => numbers.next()?,
        };
        let to = match code >> 4 {
            0 => EXIT,
            leads => (i64::from(from) + unfold_sign(leads - 1)).try_into().ok()?,
        };
        arcs.push(FlowArc { from, to, on_tree: code & 1 != 0, fake: code & 2 != 0 });
    }
    Some(arcs)
}

pub(super) struct UnpackedFunction {
    pub(super) notes: FunctionNotes,
    pub(super) outlines: Box<[BlockOutline]>,
}

impl Version {
    /// `None` if it is damaged.
    pub(super) fn unpack(&self, name: &[u8]) -> Option<UnpackedFunction> {
        let (mut outlines, mut numbers) = (Vec::new(), NumberReader(&self.outlines));
        while !numbers.is_empty() {
            let (code, steps) = (numbers.next::<u64>()?, u64::from(STEPS));
            let pattern = (code / steps).try_into().ok()?;
            outlines.push(BlockOutline { pattern, first_step: (code % steps) as u32 });
        }
        let mut notes = FunctionNotes::of_graph(
            FunctionId { ident: 0, lineno_checksum: 0, cfg_checksum: 0 },
            name.to_vec(),
            self.source.to_vec(),
            self.line,
            outlines.len().try_into().ok()?,
            unpack_arcs(NumberReader(&self.arcs))?,
        )?;
        let [ident, lineno_checksum, cfg_checksum] = differences(self.surprises, usual_id(&notes));
        notes.id = FunctionId { ident, lineno_checksum, cfg_checksum };
        Some(UnpackedFunction { notes, outlines: outlines.into() })
    }

    /// Whether the flow graphs are equal, and count the same arcs.
    pub(super) fn has_graph_of(&self, other: &Self) -> bool {
        self.arcs == other.arcs
    }
}

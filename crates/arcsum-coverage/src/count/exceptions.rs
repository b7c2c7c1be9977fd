//! Tells the branches that the compiler made for exceptions from those that a person wrote in a
//! `catch`. Only an exception reaches either, and the notes mark neither.

use std::collections::{HashMap, VecDeque};

use super::function::{ENTRY, Solved};

/// A file's name in the notes, and a line.
type Place<'a> = (&'a [u8], u32);

/// For each block, whether its branches are the compiler's. It is empty if nothing throws.
///
/// Cleanup repeats the destructors of code that has run, so it has that code's lines. The body of a
/// handler has lines of its own, or else leads back to other code, or throws, without leaving its line.
pub(super) fn compilers_blocks(function: &Solved<'_>) -> Vec<bool> {
    if !(0..function.notes.arcs.len()).any(|arc| function.throws(arc)) {
        return Vec::new();
    }
    let depths = depths(function);
    let (mut places, mut least_depths) = (vec![None; depths.len()], HashMap::<Place<'_>, _>::new());
    for run in function.lines.runs.iter().filter(|run| run.block < function.notes.blocks) {
        let (block, lines) = (run.block as usize, &function.lines.lines[run.lines.clone()]);
        places[block] = lines.iter().max().map(|&line| (run.source, line)).or(places[block]);
        for &line in lines {
            let least = least_depths.entry((run.source, line)).or_insert(u32::MAX);
            *least = depths[block].min(*least);
        }
    }
    let in_short_handler = short_handlers(function, &depths, &places);
    let is_compilers = |block: usize| {
        let repeats_a_line = places[block].is_none_or(|place| least_depths[&place] < depths[block]);
        let is_cleanup = repeats_a_line && !in_short_handler[block];
        depths[block] > 0 && (is_cleanup || chooses_a_handler(function, block as u32))
    };
    (0..depths.len()).map(is_compilers).collect()
}

/// For each block, the fewest exceptions that it takes to get there.
fn depths(function: &Solved<'_>) -> Vec<u32> {
    let mut depths = vec![u32::MAX; function.notes.blocks as usize];
    let mut waiting = VecDeque::from([(ENTRY, 0)]);
    while let Some((block, depth)) = waiting.pop_front() {
        if depths[block as usize] != u32::MAX {
            continue;
        }
        depths[block as usize] = depth;
        // The entry's fake arcs lead to where a `longjmp` or a computed `goto` lands.
        for arc in function.outs.at(block).filter(|&arc| block == ENTRY || function.is_real(arc)) {
            let to = function.notes.arcs[arc].to;
            if function.throws(arc) {
                waiting.push_back((to, depth + 1));
            } else {
                waiting.push_front((to, depth));
            }
        }
    }
    depths
}

/// For each block, whether a handler ends on its line after it. This goes backwards from those ends.
fn short_handlers(
    function: &Solved<'_>,
    depths: &[u32],
    places: &[Option<Place<'_>>],
) -> Vec<bool> {
    let ends_a_handler = |block: u32| {
        let mut real = function.real_arcs_from(block).peekable();
        let rejoins =
            |arc: usize| depths[function.notes.arcs[arc].to as usize] < depths[block as usize];
        real.peek().is_some() && (real.clone().all(|arc| function.throws(arc)) || real.any(rejoins))
    };
    let mut found = vec![false; depths.len()];
    let ends = (0..function.notes.blocks)
        .filter(|&block| depths[block as usize] > 0 && ends_a_handler(block));
    let mut waiting: Vec<_> = ends.map(|block| (block, None)).collect();
    while let Some((block, later_place)) = waiting.pop() {
        let place = places[block as usize].or(later_place);
        if found[block as usize] || later_place.is_some_and(|later| Some(later) != place) {
            continue;
        }
        found[block as usize] = true;
        let plain =
            function.ins.at(block).filter(|&arc| function.is_real(arc) && !function.throws(arc));
        waiting.extend(plain.map(|arc| (function.notes.arcs[arc].from, place)));
    }
    found
}

/// Such a block jumps ahead to handlers, each of which starts with a call and has no other way in.
/// Its last arc falls through, for an exception that none of them takes.
fn chooses_a_handler(function: &Solved<'_>, block: u32) -> bool {
    let arcs: Vec<_> = function.outs.at(block).collect();
    let Some((&last, to_handlers)) = arcs.split_last() else { return false };
    let is_to_handler = |&arc: &usize| {
        let to = function.notes.arcs[arc].to;
        to > block && function.is_call[to as usize] && function.ins.at(to).nth(1).is_none()
    };
    function.lines.falls_through.get(last) == Some(&true) && to_handlers.iter().all(is_to_handler)
}

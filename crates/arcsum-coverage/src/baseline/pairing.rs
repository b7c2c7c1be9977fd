//! Finds the lines of a report that are unchanged from its base: by their text where both have it,
//! by a patch, or else by the notes.

use std::collections::HashMap;
use std::hash::Hash;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::side::{Piece, Side, SideLine};
use crate::patch::{FileChanges, LineHash};

/// A diff can take quadratic time. The lines of a longer function are found as moved code is.
const LONGEST_DIFF: usize = 10_000;

pub(super) struct Pairing<'a> {
    pub(super) new: Side<'a>,
    pub(super) old: Side<'a>,
    /// For each new file, the old one that it was.
    pub(super) old_files: Vec<Option<usize>>,
    /// For each new file, whether its lines without a partner are certain to be new or changed.
    pub(super) is_certain: Vec<bool>,
    /// The new files whose functions are not where the patch says.
    pub(super) misfits: Vec<usize>,
}

/// The value of each key that comes only once.
fn unique<K: Eq + Hash>(items: impl Iterator<Item = (K, usize)>) -> HashMap<K, Option<usize>> {
    let mut found = HashMap::new();
    for (key, value) in items {
        found
            .entry(key)
            .and_modify(|first: &mut Option<_>| *first = first.filter(|&it| it == value))
            .or_insert(Some(value));
    }
    found
}

fn symbols<'a>(piece: &Piece<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    piece.functions.iter().map(|function| function.symbol.as_str())
}

impl<'a> Pairing<'a> {
    pub(super) fn new(new: Side<'a>, old: Side<'a>, has_patch: bool) -> Self {
        let old_files = pair_files(&new, &old);
        let is_certain = vec![false; new.files.len()];
        let mut pairing = Self { new, old, old_files, is_certain, misfits: Vec::new() };
        let base_has_text = (0..pairing.old.files.len()).any(|file| pairing.old.has_text(file));
        let mut by_pieces = Vec::new();
        for file in 0..pairing.new.files.len() {
            let old_file = pairing.old_files[file];
            let has_text = pairing.new.has_text(file)
                && old_file.map_or(base_has_text, |old| pairing.old.has_text(old));
            let hashes = |old: usize| {
                [&pairing.new.files[file], &pairing.old.files[old]].map(|it| it.coverage.text_hash)
            };
            let is_done = match old_file {
                Some(old) if has_text => {
                    hashes(old)[0] == hashes(old)[1] && pairing.pair_unchanged(file, old, [None; 2])
                }
                Some(old) if has_patch => pairing.pair_by_patch(file, old),
                _ => false,
            };
            pairing.is_certain[file] = has_text || is_done || (has_patch && old_file.is_none());
            by_pieces.extend((!is_done).then_some(file));
        }
        pairing.pair_pieces(&by_pieces);
        pairing.pair_moved_code(|line, _| line.coverage.text_hash.filter(|&hash| hash != 0));
        if has_patch {
            let blank = LineHash::of(b"");
            pairing.pair_moved_code(|line, changes| {
                Some(
                    changes?
                        .shown
                        .get(&line.coverage.line)
                        .filter(|shown| shown.hash != blank)?
                        .hash
                        .0,
                )
            });
        }
        pairing
    }

    fn pair(&mut self, new: usize, old: usize) {
        if self.new.lines[new].partner.is_none() && self.old.lines[old].partner.is_none() {
            (self.new.lines[new].partner, self.old.lines[old].partner) = (Some(old), Some(new));
        }
    }

    /// The patch may not lead from this base, so it is used only if the functions bear it out.
    fn pair_by_patch(&mut self, file: usize, old_file: usize) -> bool {
        let (new, old) = (&self.new.files[file], &self.old.files[old_file]);
        let old_starts: HashMap<_, _> =
            old.coverage.functions.iter().map(|it| (&it.symbol, it)).collect();
        let agrees = new.coverage.functions.iter().all(|function| {
            let Some(before) = old_starts.get(&function.symbol) else { return true };
            [(function.line, before.line), (function.last_line, before.last_line)].into_iter().all(
                |(now, then)| {
                    let numbers =
                        unchanged_number(new.changes, now).zip(unchanged_number(old.changes, then));
                    numbers.is_none_or(|(now, then)| now == then || now == 0 || then == 0)
                },
            )
        });
        self.misfits.extend((!agrees).then_some(file));
        agrees && self.pair_unchanged(file, old_file, [new.changes, old.changes])
    }

    /// Pairs two files' lines in order, but for those that the changes add to either.
    fn pair_unchanged(
        &mut self,
        file: usize,
        old_file: usize,
        changes: [Option<&FileChanges>; 2],
    ) -> bool {
        let [new_changes, old_changes] = changes;
        let number = |lines: &[SideLine<'_>], changes, line: usize| {
            unchanged_number(changes, lines[line].coverage.line)
        };
        let old_lines = self.old.files[old_file].lines.clone();
        let old_lines: HashMap<_, _> = old_lines
            .filter_map(|line| Some((number(&self.old.lines, old_changes, line)?, line)))
            .collect();
        for line in self.new.files[file].lines.clone() {
            if let Some(&old) =
                number(&self.new.lines, new_changes, line).and_then(|it| old_lines.get(&it))
            {
                self.pair(line, old);
            }
        }
        true
    }

    /// A function is looked for in the file that its own was, and then in any.
    fn pair_pieces(&mut self, files: &[usize]) {
        let of_old = || self.old.pieces.iter().zip(0..);
        let in_file = unique(
            of_old().flat_map(|(piece, at)| symbols(piece).map(move |it| ((piece.file, it), at))),
        );
        let anywhere =
            unique(of_old().flat_map(|(piece, at)| symbols(piece).map(move |it| (it, at))));
        let pieces: Vec<_> =
            files.iter().flat_map(|&file| self.new.files[file].pieces.clone()).collect();
        let mut elsewhere = Vec::new();
        for piece in pieces {
            let new = &self.new.pieces[piece];
            let old_file = self.old_files[new.file];
            match symbols(new).find_map(|symbol| *in_file.get(&(old_file?, symbol))?) {
                Some(old) => self.pair_piece(piece, old),
                None => elsewhere.push(piece),
            }
        }
        for piece in elsewhere {
            if let Some(old) =
                symbols(&self.new.pieces[piece]).find_map(|symbol| *anywhere.get(symbol)?)
            {
                self.pair_piece(piece, old);
            }
        }
    }

    fn pair_piece(&mut self, piece: usize, old_piece: usize) {
        let (new, old) = (&self.new.pieces[piece], &self.old.pieces[old_piece]);
        let (new_lines, old_lines) =
            (&self.new.lines[new.lines.clone()], &self.old.lines[old.lines.clone()]);
        if old_lines.iter().any(|line| line.partner.is_some()) {
            return;
        }
        let hashes = |lines: &[SideLine<'_>]| {
            Vec::from_iter(lines.iter().map(|line| line.coverage.text_hash))
        };
        let all = DiffOp::Equal { old_index: 0, new_index: 0, len: new_lines.len() };
        let steps = if !self.new.has_text(new.file) || !self.old.has_text(old.file) {
            Vec::from_iter(is_same_by_notes([new, old], [new_lines, old_lines]).then_some(all))
        } else if hashes(new_lines) == hashes(old_lines) {
            vec![all]
        } else if new_lines.len().max(old_lines.len()) <= LONGEST_DIFF {
            capture_diff_slices(Algorithm::Patience, &hashes(old_lines), &hashes(new_lines))
        } else {
            Vec::new()
        };
        let (new_start, old_start) = (new.lines.start, old.lines.start);
        for step in steps {
            if let DiffOp::Equal { old_index, new_index, len } = step {
                (0..len).for_each(|at| {
                    self.pair(new_start + new_index + at, old_start + old_index + at)
                });
            }
        }
    }

    /// Two lines in a row, which each side has only once among what is left, are taken for the same
    /// code. So are the equal lines around them. `text_of` gives nothing for mere punctuation.
    fn pair_moved_code(
        &mut self,
        text_of: impl Fn(&SideLine<'_>, Option<&FileChanges>) -> Option<u32>,
    ) {
        let text = |side: &Side<'_>, line: usize| {
            let line = side.lines.get(line).filter(|line| line.partner.is_none())?;
            Some(text_of(line, side.files[line.file].changes))
        };
        let anchors = |side: &Side<'_>| {
            unique(
                (1..side.lines.len())
                    .filter_map(|at| Some(((text(side, at - 1)??, text(side, at)??), at))),
            )
        };
        let old_anchors = anchors(&self.old);
        let mut starts: Vec<_> = anchors(&self.new)
            .into_iter()
            .filter_map(|(key, new)| new.zip(*old_anchors.get(&key)?))
            .collect();
        starts.sort_unstable();
        for (new_start, old_start) in starts {
            let files = (self.new.lines[new_start].file, self.old.lines[old_start].file);
            for step in [-1, 1] {
                let first = if step < 0 { 0 } else { 1 };
                let mut next = Some((new_start + first, old_start + first));
                while let Some((new, old)) = next
                    && text(&self.new, new).is_some_and(|own| Some(own) == text(&self.old, old))
                    && (self.new.lines[new].file, self.old.lines[old].file) == files
                {
                    self.pair(new, old);
                    next = new.checked_add_signed(step).zip(old.checked_add_signed(step));
                }
            }
        }
    }
}

fn unchanged_number(changes: Option<&FileChanges>, line: u32) -> Option<u32> {
    changes.map_or(Some(line), |changes| changes.number_if_unchanged(line))
}

/// With one flow graph and as many lines, a function has at most moved or been reformatted. Reports
/// of earlier releases have no checksums, so there its lines must lie as they did.
fn is_same_by_notes(pieces: [&Piece<'_>; 2], lines: [&[SideLine<'_>]; 2]) -> bool {
    let [new, old] =
        pieces.map(|piece| piece.functions.first().and_then(|function| function.checksum));
    let [new_offsets, old_offsets] = lines
        .map(|lines| lines.iter().map(move |line| line.coverage.line - lines[0].coverage.line));
    match new.zip(old) {
        Some((new, old)) => new == old && lines[0].len() == lines[1].len(),
        None => new_offsets.eq(old_offsets),
    }
}

/// By their names. A file that is left was renamed if it has most of the functions of one that is gone.
fn pair_files(new: &Side<'_>, old: &Side<'_>) -> Vec<Option<usize>> {
    let mut gone: HashMap<_, _> = old.files.iter().map(|file| &file.name).zip(0..).collect();
    let mut old_files: Vec<Option<usize>> =
        new.files.iter().map(|file| gone.remove(&file.name)).collect();
    let functions_of =
        |file: usize| old.files[file].coverage.functions.iter().map(move |it| (&it.symbol, file));
    let holders = unique(gone.values().flat_map(|&file| functions_of(file)));
    for (file, old_file) in new.files.iter().zip(&mut old_files).filter(|(_, old)| old.is_none()) {
        let mut votes: Vec<_> =
            file.coverage.functions.iter().filter_map(|it| *holders.get(&it.symbol)?).collect();
        votes.sort_unstable();
        let most = votes.chunk_by(|a, b| a == b).max_by_key(|votes| votes.len());
        *old_file = most
            .filter(|votes| 2 * votes.len() > old.files[votes[0]].coverage.functions.len())
            .and_then(|votes| gone.remove(&old.files[votes[0]].name));
    }
    old_files
}

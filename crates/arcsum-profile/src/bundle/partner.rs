//! Finds the object of an old build that one unit is the successor of. The other units of the new
//! build are not known, so nothing follows by elimination.

use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Seek};

use arcsum_format::FunctionNotes;
use arcsum_model::Problem;

use super::part::Lookup;
use super::read::{Found, IndexedBundle};
use crate::carry::{is_header, is_known_by_name};

/// Only so many candidates have their records read.
const MOST_CANDIDATES: usize = 16;

fn names_from_end(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b"."))
}

fn names_in_common(a: &[u8], b: &[u8]) -> usize {
    names_from_end(a).zip(names_from_end(b)).take_while(|(a, b)| a == b).count()
}

/// Whether two paths, as compilers were given them, may be one file of two checkouts. One that
/// leads out of the compiler's directory starts with the checkout's own name, so only its last
/// `least` names are compared.
fn are_spelled_alike(a: &[u8], b: &[u8], least: usize) -> bool {
    let leads_out = |path: &[u8]| path.starts_with(b"/") || path.starts_with(b"../");
    if leads_out(a) || leads_out(b) {
        names_in_common(a, b) >= least
    } else {
        names_from_end(a).eq(names_from_end(b))
    }
}

/// A recursive make compiles each `main.c` in its own directory, and spells them all alike. This
/// tells whether the object at `path` was made so, in a directory that the unit is not in.
fn is_in_other_directory(path: &[u8], old_cwd: &[u8], new_cwd: &[u8]) -> bool {
    let directory = names_from_end(path).nth(1);
    directory.is_some()
        && names_from_end(old_cwd).next() == directory
        && names_from_end(new_cwd).next() != directory
}

/// What an old object has of the unit's own functions, which are those that are not from headers.
#[derive(Clone, Copy, Default)]
struct Evidence {
    names: usize,
    graphs: usize,
    /// The blocks of those with equal graphs. Small functions are equal by chance.
    blocks: u64,
    has_public_name: bool,
    /// The most names with which the two paths of a function's source end alike.
    source_ending: usize,
    is_spelled_alike: bool,
}

impl Evidence {
    fn add(&mut self, new: &FunctionNotes, old: &Found, has_same_graph: bool) {
        let source = &old.version().source;
        self.names += 1;
        self.graphs += usize::from(has_same_graph);
        self.blocks += if has_same_graph { new.blocks.into() } else { 0 };
        self.has_public_name |= is_known_by_name(new);
        self.source_ending = self.source_ending.max(names_in_common(&new.source, source));
        self.is_spelled_alike |= are_spelled_alike(&new.source, source, 2);
    }

    /// Whether the functions alone, of which the unit has so many with so many blocks, show that it is
    /// the same object.
    fn convinces(&self, functions: usize, blocks: u64) -> bool {
        let has_same_file_name = self.source_ending > 0;
        let is_no_chance = self.has_public_name || self.graphs > 1 || has_same_file_name;
        (self.has_public_name && has_same_file_name)
            || (2 * self.blocks > blocks && is_no_chance)
            || (2 * self.names > functions && self.is_spelled_alike)
    }
}

/// The better candidate is the greater.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_in_place: bool,
    names: usize,
    graphs: usize,
    path_ending: usize,
    source_ending: usize,
}

impl<R: Read + Seek> IndexedBundle<R> {
    /// The number of the partner's record. There is none in a tie.
    pub(super) fn partner(
        &mut self,
        unit: &Lookup<'_>,
        build: u32,
    ) -> Result<Option<u32>, Problem> {
        let own = Vec::from_iter(unit.functions.iter().filter(|own| !is_header(&own.notes.source)));
        let in_place = self.objects_in_place(unit, build)?;
        // No other could outrank such an object, so the namesakes need not be read.
        if let [object] = in_place[..] {
            let functions = self.functions_in(object, build)?;
            let symbols = HashSet::<_>::from_iter(functions.iter().map(Found::symbol));
            let names = own.iter().filter(|own| symbols.contains(&own.notes.name[..])).count();
            if 2 * names >= own.len() {
                return Ok(Some(object));
            }
        }
        let (mut evidence, mut own_blocks) = (BTreeMap::<u32, Evidence>::new(), 0);
        for wanted in &own {
            own_blocks += u64::from(wanted.notes.blocks);
            for old in &self.namesakes(&wanted.notes.name, build)? {
                let has_same_graph = old.version().has_graph_of(&wanted.packed);
                evidence.entry(old.copy().object).or_default().add(
                    wanted.notes,
                    old,
                    has_same_graph,
                );
            }
        }
        let mut candidates = Vec::from_iter(evidence.keys().copied());
        candidates.retain(|object| evidence[object].convinces(own.len(), own_blocks));
        candidates.sort_by_key(|object| {
            let Evidence { names, graphs, source_ending, .. } = evidence[object];
            std::cmp::Reverse((names, graphs, source_ending))
        });
        candidates.truncate(MOST_CANDIDATES);
        let most_names = candidates.first().map_or(0, |object| evidence[object].names);
        candidates.retain(|object| !in_place.contains(object));

        let mut ranked = Vec::new();
        for &object in candidates.iter().chain(&in_place) {
            let Evidence { names, graphs, source_ending, has_public_name, .. } =
                evidence.get(&object).copied().unwrap_or_default();
            let is_in_place = in_place.contains(&object) && 2 * names >= most_names;
            let record = self.objects.get(object, &mut self.input)?;
            let cwd = record.value.in_build(build).map_or(&[][..], |compiled| &compiled.cwd);
            if !is_in_place && !has_public_name && is_in_other_directory(&record.key, cwd, unit.cwd)
            {
                continue;
            }
            let path_ending = names_in_common(unit.path, &record.key);
            ranked.push((Rank { is_in_place, names, graphs, path_ending, source_ending }, object));
        }
        ranked.sort_unstable();
        let Some((best, object)) = ranked.pop() else { return Ok(None) };
        Ok(ranked.last().is_none_or(|(second, _)| *second < best).then_some(object))
    }

    /// The objects whose whole path is the end of the unit's, and that have one of its sources.
    fn objects_in_place(&mut self, unit: &Lookup<'_>, build: u32) -> Result<Vec<u32>, Problem> {
        let mut sources = Vec::from_iter(unit.functions.iter().map(|wanted| &wanted.notes.source));
        sources.sort_unstable();
        sources.dedup();
        if !sources.iter().all(|source| is_header(source)) {
            sources.retain(|source| !is_header(source));
        }
        let mut in_place = Vec::new();
        for &number in &unit.objects_at_path {
            let is_from_unit = |old: &Found| {
                sources.iter().any(|source| are_spelled_alike(source, &old.version().source, 1))
            };
            if self.functions_in(number, build)?.iter().any(is_from_unit) {
                in_place.push(number);
            }
        }
        Ok(in_place)
    }
}

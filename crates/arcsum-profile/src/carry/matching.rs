//! Finds each function of a new build among those of an old one, even if it was moved or renamed.

use std::collections::{HashMap, HashSet};

use super::leftovers::find_renames;
use super::options::CarryOptions;
use super::pairing::pair_objects;
use super::side::{Place, Side, places};
use super::sources::{SourceId, is_known_by_name};
use crate::flow::has_same_graph;
use crate::merge::Entry;

/// The old functions that stand for a new one.
#[derive(Clone, Default)]
pub(super) struct Match {
    /// There are several if a header's function was compiled into several objects. Their counts add
    /// up.
    pub(super) donors: Vec<Place>,
    /// If no donor's object ran, this is the copy in an object that did, compiled from the same
    /// file.
    pub(super) twin: Option<Place>,
}

/// How much of the two builds is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    WholeBuilds,
    /// The new build is one unit. If it has a partner, that is the first of the old objects.
    LoneUnit {
        has_partner: bool,
    },
}

pub(super) struct Matcher<'a, 'b> {
    pub(super) old: Side<'a, 'b>,
    pub(super) new: Side<'a, 'b>,
    scope: Scope,
    /// For each new source, the old one that is the same file.
    counterparts: Vec<Option<SourceId>>,
    /// The old sources that are still there.
    surviving: HashSet<SourceId>,
    /// Pairs of a new source and an old one from which it has taken public functions unchanged.
    pub(super) inherits: HashSet<(SourceId, SourceId)>,
    pub(super) matches: Vec<Vec<Match>>,
    /// The old functions that were matched within their own object's successor.
    taken: HashSet<Place>,
}

/// Returns a match for each function of each object of `new`.
pub(super) fn match_functions<'a>(
    old: &[Entry<'a>],
    new: &[Entry<'a>],
    scope: Scope,
    options: CarryOptions,
) -> Vec<Vec<Match>> {
    let partners = match scope {
        Scope::WholeBuilds => pair_objects(old, new),
        Scope::LoneUnit { has_partner } => vec![has_partner.then_some(0); new.len()],
    };
    let matches = new.iter().map(|entry| vec![Match::default(); entry.functions().len()]).collect();
    let (old, new) = (Side::new(old), Side::new(new));
    let counterparts = new.sources.counterparts(&old.sources);
    let surviving = counterparts.iter().flatten().copied().collect();
    let mut matcher = Matcher {
        old,
        new,
        scope,
        counterparts,
        surviving,
        inherits: HashSet::new(),
        matches,
        taken: HashSet::new(),
    };
    matcher.follow_public_functions();
    matcher.match_within(&partners);
    match scope {
        Scope::WholeBuilds => matcher.match_elsewhere(),
        Scope::LoneUnit { .. } => matcher.borrow_from_other_objects(),
    }
    // A rename is a judgement, and gcov would show its counts as facts.
    let renamed =
        if options.is_for_gcov { HashSet::new() } else { matcher.match_renamed(&partners) };
    if scope == Scope::WholeBuilds {
        matcher.find_twins(&renamed);
    }
    matcher.matches
}

impl Matcher<'_, '_> {
    fn follow_public_functions(&mut self) {
        for (name, copies) in &self.new.by_name {
            let olds = self.old.named(name).iter().copied();
            let olds: Vec<_> = olds.filter(|&old| is_known_by_name(self.old.notes(old))).collect();
            let Some(source) = self.old.only_source(&olds) else { continue };
            for &new in copies {
                // Two programs may each have a public function of this name.
                let notes = self.new.notes(new);
                if is_known_by_name(notes) && has_same_graph(self.old.notes(olds[0]), notes) {
                    self.inherits.insert((self.new.source(new), source));
                }
            }
        }
    }

    pub(super) fn is_same_file(&self, new: Place, old: Place) -> bool {
        self.counterparts[self.new.source(new)] == Some(self.old.source(old))
    }

    /// Whether `old`, which has the name of `new` and is from another file, has moved with its
    /// file's public functions. If that file is still there, it must be unchanged too.
    fn has_moved(&self, new: Place, old: Place) -> bool {
        let source = self.old.source(old);
        self.inherits.contains(&(self.new.source(new), source))
            && (!self.surviving.contains(&source)
                || has_same_graph(self.old.notes(old), self.new.notes(new)))
    }

    fn match_within(&mut self, partners: &[Option<usize>]) {
        for new in places(self.new.entries) {
            let notes = self.new.notes(new);
            let Some(old) =
                partners[new.object].and_then(|partner| self.old.in_object(&notes.name, partner))
            else {
                continue;
            };
            let has_same_name = self.new.sources.file_name(self.new.source(new))
                == self.old.sources.file_name(self.old.source(old));
            let is_renamed = || {
                !self.surviving.contains(&self.old.source(old))
                    && has_same_graph(self.old.notes(old), notes)
            };
            let is_same = (notes.is_public() && self.old.notes(old).is_public())
                || self.is_same_file(new, old)
                || self.has_moved(new, old)
                || if has_same_name {
                    self.scope != Scope::WholeBuilds
                        || self.new.entries[new.object].path == self.old.entries[old.object].path
                } else {
                    is_renamed()
                };
            if is_same && self.taken.insert(old) {
                self.matches[new.object][new.function].donors.push(old);
            }
        }
    }

    /// Matches the functions that are in other objects now. All the copies of one function from one
    /// source file are decided together.
    fn match_elsewhere(&mut self) {
        let mut found = Vec::new();
        for (name, all) in &self.new.by_name {
            let olds = self.old.named(name);
            let orphans: Vec<_> =
                olds.iter().copied().filter(|old| !self.taken.contains(old)).collect();
            let is_matched =
                |new: &Place| !self.matches[new.object][new.function].donors.is_empty();
            if olds.is_empty() || (orphans.is_empty() && all.iter().all(is_matched)) {
                continue;
            }
            let olds_by_source = self.old.by_source(olds);
            for (source, copies) in self.new.by_source(all) {
                let same_file = self.counterparts[source].and_then(|old| olds_by_source.get(&old));
                let olds =
                    same_file.cloned().unwrap_or_else(|| self.moved_here(copies[0], &orphans));
                if olds.iter().any(|old| !self.taken.contains(old))
                    || !copies.iter().all(is_matched)
                {
                    for &new in &copies {
                        found.push((new, self.donors_among(&olds, new, copies.len())));
                    }
                }
            }
        }
        for (new, donors) in found {
            self.matches[new.object][new.function].donors = donors;
        }
    }

    /// The unmatched old functions that have moved to become `new`. There are none unless all are
    /// from one source file.
    fn moved_here(&self, new: Place, orphans: &[Place]) -> Vec<Place> {
        let is_public = |old: Place| {
            is_known_by_name(self.new.notes(new)) && is_known_by_name(self.old.notes(old))
        };
        let mut moved = orphans.to_vec();
        moved.retain(|&old| is_public(old) || self.has_moved(new, old));
        if self.old.only_source(&moved).is_some() { moved } else { Vec::new() }
    }

    /// Chooses the donors of `new` among `olds`, the old copies of the function. The new build has
    /// so many `copies` of it, and they are not all in the objects that had it before.
    fn donors_among(&self, olds: &[Place], new: Place, copies: usize) -> Vec<Place> {
        let (notes, own) = (self.new.notes(new), &self.matches[new.object][new.function].donors);
        let has_own_data = own.iter().any(|&old| self.old.has_data(old));
        // The linker may keep any copy of a public function, so one that never ran takes the counts
        // of those that did. Otherwise a copy takes only the counts that would be lost.
        let takes_all = notes.is_public() && !own.iter().any(|old| self.old.ran.contains(old));
        let is_offered = |old: &Place| {
            takes_all || (!self.taken.contains(old) && (!has_own_data || copies == 1))
        };
        let fits = |old: &Place| !has_own_data || has_same_graph(self.old.notes(*old), notes);
        let others = olds.iter().filter(|old| !own.contains(old) && is_offered(old) && fits(old));
        own.iter().chain(others).copied().collect()
    }

    /// As `counterparts`, and with the files that kept their name and object but no public name.
    fn likely_counterparts(&self, partners: &[Option<usize>]) -> Vec<Option<SourceId>> {
        let mut counterparts = self.counterparts.clone();
        for (sources, partner) in self.new.sources.of_function.iter().zip(partners) {
            let Some(partner) = *partner else { continue };
            let mut gone = HashMap::new();
            for &old in &self.old.sources.of_function[partner] {
                if !self.surviving.contains(&old) {
                    gone.insert(self.old.sources.file_name(old), old);
                }
            }
            for &source in sources {
                if counterparts[source].is_none() {
                    counterparts[source] = gone.get(self.new.sources.file_name(source)).copied();
                }
            }
        }
        counterparts
    }

    /// Returns the old functions that were renamed.
    fn match_renamed(&mut self, partners: &[Option<usize>]) -> HashSet<Place> {
        let counterparts = self.likely_counterparts(partners);
        let renames = find_renames(&self.old, &self.new, &counterparts, &self.matches);
        // A wrapper that kept the old name gives up the counts of the code that it no longer has.
        let renamed: HashSet<_> = renames.iter().flat_map(|rename| rename.old.clone()).collect();
        self.taken.retain(|old| !renamed.contains(old));
        for found in self.matches.iter_mut().flatten() {
            found.donors.retain(|old| !renamed.contains(old));
        }
        for rename in &renames {
            for new in &rename.new {
                let own = rename.old.iter().find(|old| Some(old.object) == partners[new.object]);
                self.taken.extend(own);
                self.matches[new.object][new.function].donors.extend(own);
            }
            for &new in &rename.new {
                self.matches[new.object][new.function].donors =
                    self.donors_among(&rename.old, new, rename.new.len());
            }
        }
        renamed
    }

    /// libtool compiles each file twice, and only one of the two objects runs.
    fn find_twins(&mut self, renamed: &HashSet<Place>) {
        let mut ran = HashMap::new();
        for (object, entry) in self.old.entries.iter().enumerate() {
            if let Some(source) =
                entry.total.and_then(|_| self.old.sources.main_source(object, entry))
            {
                ran.entry(source).or_insert(object);
            }
        }
        for (object, entry) in self.new.entries.iter().enumerate() {
            let Some(source) = self.new.sources.main_source(object, entry) else { continue };
            let Some(&twin) = self.counterparts[source].and_then(|old| ran.get(&old)) else {
                continue;
            };
            let functions = entry.functions().iter().zip(&self.new.sources.of_function[object]);
            for ((function, source), found) in functions.zip(&mut self.matches[object]) {
                let is_same_file =
                    |old: &Place| self.counterparts[*source] == Some(self.old.source(*old));
                let old_notes = found.donors.first().map_or(function, |&old| self.old.notes(old));
                let copy = self.old.in_object(&old_notes.name, twin).filter(is_same_file);
                if found.donors.is_empty() {
                    found.donors.extend(copy.filter(|copy| !renamed.contains(copy)));
                } else if !found.donors.iter().any(|&old| self.old.has_data(old)) {
                    found.twin = copy;
                }
            }
        }
    }
}

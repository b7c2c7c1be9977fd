//! Pairs the functions that have gone from one source file with those that have come into it.
//!
//! Small functions look alike by chance, and a wrong profile is slower than none. So two functions
//! pair only if each is clearly the other's nearest, and the less their names and places say, the
//! more their bodies must.

use std::collections::BTreeMap;

use super::side::{Place, Side};
use crate::infer::Body;
use crate::names::NameParts;

/// With so many branches, a body is not like another by chance.
const MANY_BRANCHES: usize = 6;
/// With fewer, even an equal body in the same place may be another function's.
const SOME_BRANCHES: usize = 3;
/// A body that is further than this from an old one is not an edit of it.
pub(super) const FURTHEST_EDIT: f64 = 0.4;
/// The second nearest body must be so many times as far as the nearest.
const CLEAR_LEAD: f64 = 1.25;
/// A group that would take more steps to compare is left unpaired.
const MOST_STEPS: usize = 1 << 26;

/// The nearest landmark in one direction.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Neighbour {
    /// This names it on both sides. The top of the file is line 0.
    old_line: u32,
    lines_away: u32,
}

/// A function that the other side lacks.
pub(super) struct Candidate {
    /// Its copies, in the order of their objects.
    copies: Vec<Place>,
    ran: bool,
    name: NameParts,
    body: Body,
    before: Neighbour,
    after: Option<Neighbour>,
}

/// The functions of a file that are on both sides: for each one's line on this side, its old line.
pub(super) type Landmarks = BTreeMap<u32, u32>;

impl Candidate {
    /// `None` for one instance of a template that is on both sides: its code is neither new nor gone.
    pub(super) fn of(
        side: &Side<'_, '_>,
        copies: Vec<Place>,
        landmarks: &Landmarks,
    ) -> Option<Self> {
        let first = *copies.first()?;
        let (line, name) = (side.notes(first).line, NameParts::of(&side.notes(first).name));
        if name.arguments.is_some() && landmarks.contains_key(&line) {
            return None;
        }
        let neighbour = |(&there, &old_line): (&u32, &u32)| Neighbour {
            old_line,
            lines_away: line.abs_diff(there),
        };
        Some(Self {
            ran: copies.iter().any(|copy| side.ran.contains(copy)),
            copies,
            name,
            body: side.body(first)?,
            before: neighbour(landmarks.range(..line).next_back().unwrap_or((&0, &0))),
            after: landmarks.range(line..).next().map(neighbour),
        })
    }

    fn shares_a_neighbour(&self, other: &Self) -> bool {
        let after = |candidate: &Self| candidate.after.map(|after| after.old_line);
        self.before.old_line == other.before.old_line || after(self) == after(other)
    }

    fn is_in_place_of(&self, other: &Self) -> bool {
        self.before == other.before || (self.after.is_some() && self.after == other.after)
    }
}

/// What the candidates of one group have in common. Each clue is tried on what those before left.
#[derive(Clone, Copy)]
enum Clue {
    /// Only the parameters or the result's type differ.
    Name,
    /// The namespace or the class differs too.
    LastName,
    Body,
    OnlyTheFile,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    shared: u64,
    template_arguments: Option<u64>,
}

impl Clue {
    fn key(self, Candidate { name, body, .. }: &Candidate) -> GroupKey {
        let shared = match self {
            Self::Name => name.qualified,
            Self::LastName => name.last,
            Self::Body => body.hash,
            Self::OnlyTheFile => return GroupKey::default(),
        };
        GroupKey { shared, template_arguments: name.arguments }
    }

    /// Whether `old` and `new`, which are each other's nearest, are one function. If they
    /// `have_rivals`, it was their bodies that chose them.
    fn convinces(self, old: &Candidate, new: &Candidate, have_rivals: bool) -> bool {
        if old.name.qualified == new.name.qualified && old.name.arguments != new.name.arguments {
            // A template's instance for other types has other callers.
            return false;
        }
        let is_equal = old.body.hash == new.body.hash;
        let branches = old.body.branches.min(new.body.branches);
        let is_edit = old.body.distance(&new.body) <= FURTHEST_EDIT && old.shares_a_neighbour(new);
        if branches >= MANY_BRANCHES && (is_equal || is_edit) {
            return true;
        }
        let is_in_place = old.is_in_place_of(new);
        match self {
            Self::Name => is_in_place || !have_rivals,
            Self::LastName => is_equal && (is_in_place || !have_rivals),
            // On such slight evidence, nothing is declared cold.
            Self::Body | Self::OnlyTheFile => {
                is_equal && is_in_place && branches >= SOME_BRANCHES && old.ran
            }
        }
    }
}

/// The functions that have gone, and those that have come.
#[derive(Default)]
pub(super) struct Candidates {
    pub(super) gone: Vec<Candidate>,
    pub(super) come: Vec<Candidate>,
}

pub(super) struct Rename {
    pub(super) old: Vec<Place>,
    pub(super) new: Vec<Place>,
}

impl Candidates {
    pub(super) fn pair(mut self) -> Vec<Rename> {
        let mut renames = Vec::new();
        for clue in [Clue::Name, Clue::LastName, Clue::Body, Clue::OnlyTheFile] {
            let mut groups = BTreeMap::<_, Self>::new();
            for old in self.gone.drain(..) {
                groups.entry(clue.key(&old)).or_default().gone.push(old);
            }
            for new in self.come.drain(..) {
                groups.entry(clue.key(&new)).or_default().come.push(new);
            }
            for mut group in groups.into_values() {
                group.take_pairs(clue, &mut renames);
                self.gone.extend(group.gone.into_iter().filter(|old| !old.copies.is_empty()));
                self.come.extend(group.come.into_iter().filter(|new| !new.copies.is_empty()));
            }
        }
        renames
    }

    /// Those that pair are left with no copies.
    fn take_pairs(&mut self, clue: Clue, renames: &mut Vec<Rename>) {
        let size = |side: &[Candidate]| side.iter().map(|one| one.body.size()).sum::<usize>();
        if self.gone.len() * size(&self.come) + self.come.len() * size(&self.gone) > MOST_STEPS {
            return;
        }
        let have_rivals = self.gone.len() > 1 || self.come.len() > 1;
        for new in 0..self.come.len() {
            if let Some(old) = clearly_nearest(&self.come[new], &self.gone)
                && clearly_nearest(&self.gone[old], &self.come) == Some(new)
                && clue.convinces(&self.gone[old], &self.come[new], have_rivals)
            {
                renames.push(Rename {
                    old: std::mem::take(&mut self.gone[old].copies),
                    new: std::mem::take(&mut self.come[new].copies),
                });
            }
        }
    }
}

fn clearly_nearest(one: &Candidate, others: &[Candidate]) -> Option<usize> {
    let distances: Vec<_> = others.iter().map(|other| one.body.distance(&other.body)).collect();
    let nearest = (0..others.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b]))?;
    let name = &others[nearest].name;
    for (number, rival) in others.iter().enumerate() {
        // The instances of one template share their source, so they can differ only a little.
        let is_same_template = name.arguments.is_some() && rival.name.qualified == name.qualified;
        let lead = if is_same_template { 1.0 } else { CLEAR_LEAD };
        if number != nearest && distances[number] <= distances[nearest] * lead {
            return None;
        }
    }
    Some(nearest)
}

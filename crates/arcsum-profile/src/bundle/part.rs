//! Reads the part of each build that bears on one unit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{Read, Seek};

use arcsum_format::{Dialect, FunctionNotes};
use arcsum_model::Problem;

use super::counts::Reading;
use super::damaged;
use super::graph::pack_function;
use super::read::{Assembled, Found, IndexedBundle};
use super::stored::Version;
use crate::carry::{OldPart, Training};
use crate::catalog::Object;

/// A header's static function can have run in every object. So many copies stand for them all.
const MOST_COPIES: usize = 16;

/// One function of the unit.
pub(super) struct Wanted<'a> {
    pub(super) notes: &'a FunctionNotes,
    pub(super) packed: Version,
}

/// What is known of a unit before any build is read.
pub(crate) struct Lookup<'a> {
    /// The whole path of its object, without the extension.
    pub(super) path: &'a [u8],
    /// Where it is compiled.
    pub(super) cwd: &'a [u8],
    pub(super) functions: Vec<Wanted<'a>>,
    /// The objects whose paths are the end of that one.
    pub(super) objects_at_path: Vec<u32>,
}

/// Those of a function's `namesakes` that it may take counts from, when its partner has none that ran.
fn lenders(mut namesakes: Vec<Found>, partner: Option<u32>, build: u32) -> Vec<Found> {
    namesakes.retain(|found| found.copy().shape.is_some());
    let is_own = |found: &Found| Some(found.copy().object) == partner;
    let has_own = namesakes.iter().any(is_own);
    // One copy that never ran says all that the others from its file would.
    let mut sources = HashSet::new();
    namesakes.retain(|found| !is_own(found));
    namesakes.sort_by_key(|found| !found.copy().ran_in(build));
    namesakes.retain(|found| {
        let is_first = sources.insert(found.version().source.clone());
        found.copy().ran_in(build) || (is_first && !has_own)
    });
    namesakes.truncate(MOST_COPIES);
    namesakes
}

impl<R: Read + Seek> IndexedBundle<R> {
    /// For each build, oldest first, the compilers of its objects.
    pub(crate) fn dialects(&self) -> Vec<Vec<Dialect>> {
        let builds = self.builds.iter();
        builds
            .map(|build| build.dialects.iter().filter_map(|stored| stored.read()).collect())
            .collect()
    }

    /// No unit's `sum_max` is much higher than this.
    pub(crate) fn highest_sum_max(&self) -> u64 {
        self.builds.iter().fold(0, |sum, build| sum.saturating_add(build.highest_sum_max))
    }

    pub(crate) fn look_up<'a>(
        &mut self,
        path: &'a [u8],
        object: &'a Object,
    ) -> Result<Lookup<'a>, Problem> {
        let mut lookup = Lookup {
            path,
            cwd: &object.notes().cwd,
            functions: Vec::new(),
            objects_at_path: Vec::new(),
        };
        for notes in &object.notes().functions {
            lookup.functions.push(Wanted { notes, packed: pack_function(notes, &[]) });
        }
        for slash in (0..path.len()).filter(|&index| path[index] == b'/') {
            let end = &path[slash + 1..];
            let number = self.objects.first_from(end, &mut self.input)?;
            if self.objects.key(number, &mut self.input)? == Some(end) {
                lookup.objects_at_path.push(number);
            }
        }
        Ok(lookup)
    }

    /// The unit's partner in that build, whole, and the namesakes of its functions in other objects.
    pub(crate) fn part(&mut self, unit: &Lookup<'_>, build: usize) -> Result<OldPart, Problem> {
        let stored = self.builds.get(build).ok_or_else(damaged)?;
        // Counters have 63 bits, so this leaves room for any number of them that a file can hold.
        let counts = stored.counts.min(1 << 96);
        let (training, build) = (Training { counts, runs: stored.most_runs }, build as u32);
        let partner = self.partner(unit, build)?;
        let own = partner.map(|number| self.functions_in(number, build)).transpose()?;
        let mut own_has_run = HashMap::<&[u8], bool>::new();
        for found in own.iter().flatten().filter(|found| found.copy().shape.is_some()) {
            *own_has_run.entry(found.symbol()).or_default() |= found.copy().ran_in(build);
        }
        let mut others = BTreeMap::<u32, Vec<Found>>::new();
        for Wanted { notes, .. } in &unit.functions {
            // The linker keeps one copy of an inline function, and only that one has counts.
            if own_has_run.get(&notes.name[..]).is_some_and(|&ran| ran || !notes.is_public()) {
                continue;
            }
            for found in lenders(self.namesakes(&notes.name, build)?, partner, build) {
                others.entry(found.copy().object).or_default().push(found);
            }
        }

        let mut part = Assembled::default();
        for (number, functions) in partner.zip(own).into_iter().chain(others) {
            let object = self.objects.get(number, &mut self.input)?;
            let compiled = object.value.in_build(build).ok_or_else(damaged)?;
            part.add(&object.key, compiled, &functions, Reading::ForUnit).ok_or_else(damaged)?;
        }
        let Assembled { catalog, profile } = part.checked()?;
        Ok(OldPart { catalog, profile, has_partner: partner.is_some(), training })
    }

    /// There are none if `build` lacks that object.
    pub(super) fn functions_in(&mut self, object: u32, build: u32) -> Result<Vec<Found>, Problem> {
        let object = self.objects.get(object, &mut self.input)?;
        let Some(compiled) = object.value.in_build(build) else { return Ok(Vec::new()) };
        self.functions_of(&object.value, compiled)
    }
}

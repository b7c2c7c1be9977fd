//! Reads the part of each build that bears on one unit.

use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Seek};
use std::sync::Arc;

use arcsum_format::{Dialect, FunctionNotes};
use arcsum_model::Problem;

use super::counts::Reading;
use super::damaged;
use super::graph::pack_function;
use super::pages::Record;
use super::read::{Assembled, Found, IndexedBundle};
use super::stored::{Function, Version};
use crate::carry::{OldPart, Training};
use crate::catalog::Object;

/// A header's static function can have run in every object. So many copies stand for them all.
const MOST_COPIES: usize = 16;

/// One function of the unit.
pub(super) struct Wanted<'a> {
    pub(super) notes: &'a FunctionNotes,
    pub(super) packed: Version,
    namesakes: Option<Arc<Record<Function>>>,
}

/// What the bundle's tables have under a unit's names.
pub(crate) struct Lookup<'a> {
    /// The whole path of its object, without the extension.
    pub(super) path: &'a [u8],
    /// Where it is compiled.
    pub(super) cwd: &'a [u8],
    pub(super) functions: Vec<Wanted<'a>>,
    /// The objects whose paths are the end of that one.
    pub(super) objects_at_path: Vec<u32>,
}

impl Wanted<'_> {
    fn copies_in(&self, build: u32) -> Result<Vec<Found>, Problem> {
        let Some(function) = &self.namesakes else { return Ok(Vec::new()) };
        let copies = function.value.copies.iter().enumerate();
        let in_build = copies.filter(|(_, copy)| copy.is_in(build));
        in_build.map(|(number, _)| Found::new(function, number)).collect()
    }

    /// Those of its `copies` outside the partner that it may take counts from.
    fn lenders(&self, copies: Vec<Found>, partner: Option<u32>, build: u32) -> Vec<Found> {
        let (own, mut others): (Vec<_>, Vec<_>) = copies
            .into_iter()
            .filter(|found| found.copy().shape.is_some())
            .partition(|found| Some(found.copy().object) == partner);
        let is_own_enough = |own: &Found| own.copy().ran_in(build) || !self.notes.is_public();
        if own.iter().any(is_own_enough) {
            return Vec::new();
        }
        // One copy that never ran says all that the others from its file would.
        let mut sources = HashSet::new();
        others.sort_by_key(|found| !found.copy().ran_in(build));
        others.retain(|found| {
            let is_first = sources.insert(found.version().source.clone());
            found.copy().ran_in(build) || (is_first && own.is_empty())
        });
        others.truncate(MOST_COPIES);
        others
    }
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
            let number = self.functions.find(&notes.name, &mut self.input)?;
            let namesakes = number.map(|number| self.functions.get(number, &mut self.input));
            let packed = pack_function(notes, &[]);
            lookup.functions.push(Wanted { notes, packed, namesakes: namesakes.transpose()? });
        }
        for slash in (0..path.len()).filter(|&index| path[index] == b'/') {
            lookup.objects_at_path.extend(self.objects.find(&path[slash + 1..], &mut self.input)?);
        }
        Ok(lookup)
    }

    /// The unit's partner in that build, whole, and the namesakes of its functions in other objects.
    pub(crate) fn part(&mut self, unit: &Lookup<'_>, build: usize) -> Result<OldPart, Problem> {
        let stored = self.builds.get(build).ok_or_else(damaged)?;
        // Counters have 63 bits, so this leaves room for any number of them that a file can hold.
        let counts = stored.counts.min(1 << 96);
        let (training, build) = (Training { counts, runs: stored.most_runs }, build as u32);
        let copies = unit.functions.iter().map(|wanted| wanted.copies_in(build));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let partner = self.partner(unit, build, &copies)?;
        let mut lenders = BTreeMap::<u32, Vec<Found>>::new();
        for (wanted, copies) in unit.functions.iter().zip(copies) {
            for found in wanted.lenders(copies, partner, build) {
                lenders.entry(found.copy().object).or_default().push(found);
            }
        }

        let mut part = Assembled::default();
        let lenders = lenders.into_iter().map(|(number, functions)| (number, Some(functions)));
        for (number, functions) in partner.map(|number| (number, None)).into_iter().chain(lenders) {
            let object = self.objects.get(number, &mut self.input)?;
            let compiled = object.value.in_build(build).ok_or_else(damaged)?;
            let functions = match functions {
                Some(functions) => functions,
                None => self.functions_of(&object.value, compiled)?,
            };
            part.add(&object.key, compiled, &functions, Reading::ForUnit).ok_or_else(damaged)?;
        }
        let Assembled { catalog, profile } = part.checked()?;
        Ok(OldPart { catalog, profile, has_partner: partner.is_some(), training })
    }
}

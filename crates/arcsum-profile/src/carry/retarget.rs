//! A pool's counts as a profile for the new build.

use std::collections::{BTreeMap, BTreeSet};

use arcsum_format::{CounterKind, Dialect, Header};
use arcsum_model::{PooledBuild, Problem, Warning, WarningCode, counted};

use super::gathered::{GatheredCounts, GatheredFunction, GatheredObject};
use super::options::CarryOptions;
use super::pool::Pool;
use crate::catalog::{Catalog, Object, ObjectId};
use crate::merge::{CarriedFunction, Entry, ObjectTotal, Profile, SummaryTotal};
use crate::names::demangle;
use crate::shape::Shape;
use crate::value_sites::ValueSites;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Retargeted {
    /// The profile is indexed by the objects of the new catalog.
    pub profile: Profile,
    pub without_value_profiles: bool,
    /// Some object has a profile for only part of its functions.
    pub has_gaps: bool,
    /// Some site's total may differ from the count of its block.
    pub has_unsure_sites: bool,
    /// The objects whose data is not what runs of the new build could have written.
    pub estimated: BTreeSet<ObjectId>,
    /// For each of those, the idents of its functions whose counts are inferred.
    pub(crate) inferred: BTreeMap<ObjectId, Vec<u32>>,
    pub warnings: Vec<Warning>,
}

/// Rewrites a profile for `new`, without inference. `shape_of` gives what the new build's own uploads have shown.
pub fn retarget<'s>(
    old: &[Entry<'_>],
    new: &Catalog,
    shape_of: impl Fn(ObjectId) -> Option<&'s Shape>,
    same_source: bool,
) -> Result<Retargeted, Problem> {
    let sites_of = |id| ValueSites::of_shape(shape_of(id)?, new.get(id)?.1.notes());
    let mut pool =
        Pool::with_sites(new, sites_of, CarryOptions { same_source, ..CarryOptions::default() });
    pool.add(old, PooledBuild::default()).map(|()| pool.retargeted())
}

/// The whole number nearest to `whole` over `part`, and at least 1.
fn nearest_multiple(whole: u128, part: u128) -> u64 {
    let times = (whole + part / 2).checked_div(part).unwrap_or(1);
    times.max(1).try_into().unwrap_or(u64::MAX)
}

/// What one object adds to the result.
#[derive(Default)]
struct Findings {
    is_estimated: bool,
    has_gaps: bool,
    has_unsure_sites: bool,
    has_unknown_sites: bool,
    /// The numbers of the functions whose counts were multiplied.
    multiplied: Vec<usize>,
    inferred_idents: Vec<u32>,
}

impl Pool<'_> {
    /// Whether function `number` of `object` gets a record.
    pub(super) fn has_profile(&self, object: &GatheredObject, number: usize) -> bool {
        let Some(GatheredFunction { sum: Some(sum), training, .. }) =
            object.counts().functions.get(number)
        else {
            return false;
        };
        // A few thinly trained builds are no evidence that a function is cold, so GCC had better guess.
        let is_too_thin = !sum.ran() && 2 * training < self.training.counts;
        let is_emitted = object.sites.as_ref().is_none_or(|sites| sites.sizes()[number].is_some());
        is_emitted && !is_too_thin
    }

    pub fn retargeted(&self) -> Retargeted {
        let mut result = Retargeted {
            warnings: self.losses.warnings(self.options.infers),
            ..Retargeted::default()
        };
        let (mut multiplied, mut unknown) = (Vec::new(), Vec::new());
        for ((id, path, object), gathered) in self.new.iter().zip(&self.objects) {
            let mut found = Findings::default();
            let Some(total) = self.total_of(object, gathered, &mut found) else { continue };
            result.profile.set(id, total);
            result.has_gaps |= found.has_gaps;
            result.has_unsure_sites |= found.has_unsure_sites;
            result.estimated.extend(
                (found.is_estimated || found.has_gaps || found.has_unknown_sites).then_some(id),
            );
            result.inferred.insert(id, found.inferred_idents);
            unknown.extend(found.has_unknown_sites.then_some(path));
            multiplied.extend(found.multiplied.iter().map(|&n| &object.notes().functions[n].name));
        }
        if let Some(first) = multiplied.first().map(|symbol| demangle(symbol)) {
            let detail = format!(
                "only some of the builds have counts for {}, such as {first}, so those were multiplied to stand for all the training",
                counted(multiplied.len(), "function")
            );
            result.warnings.push(Warning::new(WarningCode::CountsScaled, detail));
        }
        if let Some(first) = unknown.first() {
            let remedy = match self.options.same_source {
                true => "--same-source was given, but some functions or the compiler have changed",
                false => {
                    "To keep them, have the instrumented object files beside the notes when you register or name a directory (for -flto, with lto-dump installed), or upload one run of the new build, or give --same-source"
                }
            };
            let detail = format!(
                "the flags turn value profiles off: the value sites of {} are not known, such as {first}, and old ones crash GCC on an edited function. {remedy}",
                counted(unknown.len(), "object")
            );
            result.without_value_profiles = true;
            result.warnings.push(Warning::new(WarningCode::ValueProfilesOff, detail));
        }
        result
    }

    fn total_of(
        &self,
        object: &Object,
        gathered: &GatheredObject,
        found: &mut Findings,
    ) -> Option<ObjectTotal> {
        let (notes, counts) = (object.notes(), gathered.counts());
        let mut summary = SummaryTotal::default();
        summary.join(&counts.summary, self.multiplier(counts.training));
        let mut functions = Vec::new();
        for (number, (function, own)) in notes.functions.iter().zip(&counts.functions).enumerate() {
            let known = gathered.sites.as_ref().map(|sites| sites.sizes()[number]);
            let Some(mut sum) = own.sum.clone().filter(|_| self.has_profile(gathered, number))
            else {
                // The old data may lack a function only because the compiler did not emit it.
                found.has_gaps |= own.sum.is_some()
                    || !own.has_unchanged_version
                    || known.is_some_and(|sites| sites.is_some());
                found.is_estimated |= known.is_none();
                continue;
            };
            // No counter of a real run passes `sum_max`, against which GCC judges what is hot.
            let most = summary.sum_max.checked_div(sum.highest_arc()).unwrap_or(1).max(1);
            let mut times = self.multiplier(own.training).min(most);
            // What runs once in a run does not run more often in a longer one.
            if sum.highest_arc() <= own.runs {
                times = times.min(nearest_multiple(self.training.runs.into(), own.runs.into()));
            }
            let for_missing_values = nearest_multiple(own.counts, own.counts_with_values);
            sum.multiply(times, times.saturating_mul(for_missing_values));
            let sites = known.flatten().or(own.sites).unwrap_or_default();
            let has_sites = sites != [0; 6];
            let is_trusted =
                !own.has_other_sites && (self.is_same_source(counts) || !own.may_be_edited);
            let lacks_values = has_sites && own.counts_with_values < own.counts;
            found.multiplied.extend((times > 1).then_some(number));
            // If a rename was mistaken, the counts of callers and callees disagree, as at a gap.
            found.has_gaps |= own.renamed_from.is_some();
            found.inferred_idents.extend(own.is_inferred.then_some(function.id.ident));
            found.is_estimated |= own.is_inferred || times > 1 || lacks_values;
            found.has_unknown_sites |= known.is_none() && !is_trusted && counts.has_values;
            found.has_unsure_sites |= lacks_values || (has_sites && sum.ran() && !is_trusted);
            let arcs = function.implied_counters(CounterKind::Arcs)?;
            functions.push(CarriedFunction { id: function.id, arcs, sites, sum });
        }
        let dialect = Dialect { order: counts.order?, ..notes.dialect };
        let header = Header { dialect, stamp: notes.stamp, checksum: 0 };
        let mut total = (!functions.is_empty())
            .then(|| ObjectTotal::of_carried(header, summary, counts.has_values, functions))?;
        total.saturated |= counts.is_saturated;
        Some(total)
    }

    /// Whether the user has promised that the source is unchanged, and nothing speaks against it.
    fn is_same_source(&self, counts: &GatheredCounts) -> bool {
        self.options.same_source
            && !self.losses.has_changed_functions()
            && !counts.has_other_compiler
    }

    /// The factor by which counts from builds with so much `training` stand for all the builds.
    fn multiplier(&self, training: u128) -> u64 {
        if self.options.is_for_gcov { 1 } else { nearest_multiple(self.training.counts, training) }
    }
}

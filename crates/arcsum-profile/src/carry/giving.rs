//! Adds one old build's counts to what the new one has gathered.

use std::borrow::Cow;
use std::collections::HashMap;

use arcsum_format::{CounterKind, FunctionNotes};

use super::gathered::{GatheredCounts, GatheredFunction};
use super::matching::Match;
use super::options::CarryOptions;
use super::pool::Training;
use super::side::Place;
use crate::bundle::OF_STATIC_FUNCTION;
use crate::catalog::Object;
use crate::flow::{has_same_tree, recount};
use crate::functions::RanElsewhere;
use crate::infer::{FunctionOf, infer};
use crate::merge::{Entry, FunctionTotal};
use crate::validate::SEEDED_STAMP;
use crate::value_sites::{SiteSizes, ValueSites, site_sizes};

/// What became of an old function's counts. If it has several successors, the best holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Gone,
    Changed,
    Inferred,
    Matched,
}

pub(super) struct Giver<'a> {
    old: &'a [Entry<'a>],
    options: CarryOptions,
    /// Like `fates`, this is indexed by old object and then by function.
    totals: Vec<Vec<Option<FunctionTotal<'a>>>>,
    pub(super) fates: Vec<Vec<Fate>>,
    training: Training,
    elsewhere: RanElsewhere<'a>,
    /// Maps old idents to new ones, for the targets of indirect calls.
    idents: HashMap<i64, i64>,
}

/// One of the new build's objects.
#[derive(Clone, Copy)]
pub(super) struct Receiver<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) object: &'a Object,
    pub(super) sites: Option<&'a ValueSites>,
}

impl<'a> Giver<'a> {
    pub(super) fn new(
        old: &'a [Entry<'a>],
        new: &[Entry<'_>],
        matches: &[Vec<Match>],
        training: Training,
        options: CarryOptions,
    ) -> Self {
        let mut giver = Self {
            old,
            options,
            totals: old.iter().map(|entry| entry.function_totals().collect()).collect(),
            fates: old.iter().map(|entry| vec![Fate::Gone; entry.functions().len()]).collect(),
            training,
            elsewhere: RanElsewhere::among(old),
            idents: HashMap::new(),
        };
        for (entry, matches) in new.iter().zip(matches) {
            giver.idents.extend(giver.idents_in(entry, matches));
        }
        giver
    }

    fn idents_in(&self, new: &Entry<'_>, matches: &[Match]) -> HashMap<i64, i64> {
        let mut idents = HashMap::new();
        for (function, found) in new.functions().iter().zip(matches) {
            for &old in found.donors.iter().chain(&found.twin) {
                let (before, now) = (self.notes(old).id.ident.into(), function.id.ident.into());
                idents.insert(before, now);
                if !self.notes(old).is_public() {
                    idents.insert(before | OF_STATIC_FUNCTION, now);
                }
            }
        }
        idents
    }

    pub(super) fn notes(&self, place: Place) -> &'a FunctionNotes {
        &self.old[place.object].functions()[place.function]
    }

    pub(super) fn total(&self, place: Place) -> Option<FunctionTotal<'a>> {
        self.totals[place.object][place.function].filter(|total| total.arcs().is_some())
    }

    /// Adds to `gathered` the counts of the old functions that `donors_of` picks from each match.
    pub(super) fn give(
        &mut self,
        to: Receiver<'_>,
        matches: &[Match],
        donors_of: impl Fn(&Match) -> &[Place],
        gathered: &mut GatheredCounts,
    ) {
        if matches.iter().all(|found| donors_of(found).is_empty()) {
            return;
        }
        gathered.functions.resize_with(matches.len(), GatheredFunction::default);
        // Idents are hashes and can collide; the caller's own object is the likelier home.
        let nearby = self.idents_in(&to.entry, matches);
        let mut givers = Vec::new();
        for (number, (found, function)) in matches.iter().zip(&mut gathered.functions).enumerate() {
            let mut is_known = false;
            for &donor in donors_of(found) {
                let fate = self.give_function(donor, to, number, &nearby, function);
                let best = &mut self.fates[donor.object][donor.function];
                *best = fate.max(*best);
                // A function that never ran probably still does not after an edit, so that is known
                // too.
                is_known |= fate >= Fate::Inferred
                    || self.total(donor).is_some_and(|total| total.exact_counts() == 0);
                givers.extend((fate >= Fate::Inferred).then_some(donor.object));
            }
            if is_known {
                function.training += self.training.counts;
                function.runs = function.runs.saturating_add(self.training.runs);
            }
        }
        givers.dedup();
        gathered.training += if givers.is_empty() { 0 } else { self.training.counts };
        // The objects of one program have one summary, so it counts once.
        let with_data = givers.iter().filter_map(|&object| self.old[object].total);
        let Some(total) = with_data.clone().max_by_key(|total| (total.sum_max(), total.runs()))
        else {
            return;
        };
        gathered.summary.join(&total.summary, 1);
        gathered.order = Some(total.header.dialect.order);
        for total in with_data {
            gathered.has_values |= total.kinds.contains(&CounterKind::TimeProfiler);
            gathered.is_saturated |= total.saturated;
            gathered.has_other_compiler |= total.header.dialect.version.number().0
                != to.object.notes().dialect.version.number().0;
        }
    }

    fn give_function(
        &self,
        donor: Place,
        to: Receiver<'_>,
        number: usize,
        nearby: &HashMap<i64, i64>,
        gathered: &mut GatheredFunction,
    ) -> Fate {
        let (old, new, total) =
            (self.notes(donor), &to.object.notes().functions[number], self.total(donor));
        let Some(old_object) = self.old[donor.object].object else { return Fate::Gone };
        let counters = total.map_or(&[][..], |total| total.counters(CounterKind::Arcs));
        let counts = total.map_or(0, FunctionTotal::exact_counts);
        gathered.offered += counts;
        if old.name != new.name {
            gathered.renamed_from = Some(old.name.clone());
        }
        let (arcs, fate) = match recount(counters, old, new) {
            Some(arcs) => (arcs, Fate::Matched),
            None => {
                gathered.has_changed_version = true;
                let may_infer = self.options.infers
                    && counts > 0
                    && old_object.notes().dialect.has_balanced_flow();
                let old = FunctionOf { object: old_object, number: donor.function };
                let new = FunctionOf { object: to.object, number };
                let Some(arcs) = may_infer.then(|| infer(counters, old, new)).flatten() else {
                    return Fate::Changed;
                };
                (Cow::Owned(arcs), Fate::Inferred)
            }
        };
        gathered.has_unchanged_version |= fate == Fate::Matched;
        gathered.is_inferred |= fate == Fate::Inferred;
        let Some(total) = total else { return fate };

        let is_in_place = self.old[donor.object].path == to.entry.path
            && old_object.notes().dialect == to.object.notes().dialect;
        gathered.needs_rewriting |= !(is_in_place && old.id == new.id && has_same_tree(old, new));
        gathered.ran_elsewhere |= self.elsewhere.contains(old);
        // A seeded stamp does not change when the source does.
        gathered.may_be_edited |= old_object.fingerprint() != to.object.fingerprint()
            || old_object.notes().stamp == SEEDED_STAMP;
        gathered.counts += counts;
        let known: Option<SiteSizes> =
            to.sites.and_then(|sites| sites.sizes()[number]).or(gathered.sites);
        let sum = gathered.sum.get_or_insert_default();
        sum.add_arcs(&arcs, total);
        let has_values = total.record(CounterKind::TimeProfiler).is_some();
        let has_known_sites = known.is_none_or(|known| known == site_sizes(total));
        gathered.has_other_sites |= has_values && !has_known_sites;
        if fate == Fate::Matched && has_values && has_known_sites {
            let callee =
                |ident| *nearby.get(&ident).or_else(|| self.idents.get(&ident)).unwrap_or(&ident);
            sum.add_values(total, to.object.notes().dialect.site_layout(), callee);
            gathered.sites = Some(site_sizes(total));
            gathered.counts_with_values += counts;
        }
        fate
    }
}

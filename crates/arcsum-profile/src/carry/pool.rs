//! Carries any number of old builds onto one new one, and adds them up.

use std::sync::Arc;

use arcsum_format::Dialect;
use arcsum_model::{Code, PooledBuild, Problem};

use super::gathered::{GatheredCounts, GatheredObject};
use super::giving::{Fate, Giver, Receiver};
use super::losses::Losses;
use super::matching::{Scope, match_functions};
use super::options::CarryOptions;
use super::side::Place;
use crate::catalog::{Catalog, ObjectId};
use crate::functions::{counts_of, share};
use crate::merge::{Entry, FunctionTotal, Profile};
use crate::value_sites::ValueSites;

/// Old builds go in one at a time, oldest first, so the caller need hold only one in memory.
pub struct Pool<'a> {
    pub(super) new: &'a Catalog,
    pub(super) options: CarryOptions,
    pub(super) objects: Vec<GatheredObject>,
    pub(super) losses: Losses,
    pub(super) training: Training,
    /// The old builds, each with the counts that it gave.
    builds: Vec<(PooledBuild, u128)>,
}

/// How much some builds were trained, in all their objects.
#[derive(Clone, Copy, Default)]
pub(crate) struct Training {
    pub(crate) counts: u128,
    pub(crate) runs: u64,
}

/// The part of an old build that bears on one unit.
pub(crate) struct OldPart {
    pub(crate) catalog: Catalog,
    pub(crate) profile: Profile,
    /// Its first object is the one that the unit was.
    pub(crate) has_partner: bool,
    pub(crate) training: Training,
}

fn counter_rules(dialect: Dialect) -> impl PartialEq {
    (dialect.producer, dialect.site_layout(), dialect.has_object_summary())
}

impl Catalog {
    /// Fails if no compiler of this build writes counters that those of `new` can use.
    pub fn check_carries_to(&self, new: &Self) -> Result<(), Problem> {
        check_compilers(self.iter().map(|(_, _, object)| object.notes().dialect).collect(), new)
    }
}

pub(super) fn check_compilers(mut olds: Vec<Dialect>, new: &Catalog) -> Result<(), Problem> {
    olds.dedup();
    let fits = |to: Dialect| olds.iter().any(|&from| counter_rules(from) == counter_rules(to));
    let Some(((_, path, object), from)) = new.iter().next().zip(olds.first()) else {
        return Ok(());
    };
    if new.iter().any(|(_, _, object)| fits(object.notes().dialect)) {
        return Ok(());
    }
    let detail = format!(
        "{path} is from {}, whose counters differ from those of the profile's {from}",
        object.notes().dialect
    );
    Err(Problem::new(Code::VersionMismatch, detail, "train a new profile with that compiler"))
}

impl<'a> Pool<'a> {
    /// `own` is what the new build's uploads have given. It shows the value sites that its catalog lacks.
    pub fn new(new: &'a Catalog, own: &Profile, options: CarryOptions) -> Self {
        let of_data = |id| ValueSites::of_total(own.get(id)?, new.get(id)?.1.notes());
        Self::with_sites(new, of_data, options)
    }

    pub(super) fn with_sites(
        new: &'a Catalog,
        sites_of: impl Fn(ObjectId) -> Option<ValueSites>,
        options: CarryOptions,
    ) -> Self {
        let object = |id| GatheredObject {
            sites: new.value_sites(id).cloned().or_else(|| sites_of(id).map(Arc::new)),
            own: GatheredCounts::default(),
            of_twins: GatheredCounts::default(),
        };
        let objects = new.iter().map(|(id, ..)| object(id)).collect();
        Self {
            new,
            options,
            objects,
            losses: Losses::default(),
            training: Training::default(),
            builds: Vec::new(),
        }
    }

    /// Adds an old build, which `build` describes in the results. This fails only for another kind
    /// of compiler, and then leaves the pool as it was.
    pub fn add(&mut self, old: &[Entry<'_>], build: PooledBuild) -> Result<(), Problem> {
        check_compilers(old.iter().filter_map(Entry::dialect).collect(), self.new)?;
        let runs = old.iter().filter_map(|entry| Some(entry.total?.runs())).max().unwrap_or(0);
        let given = self.take(old, Scope::WholeBuilds, Training { counts: counts_of(old), runs });
        self.builds.push((build, given));
        Ok(())
    }

    /// The new build must be that one unit.
    pub(super) fn add_part(&mut self, part: &OldPart) {
        let scope = Scope::LoneUnit { has_partner: part.has_partner };
        self.take(&part.profile.entries(&part.catalog), scope, part.training);
    }

    /// Returns the counts that `old` gave.
    fn take(&mut self, old: &[Entry<'_>], scope: Scope, training: Training) -> u128 {
        let no_data = Profile::default();
        let new = no_data.entries(self.new);
        let mut matches = match_functions(old, &new, scope, self.options);
        for (entry, matches) in new.iter().zip(&mut matches) {
            let fits = |place: &Place| {
                old[place.object].dialect().map(counter_rules) == entry.dialect().map(counter_rules)
            };
            for found in matches {
                found.donors.retain(fits);
                found.twin = found.twin.filter(fits);
            }
        }
        let mut giver = Giver::new(old, &new, &matches, training, self.options);
        for ((&entry, matches), gathered) in new.iter().zip(&matches).zip(&mut self.objects) {
            let Some(object) = entry.object else { continue };
            let to = Receiver { entry, object, sites: gathered.sites.as_deref() };
            giver.give(to, matches, |found| &found.donors, &mut gathered.own);
            giver.give(to, matches, |found| found.twin.as_slice(), &mut gathered.of_twins);
        }
        self.training.counts += training.counts;
        self.training.runs = self.training.runs.saturating_add(training.runs);
        let mut given = 0;
        for (object, fates) in giver.fates.iter().enumerate() {
            for (function, &fate) in fates.iter().enumerate() {
                let place = Place { object, function };
                let counts = giver.total(place).map_or(0, FunctionTotal::exact_counts);
                self.losses.count(fate, counts, giver.notes(place));
                given += if fate >= Fate::Inferred { counts } else { 0 };
            }
        }
        given
    }

    /// The share of the old counts that apply as they were measured.
    pub fn matched_share(&self) -> f64 {
        self.losses.matched_share()
    }

    pub fn inferred_share(&self) -> f64 {
        self.losses.inferred_share()
    }

    /// The old builds, oldest first, each with its share of the counts.
    pub fn builds(&self) -> Vec<PooledBuild> {
        share_out(&self.builds)
    }
}

/// The builds, each with its share of all their counts.
pub fn share_out(builds: &[(PooledBuild, u128)]) -> Vec<PooledBuild> {
    let whole = builds.iter().map(|(_, counts)| counts).sum();
    let with_share = |(build, counts): &(PooledBuild, u128)| {
        let mut build = build.clone();
        build.share = share(*counts, whole);
        build
    };
    builds.iter().map(with_share).collect()
}

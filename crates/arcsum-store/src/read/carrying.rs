//! The counts of one build or of many, carried to another compilation.

use std::sync::Arc;

use arcsum_api::{BuildAt, BuildName, CheckReport, File, ProfileInfo, ProfileParams, Selection};
use arcsum_profile::{CarryOptions, Catalog, Pool, Profile};

use super::donors::{ChosenDonors, Donors, choose};
use super::labels::UnseenLabels;
use crate::budget::{BuildBudget, Reservation};
use crate::build::{Build, COPIES_OF_TEXT, LoadedBuilds, View, memory_for_names};
use crate::error::{Result, bad_request};
use crate::index::reserve_to_parse_notes;

/// The compilation that a profile is meant for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    Build(&'a BuildName),
    Notes(&'a [File]),
}

pub(crate) struct Carrying<'a> {
    builds: &'a LoadedBuilds,
    params: &'a ProfileParams,
    is_pool: bool,
    chosen: ChosenDonors,
    pub(super) catalog: Arc<Catalog>,
    /// The target's view, if the target is a build.
    view: Option<Arc<View>>,
    pub(super) prefix_path: Option<String>,
    pub(super) budget: BuildBudget,
    /// The target's catalog counts in the budget as a part of its build, or else by itself.
    _target: Option<Arc<Build>>,
    _catalog_memory: Reservation,
}

pub(super) struct Pooled<'a> {
    pub(super) pool: Pool<'a>,
    /// The information about the profile that needs no rendering.
    pub(super) info: ProfileInfo,
    pub(super) _memory: Reservation,
}

impl<'a> Carrying<'a> {
    pub(crate) fn new(
        builds: &'a LoadedBuilds,
        donors: Donors<'_>,
        params: &'a ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<Self> {
        let budget = builds.budget.of_build(donors.only_build());
        let (mut view, mut prefix_path, mut _target) = (None, None, None);
        let mut _catalog_memory = budget.empty();
        let catalog = match (&params.target, notes) {
            (Some(_), Some(_)) => {
                return Err(bad_request("give either for= or a body of notes, not both"));
            }
            (None, None) => {
                return Err(bad_request(
                    "name the new build with ?for=PROJECT/NAME, or POST its notes",
                ));
            }
            (None, Some(files)) => {
                _catalog_memory = reserve_to_parse_notes(files, &budget)?;
                let catalog = Catalog::from_files(files)?.0;
                _catalog_memory.set(catalog.memory());
                Arc::new(catalog)
            }
            (Some(name), None) => builds.with(name, |build| {
                let mut selection = Selection::default();
                selection.at = params.target_position;
                let catalog = view.insert(build.view(&selection)?).catalog.clone();
                prefix_path.clone_from(&build.index.read().history.prefix_path);
                _target = Some(build.clone());
                Ok(catalog)
            })?,
        };
        let chosen =
            choose(builds, donors, &params.pool, &params.selection, Some(catalog.clone()))?;
        let is_pool = donors.only_build().is_none();
        Ok(Self {
            builds,
            params,
            is_pool,
            chosen,
            catalog,
            view,
            prefix_path,
            budget,
            _target,
            _catalog_memory,
        })
    }

    /// The target's view, if its own uploads may be used to learn its value sites. A pull at a
    /// position must not change as those come, so it uses them only if the target has a position too.
    fn trained_target(&self) -> Option<&View> {
        self.view
            .as_deref()
            .filter(|_| self.params.selection.at.is_none() || self.params.target_position.is_some())
    }

    pub(super) fn pool(&self) -> Result<Pooled<'_>> {
        // At worst, with tiny functions, a pool takes three quarters as much memory as the notes.
        let memory = self.builds.reserve(&self.budget, self.catalog.memory())?;
        let mut options = CarryOptions::default();
        options.is_for_gcov = self.params.with_notes;
        options.infers = !self.params.no_infer && !options.is_for_gcov;
        options.same_source = self.params.same_source;
        let untrained = Profile::default();
        let own = self.trained_target().map_or(&untrained, |view| &view.totals().profile);
        let mut pool = Pool::new(&self.catalog, own, options);
        let mut info =
            ProfileInfo { warnings: self.chosen.warnings.clone(), ..ProfileInfo::default() };
        let mut unseen = UnseenLabels::new(&self.params.selection, &self.params.expect);
        for donor in &self.chosen.donors {
            donor.with_view(self.builds, |_, view| {
                unseen.look_in(self.builds, &donor.name, view)?;
                let _matching = self.budget.reserve(view.catalog.memory() / 2)?;
                pool.add(
                    &view.whole_profile()?.entries(&view.catalog),
                    view.as_pooled(&donor.name),
                )?;
                donor.add_to(&mut info, view, self.is_pool);
                Ok(())
            })?;
        }
        info.warnings.extend(unseen.into_warnings()?);
        info.builds = pool.builds();
        (info.matched_share, info.inferred_share) =
            (Some(pool.matched_share()), Some(pool.inferred_share()));
        info.pinned = Some(self.pinned().to_query().to_string());
        Ok(Pooled { pool, info, _memory: memory })
    }

    pub(super) fn has_races(&self) -> bool {
        self.chosen.donors.iter().any(|donor| donor.has_races)
    }

    fn pinned(&self) -> ProfileParams {
        let mut pinned = ProfileParams::default();
        (pinned.no_infer, pinned.same_source) = (self.params.no_infer, self.params.same_source);
        pinned.target.clone_from(&self.params.target);
        pinned.target_position = self.trained_target().map(|view| view.position());
        for donor in &self.chosen.donors {
            pinned.selection.clone_from(&donor.selection);
            if self.is_pool {
                pinned.pool.from.push(BuildAt::new(donor.name.clone(), pinned.selection.at.take()));
            }
        }
        pinned
    }

    pub(crate) fn check(&self) -> Result<CheckReport> {
        let Pooled { pool, info, _memory } = self.pool()?;
        let needed = self.catalog.memory() / 2
            + memory_for_names(&self.catalog, usize::MAX)
            + COPIES_OF_TEXT * pool.bytes_of_old_names();
        let _reporting = self.builds.reserve(&self.budget, needed)?;
        let mut report = pool.report();
        report.warnings.splice(..0, info.warnings);
        Ok(report)
    }

    pub(super) fn target_build(&self) -> Option<(&BuildName, &Arc<View>)> {
        self.params.target.as_ref().zip(self.view.as_ref())
    }
}

//! The profile at one position, for readers. The lists and files made from it are cached with it.

use std::sync::{Arc, OnceLock};

use arcsum_api::{
    BalanceWeight, BuildName, BuildSummary, ConvergencePoint, FunctionInfo, ObjectInfo,
    PooledBuild, ProfileInfo, Selection, Timestamp, Warning, WarningCode,
};
use arcsum_profile::{Catalog, Entry, ObjectTotal, Profile, RenderOptions, render, thin_training};
use parking_lot::Mutex;

use super::doubled::Doubled;
use super::files::CachedDownloads;
use super::rows::{FEW_ROWS, Row, memory_for_names};
use crate::budget::{BuildBudget, Reservation};
use crate::error::Result;
use crate::fault::Fault;
use crate::fold::{Filter, FinishedTotals, Statistics, Totals};
use crate::index::History;

pub(crate) struct View {
    /// The selection has no `at`, since the totals have the position.
    pub(crate) selection: Selection,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) doubled: Doubled,
    balance: Vec<BalanceWeight>,
    warnings: Vec<Warning>,
    pub(crate) downloads: CachedDownloads,
    pub(crate) budget: BuildBudget,
    finished: FinishedTotals,
    whole_profile: OnceLock<Result<Profile>>,
    lists: Lists,
    memory: Mutex<Reservation>,
}

/// An overview needs only the hottest functions and the objects without data, which cost far less.
#[derive(Default)]
struct Lists {
    convergence: OnceLock<Vec<ConvergencePoint>>,
    faults: OnceLock<Vec<Warning>>,
    hottest_functions: OnceLock<Vec<FunctionInfo>>,
    all_functions: OnceLock<Vec<FunctionInfo>>,
    objects_without_data: OnceLock<Vec<ObjectInfo>>,
    all_objects: OnceLock<Vec<ObjectInfo>>,
}

impl View {
    pub(super) fn new(
        finished: FinishedTotals,
        catalog: Arc<Catalog>,
        filter: &Filter,
        doubled: Doubled,
        memory: Reservation,
    ) -> Self {
        Self {
            selection: filter.selection.clone(),
            catalog,
            doubled,
            balance: filter.balance(),
            warnings: filter.warnings.clone(),
            downloads: CachedDownloads::default(),
            budget: memory.budget().clone(),
            finished,
            whole_profile: OnceLock::new(),
            lists: Lists::default(),
            memory: Mutex::new(memory),
        }
    }

    /// The profile in these may lack top-N counters, which [`Self::whole_profile`] adds.
    pub(crate) fn totals(&self) -> &Totals {
        &self.finished.totals
    }

    pub(crate) fn position(&self) -> u64 {
        self.totals().position
    }

    pub(crate) fn statistics(&self) -> &Statistics {
        &self.totals().statistics
    }

    pub(crate) fn as_pooled(&self, name: &BuildName) -> PooledBuild {
        PooledBuild::new(name.to_string(), self.position(), self.statistics().all.runs)
    }

    /// The profile may lack top-N counters, as in [`Self::totals`].
    pub(crate) fn entries(&self) -> Vec<Entry<'_>> {
        self.totals().profile.entries(&self.catalog)
    }

    pub(crate) fn whole_profile(&self) -> Result<&Profile> {
        self.whole_profile
            .get_or_init(|| self.finished.whole_profile())
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Reserves memory for a row for each function, which takes about as much as the notes.
    pub(crate) fn reserve_for_rows(&self) -> Result<Reservation> {
        self.budget.reserve(self.catalog.memory())
    }

    /// Reserves memory for the names in up to `most` rows of functions, and for their JSON.
    pub(crate) fn reserve_for_names(&self, most: usize) -> Result<Reservation> {
        self.budget.reserve(memory_for_names(&self.catalog, most))
    }

    /// Makes `list` unless it is cached, and adds its size to the view's reservation.
    fn cached_list<'a, T: Row>(
        &self,
        list: &'a OnceLock<Vec<T>>,
        make: impl FnOnce() -> Vec<T>,
    ) -> Result<&'a [T]> {
        let _making = list.get().is_none().then(|| self.reserve_for_rows()).transpose()?;
        Ok(list.get_or_init(|| {
            let mut rows = make();
            rows.shrink_to_fit();
            self.memory.lock().charge(rows.iter().map(Row::memory).sum());
            rows
        }))
    }

    pub(crate) fn is_for_coverage(&self) -> bool {
        self.totals().profile.is_for_coverage()
    }

    /// The position of an upload that would steer the compiler alone, and the warning about it.
    pub(crate) fn dominant(&self) -> Option<(u64, Warning)> {
        // Balanced values weigh alike, so no upload of one outweighs the rest.
        self.totals().dominant().filter(|_| self.balance.len() < 2 && !self.is_for_coverage())
    }

    pub(crate) fn faults_of_uploads(&self) -> Vec<Fault> {
        Fault::of_uploads(self.statistics(), self.doubled.within.len() as u64, self.dominant())
    }

    pub(super) fn summary(&self, build: BuildName, history: &History) -> BuildSummary {
        let statistics = self.statistics();
        BuildSummary {
            build,
            position: self.position(),
            uploads: statistics.all.uploads,
            runs: statistics.all.runs,
            objects: self.catalog.len() as u64,
            objects_with_data: self.totals().profile.objects_with_data() as u64,
            objects_without_functions: self.objects_needing_no_data() as u64,
            labels: history.labels.clone(),
            registered: Some(Timestamp::from_nanos(history.registered)),
            last_upload: statistics.last_upload.map(Timestamp::from_nanos),
            warnings: self.faults_of_uploads().iter().map(Fault::warning).collect(),
        }
    }

    /// The information about the profile that needs no rendering.
    pub(crate) fn info(&self, name: &BuildName) -> ProfileInfo {
        let (position, all) = (self.position(), &self.statistics().all);
        let mut warnings = self.warnings.clone();
        let faults = self.faults_of_uploads();
        warnings
            .extend(faults.iter().filter(|fault| fault.goes_with_downloads()).map(Fault::warning));
        if all.uploads == 0 {
            let detail = format!(
                "{name} has no upload that counts and is selected, so the profile is empty"
            );
            warnings.push(Warning::new(WarningCode::NoUploads, detail));
        }
        ProfileInfo {
            position,
            uploads: all.uploads,
            runs: all.runs,
            warnings,
            balance: self.balance.clone(),
            builds: vec![self.as_pooled(name)],
            ..ProfileInfo::default()
        }
    }

    /// Warnings that the profile is unfit for the compiler, or too thin.
    pub(crate) fn faults(&self) -> &[Warning] {
        self.lists.faults.get_or_init(|| {
            use WarningCode::{
                CounterSaturated, MisplacedFunctions, NotForProfileUse, ObjectsWithoutData,
            };
            let (entries, mut options) = (self.entries(), RenderOptions::default());
            options.without_files = true;
            let mut warnings = render(&entries, &options).warnings;
            warnings.retain(|warning| {
                matches!(
                    warning.code,
                    CounterSaturated | MisplacedFunctions | NotForProfileUse | ObjectsWithoutData
                )
            });
            warnings.extend(thin_training(&entries));
            warnings
        })
    }

    /// The hottest functions first. There are at least `needed`, unless the build has fewer.
    pub(crate) fn functions(&self, needed: usize) -> Result<&[FunctionInfo]> {
        let (list, limit) = if needed <= FEW_ROWS {
            (&self.lists.hottest_functions, FEW_ROWS)
        } else {
            (&self.lists.all_functions, usize::MAX)
        };
        let _naming = list.get().is_none().then(|| self.reserve_for_names(limit)).transpose()?;
        self.cached_list(list, || arcsum_profile::functions(&self.entries(), limit))
    }

    pub(crate) fn convergence(&self) -> &[ConvergencePoint] {
        self.lists.convergence.get_or_init(|| {
            let Totals { profile, milestones, statistics, .. } = self.totals();
            let all = statistics.all.uploads;
            let early = (0..63).map(|power| 1 << power).zip(milestones.iter().map(Arc::as_ref));
            let late = self.finished.late_milestones.iter().map(|(uploads, it)| (*uploads, it));
            let (uploads, milestones): (Vec<u64>, Vec<_>) =
                early.chain(late).filter(|(uploads, _)| *uploads < all).unzip();
            let points = uploads.into_iter().zip(profile.overlaps(milestones.into_iter()));
            let points = points.chain((all > 0).then_some((all, 1.0)));
            points.map(|(uploads, overlap)| ConvergencePoint { uploads, overlap }).collect()
        })
    }

    /// Counts the objects that have no data, and leave no gap in the profile by that.
    fn objects_needing_no_data(&self) -> usize {
        let without_data =
            self.catalog.iter().filter(|(id, ..)| self.totals().profile.get(*id).is_none());
        without_data.filter(|(_, path, object)| !object.needs_data(path)).count()
    }

    /// The objects by path. `only_without_data` lists those that need data and have none.
    pub(crate) fn objects(&self, only_without_data: bool) -> Result<&[ObjectInfo]> {
        let list = if only_without_data {
            &self.lists.objects_without_data
        } else {
            &self.lists.all_objects
        };
        self.cached_list(list, || {
            let profile = &self.totals().profile;
            let whole = if only_without_data { 0 } else { profile.exact_counts() };
            let mut objects = Vec::new();
            for (id, path, object) in self.catalog.iter() {
                let total = profile.get(id);
                if only_without_data && (total.is_some() || !object.needs_data(path)) {
                    continue;
                }
                objects.push(ObjectInfo {
                    path: path.to_string(),
                    data_path: path.data_file().to_string(),
                    stamp: object.notes().stamp,
                    functions: object.notes().functions.len() as u64,
                    has_data: total.is_some(),
                    runs: total.map_or(0, ObjectTotal::runs),
                    sum_max: total.map_or(0, ObjectTotal::sum_max),
                    run_max: total.map_or(0, ObjectTotal::run_max),
                    share: total.map_or(0, ObjectTotal::exact_counts) as f64 / whole.max(1) as f64,
                });
            }
            objects.sort_by(|a, b| a.path.cmp(&b.path));
            objects
        })
    }
}

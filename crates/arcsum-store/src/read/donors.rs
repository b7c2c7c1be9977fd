//! Chooses the builds whose counts go into a carried profile or a bundle.

use std::sync::Arc;

use arcsum_api::{
    BuildAt, BuildName, BuildSummary, Code, PoolParams, Problem, ProfileInfo, ProjectName,
    Selection, Warning, WarningCode, counted,
};
use arcsum_profile::Catalog;

use super::builds::{newest_first, project_builds, summary};
use crate::build::{Build, LoadedBuilds, View};
use crate::error::{Result, bad_request, refused};

const POOLED_BY_DEFAULT: usize = 16;
const NAMED_FOR_A_REASON: usize = 20;

/// In a warning, the one reason to pass a build over that leaves no counts out.
pub const WITHOUT_UPLOADS: &str = "without uploads";

/// Where counts are to come from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Donors<'a> {
    Build(&'a BuildName),
    /// Its newest builds, or else those that the parameters name.
    Project(&'a ProjectName),
}

impl<'a> Donors<'a> {
    pub(super) fn only_build(self) -> Option<&'a BuildName> {
        if let Self::Build(name) = self { Some(name) } else { None }
    }
}

pub(super) struct Donor {
    pub(super) name: BuildName,
    /// The selection has a position and no ages, so every read of it gives the same view.
    pub(super) selection: Selection,
    pub(super) has_races: bool,
}

impl Donor {
    fn new(name: BuildName, mut selection: Selection, view: &View) -> Self {
        selection.at = Some(view.position());
        Self { name, selection, has_races: view.statistics().inconsistent > 0 }
    }

    /// Gets the view anew for each call, so that a pool needs the memory of only one. `action` is
    /// repeated if it lacks memory, so it must reserve before it changes anything.
    pub(super) fn with_view(
        &self,
        builds: &LoadedBuilds,
        mut action: impl FnMut(&Build, &View) -> Result<()>,
    ) -> Result<()> {
        builds.with(&self.name, |build| action(build, &*build.view(&self.selection)?))
    }

    /// Adds this build's figures and warnings to `info`, as the newest build so far.
    pub(super) fn add_to(&self, info: &mut ProfileInfo, view: &View, is_pool: bool) {
        let mut own = view.info(&self.name);
        if is_pool {
            own.balance.clear();
            for warning in &mut own.warnings {
                warning.detail = format!("{}: {}", self.name, warning.detail);
            }
        }
        (info.position, info.balance) = (own.position, own.balance);
        info.uploads += own.uploads;
        info.runs = info.runs.saturating_add(own.runs);
        info.warnings.extend(own.warnings);
    }
}

#[derive(Default)]
pub(super) struct ChosenDonors {
    /// Oldest first.
    pub(super) donors: Vec<Donor>,
    pub(super) warnings: Vec<Warning>,
    /// The builds that would be in the pool, if they had a selected upload.
    pub(super) empty: Vec<BuildName>,
}

/// The builds that were left out, by reason.
#[derive(Default)]
struct PassedOver(Vec<(&'static str, Vec<BuildName>)>);

impl PassedOver {
    fn add(&mut self, build: BuildName, reason: &'static str) {
        match self.0.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, builds)) => builds.push(build),
            None => self.0.push((reason, vec![build])),
        }
    }

    fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for (reason, builds) in &self.0 {
            let named: Vec<_> =
                builds.iter().take(NAMED_FOR_A_REASON).map(BuildName::as_str).collect();
            let more = if builds.len() > named.len() { ", …" } else { "" };
            sentences.push(format!(
                "passed over {} {reason}: {}{more}",
                counted(builds.len(), "build"),
                named.join(", ")
            ));
        }
        sentences
    }
}

/// Chooses the builds whose compiler fits `target`. Without a target, they must fit the newest build
/// that has data.
pub(super) fn choose(
    builds: &LoadedBuilds,
    donors: Donors<'_>,
    pool: &PoolParams,
    selection: &Selection,
    target: Option<Arc<Catalog>>,
) -> Result<ChosenDonors> {
    let mut selection = selection.clone();
    selection.fix_ages();
    let mut passed_over = PassedOver::default();
    let project = match donors {
        Donors::Build(_) if *pool != PoolParams::default() => {
            return Err(bad_request(
                "from, build_label and last choose among a project's builds: name the project, not one build",
            ));
        }
        Donors::Build(name) => {
            let view = builds.view(name, &selection)?;
            return Ok(ChosenDonors {
                donors: vec![Donor::new(name.clone(), selection, &view)],
                ..ChosenDonors::default()
            });
        }
        Donors::Project(_) if selection.at.is_some() => {
            return Err(bad_request(
                "each build has positions of its own: in the place of --at, give --from BUILD@POSITION",
            ));
        }
        Donors::Project(project) => project,
    };
    let mut candidates = if pool.from.is_empty() {
        let list = project_builds(builds, project)?;
        for broken in list.out_of_service {
            if matches!(broken.code, Code::Busy | Code::StorageUnavailable) {
                return Err(refused(
                    broken.code,
                    format!("{}: {}", broken.build, broken.detail),
                    "try again",
                ));
            }
            passed_over.add(broken.build, "out of service");
        }
        list.builds.into_iter().map(|summary| Candidate { summary, position: None }).collect()
    } else {
        named(builds, &pool.from)?
    };
    let mut by_label = Selection::default();
    by_label.labels.clone_from(&pool.build_labels);
    candidates.retain(|candidate| by_label.admits(&candidate.summary.labels));

    let most = pool.last.map_or(pool.from.len().max(POOLED_BY_DEFAULT), usize::from);
    let (mut chosen, mut target, mut misfit) = (ChosenDonors::default(), target, None);
    for Candidate { summary, position } in candidates {
        if chosen.donors.len() == most {
            break;
        } else if summary.uploads == 0 && position.is_none() {
            chosen.empty.push(summary.build.clone());
            passed_over.add(summary.build, WITHOUT_UPLOADS);
            continue;
        }
        selection.at = position;
        let view = builds.view(&summary.build, &selection)?;
        let donor = Donor::new(summary.build, selection.clone(), &view);
        if view.statistics().all.uploads == 0 {
            chosen.empty.push(donor.name.clone());
            passed_over.add(donor.name, "with no selected upload");
        } else if let Err(problem) =
            view.catalog.check_carries_to(target.get_or_insert_with(|| view.catalog.clone()))
        {
            passed_over.add(donor.name, "from a compiler with other counters");
            misfit.get_or_insert(problem);
        } else {
            chosen.donors.insert(0, donor);
        }
    }
    let sentences = passed_over.sentences();
    if chosen.donors.is_empty() {
        let why = if sentences.is_empty() {
            "none has those build labels".into()
        } else {
            sentences.join("; ")
        };
        let none =
            Problem::new(Code::NoData, "", format!("`arcsum status {project}` lists its builds"));
        let Problem { code, hint, .. } = misfit.unwrap_or(none);
        return Err(refused(code, format!("no build of {project} can be pooled: {why}"), hint));
    }
    chosen.warnings.extend(
        sentences.into_iter().map(|detail| Warning::new(WarningCode::BuildsPassedOver, detail)),
    );
    Ok(chosen)
}

struct Candidate {
    summary: BuildSummary,
    position: Option<u64>,
}

/// The builds that `from` names, newest first.
fn named(builds: &LoadedBuilds, from: &[BuildAt]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::<Candidate>::new();
    for BuildAt { build, position, .. } in from {
        if candidates.iter().any(|known| known.summary.build == *build) {
            return Err(bad_request(format!(
                "{build} is named twice, so its runs would count twice"
            )));
        }
        candidates.push(Candidate { summary: summary(builds, build)?, position: *position });
    }
    candidates.sort_by(|a, b| newest_first(&a.summary, &b.summary));
    Ok(candidates)
}

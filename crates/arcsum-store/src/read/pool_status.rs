//! A project's builds, and the verdict on their pool.

use arcsum_api::{Code, PoolParams, Problem, ProjectName, ProjectStatus, Selection};

use super::builds::{project_builds, with_refusals};
use super::donors::{ChosenDonors, Donors, choose};
use super::refusals::refusals;
use super::status::add_coverage;
use crate::build::LoadedBuilds;
use crate::error::{Error, Result};
use crate::readiness::{of_build, of_pool};

pub(crate) fn pool_status(
    builds: &LoadedBuilds,
    project: &ProjectName,
    pool: &PoolParams,
    selection: &Selection,
) -> Result<ProjectStatus> {
    let list = match project_builds(builds, project) {
        // `from` may name only the builds of other projects.
        Err(_) if !pool.from.is_empty() => None,
        list => Some(with_refusals(builds, list?)),
    };
    let ChosenDonors { donors, empty, .. } =
        match choose(builds, Donors::Project(project), pool, selection, None) {
            Ok(chosen) => chosen,
            Err(Error::OutOfBudget) => return Err(Error::OutOfBudget),
            Err(error) => match Problem::from(error) {
                Problem { code: Code::NoData, detail, .. } => {
                    return Ok(ProjectStatus::new(list, of_pool(project, &[], Some(detail))));
                }
                other => return Err(other.into()),
            },
        };
    let mut verdicts = Vec::new();
    for donor in &donors {
        donor.with_view(builds, |build, view| {
            verdicts.push(of_build(build, view, selection, refusals(builds, build, view)?.open())?);
            Ok(())
        })?;
    }
    let mut verdict = of_pool(project, &verdicts, None);
    // A build whose every upload was refused is not in the pool, and that is what is wrong.
    for name in empty {
        if builds.journals.refusals(&name)?.total > 0 {
            let own = builds.with(&name, |build| {
                let view = build.view(selection)?;
                of_build(build, &view, selection, refusals(builds, build, &view)?.open())
            })?;
            own.add_refusals_to(&mut verdict);
        }
    }
    for broken in list.iter().flat_map(|list| &list.out_of_service) {
        verdict.unchecked.push(format!("{} is out of service, and is left out", broken.build));
    }
    if let Some(newest) = donors.last() {
        add_coverage(builds, &newest.name, &newest.selection, &mut verdict)?;
    }
    Ok(ProjectStatus::new(list, verdict))
}

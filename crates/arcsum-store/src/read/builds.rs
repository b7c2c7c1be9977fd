//! Lists of builds.

use std::cmp::{Ordering, Reverse};

use arcsum_api::{
    BuildList, BuildName, BuildSummary, Code, JudgedList, OutOfService, Page, Problem, ProjectName,
    Selection,
};

use super::refusals::refusals;
use crate::build::{LoadedBuilds, warnings_of_profile};
use crate::error::{Error, Result, refused};
use crate::fault::Fault;
use crate::journal::Listed;

/// Lists builds in the order of their names.
pub(crate) fn list_builds(
    builds: &LoadedBuilds,
    page: &Page,
    is_visible: impl Fn(&BuildName) -> bool,
) -> Result<BuildList> {
    let mut listed = builds.journals.list()?;
    let is_ahead =
        |name: &BuildName| page.cursor.as_deref().is_none_or(|cursor| name.as_str() > cursor);
    listed.retain(|Listed { build, .. }| {
        is_visible(build) && is_ahead(build) && page.keeps(build.as_str())
    });
    let next_cursor =
        listed.get(page.rows()).and(listed.get(page.rows() - 1)).map(|last| last.build.to_string());
    listed.truncate(page.rows());
    Ok(BuildList { next_cursor, ..with_refusals(builds, summarise(builds, listed)) })
}

/// Lists builds with the most recently changed first.
pub(crate) fn latest_builds(
    builds: &LoadedBuilds,
    page: &Page,
    is_visible: impl Fn(&BuildName) -> bool,
) -> Result<BuildList> {
    let mut listed = builds.journals.list()?;
    listed.retain(|Listed { build, .. }| is_visible(build) && page.keeps(build.as_str()));
    listed.sort_by_key(|listed| Reverse(listed.modified));
    let (shown, next_cursor) = page.of(&listed, page.rows(), |_| true)?;
    Ok(BuildList {
        next_cursor,
        total: Some(listed.len() as u64),
        ..with_refusals(builds, summarise(builds, shown))
    })
}

/// Lists a project's builds with the most recently registered first.
pub(crate) fn project_builds(builds: &LoadedBuilds, project: &ProjectName) -> Result<BuildList> {
    let mut listed = builds.journals.list()?;
    listed.retain(|Listed { build, .. }| build.project() == project.as_str());
    if listed.is_empty() {
        let hint = "`arcsum status` lists the builds; one build is named PROJECT/NAME";
        return Err(refused(
            Code::BuildNotFound,
            format!("the project {project} has no builds"),
            hint,
        ));
    }
    let mut list = summarise(builds, listed);
    list.builds.sort_by(newest_first);
    Ok(list)
}

pub(super) fn newest_first(a: &BuildSummary, b: &BuildSummary) -> Ordering {
    (b.registered, &b.build).cmp(&(a.registered, &a.build))
}

pub(super) fn summary(builds: &LoadedBuilds, name: &BuildName) -> Result<BuildSummary> {
    builds.with(name, |build| Ok(build.summary(&*build.view(&Selection::default())?)))
}

/// A refusal has no record in the journal, so a saved summary cannot know of it.
pub(super) fn with_refusals(builds: &LoadedBuilds, mut list: BuildList) -> BuildList {
    for BuildSummary { build: name, warnings, .. } in &mut list.builds {
        if builds.journals.refusals(name).is_ok_and(|stored| stored.total > 0) {
            let all = Selection::default();
            let found = builds.with(name, |build| refusals(builds, build, &*build.view(&all)?));
            let fault = found.ok().and_then(|found| Fault::of_refusals(found.open()));
            warnings.extend(fault.map(|fault| fault.warning()));
        }
    }
    list
}

/// A build that has been deleted since it was listed, or finds no memory, is left unjudged.
pub(crate) fn judge_list(builds: &LoadedBuilds, list: BuildList) -> Result<JudgedList> {
    let (listed, mut judged) = (builds.journals.list()?, JudgedList::from(list));
    for BuildSummary { build: name, position, warnings, .. } in &judged.list.builds {
        let own = listed.iter().find(|listed| listed.build == *name);
        let of_profile = match own.and_then(|own| builds.saved_summary(own)) {
            Some(saved) if saved.summary.position == *position => Ok(saved.of_profile),
            _ => builds.view(name, &Selection::default()).map(|view| warnings_of_profile(&view)),
        };
        if let Ok(of_profile) = of_profile {
            judged.findings.insert(name.clone(), [warnings.clone(), of_profile].concat());
        }
    }
    Ok(judged)
}

fn summarise(builds: &LoadedBuilds, listed: Vec<Listed>) -> BuildList {
    let mut list = BuildList {
        builds: Vec::new(),
        out_of_service: Vec::new(),
        next_cursor: None,
        total: None,
    };
    for listed in listed {
        let saved = builds.saved_summary(&listed).map(|saved| saved.summary);
        match saved.map_or_else(|| summary(builds, &listed.build), Ok) {
            Ok(summary) => list.builds.push(summary),
            Err(Error::NoBuild(_)) => {}
            Err(error) => {
                let Problem { code, detail, .. } = error.into();
                list.out_of_service.push(OutOfService { build: listed.build, code, detail });
            }
        }
    }
    list
}

//! How builds stand.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use arcsum_api::{
    BuildList, BuildName, BuildStatus, BuildSummary, Code, FlaggedUpload, OutOfService, Page,
    Problem, ProjectName, Refusal, Selection, WarningCode,
};

use crate::build::{Build, LoadedBuilds, View};
use crate::error::{Error, Result, refused};
use crate::journal::{Listed, Parts, StoredUpload};
use crate::schema::decode_refusal;

const VALUES_PER_LABEL: usize = 100;

/// Newest first.
fn flagged_uploads(build: &Build, view: &View) -> Result<Vec<FlaggedUpload>> {
    let statistics = &view.totals().statistics;
    let inconsistent = statistics.flagged.iter().map(|&position| (position, None));
    let dominant = statistics.dominant().map(|(position, warning)| (position, Some(warning)));
    let mut flagged = Vec::new();
    for (position, warning) in inconsistent.chain(dominant) {
        let upload = StoredUpload::read(&*build.journal, position, Parts::Meta)?.meta;
        let own = upload
            .remarks()?
            .warnings
            .into_iter()
            .find(|warning| warning.code == WarningCode::InconsistentFlow);
        let host = upload.labels.get("host").cloned();
        flagged.extend(warning.or(own).map(|warning| FlaggedUpload {
            id: upload.id,
            position,
            host,
            warning,
        }));
    }
    flagged.sort_by_key(|upload| std::cmp::Reverse(upload.position));
    Ok(flagged)
}

/// A damaged one is no reason to take the build out of service.
fn readable(name: &BuildName, refusals: &[String]) -> Vec<Refusal> {
    let warn = |cause: &_| tracing::warn!(build = %name, %cause, "a stored refusal is damaged");
    refusals.iter().filter_map(|line| decode_refusal(line).inspect_err(warn).ok()).collect()
}

pub(crate) fn status(builds: &LoadedBuilds, name: &BuildName) -> Result<BuildStatus> {
    builds.with(name, |build| {
        let view = build.view(&Selection::default())?;
        let statistics = &view.totals().statistics;
        let mut dialects: Vec<_> =
            view.catalog.iter().map(|(_, _, object)| object.notes().dialect).collect();
        dialects.dedup();
        let dropped_uploads = build.index.read().history.dropped.len() as u64;
        let refusals = builds.journals.refusals(name)?;
        Ok(BuildStatus {
            summary: build.summary(&view),
            compilers: dialects
                .iter()
                .map(ToString::to_string)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            ignore_stamps: view.catalog.ignores_stamps(),
            dropped_uploads,
            inconsistent_uploads: statistics.inconsistent,
            counts: statistics.all.counts,
            by_label: statistics.by_label(VALUES_PER_LABEL),
            timeline: statistics.timeline(),
            convergence: view.convergence().to_vec(),
            flagged: flagged_uploads(build, &view)?,
            refusals: readable(name, &refusals.latest),
            refused_uploads: refusals.total,
        })
    })
}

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
    Ok(BuildList { next_cursor, ..summarise(builds, listed) })
}

/// Newest first.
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

fn summarise(builds: &LoadedBuilds, listed: Vec<Listed>) -> BuildList {
    let mut list = BuildList { builds: Vec::new(), out_of_service: Vec::new(), next_cursor: None };
    for listed in listed {
        match builds.saved_summary(&listed).map_or_else(|| summary(builds, &listed.build), Ok) {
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

//! A build's status.

use std::collections::BTreeSet;

use arcsum_api::{
    BuildName, BuildStatus, CoverageParams, FlaggedUpload, Label, Problem, Purpose, Readiness,
    Refusal, Selection, WarningCode,
};

use super::coverage::CoverageRequest;
use super::labels::check_labels;
use super::refusals::refusals;
use crate::build::{Build, LoadedBuilds, View};
use crate::error::{Error, Result};
use crate::fault::Fault;
use crate::journal::StoredUpload;
use crate::readiness::of_build;

const LISTED_REFUSALS: usize = 20;
const VALUES_PER_LABEL: usize = 100;

/// The latest inconsistent uploads and any dominant one, newest first.
fn flagged_uploads(build: &Build, view: &View) -> Result<Vec<FlaggedUpload>> {
    let statistics = view.statistics();
    let inconsistent = statistics.flagged.iter().map(|&position| (position, None));
    let dominant = view.dominant().map(|(position, warning)| (position, Some(warning)));
    let mut flagged = Vec::new();
    for (position, warning) in inconsistent.chain(dominant) {
        let upload = StoredUpload::read(&*build.journal, position)?.meta;
        let mut own = upload.remarks()?.warnings.into_iter();
        if let Some(warning) =
            warning.or_else(|| own.find(|it| it.code == WarningCode::InconsistentFlow))
        {
            let host = upload.labels.get("host").cloned();
            flagged.push(FlaggedUpload { id: upload.id, position, host, warning });
        }
    }
    flagged.sort_by_key(|upload| std::cmp::Reverse(upload.position));
    Ok(flagged)
}

/// Fails unless each `expected` label is on a selected upload that counts.
pub(crate) fn status(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    expected: &[Label],
) -> Result<BuildStatus> {
    let mut status = builds.with(name, |build| {
        let view = build.view(selection)?;
        let unused_labels = check_labels(builds, name, &view, selection, expected)?;
        let statistics = view.statistics();
        let mut dialects: Vec<_> =
            view.catalog.iter().map(|(_, _, object)| object.notes().dialect).collect();
        dialects.dedup();
        let compilers: BTreeSet<_> = dialects.iter().map(ToString::to_string).collect();
        let dropped_uploads = build.index.read().history.dropped_at(view.position()).len() as u64;
        let (mut summary, mut refusals) = (build.summary(&view), refusals(builds, build, &view)?);
        let verdict = Some(of_build(build, &view, selection, refusals.open())?.into_readiness());
        summary.warnings.extend(Fault::of_refusals(refusals.open()).map(|fault| fault.warning()));
        summary.warnings.extend(unused_labels);
        let refused_uploads = refusals.known.len() as u64 + refusals.forgotten;
        // Those that are still missing are the last to be cut.
        refusals.known.sort_by_key(|refusal| refusal.made_good);
        refusals.known.truncate(LISTED_REFUSALS);
        refusals.known.sort_by_key(|refusal| std::cmp::Reverse(refusal.time));
        Ok(BuildStatus {
            summary,
            verdict,
            compilers: compilers.into_iter().collect(),
            ignore_stamps: view.catalog.ignores_stamps(),
            dropped_uploads,
            inconsistent_uploads: statistics.inconsistent,
            counts: statistics.all.counts,
            by_label: statistics.by_label(VALUES_PER_LABEL),
            timeline: statistics.timeline(),
            convergence: view.convergence().to_vec(),
            flagged: flagged_uploads(build, &view)?,
            refusals: refusals.known,
            refused_uploads,
        })
    })?;
    if let Some(verdict) = &mut status.verdict {
        add_coverage(builds, name, selection, verdict)?;
    }
    Ok(status)
}

/// A verdict on data for coverage leads with that of `name`.
pub(super) fn add_coverage(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    verdict: &mut Readiness,
) -> Result<()> {
    if verdict.purpose != Purpose::Coverage {
        return Ok(());
    }
    let mut params = CoverageParams::default();
    params.selection = selection.clone();
    match (CoverageRequest { builds, name, params: &params, patch: None }).shared() {
        Ok(coverage) => verdict.coverage = Some(coverage.report.totals),
        Err(Error::OutOfBudget) => return Err(Error::OutOfBudget),
        Err(error) => verdict
            .unchecked
            .push(format!("the coverage was not counted: {}", Problem::from(error))),
    }
    Ok(())
}

/// All that are still kept, newest first.
pub(crate) fn all_refusals(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
) -> Result<Vec<Refusal>> {
    builds.with(name, |build| Ok(refusals(builds, build, &*build.view(selection)?)?.known))
}

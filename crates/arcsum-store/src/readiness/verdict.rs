//! The verdict on one build, and on a pool of builds.

use std::collections::BTreeSet;

use arcsum_api::{
    Finding, ObjectPath, ProjectName, Purpose, Readiness, Selection, Warning, WarningCode, counted,
};

use super::findings::Advice;
use crate::build::{Build, View, faults_of_profile};
use crate::error::Result;
use crate::fault::{Fault, OpenRefusals};
use crate::fold::{ENOUGH_CONTENTS, dominance_warning};

/// All that a pool's verdict needs of a build, so that only one view is held at a time.
pub(crate) struct BuildVerdict {
    findings: Vec<(Fault, Finding)>,
    purpose: Purpose,
    uploads: u64,
    unchecked: u64,
    kept: u64,
    different: usize,
    counts: u128,
    largest_upload: u64,
    without_data: Vec<ObjectPath>,
}

pub(crate) fn of_build(
    build: &Build,
    view: &View,
    selection: &Selection,
    refusals: OpenRefusals,
) -> Result<BuildVerdict> {
    let mut faults = view.faults_of_uploads();
    faults.extend(Fault::of_refusals(refusals));
    faults.extend(faults_of_profile(view));
    let (advice, mut findings) = (Advice { build, view, selection }, Vec::new());
    for fault in faults {
        let finding = advice.finding(&fault)?;
        findings.push((fault, finding));
    }
    let (statistics, profile) = (view.statistics(), &view.totals().profile);
    let lacking = view
        .catalog
        .iter()
        .filter(|(id, path, object)| profile.get(*id).is_none() && object.needs_data(path));
    Ok(BuildVerdict {
        findings,
        purpose: if view.is_for_coverage() { Purpose::Coverage } else { Purpose::Optimisation },
        uploads: statistics.all.uploads,
        unchecked: statistics.concerns.unchecked,
        kept: view.doubled.kept,
        different: statistics.concerns.contents.len(),
        counts: statistics.all.counts.into(),
        largest_upload: statistics.most_counts(),
        without_data: lacking.map(|(_, path, _)| path.clone()).collect(),
    })
}

fn unchecked_note(uploads: u64) -> Option<String> {
    let note = format!(
        "{} could not be checked for repeating the runs of an earlier one. Send files with `arcsum run` or `arcsum push --remove`, or give an origin",
        counted(uploads, "upload")
    );
    (uploads > 0).then_some(note)
}

fn kept_note(uploads: u64) -> Option<String> {
    let note = format!(
        "later uploads have all the counts of {}, which `arcsum keep` has declared to be other runs",
        counted(uploads, "upload")
    );
    (uploads > 0).then_some(note)
}

impl BuildVerdict {
    pub(crate) fn into_readiness(self) -> Readiness {
        let mut readiness =
            Readiness::new(self.findings.into_iter().map(|(_, finding)| finding).collect());
        readiness.purpose = self.purpose;
        readiness.unchecked.extend(unchecked_note(self.unchecked));
        readiness.unchecked.extend(kept_note(self.kept));
        readiness
    }

    /// For a build that a pool has passed over.
    pub(crate) fn add_refusals_to(self, pool: &mut Readiness) {
        for (fault, finding) in &self.findings {
            if matches!(fault, Fault::Refused(_)) {
                pool.findings.insert(0, named(finding));
                pool.ready = false;
            }
        }
    }

    fn has(&self, code: WarningCode) -> bool {
        self.findings.iter().any(|(_, finding)| finding.warning.code == code)
    }
}

/// With its build's name in front.
fn named(finding: &Finding) -> Finding {
    let mut named = finding.clone();
    if let Some(build) = &finding.build {
        named.warning.detail = format!("{build}: {}", finding.warning.detail);
    }
    named
}

/// The builds of a pool, oldest first.
struct Pool<'a>(&'a [BuildVerdict]);

impl Pool<'_> {
    fn sum<T: std::iter::Sum>(&self, of: impl Fn(&BuildVerdict) -> T) -> T {
        self.0.iter().map(of).sum()
    }

    /// Wrong counts spoil the pool wherever they are. But one build's training need not be enough.
    fn shares(&self, fault: &Fault, build: &BuildVerdict, is_newest: bool) -> bool {
        let counts = self.sum(|build| build.counts);
        let other_counts = counts.saturating_sub(build.largest_upload.into());
        let other_uploads = self.sum(|build| build.uploads).saturating_sub(1);
        match fault {
            Fault::Dominant { .. } => {
                dominance_warning(build.largest_upload, false, other_uploads, other_counts)
                    .is_some()
            }
            Fault::StillMoving { .. } => 2 * build.counts > counts,
            Fault::TooFewUploads { .. } => {
                is_newest && self.sum(|build| build.different) < ENOUGH_CONTENTS
            }
            Fault::OfProfile(Warning { code: WarningCode::ObjectsWithoutData, .. }) => {
                is_newest && self.never_ran(&build.without_data)
            }
            Fault::OfProfile(Warning { code: WarningCode::ThinTraining, .. }) => {
                is_newest && self.0.iter().all(|build| build.has(WarningCode::ThinTraining))
            }
            _ => true,
        }
    }

    /// Whether one of `objects` is without data in every build.
    fn never_ran(&self, objects: &[ObjectPath]) -> bool {
        let mut left = BTreeSet::from_iter(objects);
        for build in self.0 {
            let lacking = BTreeSet::from_iter(&build.without_data);
            left.retain(|path| lacking.contains(path));
        }
        !left.is_empty()
    }
}

/// `builds` are oldest first. If there are none, `why_none` says so.
pub(crate) fn of_pool(
    project: &ProjectName,
    builds: &[BuildVerdict],
    why_none: Option<String>,
) -> Readiness {
    let (pool, mut findings) = (Pool(builds), Vec::new());
    for (age, build) in builds.iter().rev().enumerate() {
        for (fault, finding) in &build.findings {
            findings.extend(pool.shares(fault, build, age == 0).then_some((fault, finding)));
        }
    }
    findings.sort_by_key(|(fault, _)| !fault.makes_counts_wrong());
    let mut findings = Vec::from_iter(findings.into_iter().map(|(_, finding)| named(finding)));
    if let Some(detail) = why_none {
        let warning = Warning::new(WarningCode::NoUploads, detail);
        let mut finding = Finding::new(warning, vec!["status".into(), project.to_string()]);
        finding.ends_when = Fault::NoUploads.ends_when().into();
        findings.push(finding);
    }
    let mut readiness = Readiness::new(findings);
    readiness.unchecked.extend(unchecked_note(pool.sum(|build| build.unchecked)));
    readiness.unchecked.extend(kept_note(pool.sum(|build| build.kept)));
    if !builds.is_empty() && builds.iter().all(|build| build.purpose == Purpose::Coverage) {
        readiness.purpose = Purpose::Coverage;
    } else if builds.len() > 1 {
        let note = "whether more runs would change the pool is judged by the number of its uploads, and not measured across builds";
        readiness.unchecked.push(note.into());
    }
    readiness
}

//! Judges the profile itself: whether it has counts, and whether they are enough.

use arcsum_api::Warning;

use super::view::View;
use crate::fault::Fault;
use crate::fold::ENOUGH_CONTENTS;

/// A profile is settled if the later half of its uploads left this much of it as it was.
const SETTLED_OVERLAP: f64 = 0.95;

pub(crate) fn faults_of_profile(view: &View) -> Vec<Fault> {
    if view.statistics().all.uploads == 0 {
        return vec![Fault::NoUploads];
    }
    let mut faults = Vec::from_iter(view.faults().iter().cloned().map(Fault::OfProfile));
    if view.is_for_coverage() {
        // Code that never ran is what a report is for.
        faults.retain(Fault::makes_counts_wrong);
    } else {
        faults.extend(of_convergence(view));
    }
    faults
}

pub(crate) fn warnings_of_profile(view: &View) -> Vec<Warning> {
    faults_of_profile(view).iter().map(Fault::warning).collect()
}

fn of_convergence(view: &View) -> Option<Fault> {
    let statistics = view.statistics();
    let (different, uploads) = (statistics.concerns.contents.len(), statistics.all.uploads);
    let halfway = view.convergence().iter().rfind(|point| 2 * point.uploads <= uploads);
    match halfway.filter(|_| different >= ENOUGH_CONTENTS) {
        Some(point) if point.overlap >= SETTLED_OVERLAP => None,
        Some(point) => {
            Some(Fault::StillMoving { after_uploads: point.uploads, overlap: point.overlap })
        }
        None => Some(Fault::TooFewUploads { different }),
    }
}

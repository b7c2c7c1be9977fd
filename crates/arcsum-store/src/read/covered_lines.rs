//! The line coverage of many builds at once. It is saved, since counting one means reading all its
//! notes, and most of a project's builds no longer change.

use arcsum_api::{BuildName, CoverageParams, Covered, Selection};
use serde::{Deserialize, Serialize};

use super::coverage::CoverageRequest;
use crate::build::LoadedBuilds;
use crate::cache::{Key, Update};
use crate::error::Result;
use crate::journal::{Listed, Reached};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CoveredLines {
    pub runs: u64,
    pub lines: Covered,
}

/// For all uploads that count.
#[derive(PartialEq, Serialize, Deserialize)]
struct SavedLines {
    reached: Reached,
    covered: CoveredLines,
}

/// One result for each of `names`.
pub(crate) fn covered_lines(
    builds: &LoadedBuilds,
    names: &[BuildName],
    selection: &Selection,
) -> Result<Vec<Result<CoveredLines>>> {
    let takes_all = *selection == Selection::default();
    let listed = if takes_all { builds.journals.list()? } else { Vec::new() };
    let mut results = Vec::new();
    for name in names {
        let own = listed.iter().find(|listed| listed.build == *name);
        results.push(match own.and_then(|own| find_saved(builds, own)) {
            Some(covered) => Ok(covered),
            None => count(builds, name, selection),
        });
    }
    Ok(results)
}

/// The saved summary shows where the journal stands, without loading the build.
fn find_saved(builds: &LoadedBuilds, listed: &Listed) -> Option<CoveredLines> {
    let saved: SavedLines = builds.cache.get(listed.revision?.id, Key::CoveredLines)?;
    let now = builds.saved_summary(listed)?;
    let reached = Reached { position: now.summary.position, fingerprint: now.fingerprint };
    (saved.reached == reached).then_some(saved.covered)
}

fn count(builds: &LoadedBuilds, name: &BuildName, selection: &Selection) -> Result<CoveredLines> {
    let mut params = CoverageParams::default();
    params.selection = selection.clone();
    let request = CoverageRequest { builds, name, params: &params, patch: None };
    builds.with(name, |build| {
        let report = &request.find_or_count(build, &*build.view(selection)?)?.report;
        let covered = CoveredLines { runs: report.runs, lines: report.totals.lines };
        let (new, journal) = (SavedLines { reached: build.reached(), covered }, build.journal.id());
        if *selection == Selection::default()
            && new.reached.position == report.position
            && builds.cache.get(journal, Key::CoveredLines).as_ref() != Some(&new)
        {
            let mut update = Update::of(journal);
            update.put(Key::CoveredLines, &new)?;
            builds.cache.write(update);
        }
        Ok(covered)
    })
}

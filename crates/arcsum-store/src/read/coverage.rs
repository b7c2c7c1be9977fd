//! A build's coverage.

use arcsum_api::{BuildName, CoverageParams, CoverageReport};
use arcsum_coverage::{Globs, Patch, SourceFile, count, narrow};

use super::labels::check_labels;
use crate::budget::Reservation;
use crate::build::LoadedBuilds;
use crate::error::Result;

/// A report, and what it was made with.
#[non_exhaustive]
pub struct Coverage {
    pub report: CoverageReport,
    /// Those that were registered, sorted by path.
    pub sources: Vec<SourceFile>,
    /// For both, and for one copy of the report in another form.
    pub memory: Reservation,
}

pub(crate) fn coverage(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &CoverageParams,
    patch: Option<&Patch>,
) -> Result<Coverage> {
    let globs = Globs::new(&params.include, &params.exclude)?;
    builds.with(name, |build| {
        let view = build.view(&params.selection)?;
        let mut info = view.info(name);
        info.warnings.extend(check_labels(builds, name, &view, &params.selection, &params.expect)?);
        let mut memory = view.account.reserve(4 * view.catalog.memory())?;
        let mut report = count(&view.entries(), &build.notes_files(&view, |_| true)?);
        let sources =
            if params.without_sources { Vec::new() } else { build.sources(&view, &mut memory)? };
        narrow(&mut report, &sources, &globs, patch)?;
        (report.position, report.runs) = (info.position, info.runs);
        report.warnings.splice(..0, info.warnings);
        Ok(Coverage { report, sources, memory })
    })
}

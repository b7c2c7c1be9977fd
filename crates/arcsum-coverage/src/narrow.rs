//! Leaves files and lines out of a report.

use std::collections::HashMap;

use arcsum_model::{CoverageReport, CoverageTotals, Problem};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::markers::apply_markers;

/// Drops the files that have nothing left, and works out the totals anew.
pub(crate) fn add_up(report: &mut CoverageReport) {
    report.files.retain(|file| !file.lines.is_empty() || !file.functions.is_empty());
    report.totals = CoverageTotals::default();
    for file in &mut report.files {
        file.totals = file.add_up();
        report.totals += file.totals;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As a report has it.
    pub path: String,
    /// Relative to the directory of the sources.
    pub name: String,
    pub text: Vec<u8>,
}

/// Keeps only these files, under their names and without what their markers exclude.
pub fn keep_sources(report: &mut CoverageReport, sources: &[SourceFile]) {
    let by_path: HashMap<_, _> = sources.iter().map(|source| (&source.path, source)).collect();
    report.files.retain_mut(|file| {
        let Some(source) = by_path.get(&file.path) else { return false };
        file.name.clone_from(&source.name);
        report.warnings.extend(apply_markers(file, &source.text));
        true
    });
    add_up(report);
}

/// Which files to report.
pub struct Globs {
    include: GlobSet,
    exclude: GlobSet,
}

/// A pattern may stand for a directory, and unless it starts with `/`, at any depth.
fn glob_set(patterns: &[String]) -> Result<GlobSet, Problem> {
    let mut set = GlobSetBuilder::new();
    for given in patterns {
        let pattern = given.trim_start_matches("./").trim_end_matches('/');
        let start = if given.starts_with('/') { "" } else { "**/" };
        for end in ["", "/**"] {
            let invalid = |error: globset::Error| {
                Problem::bad_request(format!("{given:?} is not a glob: {}", error.kind()))
            };
            set.add(Glob::new(&format!("{start}{pattern}{end}")).map_err(invalid)?);
        }
    }
    set.build().map_err(|error| Problem::bad_request(format!("the globs cannot be used: {error}")))
}

impl Globs {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self, Problem> {
        Ok(Self { include: glob_set(include)?, exclude: glob_set(exclude)? })
    }

    pub fn apply(&self, report: &mut CoverageReport) {
        report.files.retain(|file| {
            (self.include.is_empty() || self.include.is_match(&file.path))
                && !self.exclude.is_match(&file.path)
        });
        add_up(report);
    }
}

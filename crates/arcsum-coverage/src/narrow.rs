//! Narrows a report to what was asked for.

use std::collections::HashSet;

use arcsum_model::{Code, CoverageReport, Problem, Warning, WarningCode, counted};
use globset::{Glob, GlobMatcher};

use crate::count::sums::add_up;
use crate::patch::Patch;
use crate::patch::coverage::coverage_of_patch;
use crate::patch::placing::place;
use crate::sources::settings::line_patterns;
use crate::sources::stored::Sources;
use crate::sources::{SourceFile, SourceIndex, keep_sources};

/// Which files to report.
pub struct Globs {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

/// It may stand for a directory, and unless it starts with `/`, at any depth.
struct Pattern {
    given: String,
    of_file: GlobMatcher,
    of_directory: GlobMatcher,
}

impl Pattern {
    fn new(given: &str) -> Result<Self, Problem> {
        let pattern = given.trim_start_matches("./").trim_end_matches('/');
        let start = if given.starts_with('/') { "" } else { "**/" };
        let matcher = |end| match Glob::new(&format!("{start}{pattern}{end}")) {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => {
                Err(Problem::bad_request(format!("{given:?} is not a glob: {}", error.kind())))
            }
        };
        Ok(Self { given: given.into(), of_file: matcher("")?, of_directory: matcher("/**")? })
    }

    fn fits(&self, name: &str) -> bool {
        let name = format!("/{}", name.trim_start_matches('/'));
        self.of_file.is_match(&name) || self.of_directory.is_match(&name)
    }
}

impl Globs {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self, Problem> {
        let patterns = |given: &[String]| {
            given.iter().map(|text| Pattern::new(text)).collect::<Result<_, _>>()
        };
        Ok(Self { include: patterns(include)?, exclude: patterns(exclude)? })
    }

    fn apply(&self, report: &mut CoverageReport) {
        for pattern in &self.include {
            if !report.files.iter().any(|file| pattern.fits(&file.name)) {
                let detail =
                    format!("no file matches {:?}, which was to be included", pattern.given);
                report.warnings.push(Warning::new(WarningCode::UnusedGlob, detail));
            }
        }
        report.files.retain(|file| self.keeps(&file.name));
    }

    /// Whether a file of this name is reported.
    pub fn keeps(&self, name: &str) -> bool {
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.fits(name));
        (self.include.is_empty() || is_in(&self.include)) && !is_in(&self.exclude)
    }
}

impl Sources {
    /// As [`narrow`], by their settings. The report's paths become those where the files were found.
    pub fn narrow(
        &self,
        report: &mut CoverageReport,
        patch: Option<&Patch>,
    ) -> Result<(), Problem> {
        let Self { files, directory, settings, is_unhashed } = self;
        report.settings = settings.clone();
        let globs = Globs::new(&settings.include, &settings.exclude)?;
        narrow_and_hash(report, files, &globs, patch, !is_unhashed)?;
        if let Some(directory) = directory.as_ref().filter(|_| !files.is_empty()) {
            for file in &mut report.files {
                file.path = format!("{}/{}", directory.trim_end_matches('/'), file.name);
            }
            report.files.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(())
    }
}

/// Without `sources`, no file is left out but by `globs`. It is an error if no line is left, since
/// nothing would count as all, and pass any gate.
pub fn narrow(
    report: &mut CoverageReport,
    sources: &[SourceFile],
    globs: &Globs,
    patch: Option<&Patch>,
) -> Result<(), Problem> {
    narrow_and_hash(report, sources, globs, patch, true)
}

fn narrow_and_hash(
    report: &mut CoverageReport,
    sources: &[SourceFile],
    globs: &Globs,
    patch: Option<&Patch>,
    is_hashed: bool,
) -> Result<(), Problem> {
    let patterns = line_patterns(&report.settings.exclude_lines)?;
    if !sources.is_empty() {
        keep_sources(report, sources, &patterns, is_hashed);
    } else if !patterns.is_empty() && report.files.iter().all(|file| file.name == file.path) {
        let detail = "no line was left out by a pattern, since that needs --sources";
        report.warnings.push(Warning::new(WarningCode::SourcesMissing, detail));
    }
    // A patch is placed among all the files, since few give less to go by.
    let paths: Vec<_> = report.files.iter().map(|file| file.path.as_str()).collect();
    let located = patch
        .map(|patch| place(patch, &paths, &SourceIndex::new(sources), &mut report.warnings))
        .transpose()?;
    globs.apply(report);
    add_up(report);
    report.patch =
        located.map(|located| coverage_of_patch(&located, &report.files, |name| globs.keeps(name)));
    if let Some(coverage) = &mut report.patch {
        coverage.is_empty = patch.is_some_and(|patch| patch.is_empty);
        // Whole files that the build lacks have their warning already.
        let others: HashSet<_> = coverage.other_files.iter().collect();
        let unnamed: Vec<_> =
            coverage.uncompiled.iter().filter(|it| !others.contains(&it.file)).collect();
        if let Some(first) = unnamed.first() {
            let detail = format!(
                "the patch adds code that no object has in {}, such as {}:{}",
                counted(unnamed.len(), "place"),
                first.file,
                first.line
            );
            report.warnings.push(Warning::new(WarningCode::LinesWithoutCode, detail));
        }
    }
    if report.totals.lines.total == 0 {
        let hint = "see that --include and --exclude fit the names that are shown without them";
        return Err(Problem::new(Code::NoData, "no line with code is left to report", hint));
    }
    Ok(())
}

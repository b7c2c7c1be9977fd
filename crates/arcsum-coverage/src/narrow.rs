//! Narrows a report to what was asked for.

use arcsum_model::{
    Code, CoverageReport, FileCoverage, PatchCoverage, PatchedFile, Problem, Warning, WarningCode,
};
use globset::{Glob, GlobMatcher};

use crate::count::sums::add_up;
use crate::patch::Patch;
use crate::patch::placing::{LocatedFile, place};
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

    fn fits(&self, file: &FileCoverage) -> bool {
        let name = format!("/{}", file.name.trim_start_matches('/'));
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
            if !report.files.iter().any(|file| pattern.fits(file)) {
                let detail =
                    format!("no file matches {:?}, which was to be included", pattern.given);
                report.warnings.push(Warning::new(WarningCode::UnusedGlob, detail));
            }
        }
        let is_in = |patterns: &[Pattern], file: &FileCoverage| {
            patterns.iter().any(|pattern| pattern.fits(file))
        };
        report.files.retain(|file| {
            (self.include.is_empty() || is_in(&self.include, file)) && !is_in(&self.exclude, file)
        });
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
    if !sources.is_empty() {
        keep_sources(report, sources);
    }
    // A patch is placed among all the files, since few give less to go by.
    let paths: Vec<_> = report.files.iter().map(|file| file.path.as_str()).collect();
    let located = patch
        .map(|patch| place(patch, &paths, &SourceIndex::new(sources), &mut report.warnings))
        .transpose()?;
    globs.apply(report);
    add_up(report);
    report.patch = located.map(|located| coverage_of_patch(&located, &report.files));
    if report.totals.lines.total == 0 {
        let hint = "see that --include and --exclude fit the names that are shown without them";
        return Err(Problem::new(Code::NoData, "no line with code is left to report", hint));
    }
    Ok(())
}

fn coverage_of_patch(located: &[LocatedFile<'_>], files: &[FileCoverage]) -> PatchCoverage {
    let mut coverage = PatchCoverage::default();
    for LocatedFile { name, paths, changes } in located {
        let Some(place) =
            paths.iter().find_map(|path| files.binary_search_by(|file| file.path.cmp(path)).ok())
        else {
            coverage.other_files.push((*name).into());
            continue;
        };
        let mut file = PatchedFile { name: (*name).into(), ..PatchedFile::default() };
        for line in files[place].lines.iter().filter(|line| changes.adds(line.line)) {
            file.lines.count(line.count > 0);
            file.not_run.extend((line.count == 0).then_some(line.line));
        }
        coverage.lines += file.lines;
        coverage.files.push(file);
    }
    coverage
}

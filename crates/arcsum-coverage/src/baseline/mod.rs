//! Compares a report with earlier ones, line by line.

pub(crate) mod names;
mod pairing;
mod side;

use std::collections::HashSet;

use arcsum_model::{
    BaseCoverage, BaseFile, Code, CoverageReport, FileLine, LineTests, Problem, TurnedLine,
    Warning, WarningCode, counted,
};

use self::names::Roots;
use self::pairing::Pairing;
use self::side::Side;
use crate::count::file_names::root_of_path;
use crate::narrow::Globs;
use crate::patch::Patch;

/// An earlier report, and what to call it.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub name: &'a str,
    pub report: &'a CoverageReport,
}

/// What has changed since some bases. The lines are sorted by file and number.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    pub base: BaseCoverage,
    pub lost: Vec<TurnedLine>,
    pub gained: Vec<TurnedLine>,
    pub warnings: Vec<Warning>,
}

impl Comparison {
    /// A line is lost only if it ran in all `bases`, and gained only if it ran in none. All else
    /// goes by the first. `patch` leads from the bases to the report.
    pub fn new(
        report: &CoverageReport,
        bases: &[Base<'_>],
        patch: Option<&Patch>,
    ) -> Result<Self, Problem> {
        let mut comparison = Self::default();
        for (number, base) in bases.iter().enumerate() {
            if base.report.runs == 0 && report.settings.max_lost.is_some() {
                let detail = format!(
                    "the base {} has no runs, or none that is selected, so no line could be lost",
                    base.name
                );
                return Err(Problem::new(
                    Code::NoData,
                    detail,
                    "name a base whose tests have run; a selection applies to it too",
                ));
            }
            let pairing = pair(report, base.report, patch)?;
            let mut one = Self::with_one(&pairing);
            if one.base.paired_lines == 0 {
                let detail =
                    format!("no line of this report can be found in the base {}", base.name);
                let hint = "name a base of the same program. If every function has changed, give both their sources, or give --patch";
                return Err(Problem::new(Code::NoData, detail, hint));
            }
            comparison.warnings.extend(doubts(report, base, &pairing));
            if number == 0 {
                one.warnings = comparison.warnings;
                comparison = one;
            } else {
                keep_shared(&mut comparison.lost, &one.lost);
                keep_shared(&mut comparison.gained, &one.gained);
            }
        }
        comparison.base.names = bases.iter().map(|base| base.name.to_owned()).collect();
        Ok(comparison)
    }

    fn with_one(Pairing { new, old, old_files, is_certain, .. }: &Pairing<'_>) -> Self {
        let mut comparison = Self::default();
        for line in &new.lines {
            let Some(before) = line.partner.map(|partner| old.lines[partner]) else {
                comparison.base.unpaired_lines += u64::from(!is_certain[line.file]);
                continue;
            };
            comparison.base.paired_lines += 1;
            let list = match (before.coverage.count, line.coverage.count) {
                (1.., 0) => &mut comparison.lost,
                (0, 1..) => &mut comparison.gained,
                _ => continue,
            };
            let was = FileLine {
                file: old.files[before.file].coverage.name.clone(),
                line: before.coverage.line,
            };
            let file = new.files[line.file].name.clone();
            list.push(TurnedLine { file, line: line.coverage.line, was, ..TurnedLine::default() });
        }
        let mut new_names = vec![None; old.files.len()];
        for (file, old_file) in new.files.iter().zip(old_files) {
            old_file.iter().for_each(|&old_file| new_names[old_file] = Some(&file.name));
        }
        for (file, new_name) in old.files.iter().zip(new_names) {
            comparison.base.totals += file.coverage.totals;
            comparison.base.files.push(BaseFile {
                name: new_name.unwrap_or(&file.name).clone(),
                renamed_from: new_name
                    .filter(|name| **name != file.name)
                    .map(|_| file.name.clone()),
                is_gone: new_name.is_none(),
                totals: file.coverage.totals,
            });
        }
        comparison.base.files.sort_by(|a, b| a.name.cmp(&b.name));
        for lines in [&mut comparison.lost, &mut comparison.gained] {
            lines.sort_by(|a, b| a.file.cmp(&b.file));
        }
        comparison
    }

    /// Where the first base has the lost lines.
    pub fn lost_in_base(&self) -> Vec<FileLine> {
        self.lost.iter().map(|lost| lost.was.clone()).collect()
    }

    /// `tests` has one item for each of [`Self::lost_in_base`].
    pub fn name_tests(&mut self, tests: Vec<LineTests>) {
        for (lost, LineTests { tests, test_count }) in self.lost.iter_mut().zip(tests) {
            (lost.tests, lost.test_count) = (tests, (test_count > 0).then_some(test_count));
        }
    }

    /// The tests are a help, and no reason to fail, unless asking again would give them.
    pub fn lack_tests(&mut self, problem: Problem) -> Result<(), Problem> {
        if problem.code == Code::Busy {
            return Err(problem);
        }
        let detail = format!("the tests that ran the lost lines are not known: {}", problem.detail);
        self.warnings.push(Warning::new(WarningCode::UnlabelledUploads, detail));
        Ok(())
    }

    /// The base's figures for the file that now has this name.
    pub(crate) fn file(&self, name: &str) -> Option<&BaseFile> {
        let files = &self.base.files;
        files.get(files.binary_search_by(|file| file.name.as_str().cmp(name)).ok()?)
    }

    /// As its JSON has it.
    pub fn add_to(self, report: &mut CoverageReport) {
        (report.base, report.lost, report.gained) =
            (Some(self.base), Some(self.lost), Some(self.gained));
        report.warnings.extend(self.warnings);
    }
}

/// The base keeps only the files that the report could have.
fn pair<'a>(
    report: &'a CoverageReport,
    base: &'a CoverageReport,
    patch: Option<&'a Patch>,
) -> Result<Pairing<'a>, Problem> {
    let globs = Globs::new(&report.settings.include, &report.settings.exclude)?;
    let roots = Roots::between(&report.files, &base.files);
    let is_absolute = |name: &str| root_of_path(name.as_bytes()).is_some();
    let keeps_to_sources = report.files.iter().all(|file| !is_absolute(&file.name));
    let translated = base.files.iter().map(|file| (roots.translate(&file.name), file));
    let mut old = Side::new(
        translated
            .filter(|(name, _)| globs.keeps(name) && !(keeps_to_sources && is_absolute(name))),
    );
    let mut new = Side::new(report.files.iter().map(|file| (file.name.clone(), file)));
    if let Some(patch) = patch {
        new.take_changes(patch, false);
        old.take_changes(patch, true);
    }
    Ok(Pairing::new(new, old, patch.is_some()))
}

fn keep_shared(lines: &mut Vec<TurnedLine>, others: &[TurnedLine]) {
    let others: HashSet<_> = others.iter().map(|line| (&line.file, line.line)).collect();
    lines.retain(|line| others.contains(&(&line.file, line.line)));
}

/// What makes a comparison less than exact.
fn doubts(
    report: &CoverageReport,
    Base { name, report: base }: &Base<'_>,
    pairing: &Pairing<'_>,
) -> Vec<Warning> {
    let (new, mut warnings) = (&pairing.new, Vec::new());
    let mut unpaired =
        new.lines.iter().filter(|it| it.partner.is_none() && !pairing.is_certain[it.file]);
    if let Some(first) = unpaired.next() {
        let detail = format!(
            "{} in new or changed functions could not be paired with the base {name}, such as {}:{}, so none of them counts as lost. To follow edits, give both sides their sources, or give --patch",
            counted(1 + unpaired.count(), "line"),
            new.files[first.file].name,
            first.coverage.line,
        );
        warnings.push(Warning::new(WarningCode::UnpairedLines, detail));
    }
    let mut differs = |how: String| {
        warnings.push(Warning::new(WarningCode::BaseDiffers, format!("the base {name} {how}")))
    };
    if let Some(&first) = pairing.misfits.first() {
        let (files, first) = (counted(pairing.misfits.len(), "file"), &new.files[first].name);
        differs(format!(
            "is not what the patch starts from in {files}, such as {first}. Those were paired by their notes"
        ));
    }
    if base.runs == 0 {
        differs("has no runs, or none that is selected, so nothing can be lost against it".into());
    }
    let [ours, theirs] = [report, base].map(|report| report.settings.branches.unwrap_or_default());
    if ours != theirs {
        differs(format!(
            "was made with --branches {theirs}, so its figures for branches do not compare"
        ));
    }
    let lacks_exclusions = |(file, old): (&side::SideFile<'_>, &Option<usize>)| {
        !file.coverage.excluded.is_empty() && old.is_some_and(|old| !pairing.old.has_text(old))
    };
    if new.files.iter().zip(&pairing.old_files).any(lacks_exclusions) {
        differs(
            "has no sources, so its figures include the lines that markers and patterns leave out"
                .into(),
        );
    }
    warnings
}

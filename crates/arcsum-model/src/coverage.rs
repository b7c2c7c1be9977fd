//! Which lines, branches and functions ran. Later releases may add fields.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::coverage_settings::CoverageSettings;
use crate::problem::Warning;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Covered {
    pub covered: u64,
    pub total: u64,
}

impl Covered {
    pub fn count(&mut self, is_covered: bool) {
        *self += Self { covered: is_covered.into(), total: 1 };
    }

    /// 1 if there is nothing to cover.
    pub fn share(self) -> f64 {
        if self.total == 0 { 1.0 } else { self.covered as f64 / self.total as f64 }
    }
}

impl AddAssign for Covered {
    fn add_assign(&mut self, other: Self) {
        self.covered += other.covered;
        self.total += other.total;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CoverageTotals {
    pub lines: Covered,
    pub branches: Covered,
    pub functions: Covered,
    /// Each term of a condition has two outcomes to cover.
    pub conditions: Covered,
}

impl AddAssign for CoverageTotals {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.branches += other.branches;
        self.functions += other.functions;
        self.conditions += other.conditions;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BranchCoverage {
    pub count: u64,
    /// It is taken when a call throws an exception.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub throws: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ConditionCoverage {
    pub terms: u32,
    /// A bit for each term that decided the outcome by being true. The first term has the lowest.
    pub seen_true: u64,
    pub seen_false: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LineCoverage {
    pub line: u32,
    pub count: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<BranchCoverage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ConditionCoverage>,
    /// A checksum of its text, if that is known. It is 0 for a line of mere punctuation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_hash: Option<u32>,
}

impl LineCoverage {
    pub fn branches_taken(&self) -> Covered {
        let covered = self.branches.iter().filter(|branch| branch.count > 0).count();
        Covered { covered: covered as u64, total: self.branches.len() as u64 }
    }

    /// Whether it ran, and yet has a branch that was never taken.
    pub fn is_partly_taken(&self) -> bool {
        self.count > 0 && self.branches.iter().any(|branch| branch.count == 0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionCoverage {
    /// As the linker sees it.
    pub symbol: String,
    pub line: u32,
    /// 0 if the notes do not say.
    pub last_line: u32,
    pub count: u64,
    /// The compiler's, of its flow graph.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u32>,
    /// The symbol of another variant of the same constructor or destructor. Totals count them as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FileCoverage {
    /// As the notes name it, joined to the compiler's directory if they have that.
    pub path: String,
    /// Relative to the directory of the sources, if those were given; otherwise the same.
    pub name: String,
    pub totals: CoverageTotals,
    /// In order, like the functions.
    pub lines: Vec<LineCoverage>,
    pub functions: Vec<FunctionCoverage>,
    /// A checksum of its text, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_hash: Option<u32>,
    /// What markers and line patterns left out, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<LineRange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LineRange {
    pub first: u32,
    pub last: u32,
}

/// A line of a file, which goes by its name in a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FileLine {
    pub file: String,
    pub line: u32,
}

impl FileCoverage {
    /// What `totals` should be.
    pub fn add_up(&self) -> CoverageTotals {
        let mut totals = CoverageTotals::default();
        for line in &self.lines {
            totals.lines.count(line.count > 0);
            totals.branches += line.branches_taken();
            for condition in &line.conditions {
                let covered = condition.seen_true.count_ones() + condition.seen_false.count_ones();
                totals.conditions +=
                    Covered { covered: covered.into(), total: 2 * u64::from(condition.terms) };
            }
        }
        self.written_functions()
            .iter()
            .for_each(|function| totals.functions.count(function.count > 0));
        totals
    }

    /// Its functions as a person wrote them. Of several variants, the one that ran most stands for all.
    pub fn written_functions(&self) -> Vec<&FunctionCoverage> {
        let (mut written, mut variants) = (Vec::new(), BTreeMap::<_, &FunctionCoverage>::new());
        for function in &self.functions {
            match &function.variant_of {
                None => written.push(function),
                Some(first) => {
                    let most = variants.entry(first).or_insert(function);
                    *most = std::cmp::max_by_key(function, *most, |variant| variant.count);
                }
            }
        }
        for function in &mut written {
            let busier = variants.get(&function.symbol).filter(|it| it.count > function.count);
            *function = busier.unwrap_or(function);
        }
        written
    }

    pub fn line(&self, number: u32) -> Option<&LineCoverage> {
        self.lines.get(self.lines.binary_search_by_key(&number, |line| line.line).ok()?)
    }
}

/// Of the lines that a patch adds or changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PatchCoverage {
    /// Only those that have code count.
    pub lines: Covered,
    pub files: Vec<PatchedFile>,
    /// The patch's files that are no part of the report.
    pub other_files: Vec<String>,
    #[serde(default)]
    pub branches: Covered,
    /// Those that begin on one of its lines.
    #[serde(default)]
    pub functions: Covered,
    /// Where it adds what looks like code, although no object has any there.
    #[serde(default)]
    pub uncompiled: Vec<FileLine>,
    /// Whether it changes no file at all.
    #[serde(default)]
    pub is_empty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PatchedFile {
    /// As the patch names it.
    pub name: String,
    pub lines: Covered,
    pub not_run: Vec<u32>,
    /// The lines that ran, with a branch that was never taken.
    #[serde(default)]
    pub partly_taken: Vec<u32>,
    /// Its name in the report.
    #[serde(default)]
    pub reported_as: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CoverageReport {
    /// 0 for a directory.
    pub position: u64,
    pub runs: u64,
    pub totals: CoverageTotals,
    /// By path.
    pub files: Vec<FileCoverage>,
    pub patch: Option<PatchCoverage>,
    pub warnings: Vec<Warning>,
    /// Those that it was made with.
    #[serde(default)]
    pub settings: CoverageSettings,
    /// Such as `GCC 12.2`. A report of several has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// This and the next two are there if it was compared with a base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseCoverage>,
    /// The unchanged lines that ran in every base, and no longer do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<Vec<TurnedLine>>,
    /// The unchanged lines that ran in no base, and now do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gained: Option<Vec<TurnedLine>>,
}

/// The figures of a report's first base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BaseCoverage {
    /// Of all its bases.
    pub names: Vec<String>,
    pub totals: CoverageTotals,
    /// By name.
    pub files: Vec<BaseFile>,
    /// The report's lines that were found unchanged in the base.
    pub paired_lines: u64,
    /// Those of which it cannot be told whether they are in the base.
    pub unpaired_lines: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BaseFile {
    /// As the report names it; or as the base does, if it is gone.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    pub is_gone: bool,
    pub totals: CoverageTotals,
}

/// An unchanged line that has stopped running, or has started to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TurnedLine {
    pub file: String,
    pub line: u32,
    /// Where the first base has it.
    pub was: FileLine,
    /// For a lost line, some of the tests that ran it in that base, if a daemon has that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// How many such tests there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_count: Option<u64>,
}

/// The tests that ran one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LineTests {
    /// The first few, sorted.
    pub tests: Vec<String>,
    pub test_count: u64,
}

/// Which uploads ran some lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Covering {
    pub position: u64,
    /// The values of the label, sorted. With `minimal`, those that add most come first.
    pub values: Vec<String>,
    /// The lines with code that were asked about, and how many of them those values ran.
    pub lines: Covered,
    pub warnings: Vec<Warning>,
    /// The changed lines for which it cannot tell, such as those of a constant or a macro. Every
    /// value that they could bear on is among `values`.
    #[serde(default)]
    pub unsure: Vec<FileLine>,
}

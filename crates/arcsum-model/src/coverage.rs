//! Which lines, branches and functions ran. Later releases may add fields.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Warning;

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
}

impl FileCoverage {
    /// What `totals` should be.
    pub fn add_up(&self) -> CoverageTotals {
        let mut totals = CoverageTotals::default();
        for line in &self.lines {
            totals.lines.count(line.count > 0);
            line.branches.iter().for_each(|branch| totals.branches.count(branch.count > 0));
            for condition in &line.conditions {
                let covered = condition.seen_true.count_ones() + condition.seen_false.count_ones();
                totals.conditions +=
                    Covered { covered: covered.into(), total: 2 * u64::from(condition.terms) };
            }
        }
        self.functions.iter().for_each(|function| totals.functions.count(function.count > 0));
        totals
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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PatchedFile {
    /// As the patch names it.
    pub name: String,
    pub lines: Covered,
    pub not_run: Vec<u32>,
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
}

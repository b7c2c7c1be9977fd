//! What a report of coverage counts, and what it must reach.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The file at the top of the sources that holds them.
pub const SETTINGS_FILE: &str = ".arcsum.toml";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BranchKind {
    /// As gcov has them.
    #[default]
    All,
    /// Without those of exceptions, and of the cleanup that only they reach.
    Source,
}

impl fmt::Display for BranchKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for BranchKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = [Self::All, Self::Source].into_iter().find(|kind| kind.to_string() == text);
        found.ok_or_else(|| format!("{text:?} is neither all nor source"))
    }
}

/// Each has the name of an option of `arcsum coverage`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CoverageSettings {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_lines: Vec<String>,
    pub branches: Option<BranchKind>,
    pub fail_under: Option<f64>,
    pub fail_under_branches: Option<f64>,
    pub fail_under_functions: Option<f64>,
    pub max_lost: Option<u64>,
    pub strict: bool,
}

impl CoverageSettings {
    /// These take the place of `stored` ones, except that exclusions add up.
    #[must_use]
    pub fn over(mut self, stored: &Self) -> Self {
        if self.include.is_empty() {
            self.include.clone_from(&stored.include);
        }
        for (own, more) in
            [(&mut self.exclude, &stored.exclude), (&mut self.exclude_lines, &stored.exclude_lines)]
        {
            own.retain(|pattern| !more.contains(pattern));
            own.splice(..0, more.iter().cloned());
        }
        Self {
            branches: self.branches.or(stored.branches),
            fail_under: self.fail_under.or(stored.fail_under),
            fail_under_branches: self.fail_under_branches.or(stored.fail_under_branches),
            fail_under_functions: self.fail_under_functions.or(stored.fail_under_functions),
            max_lost: self.max_lost.or(stored.max_lost),
            strict: self.strict || stored.strict,
            ..self
        }
    }
}

//! What the server says about functions. Shares and overlaps run from 0 to 1.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Warning;

/// Where a function is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionName {
    /// Demangled.
    pub name: String,
    /// As the linker sees it.
    pub symbol: String,
    pub object: String,
    pub source: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionInfo {
    #[serde(flatten)]
    pub function: FunctionName,
    /// Can be 0 for a function that was still running at exit.
    pub entry_count: u64,
    pub executed: bool,
    /// The sum of the function's arc counters.
    pub counts: u64,
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionList {
    /// Hottest first.
    pub functions: Vec<FunctionInfo>,
    /// The rows of all pages, if that is known.
    #[serde(default)]
    pub total: Option<u64>,
    pub next_cursor: Option<String>,
}

/// What becomes of a function's profile in another build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Carry {
    /// Its control flow has changed, so its counts are inferred or left out.
    Stale,
    /// The profiled build has no such function.
    New,
    /// It applies once `pull --for` has rewritten it.
    Retarget,
    /// It applies as it is.
    Used,
    /// It has no counts.
    NeverRan,
    #[serde(other)]
    Unknown,
}

impl fmt::Display for Carry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionCheck {
    #[serde(flatten)]
    pub function: FunctionName,
    pub status: Carry,
    /// Whether the compiler will find a record for it after `pull --for`, if only one of zeros.
    pub has_profile: bool,
    /// Whether some of its counts are worked out from a version with other control flow.
    #[serde(default)]
    pub inferred: bool,
    /// The name that a profiled build had for it, if that was another or had other parameters.
    #[serde(default)]
    pub renamed_from: Option<String>,
    /// Its share of the profiled builds' counts.
    pub share: f64,
}

/// One of the builds that a profile was drawn from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PooledBuild {
    /// Its name, or the path of a tree that is no build.
    pub build: String,
    /// 0 for such a tree.
    pub position: u64,
    pub runs: u64,
    /// Its part of the counts that were carried.
    pub share: f64,
}

impl PooledBuild {
    /// As if it were the only one.
    pub fn new(build: String, position: u64, runs: u64) -> Self {
        Self { build, position, runs, share: 1.0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CheckReport {
    /// The share of the profile's counts that still apply as they were measured.
    pub matched_share: f64,
    /// The share from which the counts of changed functions are inferred.
    #[serde(default)]
    pub inferred_share: f64,
    /// The sum of the profile's arc counters, which says how much training stands behind it.
    #[serde(default)]
    pub counts: u64,
    /// Functions of the new build that get counts above zero.
    #[serde(default)]
    pub trained: u64,
    /// Oldest first.
    #[serde(default)]
    pub builds: Vec<PooledBuild>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    pub used: u64,
    pub retarget: u64,
    pub stale: u64,
    pub new: u64,
    pub never_ran: u64,
    /// Every function of the new build: stale and new ones first, then the hottest.
    pub functions: Vec<FunctionCheck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionMove {
    #[serde(flatten)]
    pub function: FunctionName,
    pub a_share: f64,
    pub b_share: f64,
    /// Its part of 1 − overlap. This sees counts that moved within the function too.
    pub distance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DiffReport {
    /// The sum, over arc counters, of the smaller of the two shares.
    pub overlap: f64,
    /// Those that moved most, first.
    pub functions: Vec<FunctionMove>,
}

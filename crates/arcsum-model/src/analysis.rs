//! What the server says about functions. Shares and overlaps run from 0 to 1.

use serde::{Deserialize, Serialize};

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
    pub next_cursor: Option<String>,
}

/// What becomes of a function's profile in another build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Carry {
    /// Its control flow has changed, so its counts are left out.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionCheck {
    #[serde(flatten)]
    pub function: FunctionName,
    pub status: Carry,
    /// Whether the compiler will find a record for it after `pull --for`, if only one of zeros.
    pub has_profile: bool,
    /// Its share of the profiled build's counts.
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CheckReport {
    /// The share of the profile's counts that still apply.
    pub matched_share: f64,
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

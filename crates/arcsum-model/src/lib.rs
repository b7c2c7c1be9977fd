//! The values that every part of arcsum passes around: checked names and paths, selections, limits,
//! errors and warnings. A value that exists is valid, so the code that takes it need not look again.
//!
//! ```
//! use arcsum_model::{BuildName, Labels, Query, Selection};
//!
//! let build: BuildName = "lua/v1".parse()?;
//! assert_eq!(build.project(), "lua");
//! assert!("../etc".parse::<BuildName>().is_err());
//!
//! let selection = Selection::take(&mut Query::parse("label=suite%3Dperf"), "")?;
//! assert!(selection.admits(&Labels::from([("suite".into(), "perf".into())])));
//! assert!(!selection.admits(&Labels::new()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `openapi` feature adds a schema to each type that is sent as JSON.

mod analysis;
mod coverage;
mod coverage_settings;
mod layout;
mod limits;
mod moment;
mod names;
mod path;
mod problem;
mod query;
mod selection;
mod text;

pub use analysis::{
    Carry, CheckReport, DiffReport, FunctionCheck, FunctionInfo, FunctionList, FunctionMove,
    FunctionName, PooledBuild,
};
pub use coverage::*;
pub use coverage_settings::{BranchKind, CoverageSettings, SETTINGS_FILE};
pub use layout::{Layout, PROFILE_INFO_ENTRY, PULL_MANIFEST, VALUE_SITES_EXTENSION};
pub use limits::Limits;
pub use moment::{Moment, parse_duration};
pub use names::{BuildAt, BuildName, Label, Labels, ProjectName, SourceName, UploadId};

pub use names::SourceName as SenderName;
pub use path::{File, FilePath, ObjectPath};
pub use problem::{Code, FileProblem, Problem, Warning, WarningCode, failed, failed_at};
pub use query::Query;
pub use selection::{Selection, Weight};
pub use text::{Timestamp, counted, grouped, line_number, percent, printable, shell_word};

//! What a client of arcsum's HTTP API needs: request parameters and JSON types. It also has all of
//! `arcsum-model` and `arcsum-archive`, so that one dependency is enough.
//!
//! ```
//! use arcsum_api::{Receipt, UploadParams};
//!
//! let mut params = UploadParams::default();
//! params.id = Some("job-7".parse()?);
//! assert_eq!(params.to_query().to_string(), "?id=job-7");
//!
//! let answer = r#"{"id":"job-7","position":2,"runs":1,"files":3,"warnings":[],"left_out":[]}"#;
//! assert_eq!(serde_json::from_str::<Receipt>(answer)?.runs, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Later releases may add JSON fields and codes. Unknown fields are ignored when reading, and an
//! unknown code reads as `Unknown`.

mod attempt;
mod coverage_params;
mod params;
mod report;
mod verdict;

pub use arcsum_archive::*;
pub use arcsum_model::*;
pub use attempt::{Attempt, Outcome};
pub use coverage_params::{CoverageParams, CoveringParams};
pub use params::{
    DiffParams, Page, PoolParams, ProfileParams, RegisterParams, UploadListParams, UploadParams,
};
pub use report::*;
pub use verdict::{Finding, JudgedList, ProjectStatus, Purpose, Readiness};

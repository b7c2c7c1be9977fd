//! Keeps builds: one append-only journal each, which is the truth, and a cache of what is derived
//! from it, which may be thrown away at any time.
//!
//! Every call blocks, and none returns success for a write before that write is synced.
//!
//! Each folder uses only those before it in `tests/layout.rs`, and `store.rs` is the public face.
//! No struct in use is a stored format. The frozen forms of a profile, a shape and counts are in
//! `arcsum_profile::v1` and `v3`, and the bundle is in that crate too, because converting them
//! needs the merge's private layout.
//!
//! ```
//! use arcsum_api::{File, FilePath, Unpacked};
//! use arcsum_store::{Store, StoreOptions};
//!
//! # std::env::set_current_dir("../../tests/fixtures/sets/gcc-12")?;
//! let body = |path: &str| {
//!     let mut body = Unpacked::default();
//!     body.files.push(File { path: FilePath::new(path), bytes: std::fs::read(path)?.into() });
//!     std::io::Result::Ok(body)
//! };
//! let directory = tempfile::tempdir()?;
//! let store = Store::open(StoreOptions::new(directory.path().into()))?;
//! let build = "app/v1".parse()?;
//! store.register(&build, &body("notes/alpha.gcno")?, &Default::default())?;
//! store.upload(&build, &body("runs/1/alpha.gcda")?, &Default::default())?;
//! assert_eq!(store.status(&build)?.summary.runs, 1);
//! store.close();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod build;
mod cache;
mod directory;
mod error;
mod fault;
mod fold;
mod index;
mod jobs;
mod journal;
mod machine;
mod options;
mod read;
mod readiness;
mod schema;
mod store;
#[cfg(test)]
mod tests;
mod write;

pub use budget::Reservation;
pub use build::{Coverage, Download, Folded, Stored};
pub use jobs::{Export, Horizon};
pub use options::StoreOptions;
pub use read::{ComparedCoverage, CoveredLines, Donors, Target, WITHOUT_UPLOADS};
pub use schema::{BundleReader, BundledBuild, is_bundle, read_bundle};
pub use store::{Gauges, Store};
pub use write::{Appender, UploadOutcome};

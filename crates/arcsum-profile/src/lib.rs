//! Validates GCC profile data against its notes, and merges it exactly as libgcov does.
//!
//! The crate does no I/O. Notes go into a [`Catalog`]; [`validate`] matches data files to its
//! objects; the [`Counts`] of the accepted files are added to a [`Profile`]; [`render`] writes the files
//! and chooses the compiler flags. Order matters: top-N counters and GCC 7's histograms depend on
//! it, as they do in the runtime.
//!
//! ```
//! use arcsum_model::{File, FilePath};
//! use arcsum_profile::{Catalog, LocalMerge, LocalUpload, RenderOptions, render};
//!
//! # std::env::set_current_dir("../../tests/fixtures/sets/gcc-12")?;
//! let read = |path: &str| {
//!     std::fs::read(path).map(|bytes| [File { path: FilePath::new(path), bytes: bytes.into() }])
//! };
//! let (catalog, _warnings) = Catalog::from_files(&read("notes/alpha.gcno")?)?;
//! let mut merge = LocalMerge::new(Some(&catalog));
//! for run in ["runs/1/alpha.gcda", "runs/2/alpha.gcda"] {
//!     merge.add(LocalUpload::read(&read(run)?, Some(&catalog))?)?;
//! }
//! let rendered = render(&merge.entries(), &RenderOptions::default());
//! assert_eq!((merge.runs(), rendered.files.len()), (2, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod carry;
mod catalog;
mod counts;
mod diff;
mod dump;
mod dump_symbols;
mod estimate;
mod flow;
mod functions;
mod health;
mod hot_threshold;
mod infer;
mod merge;
mod names;
mod offline;
mod outline;
mod pull_guard;
mod register;
mod released;
mod render;
mod shape;
mod training;
pub mod v1;
pub mod v3;
mod validate;
mod value_sites;

pub use bundle::{
    BUNDLE_MAGIC, BUNDLE_VERSION, BuildInBundle, BundleWriter, Effort, IndexedBundle, bad_bundle,
};
pub use carry::{
    CarriedUnit, CarryOptions, Pool, ProbedUnit, Retargeted, UnitCounts, UnitFunction,
    carry_to_unit, check, is_for_one_unit, retarget, share_out,
};
pub use catalog::{Catalog, Object, ObjectId};
pub use counts::{Counts, FileCounts};
pub use diff::diff;
pub use dump::{CountsUsed, DumpReader, DumpedFunction, DumpedUnit};
pub use estimate::{inferred_functions, mark_as_estimate, refuse_estimate, with_estimates};
pub use functions::functions;
pub use merge::{Entry, Milestone, ObjectTotal, Profile, Stack, StackBuilder};
pub use names::demangle;
pub use offline::{LocalMerge, LocalUpload};
pub use pull_guard::{Provenance, PullManifest};
pub use register::{NewNotes, NotesChange, is_link_leftover, parse_notes, plan_registration};
pub use released::{Batch, Increment};
pub use render::{RenderOptions, Rendered, render, render_carried};
pub use shape::Shape;
pub use training::thin_training;
pub use validate::Validation as Verdict;
pub use validate::{
    Accepted, Claimed, ShapeClaims, ValidUpload, Validation, flow_warning, refuse_upload, validate,
    validate_partial,
};
pub use value_sites::ValueSites;

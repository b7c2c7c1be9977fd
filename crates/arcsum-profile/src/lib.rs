//! Validates GCC profile data against its notes, and merges it exactly as libgcov does.
//!
//! The crate does no I/O. Notes go into a [`Catalog`]; [`validate`] matches data files to its
//! objects; a [`Batch`] of accepted files is added to a [`Profile`]; [`render`] writes the files
//! and chooses the compiler flags. Order matters: top-N counters and GCC 7's histograms depend on
//! it, as they do in the runtime.

mod batch;
mod carry;
mod catalog;
mod diff;
mod dump;
mod flow;
mod functions;
mod health;
mod hot_threshold;
mod merge;
mod offline;
mod pull_guard;
mod register;
mod render;
mod shape;
mod validate;

pub use batch::Batch;
pub use carry::{Retargeted, check, retarget};
pub use catalog::{Catalog, Object, ObjectId};
pub use diff::diff;
pub use dump::{CountsUsed, DumpReader, DumpedFunction};
pub use functions::{demangle, functions};
pub use merge::{Entry, Milestone, ObjectTotal, Profile};
pub use offline::{LocalMerge, LocalUpload};
pub use pull_guard::PullManifest;
pub use register::{NewNotes, NotesChange, is_link_leftover, parse_notes, plan_registration};
pub use render::{RenderOptions, Rendered, render};
pub use shape::{Shape, ShapeClaims};
pub use validate::{Accepted, Verdict, flow_warning, refuse_upload, validate, validate_partial};

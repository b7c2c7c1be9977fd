//! Changing a build. An upload is prepared without a lock, then admitted and appended under one.

mod admit;
mod arrival;
mod completion;
mod digest;
mod doubling;
mod prepare;
mod refusal;
mod register;
mod sources;
mod undo;
mod upload;

pub(crate) use self::refusal::note_refusal;
pub(crate) use self::register::{delete, register};
pub(crate) use self::sources::register_sources;
pub(crate) use self::undo::{toggle, toggle_by_label};
pub use self::upload::{Appender, UploadOutcome};
pub(crate) use self::upload::{queue_upload, upload};

//! Changing a build. An upload is prepared without a lock, then admitted and appended under one.
//!
//! 1. On a blocking thread, beside other uploads: unpack, parse in place, match, validate, solve
//!    the flow. A file that is laid out like its object's first is not checked against the notes
//!    again. The files then become counts, which are compressed for the journal.
//! 2. Join the build's queue, and give the thread back. One thread takes all that wait, and under
//!    the journal's lock checks ids and shapes, appends, and syncs once. A group ends where one
//!    upload could change whether the next is taken.
//! 3. Add the counts to the totals, and answer.
//!
//! In PostgreSQL the lock is the journal's row, and a daemon reads what others wrote before it
//! decides. A lock was chosen over optimistic appends because a daemon that must first catch up
//! would always lose to a busy one.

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
pub(crate) use self::undo::{keep, toggle, toggle_by_label};
pub use self::upload::{Appender, UploadOutcome};
pub(crate) use self::upload::{queue_upload, upload};

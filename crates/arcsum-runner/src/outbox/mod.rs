//! The one way out of a runner. Data is put on disk here, under its final id and labels, before the
//! server hears of it, so a client that is killed at any moment leaves work that the next one can
//! finish, and sending an upload twice is harmless.
//!
//! A *job* is data that is still where a program wrote it; an *entry* is a packed upload.

mod attempts;
mod backing;
mod backlog;
mod contents;
mod delivery;
mod entry;
mod held;
mod job;
mod notice;
mod programs;
mod push;
mod recover;
mod run_directory;
mod spool;
mod taking;
mod upload;

pub(crate) use self::attempts::{UNKNOWN_EXIT, discard_killed_attempts};
pub(crate) use self::backing::{Backing, JobFiles};
pub use self::contents::{Contents, Corrections, Spooled, State};
pub(crate) use self::delivery::Fate;
pub use self::delivery::{Failure, Outbox};
pub(crate) use self::entry::{Entry, Envelope, Parcel};
pub(crate) use self::job::{Job, Origin};
pub use self::push::Push;
pub(crate) use self::recover::recover;
pub(crate) use self::run_directory::RunDirectory;
pub use self::spool::Spool;
pub(crate) use self::upload::{Route, random_id, with_host};
pub use self::upload::{Sent, collect_labels};

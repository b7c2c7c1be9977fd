//! The one way out of a runner. Data is put on disk here, under its final id and labels, before the
//! server hears of it, so a client that is killed at any moment leaves work that the next one can
//! finish, and sending an upload twice is harmless.
//!
//! A *job* is data that is still where a program wrote it; an *entry* is a packed upload.

mod attempts;
mod spool;
mod entry;
mod held;
mod job;
mod recover;
mod run_directory;
mod delivery;
mod taking;
mod upload;

pub use self::attempts::{
    UNKNOWN_EXIT, discard_file, discard_killed_attempts, is_repeat_of_attempt,
};
pub use self::spool::{Kind, Spool};
pub use self::entry::{Entry, Envelope, Parcel};
pub use self::job::{Job, Origin, Plan};
pub use self::recover::recover;
pub use self::run_directory::RunDirectory;
pub use self::delivery::{Failure, deliver, send_waiting};
pub use self::taking::{Taken, warn_of_strays};
pub use self::upload::{
    Route, Sent, collect_labels, derived_id, host_name, id_from, list_data, mark_inexact,
    random_id, with_host,
};

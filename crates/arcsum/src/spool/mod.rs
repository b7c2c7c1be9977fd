//! The one way out of a runner. Data is put on disk here, under its final id and labels, before the
//! server hears of it, so a client that is killed at any moment leaves work that the next one can
//! finish, and sending an upload twice is harmless.
//!
//! A *job* is data that is still where a program wrote it; an *entry* is a packed upload.

mod attempts;
mod directory;
mod entry;
mod held;
mod job;
mod recover;
mod send;
mod taking;

pub(crate) use self::attempts::{
    UNKNOWN_EXIT, discard_file, discard_killed_attempts, is_repeat_of_attempt,
};
pub(crate) use self::directory::{Kind, Spool};
pub(crate) use self::entry::{Entry, Envelope, Parcel};
pub(crate) use self::job::{Job, Origin, Plan};
pub(crate) use self::recover::recover;
pub(crate) use self::send::{Failure, deliver, send_waiting};
pub(crate) use self::taking::{Taken, warn_of_strays};

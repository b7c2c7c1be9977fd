//! Profiles from processes that do not write their own.
//!
//! A *helper* process traces them, so that nothing that stops this one can hold them up. It keeps
//! an [account](crate::accounts) for each, and leaves batches of new counts for this process to upload.

mod attaching;
mod clerk;
mod helper;
mod link;
mod messages;
mod refusals;
mod starter;
mod uploader;

pub(crate) use self::helper::serve_as_helper;
pub(crate) use self::link::Helper;
pub(crate) use self::messages::{Orders, Subjects, interval};
pub(crate) use self::starter::{start_when_traced, starter_command};
pub(crate) use self::uploader::{Sending, Spooled, Uploader};

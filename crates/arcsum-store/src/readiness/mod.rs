//! Turns a build's [faults](crate::fault) into findings, each with its uploads and its command.
//! `status`, the pages, the lists, the gates and each upload's own notices all show this one answer.

mod findings;
mod notices;
mod verdict;

pub(crate) use self::notices::notices;
pub(crate) use self::verdict::{of_build, of_pool};

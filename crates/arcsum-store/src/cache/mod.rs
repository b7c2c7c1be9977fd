//! Caches what is derived from the journals. Any failure here is just a miss.
//!
//! sled 0.34 survives a killed process but not a power cut: its flush does not call `fsync`. So
//! nothing lives only there, and no acknowledgement waits on it.
//!
//! - It is trusted after a clean stop, which syncs it, or within the same boot. Otherwise, or if it
//!   does not open, it is discarded. Each value has a version and a checksum, and a bad one is a
//!   miss.
//! - It returns little space and slows as it grows, so it gets only compressed checkpoints: the
//!   index, the totals, a summary and line totals for lists, and pages of id hashes. An upload's other
//!   details are read from the journal.
//! - Everything is keyed by the journal's random id, since names and positions recur after a
//!   delete.

mod database;
mod files;
mod large;
mod value;

pub(crate) use self::database::{Cache, Key, Update};
pub(crate) use self::large::LargeValues;

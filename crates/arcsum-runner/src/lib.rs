//! Gets profiles from a machine to the daemon, exactly once.
//!
//! [`capture`] finds the counts of processes, [`outbox`] keeps each upload until the daemon has it,
//! and [`client`] speaks HTTP. Nothing here prints: what a person should know goes to a [`Listener`].
//!
//! This crate is a part of the `arcsum` command, and its items may change in any release.

pub mod capture;
pub mod client;
mod events;
pub mod files;
pub mod outbox;

pub use events::{Direction, Event, Events, Later, Leftover, Listener, Loss, Progress};

type Result<T> = std::result::Result<T, arcsum_api::Problem>;

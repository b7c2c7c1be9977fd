//! Gets profiles from a machine to the daemon, exactly once.
//!
//! [`capture`] finds the counts of processes, [`outbox`] keeps each upload until the daemon has it,
//! and [`client`] speaks HTTP. Nothing here prints: what a person should know goes to a [`Listener`].
//!
//! This crate is a part of the `arcsum` command, and its items may change in any release.
//!
//! ```text
//! run, attach:    processes ─► capture ─► the job's directory ─┐
//! push --remove:  rename the files ────────────────────────────┴─► pack ─► entry in the spool, synced ─► deliver
//! ```
//!
//! Each starts a *job*: a file in the spool that says where the data is, and under which id and
//! labels it goes. Each step is recorded before it is made and can be repeated, so whoever gets the
//! job's lock can finish it. Renaming is what keeps a program from adding to a file that has been
//! read. Subtracting what was sent would not be exact for top-N counters.
//!
//! Every upload leaves through `Outbox::deliver`, with its *backing*: whatever holds its data until
//! the daemon has it. `run` and `attach` share one loop (`capture/session.rs`), and differ in how
//! they find their processes and wait for their end. Attempts come from different machines, so the
//! daemon chooses among them (`arcsum-store/src/index/attempts.rs`).
//!
//! A command or a traced process may be less trusted than arcsum. Its directories are walked from
//! descriptor to descriptor, following no link (`arcsum-live/src/no_links.rs`).
//!
//! The client is libcurl with OpenSSL, both built in, because curl's conventions for proxies and
//! certificates are what company networks are set up for. The daemon and PostgreSQL use the same
//! OpenSSL. Archives are read by crates in safe Rust, since the daemon takes them from anyone.

pub mod capture;
pub mod client;
mod events;
pub mod files;
pub mod outbox;

pub use events::{Direction, Event, Events, Later, Leftover, Listener, Loss, Progress};

type Result<T> = std::result::Result<T, arcsum_api::Problem>;

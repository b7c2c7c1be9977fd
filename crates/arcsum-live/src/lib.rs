//! Reads GCC's profile counters out of processes, on 64-bit Linux. It needs no symbols, and never
//! writes to a process.
//!
//! An [`Image`] takes [`Reading`]s of one program's counters while it runs. A [`Tracer`] follows
//! processes through forks, and holds each at its end for a last reading. A [`Ledger`] turns
//! readings, and the files that the runtime wrote meanwhile, into data files of what is new.
//!
//! ```text
//! arcsum-helper:  tracer ─► recorder ─► a program's ledger ─► batch        arcsum:  batch ─► the job's next part ─► spool
//! ```
//!
//! The *tracer* holds a process at a fork or its end, and copies its counters. The *recorder* takes
//! the readings in between, with the program running: counters only grow, so the differences still
//! add up, and a pause would make some of its system calls fail with `EINTR`. A *ledger* subtracts
//! what was counted or inherited, and is replaced on disk in one step with its batch. Whoever takes
//! over a killed run closes its ledgers with the same code.
//!
//! A dump adds the old file's counts to the counters, and a reset zeroes them. So hardware
//! breakpoints (`watch/`) hold a thread just before and just after either, and before the C
//! library's `execve`. They are perf events, since ptrace's own debug registers outlast a tracer
//! that is killed, and would then kill the program. Without them `run` still has the files, because
//! `GCOV_PREFIX` has a `%p` that gives each process a directory.
//!
//! A batch lists the stamps of its program's objects. The daemon says which build has those, so
//! each build gets its own counts.
//!
//! ```
//! use arcsum_live::{Image, Ledger};
//!
//! let image = Image::open(std::process::id().cast_signed())?;
//! let new = Ledger::default().close(image.reading()?, Vec::new());
//! // This program is not instrumented.
//! assert!(new.files.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The items that these pages do not show are for `arcsum-runner`, and may change.

mod counts;
mod descriptors;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[doc(hidden)]
pub mod helper;
mod image;
mod ledger;
mod memory;
mod modules;
pub mod no_links;
#[doc(hidden)]
pub mod processes;
mod reader;
mod reading;
mod runtime;
mod stored_path;
mod totals;
mod tracee;
mod tracer;
mod walk;
mod watch;

pub use error::ReadError;
pub use image::Image;
pub use ledger::{Gap, Ledger, NewCounts, NewFile, StoredLedger, Written};
/// The names that an earlier release had for these.
pub use ledger::{Gap as Doubt, NewCounts as News};
pub use reading::{Reading, Reading as Snapshot};
pub use runtime::unreadable_runtime;
pub use tracer::{End, Observer, Tracer};
#[doc(hidden)]
pub use {stored_path::StoredPath, walk::entries_under};

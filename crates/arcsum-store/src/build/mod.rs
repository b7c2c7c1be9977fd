//! A build in memory, and the set of them. Locks are taken in the order: journal, a selection's
//! fold, checkpoint, stacks of senders, totals, index, footprint.

mod append;
mod cached;
mod checkpoint;
mod files;
mod folding;
mod folding_claim;
mod footprint;
mod loaded;
mod pending;
mod queue;
mod room;
mod rows;
mod run_lines;
mod saved;
mod set;
mod siblings;
mod source_records;
mod view;
mod viewing;

pub(crate) use self::append::{Locked, NewRecord};
pub(crate) use self::files::ProfileFiles;
pub use self::files::{Coverage, Download};
pub(crate) use self::loaded::Build;
pub use self::pending::Stored;
pub(crate) use self::pending::{Digests, Outcome, PreparedUpload, QueuedUpload};
pub(crate) use self::rows::{COPIES_OF_TEXT, memory_for_names, memory_to_copy};
pub(crate) use self::run_lines::UploadLines;
pub(crate) use self::set::LoadedBuilds;
pub(crate) use self::siblings::{Sibling, current_stamps, siblings};
pub(crate) use self::view::View;
pub use self::viewing::Folded;

//! A build in memory, and the set of them. Locks are taken in the order: journal, checkpoint,
//! totals, index.

mod append;
mod checkpoint;
mod files;
mod folding;
mod loaded;
mod pending;
mod queue;
mod saved;
mod selections;
mod set;
mod view;

pub(crate) use self::append::{Locked, NewRecord};
pub use self::files::Download;
pub(crate) use self::files::ProfileFiles;
pub(crate) use self::loaded::Build;
pub use self::pending::Stored;
pub(crate) use self::pending::{Outcome, PreparedUpload};
pub(crate) use self::queue::Turn;
pub(crate) use self::set::LoadedBuilds;
pub(crate) use self::view::View;

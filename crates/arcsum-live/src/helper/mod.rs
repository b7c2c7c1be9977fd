//! The *helper* process, which traces programs so that nothing that stops its caller can hold them up.
//!
//! It keeps a ledger file for each program, and leaves batches of new counts for its caller to upload.

mod attaching;
mod batch;
mod causes;
mod ledger_files;
mod link;
mod messages;
mod places;
mod process;
mod recorder;
mod refusals;
mod starter;

pub use self::batch::BatchNote;
pub use self::link::{Helper, Reports, Working};
pub use self::messages::{Orders, Report, Running, Subjects};
pub use self::places::Places;
pub use self::process::serve_as_helper;
pub use self::starter::{start_when_traced, starter_command};

type Result<T> = std::result::Result<T, arcsum_model::Problem>;

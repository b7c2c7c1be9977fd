//! Collects the counts of a command, or of processes that are running.

mod collected;
mod command;
mod running;
mod session;
mod supervise;
mod uploader;
mod witness;

pub use self::command::Ran;
pub use self::session::{Capture, Captured, Last};
pub use self::supervise::Ending;

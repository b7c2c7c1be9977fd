//! Collects the counts of a command, or of processes that are running.

mod background;
mod collected;
mod command;
mod running;
mod session;
mod supervise;
mod uploader;
mod witness;

pub use self::background::serve_as_uploader;
pub use self::command::Ran;
pub use self::session::{Capture, Captured, Last};
pub use self::supervise::{Ending, Redirects, Supervisor};

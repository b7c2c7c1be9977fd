//! Collects the counts of a command, or of processes that are running.

mod collected;
mod supervise;
mod uploader;
mod witness;

pub use self::collected::{Collected, collect, if_interrupted};
pub use self::supervise::{Ending, Supervisor};
pub use self::uploader::{Sending, Spooled, Uploader};

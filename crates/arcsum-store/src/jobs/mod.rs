//! Work on a whole journal: compaction, verifying, export and import, and the daemon's upkeep.

mod compact;
mod maintenance;
mod transfer;
mod verify;

pub use self::compact::Horizon;
pub(crate) use self::compact::{Threshold, compact};
pub(crate) use self::maintenance::Maintenance;
pub use self::transfer::Export;
pub(crate) use self::transfer::{export, import};
pub(crate) use self::verify::verify;

//! Keeps builds: one append-only journal each, which is the truth, and state derived from it in
//! sled, which may be thrown away at any time.
//!
//! Every call blocks, and none returns success for a write before that write is synced.

mod books;
mod build;
mod encoding;
mod error;
mod fold;
mod group_commit;
mod ids;
mod journal;
mod ledger;
mod maintenance;
mod ops;
mod record;
mod registry;
mod snapshots;
mod state;
mod store;
#[cfg(test)]
mod tests;

pub use ops::{Download, Export, Horizon, Stored, Target};
pub use store::{Gauges, Store, StoreOptions};

type Result<T> = std::result::Result<T, arcsum_api::Problem>;

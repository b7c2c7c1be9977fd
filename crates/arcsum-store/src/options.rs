use std::path::PathBuf;
use std::time::Duration;

use arcsum_api::Limits;

use crate::machine::available_memory;

/// Not `Debug`, since the URL may hold a password.
#[derive(Clone)]
#[non_exhaustive]
pub struct StoreOptions {
    /// Holds `state/`, and `journal/` unless the journals are in PostgreSQL.
    pub directory: PathBuf,
    pub postgres_url: Option<String>,
    pub limits: Limits,
    /// Bytes for loaded builds and all work in progress. The default is half of what the process
    /// may have, since an allocator keeps what small values have freed, and maps large ones apart.
    pub max_memory: u64,
    pub max_loaded_builds: usize,
    pub unload_after: Duration,
    /// Delete a build that nothing has been written to for this long.
    pub delete_after: Option<Duration>,
    /// Compact uploads that are older than this.
    pub compact_after: Option<Duration>,
}

impl StoreOptions {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            postgres_url: None,
            limits: Limits::default(),
            max_memory: available_memory() / 2,
            max_loaded_builds: 16,
            unload_after: Duration::from_secs(300),
            delete_after: None,
            compact_after: None,
        }
    }
}

//! Opening the data directory.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use crate::cache::Cache;
use crate::error::{Result, cannot_start};
use crate::journal::Journals;
use crate::journal::file::FileJournals;
use crate::journal::file::disk::RealDisk;
use crate::journal::postgres::PgJournals;
use crate::options::StoreOptions;

pub(crate) struct Opened {
    pub(crate) journals: Box<dyn Journals>,
    pub(crate) cache: Cache,
    /// The kernel releases this lock however the process ends.
    pub(crate) lock: File,
}

/// Creates a directory and its missing parents, durably.
fn create_directory(path: &Path) -> std::io::Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    if !path.is_dir() {
        if !parent.is_dir() {
            create_directory(parent)?;
        }
        fs::create_dir(path)?;
        File::open(parent)?.sync_all()?;
    }
    Ok(())
}

pub(crate) fn open(options: &StoreOptions) -> Result<Opened> {
    let shown = options.directory.display();
    let unusable = |error| {
        cannot_start(
            format!("the data directory {shown} cannot be used: {error}"),
            "choose another with --data",
        )
    };
    let directory = std::path::absolute(&options.directory).map_err(unusable)?;
    create_directory(&directory).map_err(unusable)?;
    let lock = File::open(&directory).map_err(unusable)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => cannot_start(
            format!("another arcsum is using the data directory {shown}"),
            "stop it, or choose another directory with --data",
        ),
        TryLockError::Error(error) => unusable(error),
    })?;
    let journals: Box<dyn Journals> = match &options.postgres_url {
        Some(url) => Box::new(PgJournals::open(url)?),
        None => {
            create_directory(&directory.join("journal"))
                .and_then(|()| lock.sync_all())
                .map_err(unusable)?;
            Box::new(FileJournals::open(Arc::new(RealDisk(directory.join("journal"))))?)
        }
    };
    Ok(Opened { journals, cache: Cache::open(directory.join("state")), lock })
}

//! Opening and closing the store. What it can do is in `ops`.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_api::{BuildName, Limits};
use parking_lot::Mutex;

use crate::Result;
use crate::build::Build;
use crate::error::{cannot_start, is_gone};
use crate::journal::Journals;
use crate::journal::file::FileJournals;
use crate::journal::file::disk::RealDisk;
use crate::journal::postgres::PgJournals;
use crate::registry::Registry;
use crate::state::State;

/// Not `Debug`, since the URL may hold a password.
#[derive(Clone)]
#[non_exhaustive]
pub struct StoreOptions {
    /// Holds `state/`, and `journal/` unless the journals are in PostgreSQL.
    pub directory: PathBuf,
    pub postgres_url: Option<String>,
    pub limits: Limits,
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
            max_loaded_builds: 16,
            unload_after: Duration::from_secs(300),
            delete_after: None,
            compact_after: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Gauges {
    pub loaded_builds: usize,
    pub builds_out_of_service: usize,
}

pub struct Store {
    pub(crate) registry: Registry,
    pub(crate) options: StoreOptions,
    pub(crate) last_sweep: Mutex<Instant>,
    /// Held for the store's life; the kernel lets go of it however the process ends.
    _lock: Option<File>,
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

impl Store {
    pub fn open(options: StoreOptions) -> Result<Self> {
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
        Ok(Self {
            _lock: Some(lock),
            ..Self::over(journals, State::open(directory.join("state")), options)
        })
    }

    pub(crate) fn over(journals: Box<dyn Journals>, state: State, options: StoreOptions) -> Self {
        Self {
            registry: Registry::new(journals, state),
            options,
            last_sweep: Mutex::new(Instant::now()),
            _lock: None,
        }
    }

    /// Saves every build and marks the state as sound. Skipping it loses nothing but time.
    pub fn close(&self) {
        for build in self.registry.loaded() {
            let _ = build.watch(build.checkpoint());
        }
        self.registry.state.close();
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Fails if the journals cannot be reached.
    pub fn probe(&self) -> Result<()> {
        self.registry.journals.probe()
    }

    pub fn gauges(&self) -> Gauges {
        Gauges {
            loaded_builds: self.registry.loaded().len(),
            builds_out_of_service: self.registry.damaged().len(),
        }
    }

    /// Runs `action` on a build, and again if a compaction or another daemon replaced its journal.
    pub(crate) fn with_build<T>(
        &self,
        name: &BuildName,
        mut action: impl FnMut(&Arc<Build>) -> Result<T>,
    ) -> Result<T> {
        let mut tries_left = 3;
        loop {
            let result = self.registry.get(name).and_then(|(build, was_loaded)| {
                *build.last_used.lock() = Instant::now();
                if was_loaded {
                    self.registry.unload(self.options.max_loaded_builds, Duration::MAX);
                }
                build.watch(action(&build)).inspect_err(|problem| {
                    if is_gone(problem) {
                        self.registry.forget(&build);
                    }
                })
            });
            tries_left -= 1;
            match result {
                Err(problem) if is_gone(&problem) && tries_left > 0 => {}
                other => return other,
            }
        }
    }
}

//! Work that no request waits for.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compact::{Horizon, compact};
use crate::build::{Build, LoadedBuilds};
use crate::error::{Error, Result};
use crate::options::StoreOptions;

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
const SCRUB_TIME: Duration = Duration::from_millis(50);

/// Compaction rewrites a journal, so it waits until there is this much to gain.
const LEAST_TO_COMPACT: u64 = 100;

pub(crate) struct Maintenance {
    last_sweep: Mutex<Instant>,
}

fn report(task: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(task, detail = %error, "maintenance failed, and will be tried again");
    }
}

impl Maintenance {
    pub(crate) fn new() -> Self {
        Self { last_sweep: Mutex::new(Instant::now()) }
    }

    pub(crate) fn run(&self, builds: &LoadedBuilds, options: &StoreOptions) {
        let cache_is_new = builds.cache.start_afresh_if_lost();
        for build in builds.loaded() {
            match build.watch(look_after(&build, cache_is_new)) {
                Err(Error::Gone) => builds.forget(&build),
                result => report("checkpoint", result),
            }
        }
        builds.unload(options.unload_after);

        let ages = [options.delete_after, options.compact_after].into_iter().flatten();
        let interval = ages.map(|age| age / 4).fold(SWEEP_INTERVAL, Duration::min);
        if self.last_sweep.lock().elapsed() >= interval {
            report("retention", sweep(builds, options));
            *self.last_sweep.lock() = Instant::now();
        }
    }
}

fn look_after(build: &Build, cache_is_new: bool) -> Result<()> {
    if cache_is_new {
        build.save_afresh()?;
    }
    build.checkpoint_if_due()?;
    build.scrub(SCRUB_TIME)
}

fn sweep(builds: &LoadedBuilds, options: &StoreOptions) -> Result<()> {
    for listed in builds.journals.list()? {
        // A journal too damaged to have a revision is left for a person to look at.
        if listed.revision.is_some()
            && options.delete_after.is_some_and(|age| listed.modified.elapsed() > age)
        {
            if builds.delete(&listed.build, listed.revision)? {
                tracing::info!(build = %listed.build, "deleted for being idle");
            }
        } else if let Some(age) = options.compact_after
            && builds
                .saved_summary(&listed)
                .is_none_or(|summary| summary.position > LEAST_TO_COMPACT)
        {
            let compacted =
                compact(builds, &listed.build, Horizon::OlderThan(age), LEAST_TO_COMPACT);
            report("compaction", compacted.map(drop));
        }
    }
    builds.forget_vanished()
}

//! Work that no request waits for.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compact::{Horizon, LEAST_RECORDS, Threshold, compact};
use crate::build::{Build, LoadedBuilds};
use crate::error::{Error, Result};
use crate::journal::Revision;
use crate::options::StoreOptions;

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
const SCRUB_TIME: Duration = Duration::from_millis(50);

pub(crate) struct Maintenance {
    last_sweep: Mutex<Instant>,
    /// How each journal stood when compacting it was last considered.
    considered: Mutex<HashSet<Standing>>,
}

/// While this stays the same, an idle build is not loaded to be looked at again.
#[derive(PartialEq, Eq, Hash)]
struct Standing {
    revision: Revision,
    is_all_old: bool,
}

fn report(task: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(task, detail = %error, "maintenance failed, and will be tried again");
    }
}

impl Maintenance {
    pub(crate) fn new() -> Self {
        Self { last_sweep: Mutex::new(Instant::now()), considered: Mutex::default() }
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
            report("retention", self.sweep(builds, options));
            *self.last_sweep.lock() = Instant::now();
        }
    }

    fn sweep(&self, builds: &LoadedBuilds, options: &StoreOptions) -> Result<()> {
        let journals = builds.journals.list()?;
        let before = std::mem::take(&mut *self.considered.lock());
        for listed in journals {
            // A journal too damaged to have a revision is left for a person to look at.
            let Some(revision) = listed.revision else { continue };
            if options.delete_after.is_some_and(|age| listed.modified.elapsed() > age) {
                if builds.delete(&listed.build, Some(revision))? {
                    tracing::info!(build = %listed.build, "deleted for being idle");
                }
            } else if let Some(age) = options.compact_after {
                let standing = Standing { revision, is_all_old: listed.modified.elapsed() > age };
                let is_short = || {
                    builds
                        .saved_summary(&listed)
                        .is_some_and(|summary| summary.position <= LEAST_RECORDS)
                };
                if !before.contains(&standing)
                    && !is_short()
                    && let Err(error) =
                        compact(builds, &listed.build, Horizon::OlderThan(age), Threshold::GoodGain)
                {
                    report("compaction", Err(error));
                    continue;
                }
                self.considered.lock().insert(standing);
            }
        }
        builds.forget_vanished()
    }
}

fn look_after(build: &Build, cache_is_new: bool) -> Result<()> {
    // Nothing may be saved from a history that a restored database no longer has.
    build.catch_up()?;
    if cache_is_new {
        build.save_afresh()?;
    }
    build.checkpoint_if_due()?;
    build.save_totals_if_due()?;
    build.scrub(SCRUB_TIME)
}

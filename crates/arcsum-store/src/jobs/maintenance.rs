//! Work that no request waits for.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compact::{Horizon, LEAST_RECORDS, Threshold, compact};
use crate::build::{Build, LoadedBuilds};
use crate::error::{Error, Result};
use crate::journal::Revision;
use crate::options::StoreOptions;

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
const SCRUB_TIME: Duration = Duration::from_millis(50);

/// Upkeep and retention have a lock each, so that a long compaction holds up no checkpoint.
pub(crate) struct Maintenance {
    upkeep: Mutex<()>,
    retention: Mutex<Retention>,
}

struct Retention {
    last_sweep: Instant,
    /// How each journal stood when compacting it was last considered.
    considered: HashSet<JournalState>,
}

/// While this stays the same, an idle build is not loaded to be looked at again.
#[derive(PartialEq, Eq, Hash)]
struct JournalState {
    revision: Revision,
    is_all_old: bool,
}

/// Neither an error nor a panic keeps other tasks, or later rounds, from being done.
fn try_task(task: &str, work: impl FnOnce() -> Result<()>) -> bool {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    match &outcome {
        Ok(Ok(())) => {}
        Ok(Err(Error::OutOfBudget)) => tracing::debug!(task, "maintenance waits for memory"),
        Ok(Err(error)) => {
            tracing::warn!(task, detail = %error, "maintenance failed, and will be tried again")
        }
        Err(_) => tracing::error!(task, "maintenance met a bug in arcsum, and will be tried again"),
    }
    matches!(outcome, Ok(Ok(())))
}

impl Maintenance {
    pub(crate) fn new() -> Self {
        let retention = Retention { last_sweep: Instant::now(), considered: HashSet::new() };
        Self { upkeep: Mutex::default(), retention: Mutex::new(retention) }
    }

    pub(crate) fn run(&self, builds: &LoadedBuilds, options: &StoreOptions) {
        if let Some(_turn) = self.upkeep.try_lock() {
            try_task("upkeep", || keep_up(builds, options));
        }
        let ages = [options.delete_after, options.compact_after].into_iter().flatten();
        let interval = ages.map(|age| age / 4).fold(SWEEP_INTERVAL, Duration::min);
        if let Some(mut retention) = self.retention.try_lock()
            && retention.last_sweep.elapsed() >= interval
        {
            try_task("retention", || retention.sweep(builds, options));
            retention.last_sweep = Instant::now();
        }
    }
}

fn keep_up(builds: &LoadedBuilds, options: &StoreOptions) -> Result<()> {
    let cache_is_new = builds.cache.start_afresh_if_lost();
    for build in builds.loaded() {
        try_task("checkpoint", || match build.watch(maintain_build(&build, cache_is_new)) {
            Err(Error::Gone) => {
                builds.forget(&build);
                Ok(())
            }
            Err(Error::OutOfBudget) if builds.free_memory(Some(&build.name)) => Ok(()),
            result => result,
        });
    }
    builds.unload(options.unload_after);
    Ok(())
}

impl Retention {
    fn sweep(&mut self, builds: &LoadedBuilds, options: &StoreOptions) -> Result<()> {
        let journals = builds.journals.list()?;
        let before = std::mem::take(&mut self.considered);
        for listed in journals {
            // A journal too damaged to have a revision is left for a person to look at.
            let Some(revision) = listed.revision else { continue };
            if options.delete_after.is_some_and(|age| listed.modified.elapsed() > age) {
                if builds.delete(&listed.build, Some(revision))? {
                    tracing::info!(build = %listed.build, "deleted for being idle");
                }
            } else if let Some(age) = options.compact_after {
                let state = JournalState { revision, is_all_old: listed.modified.elapsed() > age };
                let is_short = || {
                    builds
                        .saved_summary(&listed)
                        .is_some_and(|saved| saved.summary.position <= LEAST_RECORDS)
                };
                let compact = || {
                    compact(builds, &listed.build, Horizon::OlderThan(age), Threshold::GoodGain)
                        .map(drop)
                };
                if before.contains(&state) || is_short() || try_task("compaction", compact) {
                    self.considered.insert(state);
                }
            }
        }
        builds.forget_vanished()?;
        builds.journals.discard_abandoned()
    }
}

fn maintain_build(build: &Build, cache_is_new: bool) -> Result<()> {
    // Nothing may be saved from a history that a restored database no longer has.
    build.catch_up()?;
    if cache_is_new {
        build.save_afresh()?;
    }
    build.checkpoint_if_due()?;
    build.save_totals_if_due()?;
    build.scrub(SCRUB_TIME)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_task_that_panics_has_merely_failed() {
        assert!(!super::try_task("test", || unreachable!()));
    }
}

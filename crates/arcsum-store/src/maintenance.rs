//! Work that no request waits for.

use std::time::{Duration, Instant};

use arcsum_api::Problem;

use crate::error::is_gone;
use crate::{Horizon, Result, Store};

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
const SCRUB_TIME: Duration = Duration::from_millis(50);

/// Compaction rewrites a journal, so it waits until there is this much to gain.
const LEAST_TO_COMPACT: u64 = 100;

fn report(task: &str, result: std::result::Result<(), Problem>) {
    if let Err(problem) = result {
        tracing::warn!(
            task,
            detail = problem.detail,
            "maintenance failed, and will be tried again"
        );
    }
}

impl Store {
    /// Folds what lags, saves checkpoints, checks history, unloads idle builds and applies the
    /// retention settings. Call it about once a second, from one thread.
    pub fn maintain(&self) {
        let state_is_new = self.registry.state.start_afresh_if_lost();
        for build in self.registry.loaded() {
            let prepared = if state_is_new { build.save_afresh() } else { Ok(()) };
            match build.watch(
                prepared
                    .and_then(|()| build.checkpoint_if_due())
                    .and_then(|()| build.scrub(SCRUB_TIME)),
            ) {
                Err(problem) if is_gone(&problem) => self.registry.forget(&build),
                result => report("checkpoint", result),
            }
        }
        self.registry.unload(self.options.max_loaded_builds, self.options.unload_after);

        let ages = [self.options.delete_after, self.options.compact_after].into_iter().flatten();
        let interval = ages.map(|age| age / 4).fold(SWEEP_INTERVAL, Duration::min);
        if self.last_sweep.lock().elapsed() >= interval {
            report("retention", self.sweep());
            *self.last_sweep.lock() = Instant::now();
        }
    }

    fn sweep(&self) -> Result<()> {
        for listed in self.registry.journals.list()? {
            // A journal too damaged to have a revision is left for a person to look at.
            if listed.revision.is_some()
                && self.options.delete_after.is_some_and(|age| listed.modified.elapsed() > age)
            {
                if self.registry.delete(&listed.build, listed.revision)? {
                    tracing::info!(build = %listed.build, "deleted for being idle");
                }
            } else if let Some(age) = self.options.compact_after
                && self
                    .saved_summary(&listed)
                    .is_none_or(|summary| summary.position > LEAST_TO_COMPACT)
            {
                report(
                    "compaction",
                    self.compact_at_least(&listed.build, Horizon::OlderThan(age), LEAST_TO_COMPACT)
                        .map(drop),
                );
            }
        }
        self.registry.forget_vanished()
    }
}

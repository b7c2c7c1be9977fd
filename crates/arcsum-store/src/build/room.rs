//! Makes room in the memory budget, by giving up caches and then unloading builds.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arcsum_api::BuildName;

use super::loaded::Build;
use super::set::LoadedBuilds;
use crate::budget::{BuildBudget, Reservation};
use crate::error::{Error, Result};

/// Work reserves in steps, so a refusal shows only what the current step lacks. Each round therefore
/// frees at least 1/`PARTS` of the budget, and there are at most `PARTS` rounds.
const PARTS: u64 = 8;

const RECENT: Duration = Duration::from_secs(60);

#[derive(PartialEq, Eq)]
enum Freed {
    Nothing,
    /// Only caches of the build that needs room, which its work may well fill again.
    OnlyOwn,
    Others,
}

impl LoadedBuilds {
    /// Runs `action`, and again for as long as it lacks memory and more can be freed.
    pub(crate) fn making_room<T>(
        &self,
        needy: Option<&BuildName>,
        mut action: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        for round in 0..PARTS {
            match action() {
                Err(Error::OutOfBudget) => match self.free(needy) {
                    Freed::Others => {}
                    Freed::OnlyOwn if round == 0 => {}
                    _ => return Err(Error::OutOfBudget),
                },
                result => return result,
            }
        }
        action()
    }

    /// Reserves `bytes`, making room if need be. Work over several builds uses this, so that it need
    /// not start again each time that they fill the budget.
    pub(crate) fn reserve(&self, budget: &BuildBudget, bytes: u64) -> Result<Reservation> {
        self.making_room(None, || budget.reserve(bytes))
    }

    /// Makes room for what the budget has refused, which was work on `needy`. Returns whether it
    /// freed anything.
    pub(crate) fn free_memory(&self, needy: Option<&BuildName>) -> bool {
        self.free(needy) != Freed::Nothing
    }

    fn free(&self, needy: Option<&BuildName>) -> Freed {
        let (shortfall, at_first) = (self.budget.take_shortfall(), self.budget.free());
        if shortfall == 0 {
            return Freed::Nothing;
        }
        let (own, mut others): (Vec<_>, Vec<_>) = least_needed_first(self.loaded())
            .into_iter()
            .partition(|build| Some(&build.name) == needy);
        own.iter().for_each(|build| build.forget_reads());
        let after_own = self.budget.free();
        let wanted = after_own.saturating_add(shortfall.max(self.budget.limit() / PARTS));
        let is_short = || self.budget.free() < wanted;
        others.iter().take_while(|_| is_short()).for_each(|build| build.forget_reads());
        // Loading a build is slow, so none is unloaded for work that would still not fit.
        others.retain(|build| !is_in_use(build));
        let held: u64 = others.iter().map(|build| build.budget.held()).sum();
        if self.budget.free() + held >= after_own.saturating_add(shortfall) {
            for build in others.into_iter().take_while(|_| is_short()) {
                self.unload_if_unused(build);
            }
        }
        match self.budget.free() {
            free if free > after_own => Freed::Others,
            _ if after_own > at_first => Freed::OnlyOwn,
            _ => Freed::Nothing,
        }
    }
}

/// Idle builds come first, and then those of the project with the most builds loaded. So a read of
/// many builds pushes out its own, and not the one that another project is uploading to.
pub(super) fn least_needed_first(mut builds: Vec<Arc<Build>>) -> Vec<Arc<Build>> {
    builds.sort_by_cached_key(|build| Reverse(*build.last_used.lock()));
    let (mut seen, mut ranked) = (HashMap::new(), Vec::new());
    for build in builds {
        let in_project = seen.entry(build.name.project().to_owned()).or_insert(0);
        *in_project += 1;
        let is_idle = build.last_used.lock().elapsed() > RECENT;
        ranked.push((if is_idle { usize::MAX } else { *in_project }, build));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().rev().map(|(_, build)| build).collect()
}

/// The slot and the caller each hold a reference, so any further one is a request's.
pub(super) fn is_in_use(build: &Arc<Build>) -> bool {
    Arc::strong_count(build) > 2
}

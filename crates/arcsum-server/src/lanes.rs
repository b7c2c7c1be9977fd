//! Each build has its own few threads for each kind of work, so that one build, or one kind, that
//! is slow or stuck holds up no other.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use arcsum_api::{BuildName, Code, Problem, Selection};
use arcsum_store::Folded;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Upload,
    /// Of totals that are at hand, as a rule.
    Read,
    /// Reads that go over the history.
    Fold,
    /// Registering, dropping, restoring, deleting.
    Change,
    /// Compacting, verifying, importing.
    Job,
    Export,
    Refusal,
}

pub(crate) fn too_busy(what: &str) -> Problem {
    Problem::new(
        Code::Busy,
        format!("the server has too many requests for {what}"),
        "try again shortly",
    )
}

pub(crate) struct Lanes {
    cores: usize,
    most_requests: usize,
    requests: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    /// Of the builds that have requests. Routes that name no build share one.
    by_build: Mutex<HashMap<Option<BuildName>, Weak<BuildLanes>>>,
}

struct BuildLanes {
    cores: usize,
    requests: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    lanes: Mutex<HashMap<Lane, Arc<Semaphore>>>,
    folds: Mutex<Vec<(Selection, Weak<SharedFold>)>>,
}

/// It keeps its turn for as long as it keeps its memory.
pub(crate) type SharedFold = OnceCell<(Folded, Turn)>;

/// A request that has been let in.
pub(crate) struct Admitted {
    build: Arc<BuildLanes>,
    _permits: [OwnedSemaphorePermit; 2],
}

/// A place in a lane.
pub(crate) struct Turn {
    _build: Arc<BuildLanes>,
    _permit: OwnedSemaphorePermit,
}

impl Lanes {
    pub(crate) fn new(most_requests: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self {
            cores,
            most_requests,
            requests: Arc::new(Semaphore::new(most_requests)),
            threads: Arc::new(Semaphore::new(32 + 2 * cores)),
            by_build: Mutex::default(),
        }
    }

    /// While none is in use.
    pub(crate) fn most_threads(&self) -> usize {
        self.threads.available_permits()
    }

    /// One build may have two thirds of all requests.
    pub(crate) fn admit(&self, name: Option<&BuildName>) -> Result<Admitted, Problem> {
        let mut by_build = self.by_build.lock();
        let build = by_build.get(&name.cloned()).and_then(Weak::upgrade).unwrap_or_else(|| {
            let build = Arc::new(BuildLanes {
                cores: self.cores,
                requests: Arc::new(Semaphore::new(self.most_requests * 2 / 3)),
                threads: self.threads.clone(),
                lanes: Mutex::default(),
                folds: Mutex::default(),
            });
            by_build.retain(|_, other| other.strong_count() > 0);
            by_build.insert(name.cloned(), Arc::downgrade(&build));
            build
        });
        drop(by_build);
        let own = build.requests.clone().try_acquire_owned().map_err(|_| too_busy("this build"))?;
        let any =
            self.requests.clone().try_acquire_owned().map_err(|_| too_busy("all its builds"))?;
        Ok(Admitted { build, _permits: [own, any] })
    }
}

impl Admitted {
    pub(crate) async fn turn(&self, lane: Lane) -> Result<Turn, Problem> {
        let width = match lane {
            Lane::Upload => self.build.cores + 2,
            Lane::Read => 4,
            Lane::Fold | Lane::Change | Lane::Job | Lane::Export => 2,
            Lane::Refusal => 1,
        };
        let new = || Arc::new(Semaphore::new(width));
        let lane = self.build.lanes.lock().entry(lane).or_insert_with(new).clone();
        let permit = lane.acquire_owned().await.map_err(|_| too_busy("this build"))?;
        Ok(Turn { _build: self.build.clone(), _permit: permit })
    }

    /// One of the threads that all builds share.
    pub(crate) async fn thread(&self) -> Result<OwnedSemaphorePermit, Problem> {
        self.build.threads.clone().acquire_owned().await.map_err(|_| too_busy("all its builds"))
    }

    /// The same for all who ask before it is done.
    pub(crate) fn fold_of(&self, selection: &Selection) -> Arc<SharedFold> {
        let mut folds = self.build.folds.lock();
        folds.retain(|(_, fold)| fold.upgrade().is_some_and(|fold| !fold.initialized()));
        let under_way = folds.iter().find(|(other, _)| other == selection);
        under_way.and_then(|(_, fold)| fold.upgrade()).unwrap_or_else(|| {
            let fold = Arc::default();
            folds.push((selection.clone(), Arc::downgrade(&fold)));
            fold
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_with_all_its_requests_leaves_room_for_another() {
        let (lanes, [busy, other]) =
            (Lanes::new(6), ["a/1", "b/1"].map(|name| name.parse().unwrap()));
        let admitted: Vec<_> = std::iter::from_fn(|| lanes.admit(Some(&busy)).ok()).collect();
        assert_eq!((admitted.len(), lanes.admit(Some(&other)).is_ok()), (4, true));
    }
}

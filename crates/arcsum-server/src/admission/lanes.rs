//! Shares out requests and threads, so that whatever is slow or stuck holds up little else. Writes,
//! quick reads and work on whole histories each have their own threads. A project may take only a
//! part of those, and a build only a few for each lane, which is a kind of work.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use arcsum_api::{BuildName, Code, Problem, Selection};
use arcsum_store::Folded;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Upload,
    /// Reads of totals, which are usually in memory.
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

/// What all requests, or those of one project, may have at once.
struct Share {
    requests: Arc<Semaphore>,
    write_threads: Arc<Semaphore>,
    read_threads: Arc<Semaphore>,
    history_threads: Arc<Semaphore>,
}

impl Share {
    /// `readers` is the number of threads for reads, and again for work on whole histories.
    fn new(requests: usize, writers: usize, readers: usize) -> Self {
        let [requests, write_threads, read_threads, history_threads] =
            [requests, writers, readers, readers].map(|most| Arc::new(Semaphore::new(most)));
        Self { requests, write_threads, read_threads, history_threads }
    }

    fn threads(&self, lane: Lane) -> &Arc<Semaphore> {
        match lane {
            Lane::Upload | Lane::Change | Lane::Refusal => &self.write_threads,
            Lane::Read => &self.read_threads,
            Lane::Fold | Lane::Job | Lane::Export => &self.history_threads,
        }
    }
}

/// A value for each key, for as long as some request has it.
struct WhileInUse<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K: Eq + Hash, V> WhileInUse<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, new: impl FnOnce() -> V) -> Arc<V> {
        let mut values = self.0.lock();
        values.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let value = Arc::new(new());
            values.retain(|_, other| other.strong_count() > 0);
            values.insert(key, Arc::downgrade(&value));
            value
        })
    }
}

pub(crate) struct Lanes {
    cores: usize,
    most_requests: usize,
    all: Arc<Share>,
    /// Routes that name no project share the lanes under `None`.
    projects: WhileInUse<Option<String>, ProjectLanes>,
}

struct ProjectLanes {
    share: Share,
    /// The project's routes that name no build share the lanes under `None`.
    builds: WhileInUse<Option<BuildName>, BuildLanes>,
}

struct BuildLanes {
    cores: usize,
    all: Arc<Share>,
    project: Arc<ProjectLanes>,
    requests: Arc<Semaphore>,
    lanes: Mutex<HashMap<Lane, Arc<Semaphore>>>,
    folds: Mutex<Vec<(Selection, Weak<SharedFold>)>>,
}

/// A fold that several requests share. It holds its turn until it is dropped, so that the lane also
/// bounds the memory of finished folds.
pub(crate) type SharedFold = OnceCell<(Folded, Turn)>;

/// A request that has been let in.
pub(crate) struct Admitted {
    build: Arc<BuildLanes>,
    _permits: [OwnedSemaphorePermit; 3],
}

/// A place in a lane.
pub(crate) struct Turn {
    _build: Arc<BuildLanes>,
    _permit: OwnedSemaphorePermit,
}

/// Permission to run on a thread, from both the project's share and the server's.
pub(crate) struct ThreadPermit {
    _build: Arc<BuildLanes>,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Lanes {
    pub(crate) fn new(most_requests: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let all = Arc::new(Share::new(most_requests, 20 + 2 * cores, 8 + 2 * cores));
        Self { cores, most_requests, all, projects: WhileInUse::new() }
    }

    /// The number of threads that all lanes can use. It is right only before any request is
    /// admitted.
    pub(crate) fn most_threads(&self) -> usize {
        self.all.write_threads.available_permits() + 2 * self.all.read_threads.available_permits()
    }

    /// One build may have two thirds of all requests, and one project five sixths.
    pub(crate) fn admit(
        &self,
        project: Option<&str>,
        build: Option<&BuildName>,
    ) -> Result<Admitted, Problem> {
        let Self { cores, most_requests, .. } = *self;
        let project = self.projects.get(project.map(str::to_owned), || ProjectLanes {
            share: Share::new(most_requests * 5 / 6, 12 + 2 * cores, 3 + cores),
            builds: WhileInUse::new(),
        });
        let build = project.builds.get(build.cloned(), || BuildLanes {
            cores,
            all: self.all.clone(),
            project: project.clone(),
            requests: Arc::new(Semaphore::new(most_requests * 2 / 3)),
            lanes: Mutex::default(),
            folds: Mutex::default(),
        });
        let take = |requests: &Arc<Semaphore>, whose| {
            requests.clone().try_acquire_owned().map_err(|_| too_busy(whose))
        };
        let permits = [
            take(&build.requests, "this build")?,
            take(&project.share.requests, "this project")?,
            take(&self.all.requests, "all its builds")?,
        ];
        Ok(Admitted { build, _permits: permits })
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

    /// A request waits within its project first, so that the queue which all projects share stays
    /// short.
    pub(crate) async fn thread(&self, lane: Lane) -> Result<ThreadPermit, Problem> {
        let take = async |share: &Share, whose| {
            share.threads(lane).clone().acquire_owned().await.map_err(|_| too_busy(whose))
        };
        let permits = [
            take(&self.build.project.share, "this project").await?,
            take(&self.build.all, "all its builds").await?,
        ];
        Ok(ThreadPermit { _build: self.build.clone(), _permits: permits })
    }

    /// The fold of `selection`, which is shared by all the requests that ask before it is done.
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
    use futures_util::FutureExt;

    use super::*;

    fn admit(lanes: &Lanes, name: &str) -> Option<Admitted> {
        let build: BuildName = name.parse().unwrap();
        lanes.admit(Some(build.project()), Some(&build)).ok()
    }

    #[test]
    fn a_build_leaves_requests_for_its_project_and_that_for_others() {
        let lanes = Lanes::new(12);
        let all_of = |name| Vec::from_iter(std::iter::from_fn(|| admit(&lanes, name)));
        let admitted = ["a/1", "a/2", "a/3", "b/1"].map(all_of);
        assert_eq!(admitted.each_ref().map(Vec::len), [8, 2, 0, 2]);
    }

    #[test]
    fn reads_leave_threads_for_other_projects_and_never_take_those_of_uploads() {
        let lanes = Lanes::new(12);
        let thread = |name: &str, lane| admit(&lanes, name)?.thread(lane).now_or_never()?.ok();
        let all_of = |name: &str| Vec::from_iter(std::iter::from_fn(|| thread(name, Lane::Read)));
        let of_first = all_of("a/1");
        assert!(!of_first.is_empty() && thread("a/2", Lane::Read).is_none());
        assert!(thread("b/1", Lane::Read).is_some() && thread("a/1", Lane::Fold).is_some());
        let _of_others = ["b/1", "c/1", "d/1"].map(all_of);
        assert!(thread("e/1", Lane::Read).is_none() && thread("a/1", Lane::Upload).is_some());
    }
}

//! How a request gets its work done: it waits for a turn and for memory, without a thread, and is
//! let go if its client leaves or the wait is too long.

use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{BuildName, Code, Problem, ProjectName, Selection};
use arcsum_store::Store;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tokio::time::{Instant, sleep, timeout_at};

use crate::admission::lanes::{Admitted, Lane, ThreadPermit, Turn, too_busy};
use crate::app::{App, crashed};
use crate::extract::{build_in, project_in};
use crate::net::socket::Socket;
use crate::reply::{Failure, Reply};

/// Clients and proxies may give up after 30 seconds, so a request is told why before that.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A request that has been admitted.
pub(crate) struct Work {
    pub(crate) app: Arc<App>,
    pub(crate) socket: Arc<Socket>,
    pub(crate) build: Option<BuildName>,
    admitted: Admitted,
}

/// All that a request needs to run on a thread.
pub(crate) struct Place {
    pub(crate) turn: Turn,
    pub(crate) thread: ThreadPermit,
}

impl FromRequestParts<Arc<App>> for Work {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Reply<Self> {
        let socket = parts.extensions.get().cloned().ok_or_else(crashed)?;
        let build = build_in(parts.uri.path()).ok();
        let project = project_in(parts.uri.path()).ok();
        let admitted =
            app.lanes.admit(project.as_ref().map(ProjectName::as_str), build.as_ref())?;
        Ok(Self { app: app.clone(), socket, admitted, build })
    }
}

impl Work {
    /// When a wait that starts now is given up.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.app.body_timeout.min(LONGEST_WAIT)
    }

    async fn unless_gone<T>(&self, wait: impl Future<Output = T>) -> Result<T, Problem> {
        tokio::select! {
            biased;
            done = wait => Ok(done),
            () = self.socket.gone() => Err(Problem::new(
                Code::Busy,
                "the client closed its side of the connection while the request waited",
                "try again, and keep the connection open until the answer has come",
            )),
        }
    }

    pub(crate) async fn place(&self, lane: Lane, deadline: Instant) -> Result<Place, Problem> {
        let place = async {
            let turn = self.admitted.turn(lane).await?;
            Ok(Place { turn, thread: self.admitted.thread(lane).await? })
        };
        self.unless_gone(timeout_at(deadline, place))
            .await?
            .map_err(|_| too_busy("this kind of work"))?
    }

    /// Repeats `attempt` until `deadline` for as long as it is refused as busy, which changes nothing.
    pub(crate) async fn until_there_is_room<T, F: Future<Output = Result<T, Problem>>>(
        &self,
        lane: Lane,
        deadline: Instant,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Problem> {
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt().await {
                Err(problem)
                    if problem.code == Code::Busy
                        && Instant::now() + pause < deadline
                        && !self.socket.is_gone() => {}
                done => return done,
            }
            self.free_memory(lane, deadline).await;
            // Requests that stood in each other's way must not all come back at once.
            sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn free_memory(&self, lane: Lane, deadline: Instant) {
        if let Ok(Ok(thread)) = timeout_at(deadline, self.admitted.thread(lane)).await {
            let build = self.build.clone();
            let freed = self.app.on_thread(move |store| {
                let _thread = thread;
                Ok(store.free_memory(build.as_ref()))
            });
            let _ = timeout_at(deadline, freed).await;
        }
    }

    /// Runs `work` on a thread. It is handed its turn, so that it can hold that beyond its own end.
    async fn in_place<T: Send + 'static>(
        &self,
        lane: Lane,
        deadline: Instant,
        work: impl FnOnce(&Store, Turn) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let Place { turn, thread } = self.place(lane, deadline).await?;
        let done = self.app.on_thread(move |store| {
            let _thread = thread;
            work(store, turn)
        });
        done.await
    }

    /// Runs `work` without trying again when it is refused as busy, for work that cannot be
    /// repeated.
    pub(crate) async fn run_once<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&Store) -> Result<T, Problem> + Send + 'static,
    ) -> Reply<T> {
        Ok(self.in_place(lane, self.deadline(), |store, _turn| work(store)).await?)
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl Fn(&Store) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Reply<T> {
        let (work, deadline) = (Arc::new(work), self.deadline());
        let attempt = || {
            let work = work.clone();
            self.in_place(lane, deadline, move |store, _turn| work(store))
        };
        Ok(self.until_there_is_room(lane, deadline, attempt).await?)
    }

    /// Reads a selection of `build`, after a fold that requests for the same selection share.
    /// `read` must use the selection that it is passed, which is the fold's.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        build: BuildName,
        selection: Selection,
        read: impl Fn(&Store, &BuildName, &Selection) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Reply<T> {
        if selection == Selection::default() {
            return self.run(Lane::Read, move |store| read(store, &build, &selection)).await;
        }
        let (read, deadline) = (Arc::new(read), self.deadline());
        let fold = || {
            let (build, selection) = (build.clone(), selection.clone());
            self.in_place(Lane::Fold, deadline, move |store, turn| {
                Ok((store.fold(&build, &selection)?, turn))
            })
        };
        // The fold is let go between attempts, since others may be waiting for its memory.
        let attempt = async || {
            let (shared, build, read) =
                (self.admitted.fold_of(&selection), build.clone(), read.clone());
            let (folded, _) = match Arc::strong_count(&shared) {
                1 => shared.get_or_try_init(fold).await?,
                _ => self.unless_gone(shared.get_or_try_init(fold)).await??,
            };
            let selection = folded.selection().clone();
            // The read gets a new deadline, so that a slow fold is not thrown away once it is done.
            self.in_place(Lane::Read, self.deadline(), move |store, _turn| {
                let _folded = shared;
                read(store, &build, &selection)
            })
            .await
        };
        Ok(self.until_there_is_room(Lane::Fold, deadline, &attempt).await?)
    }
}

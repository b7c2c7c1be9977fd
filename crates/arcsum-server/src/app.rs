//! What every handler shares.

use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{Code, Problem};
use arcsum_store::Store;

use crate::admission::in_flight::InFlight;
use crate::admission::lanes::Lanes;
use crate::auth::access::Access;
use crate::metrics::Metrics;

pub(crate) struct App {
    pub(crate) store: Arc<Store>,
    pub(crate) access: Access,
    pub(crate) in_flight: Arc<InFlight>,
    pub(crate) lanes: Lanes,
    /// Held while the storage is probed, which may hang.
    pub(crate) probing: Arc<tokio::sync::Mutex<()>>,
    pub(crate) metrics: Metrics,
    pub(crate) body_timeout: Duration,
    pub(crate) scheme: &'static str,
}

pub(crate) type Shared = axum::extract::State<Arc<App>>;

pub(crate) fn crashed() -> Problem {
    Problem::new(
        Code::Internal,
        "the server failed",
        "this is a bug in arcsum; its log has the details",
    )
}

impl App {
    /// Starts `work` off the async workers. It goes on to its end even if the client leaves. Whoever
    /// calls this must bound the number of threads, as a turn in a lane does.
    pub(crate) fn on_thread<T, W>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, Problem>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Store) -> Result<T, Problem> + Send + 'static,
    {
        let (store, span) = (self.store.clone(), tracing::Span::current());
        let done = tokio::task::spawn_blocking(move || span.in_scope(|| work(&store)));
        async { done.await.map_err(|_| crashed())? }
    }
}

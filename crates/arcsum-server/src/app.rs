//! What every handler shares.

use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{Code, Problem};
use arcsum_store::Store;

use crate::access::Access;
use crate::budget::Budget;
use crate::metrics::Metrics;
use crate::reply::Failure;

pub(crate) struct App {
    pub(crate) store: Arc<Store>,
    pub(crate) access: Access,
    pub(crate) budget: Arc<Budget>,
    pub(crate) metrics: Metrics,
    pub(crate) body_timeout: Duration,
    pub(crate) scheme: &'static str,
}

pub(crate) type Shared = axum::extract::State<Arc<App>>;

impl App {
    /// Runs `work` off the async workers. It goes on to its end even if the client leaves.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Failure> {
        let (store, span) = (self.store.clone(), tracing::Span::current());
        let done = tokio::task::spawn_blocking(move || span.in_scope(|| work(&store))).await;
        let crashed = |_| {
            Problem::new(
                Code::Internal,
                "the server failed",
                "this is a bug in arcsum; its log has the details",
            )
        };
        Ok(done.map_err(crashed)??)
    }
}

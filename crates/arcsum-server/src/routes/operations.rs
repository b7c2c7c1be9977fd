//! For load balancers and monitoring.

use arcsum_store::Store;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::access::Caller;
use crate::app::Shared;
use crate::reply::Reply;
use crate::tokens::Scope;

/// The process is up.
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "Up", body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// The journals can be reached.
#[utoipa::path(get, path = "/readyz", responses((status = 200, description = "Ready", body = String)))]
pub(super) async fn ready(State(app): Shared) -> Reply<&'static str> {
    app.blocking(Store::probe).await.map(|()| "ok\n")
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", security(("token" = ["read"])), responses((status = 200, description = "OpenMetrics text", body = String)))]
pub(super) async fn metrics(State(app): Shared, caller: Caller) -> Reply {
    caller.require(Scope::Read, None)?;
    let text =
        app.metrics.encode(app.blocking(|store| Ok(store.gauges())).await?, app.budget.used());
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

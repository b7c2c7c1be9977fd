//! For load balancers and monitoring.

use std::time::Duration;

use arcsum_api::{Code, Problem};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use tokio::time::timeout;

use crate::app::Shared;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::reply::Reply;

/// So that the answer comes within a second.
const PROBE_PATIENCE: Duration = Duration::from_millis(750);

/// The process is up.
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "Up", body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// The journals can be reached and written.
#[utoipa::path(get, path = "/readyz", responses((status = 200, description = "Ready", body = String)))]
pub(super) async fn ready(State(app): Shared) -> Reply<&'static str> {
    let probe = async {
        let turn = app.probing.clone().lock_owned().await;
        let probed = app.on_thread(move |store| {
            let _turn = turn;
            store.probe()
        });
        probed.await
    };
    let silent = |_| {
        Problem::new(
            Code::StorageUnavailable,
            "the server's storage does not answer",
            "try again; the server's log may have the cause",
        )
    };
    timeout(PROBE_PATIENCE, probe).await.map_err(silent)??;
    Ok("ok\n")
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", security(("token" = ["read"])),
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(app): Shared, caller: Caller) -> Reply {
    caller.require(Scope::Read, None)?;
    let text = app.metrics.encode(app.store.gauges(), app.in_flight.used());
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

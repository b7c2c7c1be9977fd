//! Prometheus metrics. Every label comes from a fixed set: none names a build, a host or a path.

use std::time::Duration;

use arcsum_api::{Problem, Receipt};
use arcsum_store::{Gauges, Stored};
use axum::http::{Method, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labelled<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(crate) struct Metrics {
    registry: Registry,
    requests: Labelled<3, Counter>,
    durations: Labelled<1, Histogram>,
    uploads: Labelled<1, Counter>,
    refused_files: Labelled<1, Counter>,
    warnings: Labelled<1, Counter>,
    runs: Counter,
    received_bytes: Counter,
    bytes_in_flight: Gauge,
    memory_used: Gauge,
    memory_limit: Gauge,
    loaded_builds: Gauge,
    builds_out_of_service: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("arcsum");
        let r = &mut registry;
        let durations: Labelled<1, Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        let metrics = Self {
            requests: add(r, "http_requests", "Requests answered", Family::default()),
            durations: add(r, "http_request_duration_seconds", "Time to answer", durations),
            uploads: add(r, "uploads", "Uploads, by outcome", Family::default()),
            refused_files: add(
                r,
                "refused_files",
                "Files refused or left out, by code",
                Family::default(),
            ),
            warnings: add(
                r,
                "upload_warnings",
                "Warnings on accepted uploads, by code",
                Family::default(),
            ),
            runs: add(r, "runs", "Runs in accepted uploads", Counter::default()),
            received_bytes: add(r, "received_bytes", "Bytes of request bodies", Counter::default()),
            bytes_in_flight: add(
                r,
                "bytes_in_flight",
                "Bytes of bodies held now",
                Gauge::default(),
            ),
            memory_used: add(
                r,
                "memory_used_bytes",
                "Bytes of the memory budget that are taken",
                Gauge::default(),
            ),
            memory_limit: add(
                r,
                "memory_limit_bytes",
                "Bytes in the memory budget",
                Gauge::default(),
            ),
            loaded_builds: add(r, "loaded_builds", "Builds in memory", Gauge::default()),
            builds_out_of_service: add(
                r,
                "builds_out_of_service",
                "Builds whose journal was found damaged",
                Gauge::default(),
            ),
            registry,
        };
        // A rate over a series that appears only with its first event would miss that event.
        for outcome in ["accepted", "repeated", "refused", "failed"] {
            metrics.uploads.get_or_create(&[("outcome", outcome.into())]).inc_by(0);
        }
        metrics
    }

    pub(crate) fn request(&self, route: &str, method: &Method, status: StatusCode, took: Duration) {
        let method = if [Method::GET, Method::HEAD, Method::POST, Method::DELETE].contains(method) {
            method.as_str()
        } else {
            "other"
        };
        self.requests
            .get_or_create(&[
                ("route", route.into()),
                ("method", method.into()),
                ("status", status.as_str().into()),
            ])
            .inc();
        self.durations.get_or_create(&[("route", route.into())]).observe(took.as_secs_f64());
    }

    pub(crate) fn received(&self, bytes: usize) {
        self.received_bytes.inc_by(bytes as u64);
    }

    pub(crate) fn upload(&self, result: Result<&Stored<Receipt>, &Problem>) {
        let (outcome, refused) = match result {
            Ok(Stored { is_new: true, value, .. }) => {
                self.runs.inc_by(value.runs);
                for warning in &value.warnings {
                    self.warnings.get_or_create(&[("code", warning.code.to_string())]).inc();
                }
                ("accepted", &value.left_out[..])
            }
            Ok(_) => ("repeated", &[][..]),
            Err(problem) => {
                (if problem.status < 500 { "refused" } else { "failed" }, &problem.files[..])
            }
        };
        self.uploads.get_or_create(&[("outcome", outcome.into())]).inc();
        for file in refused {
            self.refused_files.get_or_create(&[("code", file.code.to_string())]).inc();
        }
    }

    pub(crate) fn encode(&self, store: Gauges, bytes_in_flight: u64) -> String {
        self.bytes_in_flight.set(bytes_in_flight as i64);
        self.memory_used.set(store.memory_used.try_into().unwrap_or(i64::MAX));
        self.memory_limit.set(store.memory_limit.try_into().unwrap_or(i64::MAX));
        self.loaded_builds.set(store.loaded_builds as i64);
        self.builds_out_of_service.set(store.builds_out_of_service as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

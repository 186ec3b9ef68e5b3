//! `/healthz`, `/readyz` and `/metrics`. None of them names a person or a message.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use jiff::Timestamp;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Problem, Routes, State};
use crate::explain::sentence_counts;
use crate::filter::Desk;
use crate::gateways::daemon::{Part, Status};
use crate::metrics;
use crate::store::List;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

static STARTED: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);

pub fn routes() -> Routes {
    LazyLock::force(&STARTED);
    Routes::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}

async fn health() -> Json<Value> {
    Json(json!({ "status": "ok", "version": env!("CARGO_PKG_VERSION") }))
}

async fn readiness(site: State) -> Result<Json<Value>, Problem> {
    let status = site.daemon.status().await;
    if let Some(broken) = &status.broken {
        let text = broken.to_string();
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, text));
    }
    let degraded = Vec::from_iter(Part::iter().filter(|&part| status.is_degraded(part)));
    Ok(Json(json!({ "status": "ready", "degraded": degraded })))
}

async fn scrape(site: State) -> Result<impl IntoResponse, Problem> {
    let mut registry = Registry::default();
    add_process(&mut registry);
    let mut ours = Readings(registry.sub_registry_with_prefix(metrics::PREFIX));
    ours.of_status(&site.daemon.status().await);
    ours.of_desk(&site.service.desk).await;
    ours.of_explanations();
    let mut text = String::new();
    let encoded = metrics::encode(&mut text).and_then(|()| encode(&mut text, &registry));
    encoded.map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

/// Gauges that are read at the time of asking.
struct Readings<'a>(&'a mut Registry);

impl Readings<'_> {
    fn of_status(&mut self, status: &Status) {
        let version = [(&*status.version, 1)];
        self.each("build_info", "The release", "version", version);
        let models = [(&*status.models, 1)];
        self.each("model_info", "The models in use", "models", models);
        let is_ready = status.broken.is_none();
        self.one("ready", "Whether mail is judged", is_ready.into());
        let parts = Part::iter().map(|part| (part.into(), status.is_degraded(part).into()));
        self.each("degraded", "Whether a part is amiss", "part", parts);
        let queued = status.store.queued as u64;
        self.one("store_queued_writes", "Writes that wait", queued);
        let failing = status.accounts.iter().filter(|it| it.fault.is_some());
        let (all, failing) = (status.accounts.len() as u64, failing.count() as u64);
        let accounts = [("guarded", all - failing), ("failing", failing)];
        self.each("imap_accounts", "Mailboxes", "state", accounts);
    }

    async fn of_desk(&mut self, desk: &Desk) {
        let lists = [("black", List::Black), ("allow", List::Allow)]
            .map(|(name, list)| (name, desk.memory.listing(list).size() as u64));
        self.each("list_entries", "Entries of a list", "list", lists);
        // The rest must get through, most of all when the store is in trouble.
        let Ok(backlog) = desk.backlog().await else {
            return;
        };
        let views = [
            ("held", backlog.held as u64),
            ("unreviewed", backlog.unreviewed as u64),
            ("reported", backlog.reported as u64),
        ];
        self.each("review_messages", "Mail to look at", "view", views);
        self.one("quarantine_bytes", "Space in use", backlog.used_bytes);
        self.one("quarantine_max_bytes", "Space allowed", backlog.max_bytes);
    }

    fn of_explanations(&mut self) {
        let family = Family::<[(&str, &str); 1], Counter>::default();
        for (source, count) in sentence_counts() {
            family
                .get_or_create(&[("source", source.into())])
                .inc_by(count);
        }
        (self.0).register("explanations", "Flagged mail explained", family);
    }

    fn one(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    fn each<'a>(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: impl IntoIterator<Item = (&'a str, u64)>,
    ) {
        let family = Family::<_, Gauge<u64, AtomicU64>>::default();
        for (text, value) in values {
            family.get_or_create(&[(label, text.to_owned())]).set(value);
        }
        self.0.register(name, help, family);
    }
}

/// Under the names that every Prometheus client uses.
fn add_process(registry: &mut Registry) {
    let mut readings = Readings(registry.sub_registry_with_prefix("process"));
    let started = STARTED.as_second() as u64;
    readings.one("start_time_seconds", "When it started", started);
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes = resident.and_then(|it| it.trim_end_matches("kB").trim().parse::<u64>().ok());
    if let Some(kibibytes) = kibibytes {
        readings.one("resident_memory_bytes", "Memory in use", kibibytes << 10);
    }
    let seconds = ConstCounter::new(crate::learn::cpu_time().as_secs_f64());
    readings.0.register("cpu_seconds", "CPU time used", seconds);
}

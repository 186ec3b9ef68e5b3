//! What this process has counted and timed. No label ever holds text from a message.

use std::fmt;
use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

pub const PREFIX: &str = "phishweir";

const SECONDS: [f64; 14] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 20.0,
];

type Labelled<M, const N: usize = 1> = Family<[(&'static str, &'static str); N], M>;

struct Metrics {
    registry: Registry,
    verdicts: Labelled<Counter, 2>,
    milter: Labelled<Counter, 2>,
    stages: Labelled<Histogram>,
    batches: Labelled<Histogram>,
    queues: Labelled<Gauge>,
    fallbacks: Labelled<Counter>,
    failures: Labelled<Counter>,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
        registry.register(name, help, metric.clone());
        metric
    }
    let mut registry = Registry::with_prefix(PREFIX);
    let all = &mut registry;
    let seconds = Labelled::new_with_constructor(|| Histogram::new(SECONDS));
    let sizes = Labelled::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 2.0, 8)));
    let metrics = Metrics {
        verdicts: add(all, "verdicts", "Messages judged", Family::default()),
        milter: add(
            all,
            "milter_messages",
            "Messages answered",
            Family::default(),
        ),
        stages: add(all, "stage_seconds", "Time in each stage", seconds),
        batches: add(all, "batch_size", "Items in a model's batch", sizes),
        queues: add(all, "queue_depth", "Work that waits", Family::default()),
        fallbacks: add(
            all,
            "fallbacks",
            "Mail that got less than usual",
            Family::default(),
        ),
        failures: add(all, "failures", "Other work that failed", Family::default()),
        registry,
    };
    // A series that began at 1 would show no increase.
    Fallback::iter().for_each(|it| drop(metrics.fallbacks.get_or_create(&[("cause", it.into())])));
    Failure::iter().for_each(|it| drop(metrics.failures.get_or_create(&[("of", it.into())])));
    Queue::iter().for_each(|it| drop(metrics.queues.get_or_create(&[("queue", it.into())])));
    metrics
});

/// Writes all but the closing line of an OpenMetrics text.
pub fn encode(text: &mut String) -> fmt::Result {
    encode_registry(text, &METRICS.registry)
}

pub fn verdicts(purpose: &'static str, verdict: &'static str) -> Counter {
    (METRICS.verdicts).get_or_create_owned(&[("purpose", purpose), ("verdict", verdict)])
}

pub fn milter_messages(kind: &'static str, action: &'static str) -> Counter {
    (METRICS.milter).get_or_create_owned(&[("kind", kind), ("action", action)])
}

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Authentication,
    /// Waiting for a worker.
    Queue,
    Parse,
    Lists,
    Signals,
    Ngram,
    Url,
    Attachments,
    Transformer,
    Total,
}

/// Times a stage until it is dropped.
pub struct Timer(Stage, Instant);

impl Stage {
    pub fn start(self) -> Timer {
        Timer(self, Instant::now())
    }

    pub fn time<T>(self, work: impl FnOnce() -> T) -> T {
        let _timer = self.start();
        work()
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let stage = METRICS.stages.get_or_create(&[("stage", self.0.into())]);
        stage.observe(self.1.elapsed().as_secs_f64());
    }
}

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Batch {
    Url,
    Transformer,
}

impl Batch {
    pub fn count(self, items: usize) {
        let model = METRICS.batches.get_or_create(&[("model", self.into())]);
        model.observe(items as f64);
    }
}

#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    Workers,
    LargeMessages,
    /// Those that it is reading count too.
    Transformer,
}

/// Counts as waiting until it is dropped.
pub struct Waiting(Gauge);

impl Queue {
    pub fn join(self) -> Waiting {
        let depth = (METRICS.queues).get_or_create_owned(&[("queue", self.into())]);
        depth.inc();
        Waiting(depth)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// Why a message went on with less than the usual treatment.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fallback {
    Deadline,
    NoMemory,
    Panic,
    ModelError,
    TransformerOverloaded,
    DnsDown,
    NotHeld,
    DecoderFault,
}

impl Fallback {
    pub fn count(self) {
        let labels = [("cause", self.into())];
        METRICS.fallbacks.get_or_create(&labels).inc();
    }
}

#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    /// A panic, wherever it was caught.
    Program,
    Log,
    Relay,
    Webhook,
}

impl Failure {
    pub fn count(self) {
        METRICS.failures.get_or_create(&[("of", self.into())]).inc();
    }
}

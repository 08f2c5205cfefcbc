//! Prometheus metrics, counted from a journal's entries. Their names and labels are fixed.

mod jobs;

use std::{sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use retrial_core::{failure::Failure, reason};

pub use self::jobs::{JobMetrics, Waiting};
use crate::{
    journal::{Decided, Entry, Fact},
    run::{Observer, Progress},
};

/// Values are `'static`, so no name or message of a user's can become a label.
type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Labels that begin with the namespace, if there is one.
type Scoped = Vec<(&'static str, String)>;

/// The namespace that a series is about. A run has none.
#[derive(Clone, Copy)]
struct Scope<'a>(Option<&'a str>);

impl Scope<'_> {
    fn with<const N: usize>(self, labels: Labels<N>) -> Scoped {
        let namespace = self.0.map(|namespace| ("namespace", namespace));
        namespace.into_iter().chain(labels).map(|(name, value)| (name, value.to_owned())).collect()
    }
}

/// The metrics of a run or of the controller. They count from the start of the process.
pub struct Metrics {
    registry: Registry,
    startup_failures: Family<Scoped, Counter>,
    backoff_entries: Family<Scoped, Counter>,
    backoff_exits: Family<Scoped, Counter>,
    backoff_active: Family<Scoped, Gauge>,
    backoff_delay: Family<Scoped, Gauge<f64, AtomicU64>>,
    failures: Family<Scoped, Counter>,
    causes: Family<Scoped, Counter>,
    decisions: Family<Scoped, Counter>,
    decision_time: Histogram,
    faults: Family<Scoped, Counter>,
    tasks: Family<Labels<1>, Gauge>,
    leader: Gauge,
    strategies: Family<Labels<1>, Gauge>,
    unaudited: Counter,
    jobs: JobMetrics,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// The media type of [`Metrics::encode`]'s text.
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// Those of a run.
    pub fn of_run() -> Self {
        let metrics = Self::shared();
        // Each series starts at 0, since Prometheus' `rate` misses the first rise of one that appears later.
        metrics.backoff_entries.get_or_create(&Vec::new()).get();
        metrics.backoff_exits.get_or_create(&Vec::new()).get();
        metrics.set_delay(Scope(None), None);
        metrics
    }

    /// Those of the cluster controller.
    pub fn of_controller() -> Self {
        let mut metrics = Self::shared();
        let registry = &mut metrics.registry;
        metrics.leader = add(registry, "controller_leader", "1 while this replica leads, else 0");
        metrics.strategies =
            add(registry, "controller_strategies", "ErrorStrategies, by whether a version is in force");
        metrics.unaudited = add(registry, "audit_lost_entries", "Entries that the audit log could not take");
        metrics.jobs = JobMetrics::new(registry);
        metrics
    }

    fn shared() -> Self {
        let mut registry = Registry::with_prefix("retrial");
        let decision_time = Histogram::new(exponential_buckets(0.000_025, 4.0, 10));
        registry.register(
            "decision_duration_seconds",
            "Time from asking a strategy to the decision",
            decision_time.clone(),
        );
        Self {
            startup_failures: add(
                &mut registry,
                "backoff_startup_failures",
                "Creates that failed, and pods that did not start",
            ),
            backoff_entries: add(&mut registry, "backoff_entries", "Times that Backoff began"),
            backoff_exits: add(&mut registry, "backoff_exits", "Times that Backoff ended"),
            backoff_active: add(&mut registry, "backoff_active", "1 in Backoff, else 0"),
            backoff_delay: add(&mut registry, "backoff_delay_seconds", "The present wait between creates"),
            failures: add(&mut registry, "failures", "Launches that failed"),
            causes: add(&mut registry, "failure_causes", "Launches that failed for a cause that their log shows"),
            decisions: add(&mut registry, "decisions", "Decisions, by their action and the rule that settled it"),
            faults: add(&mut registry, "strategy_faults", "Calls of a strategy that gave no answer"),
            tasks: add(&mut registry, "tasks", "Tasks in each state"),
            leader: Gauge::default(),
            strategies: Family::default(),
            unaudited: Counter::default(),
            jobs: JobMetrics::default(),
            decision_time,
            registry,
        }
    }

    /// The present values, for a scrape.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }

    /// Counts what an entry says.
    pub fn count(&self, Entry { namespace, fact, .. }: &Entry) {
        let scope = Scope(namespace.as_deref());
        match fact {
            Fact::Failed(decided) => self.count_decision(scope, decided),
            Fact::Refused { cause, refill: false, .. } => self.count_startup_failure(scope, cause.name()),
            Fact::BackoffEntered { delay } => {
                self.backoff_entries.get_or_create(&scope.with([])).inc();
                self.set_delay(scope, Some(*delay));
            }
            Fact::BackoffDelayed { delay } => self.set_delay(scope, Some(*delay)),
            Fact::BackoffLeft => {
                self.backoff_exits.get_or_create(&scope.with([])).inc();
                self.set_delay(scope, None);
            }
            _ => {}
        }
    }

    /// Notes that this replica begins or ceases to lead. Every namespace's Backoff ends then.
    pub fn set_leading(&self, is_leading: bool) {
        self.leader.set(is_leading.into());
        self.backoff_active.clear();
        self.backoff_delay.clear();
    }

    /// Removes the gauges of a namespace that has no Job left. Its counters stay, or their last rise might go unscraped.
    pub fn leave_namespace(&self, namespace: &str) {
        let labels = Scope(Some(namespace)).with([]);
        self.backoff_active.remove(&labels);
        self.backoff_delay.remove(&labels);
    }

    /// Those of whole Jobs. A run does not serve them.
    pub fn jobs(&self) -> &JobMetrics {
        &self.jobs
    }

    /// Notes whether a strategy was usable, and is now; none where it does not exist.
    pub fn move_strategy(&self, from: Option<bool>, to: Option<bool>) {
        for (is_usable, change) in [from.zip(Some(-1)), to.zip(Some(1))].into_iter().flatten() {
            self.strategies.get_or_create(&[("state", if is_usable { "usable" } else { "unusable" })]).inc_by(change);
        }
    }

    pub(crate) fn count_unaudited(&self) {
        self.unaudited.inc();
    }

    fn count_startup_failure(&self, scope: Scope, cause: &'static str) {
        self.startup_failures.get_or_create(&scope.with([("cause", cause)])).inc();
    }

    fn count_decision(&self, scope: Scope, Decided { case, reply, decision, decision_micros, .. }: &Decided) {
        let reason = case.failure.reason.as_deref().map_or("none", |name| reason::known(name).unwrap_or("other"));
        self.failures.get_or_create(&scope.with([("class", case.failure.class.name()), ("reason", reason)])).inc();
        if let Some(cause) = case.failure.cause {
            self.causes.get_or_create(&scope.with([("cause", cause.name())])).inc();
        }
        let settled = [("action", decision.action.name()), ("rule", decision.rule.name())];
        self.decisions.get_or_create(&scope.with(settled)).inc();
        self.decision_time.observe(Duration::from_micros(*decision_micros).as_secs_f64());
        if let Err(fault) = &reply.answer {
            self.faults.get_or_create(&scope.with([("kind", fault.kind.name())])).inc();
        }
        if let Some(cause) = startup_cause(&case.failure) {
            self.count_startup_failure(scope, cause);
        }
    }

    fn set_delay(&self, scope: Scope, delay: Option<Duration>) {
        let labels = scope.with([]);
        self.backoff_active.get_or_create(&labels).set(delay.is_some().into());
        self.backoff_delay.get_or_create(&labels).set(delay.unwrap_or_default().as_secs_f64());
    }
}

fn startup_cause(failure: &Failure) -> Option<&'static str> {
    (!failure.started).then_some(match failure.reason.as_deref() {
        Some(reason::CREATE_REFUSED) => "createRefused",
        Some(reason::CREATION_TIMEOUT) => "creationTimeout",
        _ => "notStarted",
    })
}

impl Observer for &Metrics {
    fn recorded(&mut self, entry: &Entry) {
        self.count(entry);
    }

    fn settled(&mut self, progress: &Progress<'_>) {
        for (state, count) in progress.counts() {
            self.tasks.get_or_create(&[("state", state)]).set(count as i64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backoff_in(namespace: Option<&str>) -> Entry {
        let fact = Fact::BackoffEntered { delay: Duration::from_secs(2) };
        Entry { at: jiff::Timestamp::UNIX_EPOCH, namespace: namespace.map(str::to_owned), fact }
    }

    #[test]
    fn a_runs_backoff_has_no_label_and_is_there_from_the_start() {
        let metrics = Metrics::of_run();
        assert!(metrics.encode().contains("\nretrial_backoff_entries_total 0\n"));
        metrics.count(&backoff_in(None));
        assert!(metrics.encode().contains("\nretrial_backoff_active 1\n"));
        assert!(!metrics.encode().contains("controller"));
    }

    #[test]
    fn the_controllers_backoff_is_by_namespace_and_ends_with_its_term() {
        let (metrics, series) = (Metrics::of_controller(), "\nretrial_backoff_active{namespace=\"lab\"} 1\n");
        metrics.count(&backoff_in(Some("lab")));
        assert!(metrics.encode().contains(series));
        metrics.set_leading(false);
        assert!(!metrics.encode().contains(series));
    }

    #[test]
    fn a_namespace_that_is_left_keeps_its_counters_and_no_gauge() {
        let metrics = Metrics::of_controller();
        metrics.count(&backoff_in(Some("lab")));
        metrics.leave_namespace("lab");
        let text = metrics.encode();
        let left: Vec<_> = text.lines().filter(|line| line.contains("lab")).collect();
        assert_eq!(left, ["retrial_backoff_entries_total{namespace=\"lab\"} 1"]);
    }
}

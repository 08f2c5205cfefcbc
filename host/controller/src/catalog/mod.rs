//! The strategies that Jobs can use, kept in step with the ErrorStrategies of the cluster.

mod default;
mod index;
mod loader;
mod resolved;
mod source;
mod spec;
mod status;
#[cfg(test)]
pub(super) mod tests;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use futures::{Stream, channel::mpsc};
use retrial_core::text::{printable, shortened};
use retrial_engine::metrics::Metrics;
use retrial_kubernetes::locked;
use tokio::sync::SetOnce;

pub use self::default::DefaultStrategy;
pub(super) use self::index::keep;
pub(crate) use self::resolved::Resolved;
use self::{resolved::Operator, spec::Spec};
use super::Settings;

/// The ErrorStrategy that serves a namespace's Jobs which name none.
const DEFAULT: &str = "default";
/// After this long a replica is ready even if strategies are still loading, as from a slow registry.
const WARM_UP: Duration = Duration::from_secs(60);

/// Why a Job has no strategy yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unready {
    #[error(
        "there is no ErrorStrategy `{0}` in this namespace: create it, or change the annotation retrial.dev/strategy"
    )]
    Missing(String),
    #[error("the ErrorStrategy `{0}` is being loaded")]
    Loading(String),
    #[error("the ErrorStrategy `{name}` did not load: {why}")]
    Broken { name: String, why: String },
}

impl Unready {
    /// Whether it will end without any action by the user.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Loading(_))
    }
}

/// Each ErrorStrategy's version in force, by namespace and name.
type ByNamespace = HashMap<String, HashMap<String, Arc<Resolved>>>;

pub(crate) struct Catalog {
    operator: Operator,
    by_namespace: Mutex<ByNamespace>,
    listed_at: SetOnce<Instant>,
    warm: OnceLock<()>,
    listeners: Mutex<Vec<mpsc::UnboundedSender<String>>>,
    metrics: Arc<Metrics>,
}

impl Catalog {
    pub(super) fn new(default: DefaultStrategy, settings: &Settings, metrics: Arc<Metrics>) -> Self {
        Self {
            operator: Operator::new(default, settings),
            by_namespace: Mutex::default(),
            listed_at: SetOnce::new(),
            warm: OnceLock::new(),
            listeners: Mutex::default(),
            metrics,
        }
    }

    /// The strategy that the annotation names, else the namespace's `default`, else the operator's.
    /// Ask only once the catalog is [`listed`](Self::listed).
    pub(crate) fn resolve(&self, namespace: &str, name: Option<&str>) -> Arc<Resolved> {
        let found =
            locked(&self.by_namespace).get(namespace).and_then(|by_name| by_name.get(name.unwrap_or(DEFAULT)).cloned());
        found.unwrap_or_else(|| match name.map(|name| printable(&shortened(name, 253)).into_owned()) {
            Some(name) => self.operator.unready(&name, Spec::default(), Unready::Missing(name.clone())).into(),
            None => self.operator.resolved.clone(),
        })
    }

    /// The namespace of each strategy whose readiness or content changes from now on.
    pub(crate) fn changes(&self) -> impl Stream<Item = String> + Send + Sync + Unpin + 'static + use<> {
        let (sender, changes) = mpsc::unbounded();
        locked(&self.listeners).push(sender);
        changes
    }

    /// Ends once every ErrorStrategy that there was at the start is known.
    pub(super) async fn listed(&self) {
        self.listed_at.wait().await;
    }

    /// Whether the first loads are over. Once true it stays so, whatever tenants add.
    pub(super) fn is_warm(&self) -> bool {
        let is_loading = || {
            let by_namespace = locked(&self.by_namespace);
            by_namespace.values().flat_map(HashMap::values).any(|it| matches!(it.unready, Some(Unready::Loading(_))))
        };
        if self.warm.get().is_none() && self.listed_at.get().is_some_and(|at| at.elapsed() > WARM_UP || !is_loading()) {
            self.warm.get_or_init(|| ());
        }
        self.warm.get().is_some()
    }

    fn mark_listed(&self) {
        self.listed_at.set(Instant::now()).ok();
    }

    fn put_unready(&self, namespace: &str, name: &str, spec: Option<&Spec>, why: Unready) {
        self.put(namespace, name, Some(self.operator.unready(name, spec.cloned().unwrap_or_default(), why)));
    }

    /// Stores the version in force under this name, or with none removes it.
    fn put(&self, namespace: &str, name: &str, version: Option<Resolved>) {
        let mut by_namespace = locked(&self.by_namespace);
        let by_name = by_namespace.entry(namespace.to_owned()).or_default();
        let is_usable = version.as_ref().map(|version| version.unready.is_none());
        let before = match version {
            Some(version) => by_name.insert(name.to_owned(), version.into()),
            None => by_name.remove(name),
        };
        if by_name.is_empty() {
            by_namespace.remove(namespace);
        }
        drop(by_namespace);
        self.metrics.move_strategy(before.map(|version| version.unready.is_none()), is_usable);
        locked(&self.listeners).retain(|listener| listener.unbounded_send(namespace.to_owned()).is_ok());
    }
}

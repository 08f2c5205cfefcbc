//! The strategies that Jobs can use, kept in step with the ErrorStrategies of the cluster.

mod keeper;
mod resolved;
mod roster;
mod source;
mod spec;
mod status;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use futures::{Stream, channel::mpsc};
use retrial_core::text::{printable, shortened};
use retrial_engine::metrics::Metrics;
use tokio::sync::SetOnce;

pub(crate) use self::resolved::Resolved;
pub(super) use self::roster::keep;
pub use self::{resolved::DefaultStrategy, spec::set_limit};
use super::Settings;
use crate::locked;

/// The ErrorStrategy that serves a namespace's Jobs which name none.
const DEFAULT: &str = "default";
/// A tenant's slow registry keeps a replica from being ready for no longer than this.
const WARM_UP: Duration = Duration::from_secs(60);

/// Why a Job has no strategy yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unready {
    #[error("the controller has not listed the ErrorStrategies yet")]
    NotListed,
    #[error(
        "there is no ErrorStrategy `{0}` in this namespace: create it, or change the annotation retrial.dev/strategy"
    )]
    Missing(String),
    #[error("the ErrorStrategy `{0}` is being loaded")]
    Loading(String),
    #[error("the ErrorStrategy `{name}` did not load: {why}")]
    Broken { name: String, why: String },
}

/// Each ErrorStrategy's version in force, by namespace and name.
type Shelves = HashMap<String, HashMap<String, Result<Arc<Resolved>, Unready>>>;

pub(crate) struct Catalog {
    default: Arc<Resolved>,
    shelves: Mutex<Shelves>,
    listed_at: SetOnce<Instant>,
    warm: OnceLock<()>,
    listeners: Mutex<Vec<mpsc::UnboundedSender<String>>>,
    metrics: Arc<Metrics>,
}

impl Catalog {
    pub(super) fn new(default: DefaultStrategy, settings: &Settings, metrics: Arc<Metrics>) -> Self {
        Self {
            default: Arc::new(Resolved::of_operator(default, settings)),
            shelves: Mutex::default(),
            listed_at: SetOnce::new(),
            warm: OnceLock::new(),
            listeners: Mutex::default(),
            metrics,
        }
    }

    /// The strategy that the annotation names, else the namespace's `default`, else the operator's.
    pub(crate) fn resolve(&self, namespace: &str, name: Option<&str>) -> Result<Arc<Resolved>, Unready> {
        if !self.listed_at.initialized() {
            return Err(Unready::NotListed);
        }
        let found = locked(&self.shelves).get(namespace).and_then(|shelf| shelf.get(name.unwrap_or(DEFAULT)).cloned());
        found.unwrap_or_else(|| match name {
            Some(name) => Err(Unready::Missing(printable(&shortened(name, 253)).into_owned())),
            None => Ok(self.default.clone()),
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
            locked(&self.shelves).values().flat_map(HashMap::values).any(|it| matches!(it, Err(Unready::Loading(_))))
        };
        if self.warm.get().is_none() && self.listed_at.get().is_some_and(|at| at.elapsed() > WARM_UP || !is_loading()) {
            self.warm.get_or_init(|| ());
        }
        self.warm.get().is_some()
    }

    fn mark_listed(&self) {
        self.listed_at.set(Instant::now()).ok();
    }

    /// Sets what a name stands for; none takes it away.
    fn put(&self, namespace: &str, name: &str, version: Option<Result<Arc<Resolved>, Unready>>) {
        let mut shelves = locked(&self.shelves);
        let shelf = shelves.entry(namespace.to_owned()).or_default();
        let is_usable = version.as_ref().map(Result::is_ok);
        let before = match version {
            Some(version) => shelf.insert(name.to_owned(), version),
            None => shelf.remove(name),
        };
        if shelf.is_empty() {
            shelves.remove(namespace);
        }
        drop(shelves);
        self.metrics.move_strategy(before.as_ref().map(Result::is_ok), is_usable);
        locked(&self.listeners).retain(|listener| listener.unbounded_send(namespace.to_owned()).is_ok());
    }
}

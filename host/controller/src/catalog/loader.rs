//! Keeps one ErrorStrategy loaded, and its status up to date.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use retrial_core::{reason, units::duration};
use retrial_engine::strategy::{Loaded, Strategies, TenantSource, objection_to_params};
use retrial_kubernetes::cluster::Retries;
use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, Semaphore, watch},
    time::{Instant, sleep},
};

use super::{
    Resolved, Unready, source,
    spec::{Origin, Spec},
    status::{self, InForce, LoadOutcome, Reason},
};
use crate::Context;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Secrets are not watched, which would take the right to list them all. One is read this often while its pull fails.
const SECRET_POLL: Duration = Duration::from_secs(10);

/// What all loaders share.
pub(super) struct LoaderContext {
    pub(super) context: Arc<Context>,
    strategies: Arc<dyn Strategies>,
    leading: watch::Receiver<bool>,
    // These bound the connections and the components in memory when a thousand strategies come at once.
    // Pulls have their own, so that a slow registry holds up no ConfigMap.
    reads: Semaphore,
    pulls: Semaphore,
    writes: Semaphore,
}

impl LoaderContext {
    pub(super) fn new(context: Arc<Context>, strategies: Arc<dyn Strategies>, leading: watch::Receiver<bool>) -> Self {
        let [reads, pulls, writes] = [16, 8, 8].map(Semaphore::new);
        Self { context, strategies, leading, reads, pulls, writes }
    }
}

/// What to load for an ErrorStrategy. Sending one, even the same again, makes the loader fetch the source anew.
#[derive(Clone)]
pub(super) struct LoadRequest {
    pub(super) generation: i64,
    pub(super) wanted: Result<Spec, LoadOutcome>,
}

/// The generation that was last tried, its outcome, and the version that is in force.
type Report = Option<(i64, LoadOutcome, Option<InForce>)>;

pub(super) struct StrategyLoader {
    pub(super) shared: Arc<LoaderContext>,
    pub(super) namespace: String,
    pub(super) name: String,
    /// Held through a fetch and a load, so that a namespace takes at most one of the permits that all loaders share.
    pub(super) turn: Arc<Mutex<()>>,
}

/// The state of the retries of one request.
#[derive(Default)]
struct Tries {
    /// The hash, by `hasher`, of the source that was tried last.
    tried: Option<u64>,
    hasher: RandomState,
    failures: u32,
    again_at: Option<Instant>,
}

impl StrategyLoader {
    /// Runs until it is dropped. `status` is the object's, as the watch last saw it.
    pub(super) async fn run(self, mut requests: watch::Receiver<LoadRequest>, status: watch::Receiver<Value>) {
        let (reports, latest) = watch::channel(None);
        let follow = async {
            loop {
                let request = requests.borrow_and_update().clone();
                // A new request ends the work on the last, so that a mended spec does not wait for a pull that hangs.
                tokio::select! {
                    () = self.fulfil(request, &reports) => {}
                    _ = requests.changed() => continue,
                }
                if requests.changed().await.is_err() {
                    return;
                }
            }
        };
        tokio::select! {
            () = follow => {}
            () = self.keep_status(latest, status) => {}
        }
    }

    /// Ends when only a new request could change anything.
    async fn fulfil(&self, LoadRequest { generation, wanted }: LoadRequest, reports: &watch::Sender<Report>) {
        let spec = match wanted {
            Ok(spec) => spec,
            Err(outcome) => return self.report(reports, generation, None, Err(outcome)),
        };
        let has_secret = matches!(spec.source, Origin::Oci { pull_secret: Some(_), .. });
        let mut tries = Tries::default();
        loop {
            // Boxed, so that an idle loader does not hold the memory of this large future.
            if let Some(loaded) = Box::pin(self.try_once(&spec, &mut tries)).await {
                let is_final = matches!(&loaded, Ok(_) | Err(LoadOutcome { reason: Reason::InvalidParams, .. }));
                let pause = duration::doubled(FIRST_PAUSE, tries.failures, LONGEST_PAUSE);
                tries.failures = if is_final { 0 } else { tries.failures.saturating_add(1) };
                tries.again_at = (!is_final).then(|| Instant::now() + pause.mul_f64(1.0 - fastrand::f64() / 5.0));
                self.report(reports, generation, Some(&spec), loaded);
            }
            let until_next = tries.again_at.map(|at| at.saturating_duration_since(Instant::now()));
            match until_next {
                Some(pause) if has_secret => sleep(pause.min(SECRET_POLL)).await,
                Some(pause) => sleep(pause).await,
                None if has_secret => sleep(LONGEST_PAUSE).await,
                None => return,
            }
        }
    }

    /// None if the source is as it was, and no further try is due.
    async fn try_once(
        &self,
        spec: &Spec,
        tries: &mut Tries,
    ) -> Option<Result<(Resolved, Option<String>), LoadOutcome>> {
        let LoaderContext { context, reads, pulls, .. } = &*self.shared;
        let _permit = match spec.source {
            Origin::ConfigMap { .. } => Some((self.turn.lock().await, reads.acquire().await)),
            Origin::Oci { .. } => Some((self.turn.lock().await, pulls.acquire().await)),
            Origin::Operator | Origin::Action(_) | Origin::Shipped(_) => None,
        };
        let source = source::fetch(context, &self.namespace, &spec.source).await;
        let hash = Some(tries.hasher.hash_one(&source));
        if std::mem::replace(&mut tries.tried, hash) == hash && tries.again_at.is_none_or(|at| Instant::now() < at) {
            return None;
        }
        Some(match source {
            Ok(source) => self.load(source, spec).await,
            Err(why) => Err(LoadOutcome::new(Reason::SourceUnavailable, why)),
        })
    }

    async fn load(&self, source: Option<TenantSource>, spec: &Spec) -> Result<(Resolved, Option<String>), LoadOutcome> {
        let LoaderContext { context, strategies, .. } = &*self.shared;
        let operator = &context.catalog.operator;
        let is_shipped =
            source.as_ref().map_or(operator.default.is_stock(), |it| matches!(it, TenantSource::Shipped(_)));
        let reason =
            if matches!(source, Some(TenantSource::Oci { .. })) { Reason::PullFailed } else { Reason::LoadFailed };
        let loaded = match source {
            // The prefix keeps a namespace and an operator's strategy of the same name apart as tenants of the host.
            Some(source) => strategies.load(&format!("namespace {}", self.namespace), source).await,
            None => Ok(Loaded { strategy: operator.default.strategy.clone(), digest: operator.default.digest.clone() }),
        };
        let loaded = loaded.map_err(|why| LoadOutcome::new(reason, format!("cannot load the strategy: {why}")))?;
        let resolved = operator.resolve(&self.name, spec.clone(), loaded.strategy.clone());
        if is_shipped && let Some(problem) = objection_to_params(&*loaded.strategy, &resolved.params).await {
            return Err(LoadOutcome::new(Reason::InvalidParams, problem));
        }
        Ok((resolved, loaded.digest))
    }

    fn report(
        &self,
        reports: &watch::Sender<Report>,
        generation: i64,
        spec: Option<&Spec>,
        loaded: Result<(Resolved, Option<String>), LoadOutcome>,
    ) {
        let (Self { namespace, name, .. }, catalog) = (self, &self.shared.context.catalog);
        let before = reports.borrow().clone();
        let (outcome, in_force) = match loaded {
            Ok((resolved, digest)) => {
                let doubts = resolved.policy.retry_on.iter().filter_map(|name| reason::doubt(name));
                let remarks: Vec<_> = ["It is in force".to_owned()].into_iter().chain(doubts).collect();
                catalog.put(namespace, name, Some(resolved));
                (LoadOutcome::new(Reason::Loaded, remarks.join(". ")), Some(InForce { generation, digest }))
            }
            Err(outcome) => {
                let last_good = before.as_ref().and_then(|(.., in_force)| in_force.clone());
                let last_good = last_good.filter(|_| outcome.reason != Reason::TooManyStrategies);
                if last_good.is_none() {
                    let broken = Unready::Broken { name: name.clone(), why: outcome.message.clone() };
                    catalog.put_unready(namespace, name, spec, broken);
                }
                (outcome, last_good)
            }
        };
        let report = Some((generation, outcome.clone(), in_force.clone()));
        if report == before {
            return;
        }
        reports.send_replace(report);
        let (digest, why) = (in_force.and_then(|version| version.digest), outcome.message);
        match outcome.reason {
            Reason::Loaded => tracing::info!(namespace, strategy = name, digest, "strategy loaded"),
            _ => tracing::warn!(namespace, strategy = name, why, "strategy not loaded"),
        }
    }

    /// While this replica leads, writes the status whenever the stored one is out of date.
    async fn keep_status(&self, mut reports: watch::Receiver<Report>, mut present: watch::Receiver<Value>) {
        let Self { shared, namespace, name, .. } = self;
        let path = format!("/apis/retrial.dev/v1alpha1/namespaces/{namespace}/errorstrategies/{name}/status");
        let (mut leading, mut retries) = (shared.leading.clone(), Retries::default());
        loop {
            let is_leading = *leading.borrow_and_update();
            let update = reports.borrow_and_update().as_ref().and_then(|(generation, outcome, in_force)| {
                status::update(&present.borrow_and_update(), *generation, outcome, in_force.as_ref(), Timestamp::now())
            });
            if let Some(status) = update.filter(|_| is_leading) {
                let write = Box::pin(async {
                    let _permit = shared.writes.acquire().await;
                    shared.context.cluster.patch::<Value>(&path, &json!({"status": status})).await
                });
                let written = tokio::select! {
                    biased;
                    _ = leading.changed() => continue,
                    written = write => written,
                };
                match written {
                    Err(fault) if fault.code() != Some(404) => {
                        tracing::warn!(namespace, strategy = name, %fault, "cannot write a strategy's status");
                        sleep(retries.after(&fault)).await;
                        continue;
                    }
                    _ => retries = Retries::default(),
                }
            }
            let woken = tokio::select! {
                woken = reports.changed() => woken,
                woken = present.changed() => woken,
                woken = leading.changed() => woken,
            };
            if woken.is_err() {
                return;
            }
        }
    }
}

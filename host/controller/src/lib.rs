//! The cluster controller: runs the Jobs that name it in `spec.managedBy`, each namespace as a tenant.
//!
//! Every replica keeps the strategies loaded. Only the one that holds the Lease writes to the cluster.
//! Knows nothing of Wasm, task files or terminals.

mod catalog;
pub mod dependents;
mod jobs;
mod lease;
pub mod lessons;
pub mod manifests;
mod preflight;
mod recorder;
mod rights;
mod shard;
mod watch;

use std::{num::NonZero, pin::pin, sync::Arc, time::Duration};

use retrial_core::{
    backoff,
    setup::{ChangeKind, Resources},
};
use retrial_engine::{journal::Audit, metrics::Metrics, strategy::Strategies};
use retrial_kubernetes::cluster::Cluster;
use tokio::{sync, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{catalog::Catalog, lease::Lease, recorder::Recorder};
pub use self::{
    catalog::DefaultStrategy,
    jobs::{Forecaster, JobOutline, recorded_decision, vanished_launches},
    preflight::Error,
    shard::Shard,
};

/// What a Job writes in `spec.managedBy`.
pub const MANAGED_BY: &str = "retrial.dev/controller";
/// The name of the Lease, and of what the manifests install.
const NAME: &str = "retrial-controller";
/// How long the writes in flight get at a shutdown. With the release, it fits in a pod's usual 30 s.
const WIND_DOWN: Duration = Duration::from_secs(15);

/// What the operator decides.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The one namespace that is served; none for all.
    pub namespace: Option<String>,
    /// The part of those that is this controller's.
    pub shard: Shard,
    /// How many requests a second it may make for Jobs.
    pub request_rate: Option<NonZero<u32>>,
    /// Each namespace's backoff controller.
    pub backoff: backoff::Config,
    /// The most that a retry is given, whatever a tenant writes.
    pub ceilings: Resources,
    /// The kinds of change that no strategy may make.
    pub forbidden_changes: Vec<ChangeKind>,
    /// The only hosts from which a tenant's strategy may be pulled.
    pub registries: Vec<String>,
    /// How many ErrorStrategies a namespace may use.
    pub strategies_per_namespace: usize,
    /// Where the Lease is.
    pub lease_namespace: String,
    /// How long a silent leader keeps the Lease.
    pub lease_duration: Duration,
}

/// What the process lends the controller.
pub struct Services {
    /// Loads the tenants' strategies.
    pub strategies: Arc<dyn Strategies>,
    /// Serves where a tenant has named none, and answers for one that faults.
    pub default_strategy: DefaultStrategy,
    /// Counts what happens.
    pub metrics: Arc<Metrics>,
    /// Keeps each decision.
    pub audit: Option<Audit>,
    /// This replica's name, which no other process may share.
    pub identity: String,
}

/// All that the work on Jobs needs.
pub(crate) struct Context {
    pub(crate) cluster: Cluster,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    pub(crate) recorder: Recorder,
    pub(crate) identity: String,
}

/// One replica. Clones share it.
#[derive(Clone)]
pub struct Controller {
    context: Arc<Context>,
    strategies: Arc<dyn Strategies>,
}

impl Controller {
    /// A replica that has not asked the cluster anything yet.
    pub fn new(cluster: Cluster, settings: Settings, services: Services) -> Self {
        let Services { strategies, default_strategy, metrics, audit, identity } = services;
        let catalog = Catalog::new(default_strategy, &settings, metrics.clone());
        let recorder = Recorder { metrics, audit };
        Self { context: Arc::new(Context { cluster, settings, catalog, recorder, identity }), strategies }
    }

    /// Whether it could lead now: it has listed the ErrorStrategies, and tried to load them.
    pub fn is_ready(&self) -> bool {
        self.context.catalog.is_warm()
    }

    /// Checks the cluster, then stands by or leads until `shutdown`.
    pub async fn run(&self, shutdown: CancellationToken) -> Result<(), Error> {
        let Context { cluster, settings, recorder, .. } = &*self.context;
        let Some(checked) = shutdown.run_until_cancelled(preflight::check(cluster, settings)).await else {
            return Ok(());
        };
        checked?;
        let (leading, is_leading) = sync::watch::channel(false);
        tokio::select! {
            () = catalog::keep(self.context.clone(), self.strategies.clone(), is_leading) => {}
            () = self.take_turns(&leading, &shutdown) => {}
        }
        let home = &settings.lease_namespace;
        if settings.namespace.as_ref().is_none_or(|served| served == home)
            && let Err(fault) = jobs::free_pods_if_going(&cluster.in_namespace(home)).await
        {
            tracing::warn!(namespace = home, %fault, "cannot free the pods of the namespace: delete its Jobs");
        }
        recorder.audit.iter().for_each(Audit::flush);
        Ok(())
    }

    async fn take_turns(&self, leading: &sync::watch::Sender<bool>, shutdown: &CancellationToken) {
        let Context { cluster, settings, catalog, recorder, identity } = &*self.context;
        let mut lease = Lease::new(cluster.clone(), settings, identity);
        // Until the list has come, a namespace's `default` cannot be told from none.
        shutdown.run_until_cancelled(catalog.listed()).await;
        while shutdown.run_until_cancelled(lease.acquire()).await.is_some() {
            tracing::info!(identity, shard = %settings.shard, "leading");
            leading.send_replace(true);
            recorder.metrics.set_leading(true);
            self.lead(&mut lease, shutdown).await;
            leading.send_replace(false);
            recorder.metrics.set_leading(false);
        }
        lease.release().await;
    }

    /// Works on Jobs until the Lease is in doubt, which ends the work at once, or until it has wound down.
    async fn lead(&self, lease: &mut Lease, shutdown: &CancellationToken) {
        let leadership = shutdown.child_token();
        let _cancels_on_return = leadership.clone().drop_guard();
        let work = async {
            let mut jobs = pin!(jobs::run(self.context.clone(), leadership.clone()));
            if leadership.run_until_cancelled(&mut jobs).await.is_none() {
                timeout(WIND_DOWN, jobs).await.ok();
            }
        };
        tokio::select! {
            biased;
            why = lease.hold() => tracing::warn!(why, "no longer leading"),
            () = work => {}
        }
    }
}

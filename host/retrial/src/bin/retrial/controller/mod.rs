//! `retrial controller`: the process around the cluster controller.

mod audit;
mod dependents;
mod flags;
mod manifests;

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::Context;
use axum::{http::StatusCode, routing::get};
use retrial::Config;
use retrial_controller::{Controller, DefaultStrategy, Services};
use retrial_engine::{
    journal::{Audit, AuditSettings, Place},
    metrics::Metrics,
};
use retrial_kubernetes::cluster::Cluster;

use self::flags::{Flags, LogFormat};
use super::{block_on, metrics, signals::Interrupt};
use crate::{
    strategies::{Loader, check_params},
    taskfile,
};

#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  \
        retrial controller manifests --image IMAGE | kubectl apply --server-side -f -\n  \
        retrial controller --namespace lab --log-format text"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Prints the YAML that installs the controller
    Manifests(manifests::Args),
    /// Lists what still needs the controller, and can wait until nothing does
    Dependents(dependents::Args),
    /// Prints the audit log as one file, for `retrial report` and `retrial replay`
    Audit(audit::Args),
}

impl Args {
    pub(super) fn logs_json(&self) -> bool {
        self.command.is_none() && self.flags.log_format == LogFormat::Json
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Some(Command::Manifests(args)) => return block_on(manifests::run(args)),
        Some(Command::Dependents(args)) => return block_on(dependents::run(args)),
        Some(Command::Audit(args)) => return audit::run(args),
        None => {}
    }
    match block_on(serve(&args.flags)) {
        // A log collector expects every line to be JSON, so the error is logged and not printed.
        Err(error) if args.logs_json() => {
            tracing::error!("{error:#}");
            Ok(ExitCode::from(2))
        }
        ended => ended,
    }
}

async fn serve(flags: &Flags) -> anyhow::Result<ExitCode> {
    let shutdown = Interrupt::listen(|| tracing::info!("shutting down"), || ())?.token;
    let Some(controller) = shutdown.run_until_cancelled(start(flags)).await else { return Ok(ExitCode::SUCCESS) };
    controller?.run(shutdown).await?;
    Ok(ExitCode::SUCCESS)
}

async fn start(flags: &Flags) -> anyhow::Result<Controller> {
    let backoff = flags.backoff()?;
    // The host's limits are lifted: the controller has its own, and holds two versions of a strategy during a reload.
    let mut config = Config::default();
    (config.strategies, config.strategies_per_tenant) = (usize::MAX, usize::MAX);
    let loader = Loader::bounded(config, flags.limits.limits())?;
    let default_strategy = default_strategy(flags, &loader).await?;
    let cluster = flags.cluster.connect().await?;
    let (metrics, identity) = (Arc::new(Metrics::of_controller()), identity());
    let services = Services {
        strategies: Arc::new(loader.host),
        default_strategy,
        audit: open_audit(flags, &cluster, &identity, &metrics)?,
        metrics: metrics.clone(),
        identity,
    };
    let settings = flags.settings(backoff, cluster.namespace());
    let controller = Controller::new(cluster, settings, services);

    let probed = controller.clone();
    let readiness = move || async move {
        if probed.is_ready() {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "loading strategies\n")
        }
    };
    let routes = metrics::routes(metrics).route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
    let address = metrics::listen("--http-addr", &flags.http_addr, routes)?;
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
    Ok(controller)
}

async fn default_strategy(flags: &Flags, loader: &Loader) -> anyhow::Result<DefaultStrategy> {
    let name = &flags.default_strategy;
    let params = flags.default_params.as_deref().map(taskfile::params).transpose().context("--default-params")?;
    let strategy = loader.load(name, Path::new("")).await.context("--default-strategy")?;
    check_params(name, &strategy, params.as_ref().unwrap_or(&"{}".into())).await.context("--default-params")?;
    Ok(DefaultStrategy {
        name: name.clone(),
        digest: strategy.digest(),
        strategy: Arc::new(strategy),
        params: params.map(|text| serde_json::from_str(&text)).transpose()?,
        retry_delay: flags.default_retry_delay,
    })
}

fn open_audit(
    flags: &Flags,
    cluster: &Cluster,
    identity: &str,
    metrics: &Arc<Metrics>,
) -> anyhow::Result<Option<Audit>> {
    let Some(folder) = &flags.audit_dir else { return Ok(None) };
    let namespace = flags.served().unwrap_or_default();
    let place = Place::Kubernetes { server: cluster.server().to_owned(), namespace };
    let settings = AuditSettings { folder: folder.clone(), most: flags.audit_size, writer: identity.to_owned(), place };
    let unusable = || format!("--audit-dir {} cannot be written; name a folder that can", folder.display());
    Audit::open(settings, metrics.clone()).map(Some).with_context(unusable)
}

/// The pod's name, and what tells this process from an earlier one in that pod.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").ok().filter(|name| !name.is_empty());
    format!("{}_{:012x}", host.as_deref().unwrap_or("retrial"), fastrand::u64(..1 << 48))
}

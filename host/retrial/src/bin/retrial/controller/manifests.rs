//! `retrial controller manifests`.

use std::{process::ExitCode, time::Duration};

use anyhow::bail;
use clap::{Parser, builder::PossibleValuesParser};
use retrial_controller::manifests::{HOME, Install, policy};
use retrial_kubernetes::cluster::within;

use super::flags::{self, Flags};
use crate::{cluster::ClusterArgs, terminal, words};

/// The manifests set these, and their roles, probes and volumes rely on it.
const TAKEN: [&str; 7] =
    ["-n", "--namespace", "--lease-namespace", "--http-addr", "--audit-dir", "--kubeconfig", "--context"];
/// The manifests are also printed where no cluster can be reached, so the wait for one is short.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial controller manifests --image IMAGE -- --resource-limit memory=64Gi | kubectl apply --server-side -f -")]
#[command(mut_arg("namespace", |flag| flag.help("The one namespace to serve [default: all]").value_parser(flags::namespace)))]
pub(super) struct Args {
    /// Where the controller runs [default: --namespace, else retrial-system]
    #[arg(long, value_name = "NAME", value_parser = flags::namespace)]
    install_namespace: Option<String>,
    /// The image, as built from retrial's Dockerfile
    #[arg(long, default_value = concat!("localhost/retrial:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// A ReadWriteMany PersistentVolumeClaim for the audit log [default: each pod's own disk]
    #[arg(long, value_name = "NAME")]
    audit_claim: Option<String>,
    /// The API version of the policy that hands over the Jobs of labelled namespaces [default: ask the cluster]
    #[arg(long, value_name = "VERSION", value_parser = PossibleValuesParser::new(policy::VERSIONS.into_iter().chain(["none"])))]
    admission_policy: Option<String>,
    /// Flags for `retrial controller`
    #[arg(last = true)]
    flags: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { install_namespace, image, audit_claim, admission_policy, flags, cluster } = args;
    let namespace = cluster.namespace.clone();
    if let Some(flag) = flags.iter().filter_map(|flag| flag.split('=').next()).find(|flag| TAKEN.contains(flag)) {
        bail!("the manifests set {flag} themselves: leave it out after `--`");
    }
    // The flags are parsed now, so that a mistake is reported here and not by a controller pod that keeps crashing.
    let served = namespace.iter().map(|name| format!("--namespace={name}"));
    Flags::try_parse_from(served.chain(flags.clone())).unwrap_or_else(|error| error.exit()).backoff()?;
    let home = install_namespace.or(namespace.clone()).unwrap_or(HOME.to_owned());
    let policy_version = match admission_policy {
        Some(named) => Some(named).filter(|named| named != "none"),
        None => policy_version(&cluster).await?.map(str::to_owned),
    };
    let yaml = Install { served: namespace, home, image, audit_claim, policy_version, flags }.yaml();
    terminal::print(|out| out.write_all(yaml.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

/// Without a version the rest still installs, so the user is only warned.
async fn policy_version(args: &ClusterArgs) -> anyhow::Result<Option<&'static str>> {
    let cure = match served_version(args).await {
        Ok(Some(version)) => return Ok(Some(version)),
        Ok(None) => "The cluster does not serve MutatingAdmissionPolicy. Give each Job or CronJob \
            `managedBy: retrial.dev/controller` yourself. Or turn that API on, as it is from Kubernetes 1.36, and \
            apply the manifests again"
            .to_owned(),
        // Whoever names a cluster expects it to be asked.
        Err(error) if args.kubeconfig.is_some() || args.context.is_some() => return Err(error),
        Err(error) => format!(
            "To print it without asking a cluster, add --admission-policy v1 (Kubernetes 1.36 or later) or v1beta1. \
             Asking failed: {error}"
        ),
    };
    let label = policy::MANAGED_LABEL;
    words::warn(&format!("The admission policy is left out, so the namespace label {label} will do nothing.\n{cure}"));
    Ok(None)
}

async fn served_version(args: &ClusterArgs) -> anyhow::Result<Option<&'static str>> {
    let Ok(connected) = tokio::time::timeout(PATIENCE, args.connect()).await else {
        bail!("the kubeconfig's credential plugin has not answered: log in first");
    };
    let cluster = connected?;
    Ok(within(PATIENCE, policy::served_version(&cluster)).await.map_err(|error| cluster.error(&error))?)
}

//! `retrial controller manifests`.

use std::process::ExitCode;

use anyhow::bail;
use clap::Parser;
use retrial_controller::manifests::{HOME, Install};

use super::flags::{self, Flags};
use crate::terminal;

/// The manifests set these, and their roles, probes and volumes rely on it.
const TAKEN: [&str; 7] =
    ["-n", "--namespace", "--lease-namespace", "--http-addr", "--audit-dir", "--kubeconfig", "--context"];

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial controller manifests --image IMAGE -- --resource-limit memory=64Gi | kubectl apply --server-side -f -")]
pub(super) struct Args {
    /// The one namespace to serve [default: all]
    #[arg(short, long, value_name = "NAME", value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Where the controller runs [default: --namespace, else retrial-system]
    #[arg(long, value_name = "NAME", value_parser = flags::namespace)]
    install_namespace: Option<String>,
    /// The image, as built from retrial's Dockerfile
    #[arg(long, default_value = concat!("localhost/retrial:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// A ReadWriteMany PersistentVolumeClaim for the audit log [default: each pod's own disk]
    #[arg(long, value_name = "NAME")]
    audit_claim: Option<String>,
    /// Flags for `retrial controller`
    #[arg(last = true)]
    flags: Vec<String>,
}

pub(super) fn run(Args { namespace, install_namespace, image, audit_claim, flags }: Args) -> anyhow::Result<ExitCode> {
    if let Some(flag) = flags.iter().filter_map(|flag| flag.split('=').next()).find(|flag| TAKEN.contains(flag)) {
        bail!("the manifests set {flag} themselves: leave it out after `--`");
    }
    // The flags are parsed now, so that a mistake is reported here and not by a controller pod that keeps crashing.
    let served = namespace.iter().map(|name| format!("--namespace={name}"));
    Flags::try_parse_from(served.chain(flags.clone())).unwrap_or_else(|error| error.exit()).backoff()?;
    let home = install_namespace.or(namespace.clone()).unwrap_or(HOME.to_owned());
    let yaml = Install { served: namespace, home, image, audit_claim, flags }.yaml();
    terminal::print(|out| out.write_all(yaml.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

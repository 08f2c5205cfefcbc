//! `retrial strategy push`: publishes a strategy in an OCI registry.

use std::process::ExitCode;

use anyhow::Context;
use retrial_sandbox::oci::{self, Access, Reference};

use crate::{strategies::Loader, terminal};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial strategy push strategy.wasm oci://registry.example/lab/triage:1.0")]
pub(crate) struct Args {
    /// A .wasm file; or a shipped strategy or an oci:// reference, to copy it
    #[arg(value_name = "FILE")]
    component: String,
    /// Where to publish it, with the credentials of `docker login`
    // Parsed later, since clap would quote a password in it.
    #[arg(value_name = "oci://REGISTRY/REPOSITORY[:TAG]")]
    destination: String,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let destination: Reference = args.destination.parse().context("the destination is no OCI reference")?;
    let loader = Loader::with(Default::default())?;
    // The bytes that were checked are the ones that are sent, even if a build replaces the file meanwhile.
    let check = |bytes: &[u8]| Ok((loader.sandbox().load_bytes(bytes)?, bytes.to_vec()));
    let (strategy, component) = super::with_component(&loader, &args.component, check).await?;
    let pushed = oci::push(&destination, &Access::default(), &component).await;
    let pinned = pushed.with_context(|| format!("cannot push to {destination}"))?;
    terminal::say(&format!("Pushed the component {}. This reference pins it:", strategy.digest()));
    terminal::print(|out| writeln!(out, "{pinned}"))?;
    Ok(ExitCode::SUCCESS)
}

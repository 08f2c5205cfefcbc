//! `retrial adapter`: prints what makes a workflow engine ask `retrial decide`.

use std::{path::Path, process::ExitCode};

use retrial_controller::DefaultStrategy;
use retrial_core::{
    reason,
    settings::{RETRY_ON, parse},
};
use serde_json::{Value, json};

use crate::{
    strategies::{Loader, check_params},
    taskfile, terminal, words,
};

const CONFIG: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/embedded/nextflow/retrial.config"));
const ADAPTER: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/embedded/nextflow/RetrialAdapter.groovy"));

pub(crate) const EXAMPLE: &str = "Example:\n  \
    retrial adapter nextflow > retrial.config\n  \
    nextflow run PIPELINE -c retrial.config";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Prints a config with which Nextflow asks retrial about each failed task
    #[command(after_help = format!("{EXAMPLE}\n\n\
        Any config can set these, and budgets too:\n  process.ext.retrial = [retryOn: 'OOMKilled', maxRetries: 5]"))]
    Nextflow(Defaults),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Defaults {
    /// A .wasm file, a shipped strategy or an action [default: adaptive]
    #[arg(long, value_name = "S")]
    strategy: Option<String>,
    /// The strategy's parameters, as JSON or YAML
    #[arg(long, value_name = "TEXT")]
    params: Option<String>,
    #[arg(long, value_name = "REASON", help = RETRY_ON.help)]
    retry_on: Vec<String>,
}

pub(crate) async fn run(Command::Nextflow(defaults): Command) -> anyhow::Result<ExitCode> {
    let (before, after) = CONFIG.split_once("@ADAPTER@").expect("the config has a place for the adapter");
    let after = after.replace("@DEFAULTS@", &groovy_text(&defaults.checked().await?.to_string()));
    // Between triple quotes, only a backslash is special.
    let adapter = ADAPTER.replace('\\', r"\\");
    terminal::print(|out| write!(out, "{before}{adapter}{after}"))?;
    Ok(ExitCode::SUCCESS)
}

impl Defaults {
    /// The keys of a request. A mistake is reported now, since the pipeline would meet it only at its first failure.
    async fn checked(&self) -> anyhow::Result<Value> {
        let name = taskfile::anchored(self.strategy.as_deref().unwrap_or(DefaultStrategy::STOCK))?;
        let params = taskfile::params(self.params.as_deref().unwrap_or_default())?;
        let strategy = Loader::with(Default::default())?.load(&name, Path::new("")).await?;
        check_params(&name, &strategy, &params).await?;
        let retry_on: Vec<_> = self.retry_on.iter().flat_map(|names| parse::reasons(names)).collect();
        retry_on.iter().filter_map(|name| reason::doubt(name)).for_each(|doubt| words::warn(&doubt));
        Ok(json!({"strategy": name, "params": serde_json::from_str::<Value>(&params)?, "retryOn": retry_on}))
    }
}

/// JSON for between single quotes. It is all ASCII, since Nextflow reads a config in the locale's encoding.
fn groovy_text(json: &str) -> String {
    let escaped = |unit| match u8::try_from(unit) {
        Ok(b'\\') => r"\\".to_owned(),
        Ok(b'\'') => r"\'".to_owned(),
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!(r"\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}

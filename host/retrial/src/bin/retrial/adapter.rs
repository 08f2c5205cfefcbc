//! `retrial adapter`: prints what makes a workflow engine ask `retrial decide`.

use std::{path::Path, process::ExitCode};

use retrial_controller::DefaultStrategy;
use serde_json::{Value, json};

use crate::{
    strategies::{Loader, check_params},
    strategy_flags::{self, StrategyArgs},
    taskfile, terminal,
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
    Nextflow(StrategyArgs),
}

pub(crate) async fn run(Command::Nextflow(defaults): Command) -> anyhow::Result<ExitCode> {
    let (before, after) = CONFIG.split_once("@ADAPTER@").expect("the config has a place for the adapter");
    let after = after.replace("@DEFAULTS@", &groovy_text(&checked(&defaults).await?.to_string()));
    // Between triple quotes, only a backslash is special.
    let adapter = ADAPTER.replace('\\', r"\\");
    terminal::print(|out| write!(out, "{before}{adapter}{after}"))?;
    Ok(ExitCode::SUCCESS)
}

/// The keys of a request. A mistake is reported now, since the pipeline would meet it only at its first failure.
async fn checked(defaults: &StrategyArgs) -> anyhow::Result<Value> {
    let name = taskfile::anchored(defaults.strategy.as_deref().unwrap_or(DefaultStrategy::STOCK))?;
    let params = taskfile::params(defaults.params.as_deref().unwrap_or_default())?;
    let strategy = Loader::with(Default::default())?.load(&name, Path::new("")).await?;
    check_params(&name, &strategy, &params).await?;
    let retry_on = strategy_flags::reasons(&defaults.retry_on);
    strategy_flags::warn_of_doubtful(&retry_on);
    Ok(json!({"strategy": name, "params": serde_json::from_str::<Value>(&params)?, "retryOn": retry_on}))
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

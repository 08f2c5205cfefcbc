//! The flags that say how a failure is judged.

use retrial_core::{
    reason,
    settings::{RETRY_ON, parse},
};

use crate::words;

#[derive(Debug, clap::Args)]
pub(crate) struct StrategyArgs {
    /// A .wasm file, a shipped strategy or an action [default: adaptive]
    #[arg(long, value_name = "S")]
    pub(crate) strategy: Option<String>,
    /// The strategy's parameters, as JSON or YAML
    #[arg(long, value_name = "TEXT")]
    pub(crate) params: Option<String>,
    #[arg(long, value_name = "REASON", help = RETRY_ON.help)]
    pub(crate) retry_on: Vec<String>,
}

/// The reasons in all uses of `--retry-on`, each of which may name several.
pub(crate) fn reasons(retry_on: &[String]) -> Vec<String> {
    retry_on.iter().flat_map(|names| parse::reasons(names)).collect()
}

pub(crate) fn warn_of_doubtful(reasons: &[String]) {
    reasons.iter().filter_map(|name| reason::doubt(name)).for_each(|doubt| words::warn(&doubt));
}

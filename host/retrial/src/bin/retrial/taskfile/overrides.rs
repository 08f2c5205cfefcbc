//! The flags that win over what the file says of every task.

use std::{path::Path, sync::Arc};

use retrial_core::{
    reason,
    settings::{RETRY_ON, parse},
};

use super::{Draft, Error, Warnings, absolute};
use crate::document;

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct Overrides {
    /// The strategy of every task: a .wasm file, a shipped strategy's name, or an action
    #[arg(long, value_name = "S")]
    pub(crate) strategy: Option<String>,
    /// The strategy's parameters, as JSON or YAML
    #[arg(long, value_name = "TEXT")]
    pub(super) params: Option<String>,
    #[arg(long, value_name = "REASON", help = RETRY_ON.help)]
    pub(super) retry_on: Vec<String>,
    /// The task's container, in a manifest that has several
    #[arg(long, value_name = "NAME")]
    pub(super) container: Option<String>,
}

impl Overrides {
    pub(super) fn apply(&self, drafts: &mut [Draft], warnings: &mut Warnings) -> Result<(), Error> {
        let strategy = self.strategy.as_deref().map(anchored).transpose()?;
        let params = self.params.as_deref().map(params).transpose()?;
        let retry_on: Vec<_> = self.retry_on.iter().flat_map(|names| parse::reasons(names)).collect();
        warnings.extend(retry_on.iter().filter_map(|name| reason::doubt(name)));
        for draft in drafts {
            if let Some(strategy) = &strategy {
                (draft.group.strategy, draft.strategy) = (strategy.clone(), None);
            }
            if let Some(params) = &params {
                draft.group.params = params.clone();
            }
            if !retry_on.is_empty() {
                draft.policy().retry_on.clone_from(&retry_on);
            }
        }
        Ok(())
    }
}

/// Makes a path absolute: a flag's is relative to the working folder, and not to the file.
pub(crate) fn anchored(strategy: &str) -> Result<String, Error> {
    let is_path = strategy.contains(['/', '.']) && !strategy.contains("://");
    Ok(if is_path { absolute(Path::new(strategy))?.display().to_string() } else { strategy.to_owned() })
}

/// Reads the text of `--params` into JSON text.
pub(crate) fn params(text: &str) -> Result<Arc<str>, Error> {
    match &document::parse("--params", text)?[..] {
        [] => Ok("{}".into()),
        [params] => params.check_size().map(|()| params.to_json().to_string().into()),
        [_, second, ..] => Err(second.error("the parameters are one document: join this with the first")),
    }
}

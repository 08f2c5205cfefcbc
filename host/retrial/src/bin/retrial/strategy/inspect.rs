//! `retrial strategy inspect`: what a component is.

use std::process::ExitCode;

use retrial_core::text::printable;
use serde_json::json;

use crate::{authoring::COMPONENT, limits::LimitArgs, strategies::Loader, terminal, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial strategy inspect strategy.wasm")]
pub(crate) struct Args {
    /// A .wasm file, a shipped strategy or an oci:// reference
    #[arg(default_value = COMPONENT)]
    component: String,
    /// Prints the result as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let loader = Loader::with(args.limits.limits())?;
    let found = super::with_component(&loader, &args.component, |bytes| loader.sandbox().inspect(bytes)).await?;
    let (digest, size, version, imports) = (found.digest, found.size.0, found.interface_version, found.imports);
    if args.json {
        let document = json!({"digest": digest, "sizeBytes": size, "interfaceVersion": version, "imports": imports});
        terminal::print_json(&document)?;
        return Ok(ExitCode::SUCCESS);
    }
    let imports = imports.iter().map(|name| printable(name).into_owned());
    let imports = imports.reduce(|all, name| format!("{all}\n           {name}")).unwrap_or("none".to_owned());
    let size = super::rounded(size);
    words::say(&format!("digest     {digest}\nsize       {size}\ninterface  {version}\nimports    {imports}"));
    Ok(ExitCode::SUCCESS)
}

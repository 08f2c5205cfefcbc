//! `retrial strategy`: the author's tools.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::block_on;
use crate::{
    authoring::{LANGUAGES, Language},
    strategies::Loader,
};

mod build;
mod case;
pub(crate) mod cases;
mod inspect;
mod new;
mod push;
mod test;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Writes a small project with a strategy, its SDK and test cases
    New(new::Args),
    /// Builds a project into strategy.wasm, with its language's own tools
    Build(build::Args),
    /// Checks a strategy's answers against test cases, and shows its fuel and memory
    Test(test::Args),
    /// Prints a recorded failure, with the end of its log, as a test case
    Case(case::Args),
    /// Shows a component's digest, size, interface version and imports
    Inspect(inspect::Args),
    /// Publishes a component in an OCI registry
    Push(push::Args),
}

pub(crate) fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::New(args) => new::run(&args),
        Command::Build(args) => block_on(build::run(&args)),
        Command::Test(args) => block_on(test::run(args)),
        Command::Case(args) => block_on(case::run(args)),
        Command::Inspect(args) => block_on(inspect::run(args)),
        Command::Push(args) => block_on(push::run(args)),
    }
}

/// Reads the value of `--lang`.
fn language() -> impl TypedValueParser<Value = &'static Language> {
    PossibleValuesParser::new(LANGUAGES.iter().map(|language| language.name)).try_map(|name| {
        let language = LANGUAGES.iter().find(|language| language.name.eq_ignore_ascii_case(&name));
        language.copied().ok_or_else(|| anyhow!("there is no such language"))
    })
}

/// Hands the bytes of a path, a shipped strategy or an `oci://` reference to `read`, whose error is about them.
async fn with_component<T>(
    loader: &Loader,
    name: &str,
    read: impl FnOnce(&[u8]) -> Result<T, retrial_sandbox::LoadError>,
) -> anyhow::Result<T> {
    let bytes = loader.bytes(name, Path::new("")).await?;
    read(&bytes).with_context(|| format!("cannot load the strategy `{name}`"))
}

/// A size for people, as `1.4 MiB`.
fn rounded(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} bytes"),
        1024..0x10_0000 => format!("{:.0} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
    }
}

//! `retrial strategy build`: from a project to a component that loads.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{self, ExitCode},
};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    authoring::{Build, COMPONENT, Error, Language},
    limits::LimitArgs,
    strategies::Loader,
    words,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial strategy build triage")]
pub(crate) struct Args {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    pub(super) folder: PathBuf,
    /// The project's language [default: what its files show]
    #[arg(long, value_parser = super::language(), ignore_case = true)]
    pub(super) lang: Option<&'static Language>,
    #[command(flatten)]
    pub(super) limits: LimitArgs,
}

pub(super) async fn run(Args { folder, lang, limits }: &Args) -> anyhow::Result<ExitCode> {
    let language = lang.map_or_else(|| Language::of(folder), Ok)?;
    let build = Build::new(folder)?;
    remove_if_interrupted(build.scratch())?;
    match build.make(language) {
        Err(error @ Error::Failed { .. }) => return Ok(failed(&error.to_string())),
        result => result?,
    }
    let bytes = fs::read(build.output()).context("cannot read what was built")?;
    let strategy = match Loader::with(limits.limits())?.sandbox().load_bytes(&bytes) {
        Ok(strategy) => strategy,
        Err(error) => return Ok(failed(&format!("what was built does not load: {error}"))),
    };
    build.install()?;
    let (path, size) = (folder.join(COMPONENT), super::rounded(bytes.len() as u64));
    words::say(&words::lines(&format!("Built {}: {size}, {}", path.display(), strategy.digest())));
    Ok(ExitCode::SUCCESS)
}

/// A signal ends the process without running destructors, which would leave the scratch folder in the project.
fn remove_if_interrupted(scratch: &Path) -> io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, scratch) = (signal(kind)?, scratch.to_owned());
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                let _ = fs::remove_dir_all(scratch);
                process::exit(128 + kind.as_raw_value());
            }
        });
    }
    Ok(())
}

fn failed(why: &str) -> ExitCode {
    words::complain(&format!("{why}\nNo {COMPONENT} was written or replaced."));
    ExitCode::FAILURE
}

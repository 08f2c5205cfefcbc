//! `retrial strategy new`: a project to start from.

use std::{path::PathBuf, process::ExitCode};

use crate::{
    authoring::{self, CASES, Language, TASKS},
    words,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial strategy new triage --lang python")]
pub(crate) struct Args {
    /// A new or empty folder. The project takes its name
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language to write the strategy in
    #[arg(long, value_parser = super::language(), ignore_case = true)]
    lang: &'static Language,
}

pub(super) fn run(Args { folder, lang }: &Args) -> anyhow::Result<ExitCode> {
    let name = authoring::scaffold(folder, lang)?;
    let (source, folder) = (lang.source, retrial_core::text::shell_word(&folder.to_string_lossy()));
    words::say(&words::lines(&format!(
        "Wrote the project `{name}`. Its strategy is in {source}, and its test cases are in {CASES}. Next:\n\n  \
         cd {folder}\n  retrial strategy build\n  retrial strategy test\n  retrial run {TASKS}"
    )));
    Ok(ExitCode::SUCCESS)
}

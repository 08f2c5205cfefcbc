//! The flags that choose a report's format and file.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

use crate::terminal;

#[derive(Debug, clap::Args)]
pub(crate) struct Output {
    /// What to write [default: by the ending of --output, else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Columns for a terminal
    Table,
    /// For a spreadsheet or a script
    Tsv,
    /// For a program
    Json,
    /// One page, which needs no other file
    Html,
}

impl Output {
    pub(crate) fn format(&self) -> Format {
        let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let by_ending = || clap::ValueEnum::from_str(ending?, true).ok();
        self.format.or(self.json.then_some(Format::Json)).or_else(by_ending).unwrap_or(Format::Table)
    }

    /// Fails now, and not after a day's watch, if the file cannot be written. What the file holds is kept.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let Some(path) = &self.output else { return Ok(()) };
        File::options().append(true).create(true).open(path).map(drop).with_context(|| cannot_write(path))
    }

    /// Fails if the report would overwrite what it is made from.
    pub(crate) fn spare(&self, journal: &Path) -> anyhow::Result<()> {
        if self.output.as_ref().is_some_and(|path| path.canonicalize().ok() == journal.canonicalize().ok()) {
            bail!("--output names the journal itself: name another file");
        }
        Ok(())
    }

    pub(crate) fn write(&self, write: impl FnOnce(Format, &mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let Some(path) = &self.output else { return terminal::print(|out| write(self.format(), out)) };
        let save = || {
            let mut out = BufWriter::new(File::create(path)?);
            write(self.format(), &mut out)?;
            out.flush()
        };
        save().with_context(|| cannot_write(path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

//! `retrial report`: every launch of a run.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use retrial_engine::{record::Record, state, view};

use super::{recorded, terminal};

#[cfg(test)]
mod fuzz;
mod losses;
mod page;
mod row;
mod table;
mod timeline;
mod tsv;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  retrial report .retrial/tasks --output report.html")]
pub(crate) struct Args {
    /// The run's state folder, or its journal
    dir: PathBuf,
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
enum Format {
    /// Columns for a terminal
    Table,
    /// For a spreadsheet or a script
    Tsv,
    /// The document of `run --json`
    Json,
    /// One page with a timeline, which needs no other file
    Html,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let journal = std::path::absolute(recorded::journal_at(&args.dir)?)?;
    let (record, _) = Record::read(&journal)?;
    if record.place.is_none() {
        bail!("{} records no run yet: start one with `retrial run`", journal.display());
    }
    let logs = state::logs_in(journal.parent().unwrap_or(Path::new("")));
    let format = format_of(args);
    let tails = if matches!(format, Format::Html) { page::log_tails(&journal)? } else { page::Tails::new() };
    let write = |out: &mut dyn Write| match format {
        Format::Table => table::write(&record, out),
        Format::Tsv => tsv::write(&record, &logs, out),
        Format::Json => terminal::write_json(&view::run(&record, &logs), out),
        Format::Html => out.write_all(page::of(&record, &tails).0.as_bytes()),
    };
    match &args.output {
        None => terminal::print(write)?,
        Some(path) if path.canonicalize().ok() == journal.canonicalize().ok() => {
            bail!("--output names the journal itself: name another file")
        }
        Some(path) => save(path, write).with_context(|| format!("cannot write {}", path.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn format_of(args: &Args) -> Format {
    let ending = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let by_ending = || clap::ValueEnum::from_str(ending?, true).ok();
    args.format.or(args.json.then_some(Format::Json)).or_else(by_ending).unwrap_or(Format::Table)
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write(&mut out)?;
    out.flush()
}

//! `retrial report`: every launch of a run, or the failures in an audit log.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::bail;
use retrial_engine::{record::Record, state, view};

pub(crate) use self::{
    output::{Format, Output},
    page::document as html_document,
    table::columns,
    tsv::cell as tsv_cell,
};
use super::{recorded, terminal};

mod audit;
#[cfg(test)]
mod fuzz;
mod losses;
mod output;
mod page;
mod row;
mod table;
mod timeline;
mod tsv;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    retrial report .retrial/tasks --output report.html\n  \
    retrial report audit.jsonl --namespace lab --owner cronjob/nightly")]
pub(crate) struct Args {
    /// A run's state folder or journal; or the controller's audit folder, or one of its files
    dir: PathBuf,
    #[command(flatten)]
    output: Output,
    /// From an audit log, only this namespace's failures
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// From an audit log, each failure of this CronJob or Job
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if recorded::is_audit(&args.dir) {
        return audit::run(args);
    }
    let journal = std::path::absolute(recorded::journal_at(&args.dir)?)?;
    if args.namespace.is_some() || args.owner.is_some() {
        bail!("{} is a run's, and --namespace and --owner are for an audit log: leave them out", args.dir.display());
    }
    let (record, _) = Record::read(&journal)?;
    if record.place.is_none() {
        bail!("{} records no run yet: start one with `retrial run`", journal.display());
    }
    args.output.spare(&journal)?;
    let logs = state::logs_in(journal.parent().unwrap_or(Path::new("")));
    let is_page = matches!(args.output.format(), Format::Html);
    let tails = if is_page { page::log_tails(&journal)? } else { page::Tails::new() };
    args.output.write(|format, out| match format {
        Format::Table => table::write(&record, out),
        Format::Tsv => tsv::write(&record, &logs, out),
        Format::Json => terminal::write_json(&view::run(&record, &logs), out),
        Format::Html => out.write_all(page::of(&record, &tails).0.as_bytes()),
    })?;
    Ok(ExitCode::SUCCESS)
}

//! `retrial controller audit`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use retrial_controller::manifests::AUDIT_DIR;
use retrial_engine::journal::{Entry, FORMAT, Fact, Place, audit_files, encode_line};

use crate::{recorded::History, terminal, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl -n retrial-system exec POD -- retrial controller audit > audit.jsonl\n  \
    retrial controller audit /mnt/audit > audit.jsonl")]
pub(super) struct Args {
    /// The controller's --audit-dir
    #[arg(default_value = AUDIT_DIR)]
    dir: PathBuf,
}

pub(super) fn run(Args { dir }: Args) -> anyhow::Result<ExitCode> {
    let files = audit_files(&dir).with_context(|| {
        let cure = "run this in a pod of the controller with `kubectl exec`, or name the controller's --audit-dir";
        format!("cannot read the folder {} ({cure})", dir.display())
    })?;
    let mut history = if files.is_empty() { None } else { Some(History::at(&dir)?) };
    let mut next = || history.as_mut().map_or(Ok(None), History::next_entry);

    let (mut lines, mut failure) = (0, None);
    terminal::print(|out| {
        let mut write = |entry: &Entry| {
            lines += 1;
            out.write_all(&encode_line(entry, lines))
        };
        let mut entries = std::iter::from_fn(|| next().map_err(|error| failure = Some(error)).ok()?).fuse().peekable();
        write(&opening(entries.peek()))?;
        entries.filter(|entry| !matches!(entry.fact, Fact::Began { .. })).try_for_each(|entry| write(&entry))
    })?;
    if let Some(error) = failure {
        return Err(error.into());
    }
    if files.is_empty() {
        words::say(&format!("{} holds no entries. Only a replica that has led has any", dir.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// The one `began` record. It is the oldest file's, with the format in which the entries are now written.
fn opening(first: Option<&Entry>) -> Entry {
    let (run, place) = match first.map(|entry| &entry.fact) {
        Some(Fact::Began { run, place, .. }) => (run.clone(), place.clone()),
        _ => (String::new(), Place::Kubernetes { server: String::new(), namespace: String::new() }),
    };
    let fact = Fact::Began { format: FORMAT, run, file: String::new(), source: None, place };
    Entry { at: first.map_or_else(jiff::Timestamp::now, |entry| entry.at), namespace: None, fact }
}

//! The report of the controller's audit log, which outlasts the pods and their Events.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::bail;
use retrial_core::text;
use retrial_engine::journal::{Entry, Fact, audit_files};
use serde::Serialize;

use super::{Args, Format};
use crate::{
    history::{self, PodRecord, Summary},
    recorded::History,
    terminal,
};

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let files = audit_files(&args.dir).unwrap_or_else(|_| vec![args.dir.clone()]);
    files.iter().try_for_each(|file| args.output.spare(file))?;
    let (summary, pods) = read(args)?;
    let title = format!("Failures in {}", args.dir.display());
    args.output.write(|format, out| match format {
        Format::Table if pods.is_empty() => summary.write_table(out),
        Format::Table => {
            history::write_table(pods.iter(), out)?;
            writeln!(out)?;
            summary.write_table(out)
        }
        Format::Tsv => summary.write_tsv(out),
        Format::Html => out.write_all(history::page(&title, "", &summary, &pods).0.as_bytes()),
        Format::Json => {
            #[derive(Serialize)]
            struct Document<'a, G> {
                failures: usize,
                groups: G,
                launches: &'a [PodRecord],
            }
            terminal::write_json(
                &Document { failures: summary.failures(), groups: summary.groups(), launches: &pods },
                out,
            )
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The failures that the flags pick, added up. With `--owner` also each of them, oldest first.
fn read(args: &Args) -> anyhow::Result<(Summary, Vec<PodRecord>)> {
    let (mut log, mut summary, mut pods) = (History::at(&args.dir)?, Summary::default(), Vec::new());
    let (mut namespaces, mut owners) = (BTreeSet::new(), BTreeSet::new());
    while let Some(Entry { at, namespace, fact }) = log.next_entry()? {
        let (Some(namespace), Fact::Failed(decided)) = (namespace, fact) else { continue };
        namespaces.insert(namespace.clone());
        if args.namespace.as_ref().is_some_and(|wanted| *wanted != namespace) {
            continue;
        }
        let (record, job) = (PodRecord::decided(namespace, at, &decided), format!("job/{}", decided.case.group));
        let is_named =
            |name: &String, wanted: &str| name == wanted || name.split_once('/').is_some_and(|it| it.1 == wanted);
        owners.insert(record.owner.clone());
        if args.owner.as_ref().is_none_or(|wanted| is_named(&record.owner, wanted) || is_named(&job, wanted)) {
            summary.add(&record);
            pods.extend(args.owner.is_some().then_some(record));
        }
    }
    let (wanted, known) = match (&args.namespace, &args.owner) {
        (Some(namespace), _) if !namespaces.contains(namespace) => (namespace, namespaces),
        (_, Some(owner)) if pods.is_empty() => (owner, owners),
        _ => {
            pods.sort_by_key(|pod| pod.ended_at);
            return Ok((summary, pods));
        }
    };
    let hint = text::did_you_mean(wanted, known.iter().map(String::as_str));
    bail!(
        "the audit log has no failure of `{wanted}`: {}",
        hint.unwrap_or("without the flag it shows all that it has".into())
    )
}

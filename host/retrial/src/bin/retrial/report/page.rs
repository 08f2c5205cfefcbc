//! The report as one HTML page. It has no script and loads nothing, and its policy forbids both.

use std::{collections::HashMap, path::Path};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use retrial_core::{text::printable, units::duration};
use retrial_engine::{
    journal::{self, Fact, Reader},
    record::{Failed, Record},
    view::{self, SizesView},
};

use super::{
    losses::{self, losses},
    row::{HEADINGS, Row, rows},
    timeline,
};
use crate::words;

/// A browser lays out only the tables that are in view, so a long list is many short tables.
const ROWS_A_TABLE: usize = 200;
/// The logs of more failures than this would make the page too large to send.
const MOST_TAILS: usize = 1000;

/// The last lines of failed launches' logs, by the launch's name.
pub(super) type Tails = HashMap<String, String>;

/// Reads the journal again, since a record keeps no logs.
pub(super) fn log_tails(journal: &Path) -> Result<Tails, journal::Error> {
    let (mut reader, mut tails) = (Reader::open(journal)?, Tails::new());
    while let Some(entry) = reader.next_entry()? {
        // The failure that stopped the run is the one that matters most, however late it came.
        if let Fact::Failed(decided) = entry.fact
            && (tails.len() < MOST_TAILS || decided.decision.action.stops_the_run())
            && let Some(log) = &decided.case.log_tail
        {
            tails.insert(decided.launch, words::last_lines(log).join("\n"));
        }
    }
    Ok(tails)
}

pub(super) fn of(record: &Record, tails: &Tails) -> Markup {
    let rows: Vec<_> = rows(record).enumerate().collect();
    let place = record.place.as_ref().map(ToString::to_string).unwrap_or_default();
    let sizes = view::sizes(record);
    let body = html! {
        p.result { (words::result(record)) }
        p.quiet { "Began " (record.span.from.strftime("%Y-%m-%d %H:%M:%S UTC")) " " (printable(&place)) }
        h2 { "Timeline" }
        (legend())
        (timeline::of(record))
        h2 { "Time lost" }
        (time_lost(record))
        @if !sizes.is_empty() {
            h2 { "What to declare" }
            ul { @for line in sizes.iter().flat_map(SizesView::lines) { li { (printable(&line)) } } }
        }
        h2 { "Launches" }
        input #troubles type="checkbox";
        label for="troubles" { " Only tasks that had trouble" }
        @for rows in rows.chunks(ROWS_A_TABLE) { (launches(rows, tails)) }
    };
    document(&record.file, &body)
}

pub(crate) fn document(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (printable(title)) " – retrial report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (printable(title)) }
                (body)
            }
        }
    }
}

fn legend() -> Markup {
    let keys = [
        ("succeeded", "succeeded"),
        ("application", "task failed"),
        ("infrastructure", "aborted by the platform"),
        ("configuration", "cannot start as written"),
        ("cancelled", "cancelled or not ended"),
        ("backoff", "Backoff"),
    ];
    html! {
        p.legend {
            @for (class, meaning) in keys { span class=(class) { i {} (meaning) } }
            span.quiet { "A pale start is the wait for the container." }
        }
    }
}

fn time_lost(record: &Record) -> Markup {
    let losses = losses(record);
    let greatest = losses.first().map_or(0.0, |loss| loss.time.as_secs_f64()).max(0.001);
    html! {
        @if losses.is_empty() { p { "No launch failed." } } @else {
            table.losses {
                tr { th { "Reason" } th { "Class" } th { "Launches" } th { "Time in them" } th {} }
                @for loss in &losses {
                    tr class=(loss.class.name()) {
                        td { (printable(&loss.reason)) }
                        td { (loss.class.name()) }
                        td { (loss.launches) }
                        td { (duration::show(loss.time)) }
                        td { i style={ "width:" ((100.0 * loss.time.as_secs_f64() / greatest).ceil()) "%" } {} }
                    }
                }
            }
        }
        @if let Some(sentence) = losses::backoff(record) { p { (sentence) } }
    }
}

fn launches(rows: &[(usize, Row<'_>)], tails: &Tails) -> Markup {
    let is_calm = |row: &Row<'_>| row.status() == "succeeded" && row.task.launches.len() == 1;
    html! {
        div.launches.calm[rows.iter().all(|(_, row)| is_calm(row))] style={ "--rows:" (rows.len()) } {
            table {
                tr { @for heading in HEADINGS { th { (heading) } } }
                @for (number, row) in rows {
                    tr.(timeline::colour(*row)).calm[is_calm(row)] id={ "row-" (number) } {
                        @for cell in row.cells() { td { (printable(&cell)) } }
                    }
                    @if let Some((launch, failed)) = row.launch.zip(row.failed()) {
                        tr.account { td colspan=(HEADINGS.len()) { (account(&launch.name, failed, tails)) } }
                    } @else if let Some(why) = row.note() {
                        tr.account { td colspan=(HEADINGS.len()) { (printable(why)) } }
                    }
                }
            }
        }
    }
}

fn account(launch: &str, Failed { failure, cause_line, reply, decision }: &Failed, tails: &Tails) -> Markup {
    let remarks = decision.trail.iter().map(|step| &step.detail).chain(&decision.hint).chain(&failure.message);
    let logs = [
        ("The line that shows the cause", cause_line.clone().unwrap_or_default()),
        ("The strategy's log", reply.log.join("\n")),
        ("The end of the log", tails.get(launch).cloned().unwrap_or_default()),
    ];
    html! {
        details {
            summary { (printable(decision.note.as_deref().unwrap_or("Why"))) }
            p { (printable(&format!("{launch} {}", words::failure(failure)))) }
            ul { @for remark in remarks { li { (printable(remark)) } } }
            @for (title, text) in logs.iter().filter(|(_, text)| !text.is_empty()) {
                p { (title) ":" }
                pre { (words::lines(text)) }
            }
        }
    }
}

//! The report for spreadsheets and scripts. Programs depend on its columns: add to the end, and change none.

use std::io::{self, Write};

use retrial_core::{text::printable, units::duration::millis};
use retrial_engine::{backend::Logs, record::Record};

use super::row::{Row, rows};

type Column = (&'static str, fn(Row<'_>) -> Option<String>);

const COLUMNS: [Column; 24] = [
    ("task", |row| Some(row.task.name.to_string())),
    ("status", |row| Some(row.status().into())),
    ("launch", |row| Some(row.launch?.name.clone())),
    ("attempt", |row| Some(row.launch?.attempt.to_string())),
    ("outcome", |row| Some(row.launch?.outcome().name().into())),
    ("class", |row| Some(row.failure()?.class.name().into())),
    ("terminationReason", |row| row.failure()?.reason.clone()),
    ("exitStatus", |row| Some(row.launch?.exit_status()?.to_string())),
    ("limit", |row| Some(row.failure()?.limit?.name().into())),
    ("memoryBytes", |row| Some(row.launch?.setup.resources.memory?.0.to_string())),
    ("millicpus", |row| Some(row.launch?.setup.resources.cpus?.0.to_string())),
    ("diskBytes", |row| Some(row.launch?.setup.resources.disk?.0.to_string())),
    ("timeMs", |row| Some(millis(row.launch?.setup.resources.time?).to_string())),
    ("otherResources", |row| {
        let amounts = row.launch?.setup.resources.other.iter().map(|(name, amount)| format!("{name}={amount}"));
        Some(amounts.collect::<Vec<_>>().join(" "))
    }),
    ("node", |row| row.launch?.node.clone()),
    ("createdAt", |row| Some(format!("{:.3}", row.launch?.created_at?))),
    ("startedAt", |row| Some(format!("{:.3}", row.launch?.started_at?))),
    ("endedAt", |row| Some(format!("{:.3}", row.launch?.end.as_ref()?.0))),
    ("runTimeMs", |row| Some(millis(row.ran()?).to_string())),
    ("action", |row| Some(row.decision()?.action.to_string())),
    ("rule", |row| Some(row.decision()?.rule.name().into())),
    ("note", |row| row.note().map(str::to_owned)),
    ("message", |row| row.failure()?.message.clone()),
    ("fault", |row| Some(row.failed()?.reply.answer.as_ref().err()?.to_string())),
];

pub(super) fn write(record: &Record, logs: &Logs, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\tlog\tcause\tremembered", COLUMNS.map(|(heading, _)| heading).join("\t"))?;
    for row in rows(record) {
        let log = row.launch.and_then(|launch| record.log_of(launch, logs));
        let cause = row.failure().and_then(|failure| Some(failure.cause?.name().to_owned()));
        let remembered = row.launch.and_then(|launch| Some(launch.remembered()?.to_string()));
        let cells = COLUMNS.iter().map(|(_, value)| value(row)).chain([log, cause, remembered]);
        writeln!(out, "{}", cells.map(|text| cell(&text.unwrap_or_default())).collect::<Vec<_>>().join("\t"))?;
    }
    Ok(())
}

/// Keeps a cell on its line and in its column. A leading apostrophe keeps a spreadsheet from reading it
/// as a formula, or as the start of a quotation that swallows the next cells.
pub(crate) fn cell(text: &str) -> String {
    let text = printable(text).replace('\t', "\\t");
    let acts = text.trim_start().starts_with(['=', '+', '-', '@', '"', '＝', '＋', '－', '＠']);
    if acts && text.parse::<i32>().is_err() { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        for (text, written) in [
            ("=1+1", "'=1+1"),
            (" @x", "' @x"),
            ("\"a", "'\"a"),
            ("a\tb\n=c", "a\\tb\\n=c"),
            ("-1", "-1"),
            ("a=b", "a=b"),
        ] {
            assert_eq!(cell(text), written);
        }
    }
}

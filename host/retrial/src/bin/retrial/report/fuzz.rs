use std::fs;

use retrial_core::decision::decide;
use retrial_engine::{
    backend::Logs,
    journal::{Fact, Reader},
};
use serde_json::Value;

use super::*;

fn samples() -> [String; 2] {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/journals");
    [1, 2].map(|format| fs::read_to_string(format!("{folder}/format-{format}/journal.jsonl")).unwrap())
}

#[test]
fn a_damaged_journal_is_refused_or_gives_only_entries_that_were_written() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let entries = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let mut reader = Reader::open(file.path()).unwrap();
        std::iter::from_fn(|| reader.next_entry().transpose()).collect::<Result<Vec<_>, _>>()
    };
    // One journal alone, since whole lines of another would have right checksums.
    let [sample, _] = samples();
    let written = entries(sample.as_bytes()).unwrap();
    retrial_fuzz::texts(&[sample], |bytes| entries(bytes).inspect(|read| assert!(written.starts_with(read))).is_ok());
}

/// With right checksums, so that the entries themselves are what is tried.
#[test]
fn any_entries_are_refused_or_can_be_reported_and_replayed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let entries = |sample: String| sample.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    retrial_fuzz::trees(&samples().map(entries), |entries| {
        let objects = entries.as_array().into_iter().flatten().filter_map(Value::as_object).cloned();
        let lines = objects.zip(1..).map(|(mut entry, line)| {
            entry.remove("crc");
            entry.insert("line".into(), line.into());
            let mut body = Value::from(entry).to_string();
            body.pop();
            format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()))
        });
        fs::write(&file, lines.collect::<String>()).unwrap();
        let Ok((record, _)) = Record::read(file.path()) else { return false };

        let (logs, mut table) = (Logs("logs".into()), Vec::new());
        table::write(&record, &mut table).unwrap();
        tsv::write(&record, &logs, &mut table).unwrap();
        assert!(!table.contains(&0x1b));
        terminal::write_json(&view::run(&record, &logs), &mut std::io::sink()).unwrap();
        assert!(!page::of(&record, &page::log_tails(file.path()).unwrap()).0.contains("<script"));

        let mut reader = Reader::open(file.path()).unwrap();
        while let Some(entry) = reader.next_entry().unwrap() {
            if let Fact::Failed(decided) = entry.fact {
                decide(&decided.case, &decided.reply.answer);
            }
        }
        true
    });
}

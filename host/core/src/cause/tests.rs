use std::{fs, path::Path};

use proptest::prelude::*;

use super::*;

pub(super) struct Sample {
    file: String,
    pub(super) log: String,
    pub(super) exit_status: i32,
    cause: String,
}

impl Sample {
    fn found(&self, table: &Table) -> &'static str {
        diagnose_with(table, &self.log, None, Some(self.exit_status)).map_or("-", |found| found.cause.name())
    }
}

pub(super) fn samples() -> Vec<Sample> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/logs");
    let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
    let sample = |row: &str| {
        let [file, status, cause, _, _] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row: {row}") };
        Sample { file: file.into(), log: read(file), exit_status: status.parse().unwrap(), cause: cause.into() }
    };
    read("expected.tsv").lines().skip(1).map(sample).collect()
}

fn line(log: &str) -> String {
    diagnose(log, None, Some(1)).unwrap().line.unwrap()
}

#[test]
fn each_sample_has_its_cause_however_its_lines_are_dressed() {
    let dresses =
        [("", "\n"), ("", "\r\n"), ("2025-03-01T10:00:00.5Z ", "\n"), ("[rank3]: ", "\n"), ("\x1b[31m", "\n")];
    let mut wrong = Vec::new();
    for sample in samples() {
        for (before, after) in dresses {
            let log = sample.log.lines().map(|line| format!("{before}{line}{after}")).collect::<String>();
            let found = diagnose(&log, None, Some(sample.exit_status));
            if found.as_ref().map_or("-", |found| found.cause.name()) != sample.cause {
                wrong.push(format!("{} with {before:?} and {after:?}: {found:?}", sample.file));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_row_has_a_sample_that_fails_without_it() {
    let (samples, rows) = (samples(), table::rows());
    let is_needed = |index| {
        let table = TABLE.without(index);
        samples.iter().any(|sample| sample.found(&table) != sample.cause && sample.found(&TABLE) == sample.cause)
    };
    let unshown: Vec<_> = (0..rows.len()).filter(|&index| !is_needed(index)).map(|index| rows[index].heading).collect();
    assert!(unshown.is_empty(), "add a sample to tests/logs for {unshown:#?}");
}

#[test]
fn the_termination_message_is_the_last_word() {
    let cause = |message| diagnose("MemoryError", Some(message), Some(1)).map(|found| found.cause);
    assert_eq!(cause("cp: No space left on device"), Some(Cause::Disk));
    assert_eq!(cause("KeyError: 'id'"), None);
    assert_eq!(cause("step 3 of 5"), Some(Cause::Memory));
}

#[test]
fn few_statuses_show_a_cause_alone() {
    let found = (0..=255).filter_map(|status| Some((status, diagnose("", None, Some(status))?)));
    let alone = |cause| Diagnosis { cause, line: None };
    let expected = [(124, alone(Cause::Time)), (152, alone(Cause::Time)), (247, alone(Cause::Memory))];
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn a_cause_is_found_above_a_dump_until_it_leaves_the_searched_part() {
    let frame = "goroutine 7 [select]:\nmain.(*Pool).run(0xc000010000)\n\t/src/pool.go:17 +0x105\n\n";
    let log = |frames| format!("fatal error: out of memory\n{}", frame.repeat(frames));
    assert_eq!(line(&log(SEARCHED / frame.len() - 1)), "fatal error: out of memory");
    assert_eq!(diagnose(&log(SEARCHED / frame.len() + 1), None, Some(2)), None);
}

#[test]
fn the_line_is_trimmed_printable_and_cut_around_the_match() {
    assert_eq!(line("10%\r20%\r  \x1b[1;31mMemoryError: a\x07b\x1b[0m \r\n"), "MemoryError: a\\u{7}b");
    assert_eq!(line("No\u{a0}space left on device"), "No space left on device");
    let long = line(&format!("{} No space left on device {}", "é".repeat(400_000), "é".repeat(900)));
    assert!(long.len() <= 306 && long.contains("é No space left on device é"), "{long}");
}

proptest! {
    #[test]
    fn any_text_gives_a_short_line_or_none(
        log in "(\\PC|[\n\r\t \\[\\]():\"{0-9]|\x1b\\[|\\{\"|\\\\n|Killed|MemoryError:|warn|error| TiB){0,200}"
    ) {
        let line = diagnose(&log, None, Some(1)).and_then(|found| found.line).unwrap_or_default();
        prop_assert!(line.len() <= 306 && !line.contains(['\n', '\r', '\x1b']));
    }
}

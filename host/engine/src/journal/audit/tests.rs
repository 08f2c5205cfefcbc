use std::io::Write;

use super::*;
use crate::journal::Reader;

fn settings(folder: &Path, most: u64) -> AuditSettings {
    AuditSettings { folder: folder.to_owned(), most: Bytes(most), writer: "test".into(), place: Place::Local }
}

fn entry(number: u32) -> Entry {
    Entry { at: Timestamp::UNIX_EPOCH, namespace: Some(number.to_string()), fact: Fact::BackoffLeft }
}

fn scribe(folder: &Path, most: u64) -> Scribe {
    Scribe { settings: settings(folder, most), metrics: Metrics::of_controller().into(), file: None, failed_at: None }
}

fn numbers_in(folder: &Path) -> Vec<u32> {
    let mut numbers = Vec::new();
    for file in audit_files(folder).unwrap() {
        let mut reader = Reader::open(&file).unwrap();
        assert!(matches!(reader.next_entry().unwrap().unwrap().fact, Fact::Began { format: FORMAT, .. }));
        while let Some(entry) = reader.next_entry().unwrap() {
            numbers.push(entry.namespace.unwrap().parse().unwrap());
        }
    }
    numbers
}

#[test]
fn a_restart_after_a_torn_end_loses_no_whole_entry() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Audit::open(settings(folder.path(), 1 << 20), Metrics::of_controller().into()).unwrap();
    drop(open());
    assert_eq!(audit_files(folder.path()).unwrap().len(), 0, "a standby leaves no file");

    open().record(entry(1));
    let first = &audit_files(folder.path()).unwrap()[0];
    fs::File::options().append(true).open(first).unwrap().write_all(br#"{"at":"19"#).unwrap();
    open().record(entry(2));
    assert_eq!(numbers_in(folder.path()), [1, 2]);
}

#[test]
fn the_oldest_entries_make_room_and_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("notes.jsonl");
    fs::write(&other, [b'x'; 20_000]).unwrap();
    let mut scribe = scribe(folder.path(), 16_000);
    (0..400).for_each(|number| scribe.take(&entry(number), Instant::now()));

    let size: u64 = audit_files(folder.path()).unwrap().iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((13_000..16_200).contains(&size), "{size}");
    let kept = numbers_in(folder.path());
    assert_eq!(kept, (kept[0]..400).collect::<Vec<_>>());
    assert!(other.exists());
}

/// The kernel's own full device stands in for a disk that fills under an open file.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_entries_counts_them_and_is_tried_again() {
    let (folder, full, now) = (tempfile::tempdir().unwrap(), Path::new("/dev/full"), Instant::now());
    let mut scribe = scribe(folder.path(), 1 << 20);
    scribe.take(&entry(1), now);
    scribe.file.as_mut().unwrap().1 = Writer::open(full, Extent::default()).unwrap();
    scribe.take(&entry(2), now);
    scribe.take(&entry(3), now + REST / 2);
    scribe.take(&entry(4), now + REST);
    assert_eq!(numbers_in(folder.path()), [1, 4]);
    assert!(scribe.metrics.encode().contains("\nretrial_audit_lost_entries_total 2\n"));
}

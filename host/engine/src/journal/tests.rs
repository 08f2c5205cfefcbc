use std::path::Path;

use super::*;

fn entries() -> Vec<Entry> {
    let facts = [
        Fact::Began { format: FORMAT, run: "r".into(), file: "tasks.yaml".into(), source: None, place: Place::Local },
        Fact::Skipped { task: "line\nbreak, \"quote\" and é".into() },
        Fact::Ended { status: RunStatus::Succeeded },
    ];
    facts.map(|fact| Entry { at: jiff::Timestamp::UNIX_EPOCH, namespace: None, fact }).into()
}

fn written() -> Vec<u8> {
    entries().iter().zip(1..).flat_map(|(entry, number)| line::encode(entry, number)).collect()
}

fn read(path: &Path) -> Result<(Vec<Entry>, Extent), Error> {
    let mut reader = Reader::open(path)?;
    let entries = std::iter::from_fn(|| reader.next_entry().transpose()).collect::<Result<_, _>>()?;
    Ok((entries, reader.extent()))
}

fn read_bytes(bytes: &[u8]) -> Result<Vec<Entry>, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Ok(read(file.path())?.0)
}

#[test]
fn a_journal_cut_at_any_byte_can_be_continued() {
    let (file, whole) = (tempfile::NamedTempFile::new().unwrap(), written());
    for length in 0..whole.len() {
        std::fs::write(&file, &whole[..length]).unwrap();
        let (kept, extent) = read(file.path()).unwrap();
        let mut writer = Writer::open(file.path(), extent).unwrap();
        entries()[kept.len()..].iter().for_each(|entry| writer.append(entry).unwrap());
        assert_eq!(std::fs::read(&file).unwrap(), whole, "cut at {length}");
    }
}

#[test]
fn a_changed_byte_is_found_with_its_line() {
    let whole = written();
    for index in 0..whole.len() - 1 {
        let mut bytes = whole.clone();
        bytes[index] ^= 1;
        let expected = 1 + whole[..index].iter().filter(|&&byte| byte == b'\n').count() as u64;
        match read_bytes(&bytes) {
            // A later format may have another checksum, so its number is believed without one.
            Err(Error::Newer { .. }) => assert!(whole[..index].ends_with(b"\"format\":"), "byte {index}"),
            read => assert!(matches!(read, Err(Error::Damaged { line, .. }) if line == expected), "byte {index}"),
        }
    }
}

#[test]
fn a_missing_line_is_damage() {
    let bytes = [line::encode(&entries()[0], 1), line::encode(&entries()[2], 3)].concat();
    assert!(matches!(read_bytes(&bytes), Err(Error::Damaged { line: 2, .. })));
}

#[test]
fn windows_line_ends_are_no_damage() {
    let text = format!("\u{feff}{}", String::from_utf8(written()).unwrap().replace('\n', "\r\n"));
    assert_eq!(read_bytes(text.as_bytes()).unwrap(), entries());
}

#[test]
fn a_later_format_asks_for_an_upgrade_whatever_its_lines_look_like() {
    assert!(matches!(read_bytes(b"{\"format\": 99}\n"), Err(Error::Newer { format: 99, .. })));
}

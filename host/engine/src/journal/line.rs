//! One line of a journal: an entry's JSON object, with `line` and `crc` as its last two keys.

use serde::{Deserialize, Serialize};

use super::{Entry, FORMAT, Fact};

const CRC_KEY: &[u8] = br#","crc":""#;
/// The key, eight hexadecimal digits, a quote and a brace.
const CRC_LENGTH: usize = CRC_KEY.len() + 10;

#[derive(Serialize, Deserialize)]
struct Numbered<E> {
    #[serde(flatten)]
    entry: E,
    line: u64,
}

#[derive(Debug)]
pub(super) enum Flaw {
    Damaged(String),
    Newer(u32),
}

/// The entry as the line of this number, from 1, with its newline.
pub fn encode(entry: &Entry, line: u64) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(&Numbered { entry, line }).expect("an entry's keys are text");
    bytes.pop();
    let ending = ending(&bytes);
    bytes.extend(ending);
    bytes.push(b'\n');
    bytes
}

/// The checksum covers all that stands before it.
fn ending(body: &[u8]) -> Vec<u8> {
    [CRC_KEY, format!("{:08x}\"}}", crc32fast::hash(body)).as_bytes()].concat()
}

pub(super) fn decode(bytes: &[u8], line: u64) -> Result<Entry, Flaw> {
    // A copy made on Windows may end its lines with CRLF, which is no damage.
    let bytes = bytes.trim_ascii_end();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let flaw = |problem: String| newer(bytes).unwrap_or(Flaw::Damaged(problem));
    let (body, end) = bytes.split_at(bytes.len().saturating_sub(CRC_LENGTH));
    if end != ending(body) {
        return Err(flaw("its checksum is wrong or missing".to_owned()));
    }
    let numbered: Numbered<Entry> = serde_json::from_slice(bytes).map_err(|error| flaw(error.to_string()))?;
    match numbered.entry.fact {
        Fact::Began { format, .. } if format > FORMAT => Err(Flaw::Newer(format)),
        _ if numbered.line != line => Err(Flaw::Damaged(format!("it was written as line {}", numbered.line))),
        _ => Ok(numbered.entry),
    }
}

/// A later format may change all else about a line, but keeps `format` in the first that it writes.
fn newer(bytes: &[u8]) -> Option<Flaw> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_slice(bytes).ok()?;
    (format > FORMAT).then_some(Flaw::Newer(format))
}

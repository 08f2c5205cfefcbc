//! A file's text, however it was saved, and places in it.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::Error;

/// Decoding at most triples this, so every offset fits in 32 bits.
const MOST_BYTES: u64 = 512 << 20;

/// A named text whose lines end in `\n`. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Source(Arc<Text>);

struct Text {
    name: String,
    text: String,
    guessed: bool,
}

impl Source {
    /// Reads a file, or standard input if the path is `-`.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let (name, bytes) = if path == Path::new("-") {
            ("standard input".to_owned(), read_to_limit(io::stdin().lock()))
        } else {
            (path.display().to_string(), read_file(path))
        };
        let bytes = bytes.map_err(|error| {
            Error::new(match error.kind() {
                io::ErrorKind::NotFound => format!("there is no file `{name}`: check the path"),
                io::ErrorKind::IsADirectory => format!("`{name}` is a folder: name a file in it"),
                io::ErrorKind::FileTooLarge => format!("{name} is larger than {} MiB: split it", MOST_BYTES >> 20),
                _ => format!("cannot read {name}: {error}"),
            })
        })?;
        Self::decode(&name, bytes)
    }

    /// Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or else Windows-1252.
    pub(crate) fn decode(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        if let Some(problem) = binary_format(&bytes) {
            return Err(Error::new(format!("{name} is {problem}")));
        }
        let (text, fidelity) = to_text(bytes);
        let unmarked = text.trim_start_matches('\u{feff}');
        let is_clean = unmarked.len() == text.len() && !text.contains('\r');
        let text = if is_clean { text } else { unmarked.replace("\r\n", "\n").replace('\r', "\n") };
        let source = Self(Arc::new(Text { name: name.to_owned(), text, guessed: fidelity == Fidelity::Guessed }));
        let refuse = |at: usize, message| Err(source.place(at..at).error(message));
        if let Some(at) = source.text().find('\0') {
            refuse(at, "there is a NUL character here, which no text has: take it out, or save the file as UTF-8")
        } else if fidelity == Fidelity::Damaged {
            let at = source.text().find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            refuse(at, "this character is not in the encoding of the rest: type it again, and save the file as UTF-8")
        } else {
            Ok(source)
        }
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    /// All of it.
    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    /// A warning, if the encoding could only be guessed.
    pub(crate) fn doubt(&self) -> Option<String> {
        let cure = "if its accented letters come out wrong, save it as UTF-8";
        self.0.guessed.then(|| format!("{} is not UTF-8, and is read as Windows-1252: {cure}", self.name()))
    }

    /// The place of these bytes of the text.
    pub(crate) fn place(&self, bytes: Range<usize>) -> Place {
        let offset = |at| self.text().floor_char_boundary(at) as u32;
        Place { source: self.clone(), start: offset(bytes.start), end: offset(bytes.end.max(bytes.start)) }
    }
}

/// A stretch of a source. It prints as `file:line:column`.
#[derive(Clone)]
pub(crate) struct Place {
    source: Source,
    start: u32,
    end: u32,
}

impl Place {
    /// An error that shows this place. The message says what is wrong, and the cure.
    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(message).at(self)
    }

    /// The line and the column, both from 1. This reads all the text before the place.
    pub(crate) fn position(&self) -> (usize, usize) {
        let before = &self.source.text()[..self.start as usize];
        (before.matches('\n').count() + 1, self.line()[0].chars().count() + 1)
    }

    pub(super) fn text(&self) -> &str {
        &self.source.text()[self.start as usize..self.end as usize]
    }

    /// The line on which the place begins: what comes before it, itself, and what follows.
    pub(super) fn line(&self) -> [&str; 3] {
        let (before, rest) = self.source.text().split_at(self.start as usize);
        let rest = rest.split_once('\n').map_or(rest, |(line, _)| line);
        let (within, after) = rest.split_at(self.text().len().min(rest.len()));
        [before.rsplit_once('\n').map_or(before, |(_, line)| line), within, after]
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.source.name())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MOST_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { read_to_limit(file) }
}

fn read_to_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

fn binary_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Some("a workbook or an archive, not text: save the sheet as CSV, or unpack it")
        }
        [0x1f, 0x8b, ..] => Some("compressed: unpack it with `gunzip`"),
        [0, b'a', b's', b'm', ..] => Some("WebAssembly, not text: name a strategy with `--strategy`"),
        _ => None,
    }
}

#[derive(PartialEq)]
enum Fidelity {
    Exact,
    Guessed,
    Damaged,
}

fn to_text(bytes: Vec<u8>) -> (String, Fidelity) {
    // Without a mark, the zero bytes of a first character in ASCII give the encoding away.
    let encoding = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [1..=0xff, 0, 0, 0, ..] => return from_utf32(&bytes, u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..=0xff, ..] => return from_utf32(&bytes, u32::from_be_bytes),
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => UTF_16BE,
        _ => UTF_8,
    };
    if encoding != UTF_8 {
        return from_encoding(&bytes, encoding, Fidelity::Exact);
    }
    match String::from_utf8(bytes) {
        Ok(text) => (text, Fidelity::Exact),
        Err(error) => {
            // A guess would garble the part that is UTF-8.
            let is_mixed = error.as_bytes().utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
            from_encoding(error.as_bytes(), if is_mixed { UTF_8 } else { WINDOWS_1252 }, Fidelity::Guessed)
        }
    }
}

fn from_encoding(bytes: &[u8], encoding: &'static Encoding, at_best: Fidelity) -> (String, Fidelity) {
    let (text, damaged) = encoding.decode_without_bom_handling(bytes);
    (text.into_owned(), if damaged { Fidelity::Damaged } else { at_best })
}

fn from_utf32(bytes: &[u8], number: fn([u8; 4]) -> u32) -> (String, Fidelity) {
    let characters = bytes.chunks(4).map(|unit| char::from_u32(number(unit.try_into().ok()?)));
    let fidelity = if characters.clone().all(|c| c.is_some()) { Fidelity::Exact } else { Fidelity::Damaged };
    (characters.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(), fidelity)
}

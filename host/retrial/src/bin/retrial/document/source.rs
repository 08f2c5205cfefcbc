//! Reads and decodes a file.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
    sync::Arc,
};

use super::place::{Error, Place, Text};

/// With the builder's limits, this keeps the memory for reading a file under 2 GB.
const MOST_BYTES: u64 = 64 << 20;

/// A named text whose lines end in `\n`. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct SourceFile(Arc<Text>);

impl SourceFile {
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

    /// Decodes UTF-8, or what a byte-order mark says. A guess at anything else could garble a sample's name.
    pub(crate) fn decode(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let source = Self(Arc::new(Text { name: name.to_owned(), text }));
        match source.text().find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
            Some(at) => Err(source.place(at..at).error(
                "this is not text in UTF-8: save the file as UTF-8, a workbook as \"CSV UTF-8\", and unpack an archive",
            )),
            None => Ok(source),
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

    /// The place of these bytes of the text.
    pub(crate) fn place(&self, bytes: Range<usize>) -> Place {
        Place::new(self.0.clone(), bytes)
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

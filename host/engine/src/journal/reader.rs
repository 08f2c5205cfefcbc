use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use super::{
    Entry, Error,
    line::{self, Flaw},
};

/// Reads a journal's entries one by one, and changes nothing in it.
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    extent: Extent,
}

/// How much of a journal is whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    /// The number of whole lines.
    pub lines: u64,
    /// Their length.
    pub bytes: u64,
    /// Whether a part of a line follows them. The run never acted on that part.
    pub torn: bool,
}

impl Reader {
    /// Opens the journal at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        Ok(Self { path: path.to_owned(), file: BufReader::with_capacity(1 << 16, file), extent: Extent::default() })
    }

    /// Goes on from the end of an extent that an earlier reader had.
    pub(crate) fn skip_to(&mut self, extent: Extent) -> Result<(), Error> {
        self.extent = extent;
        let sought = self.file.seek(SeekFrom::Start(extent.bytes));
        sought.map(drop).map_err(|cause| Error::Read { path: self.path.clone(), cause })
    }

    /// The next entry, or none after the last whole one.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let mut bytes = Vec::with_capacity(512);
        self.file.read_until(b'\n', &mut bytes).map_err(|cause| Error::Read { path: self.path.clone(), cause })?;
        if !bytes.ends_with(b"\n") {
            self.extent.torn = !bytes.is_empty();
            return Ok(None);
        }
        self.extent.lines += 1;
        self.extent.bytes += bytes.len() as u64;
        line::decode(&bytes, self.extent.lines).map(Some).map_err(|flaw| match flaw {
            Flaw::Damaged(problem) => self.damaged(problem),
            Flaw::Newer(format) => Error::Newer { path: self.path.clone(), format },
        })
    }

    /// How much has been read.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// An error about the line that was read last.
    pub fn damaged(&self, problem: String) -> Error {
        Error::Damaged { path: self.path.clone(), line: self.extent.lines, problem }
    }
}

//! Finds the journal that a user means.

use std::path::{Path, PathBuf};

use anyhow::bail;
use retrial_core::text::printable;
use retrial_engine::{
    journal::{Entry, Error, Fact, Reader, audit_files},
    state,
};

use super::words;

/// The journal of the state folder at `path`, or `path` itself if that is a file.
pub(super) fn journal_at(path: &Path) -> anyhow::Result<PathBuf> {
    if let Some(journal) = [path.to_owned(), state::journal_in(path)].into_iter().find(|path| path.is_file()) {
        return Ok(journal);
    }
    if audit_files(path).is_ok_and(|files| !files.is_empty()) {
        return Err(Error::Audit(path.to_owned()).into());
    }
    let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut runs: Vec<_> = inside
        .filter(|folder| state::journal_in(folder).is_file())
        .map(|folder| folder.display().to_string())
        .collect();
    runs.sort();
    let example = if runs.is_empty() { ".retrial/tasks".to_owned() } else { runs.join(" or ") };
    bail!("{} holds no run: name a run's state folder, such as {example}", path.display())
}

/// Whether the path is the controller's audit folder, or one of its files. Only the controller has no task file.
pub(super) fn is_audit(path: &Path) -> bool {
    let first = || Reader::open(path).and_then(|mut reader| reader.next_entry());
    audit_files(path).is_ok_and(|files| !files.is_empty())
        || (path.is_file()
            && matches!(first(), Ok(Some(Entry { fact: Fact::Began { file, .. }, .. })) if file.is_empty()))
}

/// The entries of one journal, or of all the files of an audit folder.
pub(super) struct History {
    files: std::vec::IntoIter<PathBuf>,
    reader: Option<Reader>,
    /// An audit log's entries stand alone, so those around a damaged one are still of use.
    is_audit: bool,
}

impl History {
    pub(super) fn at(path: &Path) -> anyhow::Result<Self> {
        let audit = audit_files(path).unwrap_or_default();
        let is_audit = !audit.is_empty();
        let files = if is_audit { audit } else { vec![journal_at(path)?] };
        Ok(Self { files: files.into_iter(), reader: None, is_audit })
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            match self.reader.as_mut().map_or(Ok(None), Reader::next_entry) {
                Ok(None) => {
                    let Some(file) = self.files.next() else { return Ok(None) };
                    self.reader = match Reader::open(&file) {
                        // The controller may have rotated it away since it was listed.
                        Err(_) if self.is_audit && !file.exists() => None,
                        opened => Some(opened?),
                    };
                }
                Err(Error::Damaged { path, line, problem }) if self.is_audit => {
                    let file = path.display();
                    words::say(&printable(&format!("Line {line} of {file} is damaged, and is left out: {problem}")));
                }
                read => return read,
            }
        }
    }
}

//! The state folder of `retrial decide`: a journal of failures, to which many short-lived processes add.
//!
//! The journal is the truth. So that a call need not read all of it, an index has a file for each launch, task and group,
//! which says where its last entry is. Each call first brings the index up to date, and one that is wrong is made anew.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use retrial_core::case::Case;

use crate::{
    identity,
    journal::{Decided, Entry, Extent, FORMAT, Fact, Place, Reader, Writer},
    private,
    state::{self, Error},
};

const INDEX: &str = "journal.index";
/// The index's file that says how much of the journal it covers.
const COVERED: &str = "covered";

/// A state folder that this process has to itself until it is dropped. Other calls wait.
pub struct Decisions {
    folder: PathBuf,
    journal: PathBuf,
    end: Extent,
    _lock: File,
}

/// What an entry can be looked up by.
#[derive(Clone, Copy)]
enum Key<'a> {
    Launch { task: &'a str, launch: &'a str },
    Task(&'a str),
    Group(&'a str),
}

impl<'a> Key<'a> {
    fn all_of(Decided { case, launch, .. }: &'a Decided) -> [Self; 3] {
        [Self::Launch { task: &case.task, launch }, Self::Task(&case.task), Self::Group(&case.group)]
    }

    /// The names come from an engine, so none of their text goes into a path.
    fn file_name(self) -> String {
        let words = match self {
            Self::Launch { task, launch } => serde_json::json!(["launch", task, launch]),
            Self::Task(task) => serde_json::json!(["task", task]),
            Self::Group(group) => serde_json::json!(["group", group]),
        };
        identity::digest(words.to_string().as_bytes(), 26)
    }
}

impl Decisions {
    /// Takes the folder, and makes it if need be.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (journal, unusable) = (state::journal_in(folder), |cause| Error::Folder(folder.to_owned(), cause));
        private::folder(folder).map_err(unusable)?;
        private::append(&journal).map_err(unusable)?;
        // Before the lock, which a run would hold for hours.
        match Reader::open(&journal)?.next_entry()? {
            None | Some(Entry { fact: Fact::Began { place: Place::Engine, .. }, .. }) => {}
            Some(_) => return Err(Error::OfARun(folder.to_owned())),
        }
        let lock = private::append(&folder.join("lock")).map_err(unusable)?;
        lock.lock().map_err(unusable)?;
        let mut decisions = Self { folder: folder.to_owned(), journal, end: Extent::default(), _lock: lock };
        let length = fs::metadata(&decisions.journal).map_err(unusable)?.len();
        match decisions.position(COVERED).ok().flatten().filter(|covered| covered.bytes <= length) {
            Some(covered) if decisions.catch_up(covered).is_ok() => {}
            _ => decisions.rebuild()?,
        }
        Ok(decisions)
    }

    /// What was decided on this launch, if it has been asked about.
    pub fn of_launch(&mut self, task: &str, launch: &str) -> Result<Option<Decided>, Error> {
        self.last(Key::Launch { task, launch })
    }

    /// Gives the case its task's attempt, aborts, history and setup, and its group's errors.
    ///
    /// A task starts over, and its group's budget with it, if it was given up or if this `is_first` by the engine's count.
    pub fn restore(&mut self, case: &mut Case, is_first: bool) -> Result<(), Error> {
        if let Some(last) = self.last(Key::Task(&case.task))? {
            let Some(standing) = last.case.standing_after(&last.decision).filter(|_| !is_first) else { return Ok(()) };
            case.standing = standing;
        }
        let last = self.last(Key::Group(&case.group))?;
        case.group_errors = last.map_or(0, |last| last.case.group_errors.saturating_add(last.case.is_own().into()));
        Ok(())
    }

    /// Adds a decision. It is one line, so that a crash leaves all of it or nothing.
    pub fn record(&mut self, decided: Decided) -> Result<(), Error> {
        let (mut writer, at) = (Writer::open(&self.journal, self.end)?, Timestamp::now());
        if self.end.lines == 0 {
            let (run, file) = (identity::new_run(), "retrial decide".to_owned());
            let fact = Fact::Began { format: FORMAT, run, file, source: None, place: Place::Engine };
            writer.append(&Entry { at, namespace: None, fact })?;
        }
        Ok(writer.append(&Entry { at, namespace: None, fact: Fact::Failed(decided.into()) })?)
    }

    fn last(&mut self, key: Key) -> Result<Option<Decided>, Error> {
        self.look_up(key).or_else(|_| self.rebuild().and_then(|()| self.look_up(key)))
    }

    fn look_up(&self, key: Key) -> Result<Option<Decided>, Error> {
        let name = key.file_name();
        let Some(position) = self.position(&name).map_err(|cause| self.unusable(cause))? else { return Ok(None) };
        let mut reader = Reader::open(&self.journal)?;
        reader.skip_to(position)?;
        match reader.next_entry()?.map(|entry| entry.fact) {
            Some(Fact::Failed(found)) if Key::all_of(&found).iter().any(|key| key.file_name() == name) => {
                Ok(Some(*found))
            }
            _ => Err(reader.damaged("the index names another entry".into()).into()),
        }
    }

    fn rebuild(&mut self) -> Result<(), Error> {
        let index = self.folder.join(INDEX);
        let removed = if index.exists() { fs::remove_dir_all(&index) } else { Ok(()) };
        removed.and_then(|()| private::folder(&index)).map_err(|cause| self.unusable(cause))?;
        self.catch_up(Extent::default())
    }

    fn catch_up(&mut self, covered: Extent) -> Result<(), Error> {
        let mut reader = Reader::open(&self.journal)?;
        reader.skip_to(covered)?;
        let mut start = covered;
        while let Some(entry) = reader.next_entry()? {
            if let Fact::Failed(decided) = entry.fact {
                Key::all_of(&decided).iter().try_for_each(|key| self.note(&key.file_name(), start))?;
            }
            start = reader.extent();
        }
        self.end = reader.extent();
        self.note(COVERED, self.end)
    }

    fn position(&self, name: &str) -> io::Result<Option<Extent>> {
        let text = match fs::read(self.folder.join(INDEX).join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let (lines, bytes) = serde_json::from_slice(&text)?;
        Ok(Some(Extent { lines, bytes, torn: false }))
    }

    fn note(&self, name: &str, Extent { lines, bytes, .. }: Extent) -> Result<(), Error> {
        let file = private::create(&self.folder.join(INDEX).join(name));
        file.and_then(|mut file| file.write_all(format!("[{lines},{bytes}]").as_bytes()))
            .map_err(|cause| self.unusable(cause))
    }

    fn unusable(&self, cause: io::Error) -> Error {
        Error::Folder(self.folder.clone(), cause)
    }
}

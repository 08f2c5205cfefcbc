//! A run's state folder: its journal, its logs, and the lock that keeps a second run out.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Component, Path, PathBuf},
};

use jiff::Timestamp;
use retrial_core::lesson::Lesson;

use crate::{
    backend::Logs,
    identity,
    journal::{self, Entry, Extent, Fact, Place, Reader, Writer},
    private,
    record::{Lessons, Record},
};

const JOURNAL: &str = "journal.jsonl";
const LOGS: &str = "logs";
/// All that a run puts in its folder.
const OURS: [&str; 6] = [JOURNAL, LOGS, "previous", "scripts", "lock", "processes.lock"];

/// A state folder that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error("cannot use the state folder {}: {cause}. Mend that, or name another with --state-dir", .0.display(), cause = .1)]
    Folder(PathBuf, io::Error),
    /// Another run holds the lock.
    #[error("another retrial is running in the state folder {}: wait for it, or name another with --state-dir", .0.display())]
    Busy(PathBuf),
    /// The folder holds a run that was cut off.
    #[error(
        "the run in the state folder {} was cut off, and may have pods that still run. Continue it with --resume, \
         or start a new one in another folder with --state-dir",
        .0.display()
    )]
    Unfinished(PathBuf),
    /// The folder's `logs` belongs to something else.
    #[error("{} is not from a run of retrial, which needs that name: choose a folder of its own with --state-dir", .0.display())]
    Foreign(PathBuf),
    /// `retrial decide` was given the folder of a run.
    #[error("{} holds a journal that is not from `retrial decide`: name another folder with --state-dir", .0.display())]
    OfARun(PathBuf),
    /// A run was given the folder of `retrial decide`.
    #[error("{} is the state folder of `retrial decide`, and no run's: name another with --state-dir", .0.display())]
    OfAnEngine(PathBuf),
    /// The journal cannot be used.
    #[error(transparent)]
    Journal(#[from] journal::Error),
}

/// A state folder that this process has to itself.
pub struct State {
    /// The folder, as an absolute path.
    pub folder: PathBuf,
    /// What the journal holds: nothing for a new run.
    pub record: Record,
    /// Whether the journal ends in a torn record, which is dropped.
    pub torn: bool,
    /// Where the folder's last run was moved to, to make room for this one.
    pub moved_to: Option<PathBuf>,
    /// What that run had learnt.
    pub(crate) earlier_lessons: Lessons,
    pub(crate) writer: Writer,
    /// The system lifts the lock when the process ends, however it does.
    pub(crate) lock: File,
}

/// The journal of the state folder at `folder`.
pub fn journal_in(folder: &Path) -> PathBuf {
    folder.join(JOURNAL)
}

/// The logs of the state folder at `folder`.
pub fn logs_in(folder: &Path) -> Logs {
    Logs(folder.join(LOGS))
}

/// The state folder of a task file, if the user names none. It is `.retrial/NAME`, unless another file of that name has it.
pub fn default_folder(file: &Path) -> PathBuf {
    let name = file.file_stem().filter(|name| *name != "-").unwrap_or("stdin".as_ref());
    let plain = Path::new(".retrial").join(name);
    let source = path_between(&plain, file);
    let mut own = plain.clone().into_os_string();
    own.push(format!("-{}", identity::digest(source.as_os_str().as_encoded_bytes(), 6)));
    let is_anothers = match Reader::open(&journal_in(&plain)).and_then(|mut journal| journal.next_entry()) {
        Ok(Some(Entry { fact: Fact::Began { source: Some(first), .. }, .. })) => first != source.to_string_lossy(),
        // The file is then named as it was typed, in this same working folder.
        Ok(Some(Entry { fact: Fact::Began { file: first, .. }, .. })) => path_between(&plain, first.as_ref()) != source,
        _ => false,
    };
    if is_anothers || Path::new(&own).exists() { own.into() } else { plain }
}

/// The path from a state folder to a task file. It stays the same when a folder that holds both is moved.
pub fn path_between(state_folder: &Path, file: &Path) -> PathBuf {
    // The file itself may be a link, and its tasks run where the link is.
    let real = |folder: &Path| {
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        let existing = folder
            .ancestors()
            .find_map(|above| Some(above.canonicalize().ok()?.join(folder.strip_prefix(above).ok()?)));
        existing.unwrap_or(folder)
    };
    let (from, to) = (real(state_folder), real(file.parent().unwrap_or(file)));
    let shared = from.components().zip(to.components()).take_while(|(from, to)| from == to).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect::<PathBuf>().join(file.file_name().unwrap_or_default())
}

impl State {
    /// Takes the folder, to continue the run in it or, without `resume`, to start a new one.
    pub fn open(folder: &Path, resume: bool) -> Result<Self, Error> {
        let unusable = |cause| Error::Folder(folder.to_owned(), cause);
        private::folder(folder).map_err(unusable)?;
        let (path, Logs(logs)) = (journal_in(folder), logs_in(folder));
        let lock = private::append(&folder.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Busy(folder.to_owned()),
            TryLockError::Error(cause) => unusable(cause),
        })?;

        let (mut record, mut extent) = match path.try_exists().map_err(unusable)? {
            true => Record::read(&path)?,
            false if fs::read_dir(&logs).is_ok_and(|mut files| files.next().is_some()) => {
                return Err(Error::Foreign(logs));
            }
            false => Default::default(),
        };
        if record.place == Some(Place::Engine) {
            return Err(Error::OfAnEngine(folder.to_owned()));
        }
        let (mut moved_to, mut earlier_lessons) = (None, Lessons::default());
        if !resume && extent.lines > 0 {
            if record.status.is_none() {
                return Err(Error::Unfinished(folder.to_owned()));
            }
            moved_to = Some(move_aside(folder, &record).map_err(unusable)?);
            (earlier_lessons, extent) = (std::mem::take(&mut record).lessons, Extent::default());
        }
        if record.run.is_empty() {
            record.run = identity::new_run();
        }
        let writer = Writer::open(&path, extent)?;
        private::folder(&logs).map_err(unusable)?;
        close_to_others(folder).map_err(unusable)?;
        let folder = std::path::absolute(folder).map_err(unusable)?;
        Ok(Self { folder, record, torn: extent.torn, moved_to, earlier_lessons, writer, lock })
    }

    /// Forgets what was learnt of a group's sizes, so that its next task starts as declared.
    pub fn forget_sizes(&mut self, group: &str) -> Result<(), journal::Error> {
        let fact = Fact::Learned { group: group.to_owned(), lesson: Lesson::default() };
        self.writer.append(&Entry { at: Timestamp::now(), namespace: None, fact })
    }
}

/// If the folder also holds files of the user's, only our own files in it are made private.
fn close_to_others(folder: &Path) -> io::Result<()> {
    let names: Vec<_> = fs::read_dir(folder)?.map(|entry| entry.map(|it| it.file_name())).collect::<Result<_, _>>()?;
    if names.iter().all(|name| OURS.iter().any(|ours| name == ours)) {
        private::close(folder);
    }
    OURS.iter().for_each(|name| private::close(&folder.join(name)));
    Ok(())
}

/// The journal goes last, so that the next run finishes a move that was interrupted.
fn move_aside(folder: &Path, record: &Record) -> io::Result<PathBuf> {
    let run: String = record.run.chars().filter(char::is_ascii_alphanumeric).collect();
    let aside = folder.join("previous").join(format!("{}-{run}", record.span.from.strftime("%Y%m%dT%H%M%SZ")));
    private::folder(&aside)?;
    for name in [LOGS, JOURNAL].into_iter().filter(|name| folder.join(name).exists()) {
        fs::rename(folder.join(name), aside.join(name))?;
    }
    Ok(aside)
}

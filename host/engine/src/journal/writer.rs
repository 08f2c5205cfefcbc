use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{Entry, Error, Extent, line};
use crate::private;

/// Appends to a journal. An appended entry outlasts this process; a [`Syncer`] makes it outlast the machine.
pub struct Writer(Arc<Shared>);

/// Waits for the disk. Callers that wait at the same time share one sync.
#[derive(Clone)]
pub struct Syncer(Arc<Shared>);

struct Shared {
    path: PathBuf,
    file: File,
    lines_written: AtomicU64,
    lines_synced: tokio::sync::Mutex<u64>,
}

impl Writer {
    /// Opens the journal at `path`, or makes it, to write after the `whole` part.
    pub fn open(path: &Path, whole: Extent) -> Result<Self, Error> {
        let open = || {
            let file = private::append(path)?;
            if whole.torn {
                file.set_len(whole.bytes)?;
            }
            // A new file's name is in its folder, which a sync of the file does not cover. Some
            // network file systems refuse this, and need none.
            let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
            Ok(file)
        };
        let file = open().map_err(|cause| Error::Write { path: path.to_owned(), cause })?;
        Ok(Self(Arc::new(Shared {
            path: path.to_owned(),
            file,
            lines_written: whole.lines.into(),
            lines_synced: 0.into(),
        })))
    }

    /// Appends an entry. After an error the file may end in a torn line, so nothing more may be appended.
    pub fn append(&mut self, entry: &Entry) -> Result<(), Error> {
        let number = self.0.lines_written.load(Ordering::Acquire) + 1;
        (&self.0.file).write_all(&line::encode(entry, number)).map_err(|cause| self.0.error(cause))?;
        self.0.lines_written.store(number, Ordering::Release);
        Ok(())
    }

    /// Blocks until all that was appended is on disk.
    pub(super) fn sync(&self) -> Result<(), Error> {
        self.0.file.sync_data().map_err(|cause| self.0.error(cause))
    }

    /// The length of the file.
    pub(super) fn len(&self) -> u64 {
        self.0.file.metadata().map_or(0, |file| file.len())
    }

    /// A handle that other tasks can wait on.
    pub fn syncer(&self) -> Syncer {
        Syncer(self.0.clone())
    }
}

impl Syncer {
    /// Ends when all that was appended before the call is on disk.
    pub async fn sync(&self) -> Result<(), Error> {
        let wanted = self.0.lines_written.load(Ordering::Acquire);
        let mut synced = self.0.lines_synced.lock().await;
        if *synced < wanted {
            let (shared, covered) = (self.0.clone(), self.0.lines_written.load(Ordering::Acquire));
            let done = tokio::task::spawn_blocking(move || shared.file.sync_data()).await;
            done.unwrap_or_else(|stopped| Err(stopped.into())).map_err(|cause| self.0.error(cause))?;
            *synced = covered;
        }
        Ok(())
    }
}

impl Shared {
    fn error(&self, cause: io::Error) -> Error {
        Error::Write { path: self.path.clone(), cause }
    }
}

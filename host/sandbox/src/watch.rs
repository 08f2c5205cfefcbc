//! Tells when the file at a path may have changed. Never reads it.
//!
//! Editors, compilers and the kubelet replace files, links and whole folders, so a watch on the file itself would be
//! lost. Events in the folders around it only prompt a look at what the path now leads to.

#[cfg(test)]
mod tests;

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant, SystemTime},
};

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

/// How long the file must stay as it is, so that a burst of writes makes one call.
const SETTLE: Duration = Duration::from_millis(200);
/// Some changes bring no event: those on a network file system, or to a link or folder far up the path.
const POLL: Duration = Duration::from_secs(1);
/// Events are taken in batches, so that a busy folder costs little.
const BATCH: Duration = Duration::from_millis(20);

/// Why a watch could not begin.
#[derive(Debug, thiserror::Error)]
#[error("cannot watch {} for changes: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: io::Error,
}

/// Watches one path until it is dropped.
#[derive(Debug)]
pub struct Watcher {
    inbox: Sender<Message>,
}

enum Message {
    Changed(Vec<PathBuf>),
    Stop,
}

impl Watcher {
    /// Calls `on_change`, on a thread of its own, after each change from now on: also when the file goes or comes.
    ///
    /// A call may be spurious. One that is under way when the watcher is dropped runs to its end.
    pub fn new(path: &Path, on_change: impl Fn() + Send + 'static) -> Result<Self, Error> {
        Self::polling_every(POLL, path, on_change)
    }

    fn polling_every(poll: Duration, path: &Path, on_change: impl Fn() + Send + 'static) -> Result<Self, Error> {
        let failed = |cause| Error { path: path.to_owned(), cause };
        let path = path::absolute(path).map_err(failed)?;
        let (inbox, messages) = mpsc::channel();
        let mut folders = Folders::new(inbox.clone());
        folders.watch_around(&path);
        let watch = Watch { seen: Stamp::of(&path), path, folders, poll };
        thread::Builder::new().name("watch".into()).spawn(move || watch.run(&messages, on_change)).map_err(failed)?;
        Ok(Self { inbox })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // This fails only if the thread has ended already.
        let _ = self.inbox.send(Message::Stop);
    }
}

struct Watch {
    path: PathBuf,
    seen: Option<Stamp>,
    folders: Folders,
    poll: Duration,
}

impl Watch {
    fn run(mut self, messages: &Receiver<Message>, on_change: impl Fn()) {
        let mut changed_at: Option<Instant> = None;
        loop {
            let wait = changed_at.map_or(self.poll, |at| SETTLE.saturating_sub(at.elapsed()));
            let first = messages.recv_timeout(wait).ok();
            thread::sleep(BATCH);
            let mut touched = Vec::new();
            for message in first.into_iter().chain(messages.try_iter()) {
                let Message::Changed(paths) = message else { return };
                touched.extend(paths);
            }
            if self.has_changed(&touched) {
                changed_at = Some(Instant::now());
            } else if changed_at.take_if(|at| at.elapsed() >= SETTLE).is_some() {
                on_change();
            }
        }
    }

    fn has_changed(&mut self, touched: &[PathBuf]) -> bool {
        // A folder that was deleted and made again has lost its watch, so all are set up again.
        if self.folders.watched.iter().any(|folder| touched.contains(folder)) {
            self.folders.unwatch_all();
        }
        // Watch before taking the stamp, so that a change just after the stamp causes an event.
        self.folders.watch_around(&self.path);
        let before = std::mem::replace(&mut self.seen, Stamp::of(&self.path));
        // Two writes within one tick of the file system's clock leave the same stamp.
        before != self.seen || self.seen.as_ref().is_some_and(|stamp| touched.contains(&stamp.target))
    }
}

/// A file's metadata, compared to detect a change.
#[derive(PartialEq)]
struct Stamp {
    target: PathBuf,
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and the time of its last change, which differ even for a copy that keeps its times.
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let target = fs::canonicalize(path).ok()?;
        let file = fs::metadata(&target).ok()?;
        Some(Self {
            target,
            length: file.len(),
            modified: file.modified().ok(),
            inode: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

/// The operating system's watches on folders. If it has run out of them, polling alone finds the changes.
struct Folders {
    events: Option<RecommendedWatcher>,
    watched: Vec<PathBuf>,
}

impl Folders {
    fn new(inbox: Sender<Message>) -> Self {
        let events = notify::recommended_watcher(move |event: notify::Result<Event>| match event {
            Ok(Event { kind: EventKind::Access(_), .. }) => {}
            other => _ = inbox.send(Message::Changed(other.map(|event| event.paths).unwrap_or_default())),
        });
        let events = events.inspect_err(|error| tracing::debug!("No file events, so only polling: {error}")).ok();
        Self { events, watched: Vec::new() }
    }

    /// Watches the folder of the path and that of the file it leads to, or the nearest above that exist.
    fn watch_around(&mut self, path: &Path) {
        let around = |file: &Path| file.ancestors().skip(1).find_map(|folder| fs::canonicalize(folder).ok());
        let target = fs::canonicalize(path).ok();
        let mut wanted: Vec<_> = [Some(path), target.as_deref()].into_iter().flatten().filter_map(around).collect();
        wanted.dedup();
        if wanted != self.watched {
            self.unwatch_all();
            let Some(events) = &mut self.events else { return };
            wanted.retain(|folder| events.watch(folder, RecursiveMode::NonRecursive).is_ok());
            self.watched = wanted;
        }
    }

    fn unwatch_all(&mut self) {
        let Some(events) = &mut self.events else { return };
        for folder in self.watched.drain(..) {
            // The watch of a deleted folder is gone already.
            let _ = events.unwatch(&folder);
        }
    }
}

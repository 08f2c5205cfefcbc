//! The controller's audit log: a folder of journals, of bounded size.
//!
//! A file is written by one process and never opened for writing again, so replicas can share the
//! folder, and a line that a crash cut short is always the last of its file.

#[cfg(test)]
mod tests;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use retrial_core::units::Bytes;
use rustix::fs::Access;

use super::{Entry, Error, Extent, FORMAT, Fact, Place, Writer};
use crate::metrics::Metrics;

const PREFIX: &str = "audit-";
const SUFFIX: &str = ".jsonl";
/// One file takes this share of the folder's size, so a rotation deletes that much at once.
const FILES: u64 = 16;
/// How many entries may wait for the disk.
const BACKLOG: usize = 2048;
/// How long a disk that failed is left alone.
const REST: Duration = Duration::from_secs(5);
/// How long the end of the process waits for a disk that hangs.
const LAST_WAIT: Duration = Duration::from_secs(3);

/// Where an audit log is kept, and by whom.
#[derive(Debug, Clone)]
pub struct AuditSettings {
    /// It is made if need be.
    pub folder: PathBuf,
    /// The oldest files are removed to keep all of them within this, give or take an entry.
    pub most: Bytes,
    /// The name of the process.
    pub writer: String,
    /// The cluster.
    pub place: Place,
}

/// Takes entries without waiting for the disk. Dropping it writes those that are left.
pub struct Audit {
    entries: mpsc::SyncSender<Message>,
    metrics: Arc<Metrics>,
}

enum Message {
    Entry(Box<Entry>),
    Flush(mpsc::Sender<()>),
}

impl Audit {
    /// Checks that the folder can be written. The first file is made for the first entry.
    pub fn open(settings: AuditSettings, metrics: Arc<Metrics>) -> io::Result<Self> {
        crate::private::folder(&settings.folder)?;
        rustix::fs::access(&settings.folder, Access::WRITE_OK)?;
        let (entries, inbox) = mpsc::sync_channel(BACKLOG);
        let scribe = Scribe { settings, metrics: metrics.clone(), file: None, failed_at: None };
        thread::Builder::new().name("retrial-audit".into()).spawn(move || scribe.serve(&inbox))?;
        Ok(Self { entries, metrics })
    }

    /// An entry that the disk cannot take is lost, and counted in the metrics.
    pub fn record(&self, entry: Entry) {
        if self.entries.try_send(Message::Entry(entry.into())).is_err() {
            self.metrics.count_unaudited();
        }
    }

    /// Waits a short while for what was recorded to be written.
    pub fn flush(&self) {
        let (done, written) = mpsc::channel();
        if self.entries.try_send(Message::Flush(done)).is_ok() {
            written.recv_timeout(LAST_WAIT).ok();
        }
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.flush();
    }
}

/// The audit log's files in a folder, oldest first.
pub fn audit_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.flatten().filter_map(|file| file.file_name().into_string().ok());
    let ours = names.filter(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
    let mut files: Vec<_> = ours.map(|name| folder.join(name)).collect();
    files.sort();
    Ok(files)
}

struct Scribe {
    settings: AuditSettings,
    metrics: Arc<Metrics>,
    file: Option<(PathBuf, Writer)>,
    failed_at: Option<Instant>,
}

impl Scribe {
    fn serve(mut self, inbox: &mpsc::Receiver<Message>) {
        while let Ok(first) = inbox.recv() {
            for message in std::iter::once(first).chain(inbox.try_iter()) {
                match message {
                    Message::Entry(entry) => self.take(&entry, Instant::now()),
                    Message::Flush(done) => _ = done.send(()),
                }
            }
            if let Some(Err(error)) = self.file.as_ref().map(|(_, writer)| writer.sync()) {
                self.fail(&error, Instant::now());
            }
        }
    }

    fn take(&mut self, entry: &Entry, now: Instant) {
        if self.failed_at.is_some_and(|at| now < at + REST) {
            return self.metrics.count_unaudited();
        }
        match self.append(entry) {
            Ok(()) if self.failed_at.take().is_some() => tracing::info!("the audit log is written again"),
            Ok(()) => {}
            Err(error) => {
                self.metrics.count_unaudited();
                self.fail(&error, now);
            }
        }
    }

    fn fail(&mut self, error: &Error, now: Instant) {
        self.file = None;
        if self.failed_at.replace(now).is_none()
            && let Error::Write { path, cause } = error
        {
            let file = path.display();
            tracing::error!(%file, %cause, "cannot write the audit log; Jobs go on, unrecorded until there is room");
        }
    }

    fn append(&mut self, entry: &Entry) -> Result<(), Error> {
        let share = self.settings.most.0 / FILES;
        // Someone may have moved the file away, as to archive it.
        if let Some((path, writer)) = &mut self.file
            && writer.len() < share
            && path.exists()
        {
            return writer.append(entry);
        }
        let AuditSettings { folder, most, .. } = &self.settings;
        let room = crate::private::folder(folder).and_then(|()| shrink(folder, most.0 - share));
        room.map_err(|cause| Error::Write { path: folder.clone(), cause })?;
        let now = Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ");
        let path = folder.join(format!("{PREFIX}{now}-{:04x}{SUFFIX}", fastrand::u16(..)));
        // Otherwise each try on a full disk would leave another empty file.
        let writer = self.begin(&path, entry).inspect_err(|_| _ = fs::remove_file(&path))?;
        self.file = Some((path, writer));
        Ok(())
    }

    fn begin(&self, path: &Path, first: &Entry) -> Result<Writer, Error> {
        let AuditSettings { writer: run, place, .. } = self.settings.clone();
        let fact = Fact::Began { format: FORMAT, run, file: String::new(), source: None, place };
        let mut writer = Writer::open(path, Extent::default())?;
        writer.append(&Entry { at: first.at, namespace: None, fact })?;
        writer.append(first)?;
        Ok(writer)
    }
}

/// Removes the oldest files until the rest hold at most `room` bytes.
fn shrink(folder: &Path, room: u64) -> io::Result<()> {
    let mut kept = 0;
    for file in audit_files(folder)?.iter().rev() {
        kept += fs::metadata(file).map_or(0, |file| file.len());
        if kept > room {
            // Another replica may have been first.
            fs::remove_file(file).ok();
        }
    }
    Ok(())
}

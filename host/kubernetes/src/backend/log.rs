//! Copies one launch's log from the cluster into its file.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use retrial_core::case::LOG_TAIL;
use retrial_engine::private;
use tokio::{
    fs,
    io::{AsyncWriteExt, BufWriter},
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout_at},
};

use crate::{
    cluster::{Cluster, LogStream, Retries, TAIL_TIME, Tail},
    request_error::RequestError,
};

/// How long a followed log may lag behind the end of its container.
const LAG: Duration = Duration::from_secs(5);
const FOLLOW_TRIES: u32 = 5;

pub(super) struct LogCopy {
    source: PodLog,
    following: Option<Following>,
}

#[derive(Clone)]
struct PodLog {
    cluster: Cluster,
    pod: String,
    file: PathBuf,
}

struct Following {
    container: String,
    tail: Arc<Mutex<Tail>>,
    /// Dropping it ends the copy, which then keeps what it has.
    stop: watch::Sender<()>,
    task: JoinHandle<()>,
}

impl LogCopy {
    pub(super) fn new(cluster: Cluster, pod: &str, file: PathBuf) -> Self {
        Self { source: PodLog { cluster, pod: pod.to_owned(), file }, following: None }
    }

    pub(super) fn has_file(&self) -> bool {
        self.source.file.exists()
    }

    /// Copies all that the container has written so far.
    pub(super) async fn fetch(&self, container: &str) -> Result<(), RequestError> {
        let stream = self.source.cluster.log(&self.source.pod, container, false).await?;
        save(stream, &self.source.file, "fetching", |_| (), std::future::pending()).await
    }

    /// Copies the log as it grows. A pod that is being deleted goes the moment that its container
    /// ends, and leaves no time to fetch it then.
    pub(super) fn follow(&mut self, container: &str) {
        self.following.get_or_insert_with(|| {
            let (tail, (stop, stopped)) = (Arc::new(Mutex::new(Tail::of(LOG_TAIL))), watch::channel(()));
            let task = tokio::spawn(self.source.clone().follow(container.to_owned(), Arc::clone(&tail), stopped));
            Following { container: container.to_owned(), tail, stop, task }
        });
    }

    /// The end of the container's log, within 2 s.
    pub(super) async fn tail(&self, container: &str) -> Option<String> {
        let deadline = Instant::now() + TAIL_TIME;
        let fetched = self.source.cluster.log_tail(&self.source.pod, container).await;
        match self.following.as_ref().filter(|following| following.container == container) {
            Some(following) if fetched.as_ref().is_none_or(String::is_empty) => {
                timeout_at(deadline, following.stop.closed()).await.ok();
                let followed = crate::locked(&following.tail).text();
                Some(followed).filter(|text| !text.is_empty()).or(fetched)
            }
            _ => fetched,
        }
    }

    /// Lets a followed log come to its end, and stops it if it does not.
    pub(super) async fn finish(&mut self) {
        if let Some(Following { stop, task, .. }) = self.following.take() {
            timeout_at(Instant::now() + LAG, stop.closed()).await.ok();
            drop(stop);
            task.await.ok();
        }
    }
}

impl PodLog {
    async fn follow(self, container: String, tail: Arc<Mutex<Tail>>, mut stopped: watch::Receiver<()>) {
        let tail = || crate::locked(&tail);
        let mut retries = Retries::default();
        while retries.count() < FOLLOW_TRIES {
            let opened = tokio::select! {
                opened = self.cluster.log(&self.pod, &container, true) => opened,
                _ = stopped.changed() => return,
            };
            let copied = match opened {
                Ok(stream) => {
                    // Each try begins with the log's first line again.
                    let mut is_first = true;
                    let hear = |chunk: &[u8]| {
                        if std::mem::take(&mut is_first) {
                            *tail() = Tail::of(LOG_TAIL);
                        }
                        tail().push(chunk);
                    };
                    save(stream, &self.file, "following", hear, async { stopped.changed().await.unwrap_or(()) }).await
                }
                Err(error) => Err(error),
            };
            match copied {
                Err(error) if error.is_transient() => sleep(retries.after(&error).min(LAG)).await,
                _ => return,
            }
        }
    }
}

/// Streams the log into a draft, which replaces `file` unless that is longer. So a file is never a
/// copy that a crash cut short, and a copy that the cluster cut short is kept until there is a longer one.
async fn save(
    mut stream: LogStream,
    file: &Path,
    draft_extension: &str,
    mut hear: impl FnMut(&[u8]),
    stop: impl Future<Output = ()>,
) -> Result<(), RequestError> {
    let draft = file.with_added_extension(draft_extension);
    let mut stop = std::pin::pin!(stop);
    let written: io::Result<_> = async {
        private::folder(file.parent().unwrap_or(file))?;
        // The kubelet may send each line by itself.
        let mut output = BufWriter::with_capacity(64 * 1024, fs::File::from_std(private::create(&draft)?));
        let outcome = loop {
            let chunk = tokio::select! { chunk = stream.next() => chunk, () = &mut stop => Ok(None) };
            let Ok(Some(chunk)) = &chunk else { break chunk.map(drop) };
            hear(chunk);
            output.write_all(chunk).await?;
        };
        output.flush().await?;
        let length = output.get_ref().metadata().await?.len();
        let is_worthless = length == 0 && (outcome.is_err() || stream.is_missing());
        if is_worthless || fs::metadata(file).await.is_ok_and(|kept| kept.len() > length) {
            fs::remove_file(&draft).await?;
        } else {
            fs::rename(&draft, file).await?;
        }
        Ok(outcome)
    }
    .await;
    written.unwrap_or_else(|why| {
        tracing::warn!("cannot write the log {}: {why}", file.display());
        std::fs::remove_file(&draft).ok();
        Ok(())
    })
}

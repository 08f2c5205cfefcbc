//! Reads containers' logs, in bounded memory.

use std::{collections::VecDeque, time::Duration};

use http_body_util::BodyExt;
use kube::client::Body;
use retrial_core::cause::SEARCHED;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use super::{Cluster, Retries, check_name, request::within};
use crate::request_error::RequestError;

/// How long a decision may be held up for the end of a log.
pub(crate) const TAIL_TIME: Duration = Duration::from_secs(2);
/// A request for the log of a pod on a dead node hangs.
const SILENCE: Duration = Duration::from_secs(10);
/// Most logs are shorter than this, and it is few enough to come fast if the lines are long.
const FIRST_LINES: usize = 500;
/// The kubelet sends each line by itself, so more than this would not come in time.
const MOST_LINES: usize = 40_000;
/// Bounds the memory that logs take when many pods fail at once.
static LONG_READS: Semaphore = Semaphore::const_new(32);
/// For a container that is gone, the kubelet answers 200 with these words in place of the log.
const NO_LOG: &[u8] = b"unable to retrieve container logs for ";

impl Cluster {
    /// About the last [`SEARCHED`] bytes of a container's log, or as much as can be had within 2 s.
    ///
    /// The API counts a log's end in lines. So a few are read first, and their length tells how many to ask for.
    pub async fn log_tail(&self, pod: &str, container: &str) -> Option<String> {
        self.log_tail_of(pod, container, false).await
    }

    /// The same, or if `previous`, of the container's run before its last restart.
    pub async fn log_tail_of(&self, pod: &str, container: &str, previous: bool) -> Option<String> {
        check_name("pod", pod).and(check_name("container", container)).ok()?;
        // The wait for the rate limit is added to the deadline. Retries get no more time, since a dead node fails them all.
        let deadline = Instant::now() + TAIL_TIME + self.pace.backlog();
        let read = |lines| Retries::briefly(move || self.last_lines(pod, container, lines, previous));
        let few = timeout_at(deadline, read(FIRST_LINES)).await.ok()?.ok()??;
        let is_whole = few.bytes.iter().filter(|byte| **byte == b'\n').count() < FIRST_LINES - 1;
        if is_whole || few.bytes.len() == SEARCHED {
            return Some(few.text());
        }
        let more = timeout_at(deadline + self.pace.backlog(), async {
            let _permit = LONG_READS.acquire().await;
            read((2 * FIRST_LINES * SEARCHED / few.bytes.len()).min(MOST_LINES)).await.ok()?
        });
        Some(more.await.ok().flatten().unwrap_or(few).text())
    }

    async fn last_lines(
        &self,
        pod: &str,
        container: &str,
        lines: usize,
        previous: bool,
    ) -> Result<Option<Tail>, RequestError> {
        let query = format!("tailLines={lines}{}", if previous { "&previous=true" } else { "" });
        let mut stream = self.log_stream(pod, container, &query, SILENCE).await?;
        let mut tail = Tail::of(SEARCHED);
        while let Some(chunk) = stream.next().await? {
            tail.push(&chunk);
        }
        Ok(Some(tail).filter(|_| !stream.is_missing()))
    }

    /// A container's whole log. With `follow` it ends only when the container does.
    pub(crate) async fn log(&self, pod: &str, container: &str, follow: bool) -> Result<LogStream, RequestError> {
        let silence = if follow { Duration::MAX } else { SILENCE };
        self.log_stream(pod, container, &format!("follow={follow}"), silence).await
    }

    async fn log_stream(
        &self,
        pod: &str,
        container: &str,
        query: &str,
        silence: Duration,
    ) -> Result<LogStream, RequestError> {
        let path = self.path(&format!("pods/{pod}/log?container={container}&{query}"));
        // The head of a followed log is held back until there is a first line.
        let body = self.open(silence, &path).await?;
        Ok(LogStream { body, silence, fresh: true, missing: false })
    }
}

/// A log on its way.
pub(crate) struct LogStream {
    body: Body,
    silence: Duration,
    fresh: bool,
    missing: bool,
}

impl LogStream {
    /// The next piece; none at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, RequestError> {
        let frame = within(self.silence, async { Ok(self.body.frame().await.transpose()?) }).await?;
        let chunk = frame.map(|frame| frame.into_data().map(Vec::from).unwrap_or_default());
        if std::mem::take(&mut self.fresh) {
            let is_excuse = |chunk: &Vec<u8>| chunk.starts_with(NO_LOG) && !chunk.contains(&b'\n');
            self.missing = chunk.as_ref().is_some_and(is_excuse);
        }
        Ok(chunk.filter(|_| !self.missing))
    }

    /// Whether the node said that it no longer has the log.
    pub(crate) fn is_missing(&self) -> bool {
        self.missing
    }
}

/// The last so many bytes of what it is given.
#[derive(Debug)]
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    most: usize,
}

impl Tail {
    pub(crate) fn of(most: usize) -> Self {
        Self { bytes: VecDeque::new(), most }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        let chunk = &chunk[chunk.len().saturating_sub(self.most)..];
        self.bytes.drain(..(self.bytes.len() + chunk.len()).saturating_sub(self.most));
        self.bytes.extend(chunk);
    }

    pub(crate) fn text(&self) -> String {
        // The cut may have gone through a character.
        let whole: Vec<u8> = self.bytes.iter().copied().skip_while(|byte| byte & 0xc0 == 0x80).collect();
        String::from_utf8_lossy(&whole).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::case::LOG_TAIL;

    use super::*;

    #[test]
    fn the_tail_keeps_the_end_and_begins_with_a_whole_character() {
        let mut tail = Tail::of(LOG_TAIL);
        tail.push(b"start");
        tail.push("é".repeat(LOG_TAIL).as_bytes());
        tail.push(b"end");
        assert_eq!(tail.text(), "é".repeat(LOG_TAIL / 2 - 2) + "end");
    }
}

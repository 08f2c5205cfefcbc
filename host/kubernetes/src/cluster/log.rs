//! Reads containers' logs, in bounded memory.

use std::{collections::VecDeque, time::Duration};

use http_body_util::BodyExt;
use kube::client::Body;
use retrial_core::case::LOG_TAIL;
use tokio::time::{Instant, timeout_at};

use super::{Cluster, Retries, check_name, request::within};
use crate::request_error::RequestError;

/// How long a decision may be held up for the end of a log.
pub(crate) const TAIL_TIME: Duration = Duration::from_secs(2);
/// A request for the log of a pod on a dead node hangs.
const SILENCE: Duration = Duration::from_secs(10);
/// Enough to fill the tail unless the lines are short, and few enough to come fast if they are long.
const USUAL_LINES: usize = 500;
/// For a container that is gone, the kubelet answers 200 with these words in place of the log.
const NO_LOG: &[u8] = b"unable to retrieve container logs for ";

impl Cluster {
    /// The last [`LOG_TAIL`] bytes of a container's log, if they can be had within 2 s.
    pub async fn log_tail(&self, pod: &str, container: &str) -> Option<String> {
        check_name("pod", pod).and(check_name("container", container)).ok()?;
        let (mut best, mut deadline) = (None, Instant::now() + TAIL_TIME);
        for lines in [USUAL_LINES, LOG_TAIL] {
            // The wait for the rate limit is added to the deadline. Retries get no more time, since a dead node fails them all.
            deadline += self.pace.backlog();
            let read = timeout_at(deadline, Retries::briefly(|| self.last_lines(pod, container, lines)));
            let Ok(Ok(Some(tail))) = read.await else { break };
            let complete = tail.0.len() == LOG_TAIL || tail.0.iter().filter(|byte| **byte == b'\n').count() < lines - 1;
            best = Some(tail);
            if complete {
                break;
            }
        }
        best.map(|tail| tail.text())
    }

    async fn last_lines(&self, pod: &str, container: &str, lines: usize) -> Result<Option<Tail>, RequestError> {
        let mut stream = self.log_stream(pod, container, &format!("tailLines={lines}"), SILENCE).await?;
        let mut tail = Tail::default();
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

/// The last [`LOG_TAIL`] bytes of what it is given.
#[derive(Debug, Default)]
pub(crate) struct Tail(VecDeque<u8>);

impl Tail {
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.0.extend(&chunk[chunk.len().saturating_sub(LOG_TAIL)..]);
        self.0.drain(..self.0.len().saturating_sub(LOG_TAIL));
    }

    pub(crate) fn text(&self) -> String {
        // The cut may have gone through a character.
        let whole: Vec<u8> = self.0.iter().copied().skip_while(|byte| byte & 0xc0 == 0x80).collect();
        String::from_utf8_lossy(&whole).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_keeps_the_end_and_begins_with_a_whole_character() {
        let mut tail = Tail::default();
        tail.push(b"start");
        tail.push("é".repeat(LOG_TAIL).as_bytes());
        tail.push(b"end");
        assert_eq!(tail.text(), "é".repeat(LOG_TAIL / 2 - 2) + "end");
    }
}

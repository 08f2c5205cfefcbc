//! What retrial and a supervisor say to each other: JSON lines, over the supervisor's standard streams.

use std::{collections::BTreeMap, ffi::OsString, io, time::Duration};

use retrial_core::{failure::Limit, units::Bytes};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Lines};

use super::cgroup::Hierarchy;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Order {
    Run(ProcessSpec),
    /// The task may have ended by the time that this arrives, so an idle supervisor ignores it.
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ProcessSpec {
    pub(super) words: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) folder: OsString,
    pub(super) log: OsString,
    pub(super) memory: Option<Bytes>,
    pub(super) time: Option<Duration>,
    /// Where to make a cgroup for the memory limit; none to watch the processes instead.
    pub(super) cgroups: Option<Hierarchy>,
}

/// The first answer to `Run`.
pub(super) type Start = Result<Started, Unstarted>;

/// What retrial needs to end the task if its supervisor dies.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Started {
    /// The task's process id, which is also its process group's.
    pub(super) pid: i32,
    pub(super) cgroup: Option<OsString>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Unstarted {
    /// The machine is short of something.
    Busy(String),
    /// The log cannot be made.
    NoLog(String),
    /// The command cannot be run.
    Broken(String),
}

/// The second answer to `Run`, sent when none of the task's processes is left.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ProcessEnd {
    pub(super) status: i32,
    pub(super) passed: Option<Limit>,
    pub(super) run_time: Duration,
}

pub(super) struct Channel<R, W> {
    lines: Lines<BufReader<R>>,
    writer: W,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Channel<R, W> {
    pub(super) fn new(reader: R, writer: W) -> Self {
        Self { lines: BufReader::new(reader).lines(), writer }
    }

    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.writer.write_all(&line).await
    }

    /// None once the other side is gone. Safe to cancel.
    pub(super) async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.lines.next_line().await.ok()??).ok()
    }
}

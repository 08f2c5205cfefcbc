//! retrial's side of a supervisor.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::oneshot,
};

use super::{
    cgroup,
    protocol::{Channel, Order, ProcessEnd, ProcessSpec, Start, Started, Unstarted},
};

pub(super) struct SupervisorHandle {
    process: Child,
    channel: Channel<ChildStdout, ChildStdin>,
    task: Option<Started>,
    alive: bool,
}

impl SupervisorHandle {
    pub(super) fn spawn(command: &[PathBuf], lock: &Path) -> io::Result<Self> {
        let mut process = Command::new(&command[0])
            .arg0("retrial")
            .args(&command[1..])
            .arg(lock)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let channel =
            Channel::new(process.stdout.take().expect("it is piped"), process.stdin.take().expect("it is piped"));
        Ok(Self { process, channel, task: None, alive: true })
    }

    pub(super) async fn start(&mut self, job: ProcessSpec) -> Result<(), Unstarted> {
        // If it cannot be sent, the missing answer says so.
        let _ = self.channel.send(&Order::Run(job)).await;
        let start = self.channel.receive::<Start>().await;
        self.alive = start.is_some();
        let task =
            start.ok_or_else(|| Unstarted::Busy("the process that was to supervise the task died".to_owned()))??;
        self.task = Some(task);
        Ok(())
    }

    /// Waits for the task, and stops it once `stop`'s sender is dropped. None if the supervisor died.
    pub(super) async fn wait(&mut self, stop: oneshot::Receiver<()>) -> Option<ProcessEnd> {
        let ending = tokio::select! {
            ending = self.channel.receive() => ending,
            _ = stop => {
                let _ = self.channel.send(&Order::Stop).await;
                self.channel.receive().await
            }
        };
        self.alive = ending.is_some();
        if let Some(task) = self.task.take().filter(|_| !self.alive) {
            if let Some(group) = Pid::from_raw(task.pid) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            if let Some(folder) = task.cgroup {
                cgroup::remove_abandoned(folder.as_ref()).await;
            }
        }
        ending
    }

    pub(super) fn if_alive(self) -> Option<Self> {
        self.alive.then_some(self)
    }

    pub(super) async fn dismiss(mut self) {
        drop(self.channel);
        let _ = self.process.wait().await;
    }
}

//! The process that runs one task at a time, and sees to it that nothing of the task outlives it.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use retrial_core::failure::Limit;
use rustix::{
    io::Errno,
    process::{self, Pid, Signal, WaitOptions},
};
use tokio::{
    net::unix::pipe,
    signal::unix::{self, SignalKind},
    time::{Instant, sleep, sleep_until},
};

use super::{
    cgroup::Cgroup,
    protocol::{Channel, Order, ProcessEnd, ProcessSpec, Start, Started, Unstarted},
    tree::Tree,
};

/// How often memory is looked at.
pub(super) const POLL: Duration = Duration::from_millis(50);
/// How long a task has between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(5);

/// Takes orders on standard input until it closes. `lock` is held for as long as a task may live.
pub fn supervise(lock: &Path) -> io::Result<()> {
    let lock = File::open(lock)?;
    lock.lock_shared()?;
    // Away from the terminal, Ctrl-C reaches retrial alone, which then stops the tasks in good order.
    process::setsid()?;
    // Orphans come to us and not to init, so that we can find and kill every child of a task.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { Supervisor::new()?.serve().await })
}

struct Supervisor {
    channel: Channel<pipe::Receiver, pipe::Sender>,
    child_ended: unix::Signal,
    terminated: unix::Signal,
    is_dismissed: bool,
}

struct RunningTask {
    pid: Pid,
    tree: Tree,
    cgroup: Option<Cgroup>,
    since: Instant,
}

impl Supervisor {
    fn new() -> io::Result<Self> {
        let orders = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
        let answers = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
        Ok(Self {
            channel: Channel::new(orders, answers),
            child_ended: unix::signal(SignalKind::child())?,
            terminated: unix::signal(SignalKind::terminate())?,
            is_dismissed: false,
        })
    }

    async fn serve(mut self) -> io::Result<()> {
        while !self.is_dismissed {
            let order = tokio::select! {
                order = self.channel.receive() => order,
                _ = self.terminated.recv() => None,
            };
            match order {
                Some(Order::Run(job)) => self.run(job).await,
                Some(Order::Stop) => {}
                None => break,
            }
        }
        Ok(())
    }

    /// An answer that cannot be sent means that retrial is gone, which the closed input shows too.
    async fn run(&mut self, job: ProcessSpec) {
        let task = match start(&job) {
            Ok(task) => task,
            Err(unstarted) => return drop(self.channel.send(&Start::Err(unstarted)).await),
        };
        let cgroup = task.cgroup.as_ref().map(|cgroup| cgroup.folder.clone().into());
        let _ = self.channel.send(&Start::Ok(Started { pid: task.pid.as_raw_nonzero().get(), cgroup })).await;
        let ending = self.follow(task, &job).await;
        // A task that we killed for an outside signal did not fail by itself. With no answer, retrial records it as lost.
        if !self.is_dismissed {
            let _ = self.channel.send(&ending).await;
        }
    }

    async fn follow(&mut self, mut task: RunningTask, job: &ProcessSpec) -> ProcessEnd {
        let mut passed = None;
        let mut stop_at = job.time.map(|time| task.since + time);
        let mut kill_at = None;
        let mut poll_at = job.memory.map(|_| task.since + POLL);
        let status = loop {
            tokio::select! {
                biased;
                _ = self.child_ended.recv() => if let Some(status) = reap(task.pid).status {
                    break status;
                },
                order = self.channel.receive::<Order>(), if !self.is_dismissed => {
                    self.is_dismissed = order.is_none();
                    task.tree.signal(Signal::TERM);
                    stop_at = None;
                    kill_at = Some(Instant::now() + if self.is_dismissed { Duration::ZERO } else { GRACE });
                }
                _ = self.terminated.recv() => (self.is_dismissed, kill_at) = (true, Some(Instant::now())),
                () = when(stop_at) => {
                    task.tree.signal(Signal::TERM);
                    (passed, stop_at, kill_at) = (passed.or(Some(Limit::Time)), None, Some(Instant::now() + GRACE));
                }
                () = when(kill_at) => {
                    task.tree.signal(Signal::KILL);
                    kill_at = None;
                }
                () = when(poll_at) => {
                    poll_at = Some(Instant::now() + POLL);
                    if task.is_over_memory(job) {
                        (passed, poll_at, kill_at) = (passed.or(Some(Limit::Memory)), None, Some(Instant::now()));
                    }
                }
            }
        };
        let run_time = task.since.elapsed();
        task.kill_the_rest().await;
        let was_oom_killed = task.cgroup.is_some_and(|cgroup| cgroup.has_killed());
        ProcessEnd { status, passed: passed.or(was_oom_killed.then_some(Limit::Memory)), run_time }
    }
}

async fn when(at: Option<Instant>) {
    match at {
        Some(at) => sleep_until(at).await,
        None => std::future::pending().await,
    }
}

fn start(job: &ProcessSpec) -> Result<RunningTask, Unstarted> {
    let log = crate::private::create(job.log.as_ref()).and_then(|log| Ok((log.try_clone()?, log)));
    let (output, errors) = log.map_err(|cause| Unstarted::NoLog(cause.to_string()))?;
    let (program, arguments) =
        job.words.split_first().ok_or_else(|| Unstarted::Broken("there is no command".to_owned()))?;
    let mut command = Command::new(program);
    command.args(arguments).envs(&job.env).current_dir(&job.folder).process_group(0);
    command.stdin(Stdio::null()).stdout(output).stderr(errors);

    let cgroup = job.cgroups.as_ref().zip(job.memory).map(|(hierarchy, limit)| hierarchy.confine(&mut command, limit));
    let cgroup = cgroup.transpose().map_err(|cause| Unstarted::Busy(format!("cannot make a cgroup: {cause}")))?;
    match command.spawn() {
        Ok(child) => {
            let pid = Pid::from_child(&child);
            Ok(RunningTask { pid, tree: Tree::of(pid), cgroup, since: Instant::now() })
        }
        Err(cause) => {
            let message = format!("cannot run `{program}`: {cause}");
            let is_transient = matches!(Errno::from_io_error(&cause), Some(Errno::AGAIN | Errno::MFILE | Errno::NFILE));
            Err(if is_transient { Unstarted::Busy(message) } else { Unstarted::Broken(message) })
        }
    }
}

impl RunningTask {
    /// Under cgroup v1 the kernel kills one process alone. The rest must follow, as they do under v2.
    fn is_over_memory(&mut self, job: &ProcessSpec) -> bool {
        match (&self.cgroup, job.memory) {
            (Some(cgroup), _) => cgroup.has_killed(),
            (None, limit) => limit.is_some_and(|limit| self.tree.uses_more_than(limit)),
        }
    }

    /// As in a container, the end of the first process is the end of all.
    async fn kill_the_rest(&mut self) {
        // Only Linux hands us the orphans, so elsewhere no children does not mean no processes.
        if cfg!(not(target_os = "linux")) {
            self.tree.signal(Signal::KILL);
        }
        // A process that runs as another user, or hangs in the kernel, must not hang the run with it.
        let give_up_at = Instant::now() + GRACE;
        while reap(self.pid).children_remain && Instant::now() < give_up_at {
            self.tree.signal(Signal::KILL);
            sleep(Duration::from_millis(1)).await;
        }
    }
}

struct Reaped {
    /// The exit status of the process that was asked about, as a shell reports it.
    status: Option<i32>,
    children_remain: bool,
}

/// Collects every child that has ended.
fn reap(pid: Pid) -> Reaped {
    let mut status = None;
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((ended, how))) if ended == pid => {
                status = how.exit_status().or(how.terminating_signal().map(|signal| 128 + signal));
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            rest => return Reaped { status, children_remain: rest.is_ok() },
        }
    }
}

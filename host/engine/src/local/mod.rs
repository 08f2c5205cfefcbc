//! Runs launches as processes on this machine.
//!
//! Each running task has a supervisor: a small process that is the ancestor of all that the task
//! starts, enforces its limits, and kills it if retrial dies. Supervisors are reused from task to task.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use futures::future::BoxFuture;
use retrial_core::{
    cause::SEARCHED,
    failure::{Class, Failure},
    reason,
};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    backend::{Adoption, Backend, Event, Launch, Logs, Obstacle, Refusal, Reporter, TransientRefusal},
    identity,
    plan::{Command, script_command},
    private, state,
};

mod cgroup;
mod delegation;
mod handle;
mod protocol;
mod supervisor;
mod tree;

use cgroup::Hierarchy;
use delegation::Vacated;
use handle::SupervisorHandle;
use protocol::{ProcessEnd, ProcessSpec, Unstarted};
pub use supervisor::supervise;

/// The local backend.
pub struct Processes {
    supervisor_command: Vec<PathBuf>,
    folder: PathBuf,
    scripts: PathBuf,
    logs: Logs,
    lock: PathBuf,
    cgroups: Result<(Hierarchy, Option<Vacated>), String>,
    idle: Arc<Mutex<Vec<SupervisorHandle>>>,
    running: Mutex<HashMap<String, Running>>,
    saved_scripts: Mutex<HashMap<String, String>>,
}

struct Running {
    stop: oneshot::Sender<()>,
    ended: JoinHandle<()>,
}

impl Processes {
    /// Runs tasks in `folder`, with their files in the state folder. `supervisor_command` must start
    /// a process that calls [`supervise`] with the one argument that is added to it.
    ///
    /// Waits until the processes of an earlier run in that state folder are dead.
    pub fn new(
        supervisor_command: Vec<PathBuf>,
        folder: &Path,
        state_folder: &Path,
        use_cgroups: bool,
    ) -> io::Result<Self> {
        let (scripts, lock) = (state_folder.join("scripts"), state_folder.join("processes.lock"));
        let held = private::create(&lock)?;
        if held.try_lock().is_err() {
            tracing::debug!("waiting for the processes of the last run to die");
            held.lock()?;
        }
        private::folder(&scripts)?;
        Ok(Self {
            supervisor_command,
            folder: folder.to_owned(),
            scripts,
            logs: state::logs_in(state_folder),
            lock,
            cgroups: if use_cgroups { Hierarchy::find() } else { Err("none was wanted".to_owned()) },
            idle: Arc::default(),
            running: Mutex::default(),
            saved_scripts: Mutex::default(),
        })
    }

    /// How memory limits are enforced, in words.
    pub fn memory_enforcement(&self) -> String {
        match &self.cgroups {
            Ok((hierarchy, _)) => format!("by a cgroup ({})", hierarchy.version()),
            Err(why) => format!(
                "by watching each task's processes every {} ms (no cgroup: {why})",
                supervisor::POLL.as_millis()
            ),
        }
    }

    fn job(&self, launch: &Launch) -> io::Result<ProcessSpec> {
        let (group, env) = (&launch.group, launch.environment());
        // The group's own variables were expanded when the file was read. These are known only now.
        let of_launch = || env.iter().filter(|(name, _)| !group.env.contains_key(*name));
        let expanded = |word: &String| {
            of_launch().fold(word.clone(), |word, (name, value)| word.replace(&format!("$({name})"), value))
        };
        let words = match &group.command {
            Command::Program(words) => words.clone(),
            Command::Pod(words) => words.iter().map(expanded).collect(),
            Command::Script(script) => script_command(script, &self.save(script)?),
        };
        let memory = launch.setup.resources.memory.filter(|_| group.limits_memory);
        Ok(ProcessSpec {
            words,
            env,
            folder: group.working_dir.as_ref().map_or_else(|| self.folder.clone(), |own| self.folder.join(own)).into(),
            log: self.logs.of(&launch.name).into(),
            memory,
            time: launch.setup.resources.time,
            cgroups: memory.and(self.cgroups.as_ref().ok()).map(|(hierarchy, _)| hierarchy.clone()),
        })
    }

    /// Saves a script once a run, and returns its path.
    fn save(&self, script: &str) -> io::Result<String> {
        let mut saved = self.saved_scripts.lock().expect("saving does not panic");
        if let Some(path) = saved.get(script) {
            return Ok(path.clone());
        }
        let path = self.scripts.join(identity::digest(script.as_bytes(), 20));
        private::create(&path)?.write_all(script.as_bytes())?;
        let path = path.into_os_string().into_string().map_err(|_| io::Error::other("its path is not UTF-8"))?;
        Ok(saved.entry(script.to_owned()).or_insert(path).clone())
    }

    async fn start(&self, launch: Arc<Launch>, reporter: Reporter) -> Result<(), Refusal> {
        let no_room = |cause: &dyn std::fmt::Display| {
            Refusal::Fatal(format!(
                "cannot write to the state folder: {cause}. Make room, then run again with --resume"
            ))
        };
        let busy = |message: String| {
            Refusal::Transient(TransientRefusal { cause: Obstacle::Unavailable, message, retry_after: None })
        };
        let job = self.job(&launch).map_err(|cause| no_room(&cause))?;
        let idle = self.idle.lock().expect("the pool does not panic").pop();
        let mut supervisor = match idle {
            Some(supervisor) => supervisor,
            None => {
                SupervisorHandle::spawn(&self.supervisor_command, &self.lock).map_err(|cause| match cause.kind() {
                    io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => Refusal::Fatal(format!(
                        "retrial cannot start itself to supervise a task: {cause}. Run again with --resume"
                    )),
                    _ => busy(format!("cannot start a process: {cause}")),
                })?
            }
        };
        let give_back = {
            let idle = self.idle.clone();
            move |supervisor: SupervisorHandle| {
                idle.lock().expect("the pool does not panic").extend(supervisor.if_alive())
            }
        };
        if let Err(unstarted) = supervisor.start(job).await {
            give_back(supervisor);
            return Err(match unstarted {
                Unstarted::Busy(message) => busy(message),
                Unstarted::NoLog(cause) => no_room(&cause),
                Unstarted::Broken(message) => {
                    Refusal::Failed(Box::new(Failure::new(Class::Configuration, reason::START_ERROR).saying(&message)))
                }
            });
        }
        reporter(Event::Started);
        let ((stop, stopped), log) = (oneshot::channel(), self.logs.of(&launch.name));
        let ended = tokio::spawn(async move {
            let ending = supervisor.wait(stopped).await;
            give_back(supervisor);
            reporter(event_of(ending, &log));
        });
        self.running.lock().expect("the map does not panic").insert(launch.name.clone(), Running { stop, ended });
        Ok(())
    }
}

fn event_of(ending: Option<ProcessEnd>, log: &Path) -> Event {
    let mut failure = match &ending {
        Some(ProcessEnd { status: 0, passed: None, run_time }) => {
            return Event::Succeeded { run_time: Some(*run_time) };
        }
        Some(ProcessEnd { passed: Some(limit), .. }) => Failure::over(*limit),
        Some(ProcessEnd { status, .. }) => Failure::from_exit(*status),
        None => Failure::new(Class::Infrastructure, reason::UNKNOWN)
            .saying("the process that supervised the task was killed"),
    };
    failure.started = true;
    failure.exit_status = ending.as_ref().map(|ending| ending.status);
    failure.run_time = ending.map(|ending| ending.run_time);
    Event::Failed { failure: Box::new(failure), log_tail: tail_of(log).ok(), setup: None }
}

fn tail_of(log: &Path) -> io::Result<String> {
    let (mut file, mut tail) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SEARCHED as u64)))?;
    file.take(SEARCHED as u64).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

impl Backend for Processes {
    fn outlives_host(&self) -> bool {
        false
    }

    fn begin(&self, open: Vec<Adoption>) {
        assert!(open.is_empty(), "processes die with their run, so there are none to adopt");
    }

    fn create(&self, launch: Arc<Launch>, reporter: Reporter) -> BoxFuture<'_, Result<(), Refusal>> {
        Box::pin(self.start(launch, reporter))
    }

    fn remove(&self, name: &str) -> BoxFuture<'_, ()> {
        let running = self.running.lock().expect("the map does not panic").remove(name);
        Box::pin(async move {
            if let Some(Running { stop, ended }) = running {
                drop(stop);
                ended.await.expect("following a task does not panic");
            }
        })
    }

    fn close(&self) -> BoxFuture<'_, Result<(), String>> {
        let idle = std::mem::take(&mut *self.idle.lock().expect("the pool does not panic"));
        Box::pin(async move {
            futures::future::join_all(idle.into_iter().map(SupervisorHandle::dismiss)).await;
            Ok(())
        })
    }
}

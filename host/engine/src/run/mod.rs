//! The loop that drives a run: decide, record, then act.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use retrial_core::{
    backoff::{self, Pass},
    graph::TaskId,
    lesson::Defaults,
    schedule::{Schedule, Status},
};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    backend::{Backend, Event, Launch, Refusal},
    gate::RecordingGate,
    journal::{self, Decided, Entry, Fact, Place, RunStatus, Writer},
    plan::Plan,
    record::Record,
    state::State,
    strategy::Strategy,
};

mod begin;
mod end;
mod launch;
mod learn;
mod news;
mod observer;
mod resume;

pub use observer::{Observer, Progress};

/// How long an entry may wait for the disk when nothing else asks for a sync.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// All that a run needs beside its state folder.
pub struct Settings {
    /// The tasks.
    pub plan: Arc<Plan>,
    /// The task file's name, for the record.
    pub file: String,
    /// The path from the state folder to the task file.
    pub source: PathBuf,
    /// The strategy of each group.
    pub strategies: Vec<Arc<dyn Strategy>>,
    /// Where launches run.
    pub backend: Arc<dyn Backend>,
    /// The same, for the record.
    pub place: Place,
    /// How many launches may be open at once.
    pub parallel: usize,
    /// When to slow down.
    pub backoff: backoff::Config,
    /// Whether a resume also gives ignored tasks another go.
    pub rerun_ignored: bool,
    /// The tasks and groups that a resume runs again in any case.
    pub rerun: Vec<String>,
    /// Stops the tasks and ends the run.
    pub interrupt: CancellationToken,
}

/// How a run ended.
pub struct Conclusion {
    /// All that it did.
    pub record: Record,
    /// Troubles that are no task's failure: why it could not go on, and what it left behind.
    pub troubles: Vec<String>,
}

/// Runs the plan to its end. An error means that the journal cannot be written: the run then stops
/// where it is, and leaves its pods for a resume to adopt.
pub async fn run(
    settings: Settings,
    state: State,
    observers: Vec<Box<dyn Observer + '_>>,
) -> Result<Conclusion, journal::Error> {
    let State { record, writer, earlier_lessons, lock: _lock, .. } = state;
    let (sender, mut messages) = mpsc::unbounded_channel();
    let mut run = Run::begin(settings, Journal { writer, record, observers }, earlier_lessons, sender)?;
    run.ask_for_defaults().await;
    let interrupt = run.settings.interrupt.clone();
    let mut sync = tokio::time::interval_at((Instant::now() + SYNC_EVERY).into(), SYNC_EVERY);
    sync.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let wake_at = run.launch_what_may_go()?;
        run.show_progress();
        if run.schedule.open() == 0 && run.removals == 0 {
            return run.conclude().await;
        }
        tokio::select! {
            biased;
            () = interrupt.cancelled(), if run.stop < Some(Stop::Interrupted) => run.stop(Stop::Interrupted)?,
            _ = sync.tick() => run.sync_in_background(),
            Some(message) = messages.recv() => run.handle(message)?,
            Some(chore) = run.chores.join_next() => {
                if let Some(message) = chore.expect("a chore does not panic")? {
                    run.handle(message)?;
                }
            }
            () = sleep_until(wake_at) => {}
        }
    }
}

async fn sleep_until(at: Option<Instant>) {
    match at {
        Some(at) => tokio::time::sleep_until(at.into()).await,
        None => std::future::pending().await,
    }
}

struct Run<'a> {
    settings: Settings,
    journal: Journal<'a>,
    schedule: Schedule,
    gate: RecordingGate,
    open: HashMap<TaskId, OpenLaunch>,
    /// Each group's own failures. Unlike the record's count, this includes those that are still being decided.
    group_errors: Vec<u32>,
    /// What the cluster was last seen to add to each group's pods, by the group's name.
    defaults: HashMap<String, Defaults>,
    stop: Option<Stop>,
    troubles: Vec<String>,
    chores: JoinSet<Result<Option<Message>, journal::Error>>,
    removals: usize,
    running: usize,
    sender: mpsc::UnboundedSender<Message>,
}

/// Writes each fact to the journal, applies it to the record, and shows it to the observers.
struct Journal<'a> {
    writer: Writer,
    record: Record,
    observers: Vec<Box<dyn Observer + 'a>>,
}

impl Journal<'_> {
    fn write(&mut self, fact: Fact) -> Result<(), journal::Error> {
        let entry = Entry { at: Timestamp::now(), namespace: None, fact };
        self.writer.append(&entry)?;
        self.record.apply(&entry).expect("the run writes only what can follow");
        self.observers.iter_mut().for_each(|observer| observer.recorded(&entry));
        Ok(())
    }
}

/// A launch that is recorded, and has not ended.
struct OpenLaunch {
    launch: Arc<Launch>,
    phase: Phase,
    pass: Option<Pass>,
    node: Option<String>,
    /// When this process first tried to create it, or adopted it.
    since: Instant,
}

enum Phase {
    /// Its task waits for a turn to create it. An earlier create may have landed all the same.
    Queued,
    /// A create is in flight. Events are held until the reply, so that no pod is removed and then made again.
    Creating(Vec<Event>),
    /// It exists. It is `stuck` if it has said why it waits.
    Starting {
        stuck: bool,
    },
    Running,
    /// It has failed, and the strategy is being asked.
    Deciding,
}

/// Why a run launches nothing more. A later one outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Finish,
    Terminate,
    Interrupted,
}

enum Message {
    Replied { task: TaskId, reply: Result<(), Refusal> },
    Heard { task: TaskId, launch: Arc<Launch>, event: Event },
    Decided { task: TaskId, decided: Box<Decided> },
    Removed { freed_a_place: bool },
}

impl Run<'_> {
    fn handle(&mut self, message: Message) -> Result<(), journal::Error> {
        match message {
            Message::Replied { task, reply } => self.on_reply(task, reply),
            // An event can come late, when its launch has been closed and the task has another.
            Message::Heard { task, launch, event } => match self.open.get(&task) {
                Some(open) if Arc::ptr_eq(&open.launch, &launch) => self.on_event(task, event),
                _ => Ok(()),
            },
            Message::Decided { task, decided } => self.on_decision(task, decided),
            Message::Removed { freed_a_place } => {
                self.removals -= 1;
                if freed_a_place {
                    self.gate.on_place_freed(Instant::now());
                }
                Ok(())
            }
        }
    }

    /// Acts on what has just been recorded. If launches outlive this machine, the journal is synced first.
    fn act(&mut self, act: impl Future<Output = Message> + Send + 'static) {
        let syncer = self.settings.backend.outlives_host().then(|| self.journal.writer.syncer());
        self.chores.spawn(async move {
            if let Some(syncer) = syncer {
                syncer.sync().await?;
            }
            Ok(Some(act.await))
        });
    }

    fn record_gate_facts(&mut self) -> Result<(), journal::Error> {
        self.gate.take_facts().into_iter().try_for_each(|fact| {
            if matches!(fact, Fact::BackoffEntered { .. }) {
                self.schedule.restart_rotation();
            }
            self.journal.write(fact)
        })
    }

    fn sync_in_background(&mut self) {
        let syncer = self.journal.writer.syncer();
        self.chores.spawn(async move { syncer.sync().await.map(|()| None) });
    }

    fn show_progress(&mut self) {
        let (running, stopping) = (self.running, self.stop.is_some());
        let next_request_at = self.gate.backoff().next_request_at();
        let progress = Progress { schedule: &self.schedule, running, next_request_at, stopping };
        self.journal.observers.iter_mut().for_each(|observer| observer.settled(&progress));
    }

    fn open_mut(&mut self, task: TaskId) -> &mut OpenLaunch {
        self.open.get_mut(&task).expect("the task has an open launch")
    }

    async fn conclude(mut self) -> Result<Conclusion, journal::Error> {
        self.troubles.extend(self.settings.backend.close().await.err());
        let ignored = self.settings.plan.fail_on_ignore && self.schedule.ended(Status::Ignored) > 0;
        let status = match self.stop {
            Some(Stop::Interrupted) => RunStatus::Cancelled,
            None if !ignored => RunStatus::Succeeded,
            _ => RunStatus::Failed,
        };
        self.journal.write(Fact::Ended { status })?;
        self.journal.writer.syncer().sync().await?;
        Ok(Conclusion { record: self.journal.record, troubles: self.troubles })
    }
}

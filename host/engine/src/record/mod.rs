//! What a journal's entries add up to. A live run, a resumed one and a report all read it from here.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use retrial_core::{
    answer::Action,
    case::Case,
    lesson::{Lesson, Remembered},
    nodes::BadNodes,
    schedule::Status,
    setup::Setup,
};

use crate::{
    backend::Logs,
    journal::{self, Decided, Entry, Extent, Fact, Place, Reader, RunStatus},
};

mod task;
#[cfg(test)]
mod tests;

use task::{Create, Retry};
pub use task::{End, Failed, LaunchRecord, Outcome, Task};

/// A run so far.
#[derive(Debug, Default)]
pub struct Record {
    /// The run's identifier, which a resume keeps.
    pub run: String,
    /// The task file, as it was last named.
    pub file: String,
    /// Where the latest launches were made; none if nothing is recorded.
    pub place: Option<Place>,
    /// How the run ended; none while it goes on, or if it was cut off.
    pub status: Option<RunStatus>,
    /// The times of the first and the last entry.
    pub span: Period,
    /// The periods of Backoff.
    pub backoffs: Vec<Period>,
    /// How many creates were refused for a passing cause.
    pub refused_creates: u64,
    pub(crate) lessons: Lessons,
    pub(crate) bad_nodes: BadNodes,
    in_backoff: bool,
    launches: u64,
    tasks: Vec<Task>,
    by_name: HashMap<Arc<str>, usize>,
    /// The tasks of the latest file, in its order.
    planned: Vec<usize>,
    group_errors: HashMap<Arc<str>, u32>,
}

/// What has been learnt of sizes, and of which file and namespace.
#[derive(Debug, Default)]
pub(crate) struct Lessons {
    source: Option<String>,
    namespace: Option<String>,
    pub(crate) by_group: BTreeMap<String, Lesson>,
}

impl Lessons {
    /// Forgets everything, unless it was learnt of this file in this namespace.
    pub(crate) fn keep_to(&mut self, source: &Option<String>, place: &Place) {
        if self.source != *source || self.namespace.as_deref() != place.namespace() {
            *self = Self { source: source.clone(), namespace: place.namespace().map(str::to_owned), ..Self::default() };
        }
    }
}

/// A stretch of time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Period {
    /// Its start.
    pub from: Timestamp,
    /// Its end.
    pub until: Timestamp,
}

impl Period {
    /// Its length; none at all if the clock was set back.
    pub fn length(&self) -> Duration {
        self.until.duration_since(self.from).try_into().unwrap_or_default()
    }
}

impl Record {
    /// Reads a whole journal.
    pub fn read(path: &Path) -> Result<(Self, Extent), journal::Error> {
        let (mut record, mut reader) = (Self::default(), Reader::open(path)?);
        while let Some(entry) = reader.next_entry()? {
            // Only the controller begins with no task file.
            if matches!(&entry.fact, Fact::Began { file, .. } if file.is_empty()) {
                return Err(journal::Error::Audit(path.to_owned()));
            }
            record.apply(&entry).map_err(|problem| reader.damaged(problem))?;
        }
        Ok((record, reader.extent()))
    }

    /// The task of this name.
    pub fn task(&self, name: &str) -> Option<&Task> {
        self.by_name.get(name).map(|&index| &self.tasks[index])
    }

    /// The tasks of the latest file, in its order.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.planned.iter().map(|&index| &self.tasks[index])
    }

    /// The tasks that were launched, and then taken out of the file.
    pub fn dropped_tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.tasks.iter().filter(|task| !task.is_planned && !task.launches.is_empty())
    }

    /// Whether a launch has not ended.
    pub fn has_open_launch(&self) -> bool {
        self.tasks.iter().any(|task| task.open_launch().is_some())
    }

    pub(crate) fn group_errors(&self, group: &str) -> u32 {
        self.group_errors.get(group).copied().unwrap_or(0)
    }

    /// Adds an entry, or says why it cannot follow those before it.
    pub(crate) fn apply(&mut self, Entry { at, fact, .. }: &Entry) -> Result<(), String> {
        let at = *at;
        match fact {
            Fact::Began { run, file, source, place, .. } => {
                self.lessons.keep_to(source, place);
                self.begin(at, run, file, place);
            }
            _ if self.place.is_none() => return Err("a journal starts with a `began` record".to_owned()),
            Fact::Planned { group, tasks, setup, context } => self.plan(group.as_str().into(), tasks, setup, context),
            Fact::Reopened { task } => {
                let task = self.task_mut(task)?;
                (task.status, task.retry) = (None, None);
                let group = task.group.clone();
                self.group_errors.remove(&group);
            }
            Fact::Launched { task, launch, attempt, setup, work, remembered } => {
                self.launch(task, launch, *attempt, setup, work, remembered)?
            }
            Fact::Refused { task, cause, .. } => {
                self.task_mut(task)?.open_launch_mut()?.note_refusal(*cause);
                self.refused_creates += 1;
            }
            Fact::Created { task } => _ = self.task_mut(task)?.seen_launch(at)?,
            Fact::Waiting { task, why } => self.task_mut(task)?.seen_launch(at)?.waiting = Some(why.clone()),
            Fact::Started { task, node } => {
                let launch = self.task_mut(task)?.seen_launch(at)?;
                (launch.started_at, launch.node, launch.waiting) = (Some(at), node.clone(), None);
            }
            Fact::Succeeded { task, run_time } => {
                let task = self.task_mut(task)?;
                task.seen_launch(at)?.end = Some((at, End::Succeeded(*run_time)));
                (task.status, task.retry) = (Some(Status::Succeeded), None);
            }
            Fact::Failed(decided) if self.place == Some(Place::Engine) => self.hear_of(at, decided)?,
            Fact::Failed(decided) => self.fail(at, decided)?,
            Fact::Cancelled { task } => self.task_mut(task)?.cancel(at)?,
            Fact::Skipped { task } => self.task_mut(task)?.status = Some(Status::Skipped),
            Fact::Learned { group, lesson } => {
                match lesson.is_empty() {
                    true => self.lessons.by_group.remove(group),
                    false => self.lessons.by_group.insert(group.clone(), lesson.clone()),
                };
                // A lesson may be forgotten long after the run has ended, which does not lengthen the run.
                return Ok(());
            }
            Fact::BackoffEntered { .. } => self.backoffs.push(Period { from: at, until: at }),
            Fact::NodeAvoided { .. } | Fact::BackoffDelayed { .. } | Fact::BackoffLeft => {}
            Fact::Ended { status } => {
                self.status = Some(*status);
                self.tasks.iter_mut().for_each(|task| _ = task.status.get_or_insert(Status::Cancelled));
            }
        }
        self.pass_time(at, fact);
        Ok(())
    }

    fn pass_time(&mut self, at: Timestamp, fact: &Fact) {
        self.span.until = at;
        if let Some(period) = self.backoffs.last_mut().filter(|_| self.in_backoff) {
            period.until = at;
        }
        self.in_backoff =
            matches!(fact, Fact::BackoffEntered { .. }) || (self.in_backoff && *fact != Fact::BackoffLeft);
    }

    fn begin(&mut self, at: Timestamp, run: &str, file: &str, place: &Place) {
        if self.place.replace(place.clone()).is_none() {
            self.span.from = at;
        }
        (self.run, self.file, self.status, self.in_backoff) = (run.to_owned(), file.to_owned(), None, false);
        self.planned.clear();
        self.tasks.iter_mut().for_each(Task::outlive_run);
    }

    fn plan(&mut self, group: Arc<str>, names: &[String], setup: &Arc<Setup>, context: &Option<Arc<str>>) {
        for name in names {
            let index = *self.by_name.entry(name.as_str().into()).or_insert_with_key(|name| {
                self.tasks.push(Task { name: name.clone(), launched_on: setup.clone(), ..Task::default() });
                self.tasks.len() - 1
            });
            let task = &mut self.tasks[index];
            (task.group, task.basis, task.is_planned) = (group.clone(), setup.clone(), true);
            task.context.clone_from(context);
            // An older journal records no context, so the one at its first resume is taken as the one it ran in.
            task.launched_in = task.launched_in.take().or_else(|| context.clone());
            self.planned.push(index);
        }
    }

    fn launch(
        &mut self,
        task: &str,
        name: &str,
        attempt: u32,
        setup: &Setup,
        work: &str,
        remembered: &Option<Box<Remembered>>,
    ) -> Result<(), String> {
        self.launches += 1;
        let (number, task) = (self.launches, self.task_mut(task)?);
        if task.open_launch().is_some() {
            return Err(format!("task `{}` already has an open launch", task.name));
        }
        // Most launches get what the file says, and can share one copy of it.
        let setup = if *setup == *task.basis { task.basis.clone() } else { Arc::new(setup.clone()) };
        if let Some(retry) = &mut task.retry {
            (retry.standing.setup, retry.standing.remembered) = ((*setup).clone(), remembered.clone());
        }
        (task.work, task.launched_on) = (Some(work.into()), task.basis.clone());
        (task.launched_in, task.launched_as, task.is_from_before) = (task.context.clone(), number, false);
        task.names_used += 1;
        task.launches.reserve_exact(1);
        let name = name.to_owned();
        task.launches.push(LaunchRecord {
            name,
            attempt,
            setup,
            remembered: remembered.clone(),
            node: None,
            waiting: None,
            created_at: None,
            started_at: None,
            end: None,
            create: Create::Sent,
        });
        Ok(())
    }

    /// Takes in a failure of a workflow engine's, which is the first that is known of its launch.
    fn hear_of(&mut self, at: Timestamp, decided: &Decided) -> Result<(), String> {
        let Case { task, group, standing, failure, .. } = &*decided.case;
        if self.task(task).is_none() {
            self.plan(group.as_str().into(), std::slice::from_ref(task), &standing.setup.clone().into(), &None);
        }
        self.launch(task, &decided.launch, standing.attempt, &standing.setup, "", &None)?;
        let began = at.checked_sub(failure.run_time.unwrap_or_default()).unwrap_or(at);
        self.task_mut(task)?.seen_launch(began)?.started_at = failure.started.then_some(began);
        self.span.from = self.span.from.min(began);
        self.fail(at, decided)
    }

    /// The file that holds a launch's output. A workflow engine keeps its own.
    pub fn log_of(&self, launch: &LaunchRecord, logs: &Logs) -> Option<String> {
        (self.place != Some(Place::Engine)).then(|| logs.of(&launch.name).display().to_string())
    }

    fn fail(&mut self, at: Timestamp, Decided { case, reply, decision, .. }: &Decided) -> Result<(), String> {
        let task = self.task_mut(&case.task)?;
        let launch = task.seen_launch(at)?;
        launch.node = case.failure.node.clone().or(launch.node.take());
        launch.end = Some((
            at,
            End::Failed(Box::new(Failed {
                failure: case.failure.clone(),
                cause_line: case.cause_line.clone(),
                reply: reply.clone(),
                decision: decision.clone(),
            })),
        ));
        let delay = decision.next.as_ref().map_or(Duration::ZERO, |next| next.delay);
        let not_before = at.checked_add(delay).unwrap_or(Timestamp::MAX);
        task.retry = case.standing_after(decision).map(|standing| Box::new(Retry { standing, not_before }));
        task.status = status_after(decision.action);
        let group = task.group.clone();
        self.bad_nodes.on_failure(&case.task, case, at.as_second());
        *self.group_errors.entry(group).or_default() += u32::from(case.is_own());
        Ok(())
    }

    fn task_mut(&mut self, name: &str) -> Result<&mut Task, String> {
        let index = self.by_name.get(name).ok_or_else(|| format!("no task `{name}` was planned"))?;
        Ok(&mut self.tasks[*index])
    }
}

/// How a task ends by this action, if it does.
pub(crate) fn status_after(action: Action) -> Option<Status> {
    match action {
        Action::Retry => None,
        Action::Ignore => Some(Status::Ignored),
        Action::Finish | Action::Terminate => Some(Status::Failed),
    }
}

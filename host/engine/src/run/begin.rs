//! Starts a run from its record, which for a new run is empty.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use retrial_core::{
    backoff::Gate,
    graph::TaskId,
    schedule::{Schedule, State, Status},
};
use tokio::{sync::mpsc, task::JoinSet};

use super::{Book, Message, Open, Phase, Run, Settings};
use crate::{
    backend::{Adoption, Launch},
    identity,
    journal::{self, FORMAT, Fact},
    plan::Group,
    record::Task,
};

impl<'a> Run<'a> {
    pub(super) fn begin(
        settings: Settings,
        mut book: Book<'a>,
        sender: mpsc::UnboundedSender<Message>,
    ) -> Result<Self, journal::Error> {
        let plan = settings.plan.clone();
        let (run, file, place) = (book.record.run.clone(), settings.file.clone(), settings.place.clone());
        let can_adopt = settings.backend.outlives_host() && book.record.place != Some(journal::Place::Local);
        book.write(Fact::Began { format: FORMAT, run, file, place })?;

        let (mut states, mut open) = (Vec::with_capacity(plan.graph.task_count()), HashMap::new());
        for (number, group) in plan.groups.iter().enumerate() {
            let names: Vec<_> = (0..plan.graph.tasks_of(number).len()).map(|index| group.task_name(index)).collect();
            book.write(Fact::Planned {
                group: group.name.clone(),
                tasks: names.clone(),
                setup: Arc::new(group.setup.clone()),
            })?;
            for (index, name) in names.iter().enumerate() {
                let recorded = book.record.task(name).expect("it was just planned");
                for fact in mend(recorded, group, index, can_adopt, settings.rerun_ignored) {
                    book.write(fact)?;
                }
                let recorded = book.record.task(name).expect("it was just planned");
                open.extend(adopted(recorded, group, index).map(|launch| (states.len(), launch)));
                states.push(state_of(recorded, group));
            }
        }
        let dropped = book.record.dropped_tasks().filter(|task| task.open_launch().is_some());
        for task in dropped.map(|task| task.name.to_string()).collect::<Vec<_>>() {
            book.write(Fact::Cancelled { task })?;
        }

        let (schedule, skipped) = Schedule::new(plan.graph.clone(), |task| states[task]);
        let mut run = Self {
            gate: Gate::new(settings.backoff.clone(), fastrand::u64(..)),
            group_errors: plan.groups.iter().map(|group| book.record.group_errors(&group.name)).collect(),
            running: open.values().filter(|open| matches!(open.phase, Phase::Running)).count(),
            settings,
            book,
            schedule,
            open,
            stop: None,
            troubles: Vec::new(),
            chores: JoinSet::new(),
            removals: 0,
            sender,
        };
        run.record_skipped(skipped)?;
        run.settings.backend.begin(run.open.iter().map(|(&task, open)| run.adoption(task, open)).collect());
        Ok(run)
    }

    fn adoption(&self, task: TaskId, open: &Open) -> Adoption {
        let created = !matches!(open.phase, Phase::Queued);
        Adoption { launch: open.launch.clone(), reporter: self.reporter(task, &open.launch), created }
    }
}

/// What must be recorded for a task to go on under the file as it is now.
fn mend(task: &Task, group: &Group, index: usize, can_adopt: bool, rerun_ignored: bool) -> Vec<Fact> {
    let changed = task.work.as_deref().is_some_and(|work| work != identity::work(group, index));
    let abandon = task.open_launch().is_some() && (changed || !can_adopt);
    let reopen = match task.status {
        Some(Status::Failed) => true,
        Some(Status::Ignored) => changed || rerun_ignored,
        Some(_) => changed,
        None => changed && task.retry.is_some(),
    };
    let name = || task.name.to_string();
    let facts = [abandon.then(|| Fact::Cancelled { task: name() }), reopen.then(|| Fact::Reopened { task: name() })];
    facts.into_iter().flatten().collect()
}

fn adopted(task: &Task, group: &Arc<Group>, index: usize) -> Option<Open> {
    let recorded = task.open_launch()?;
    let (name, attempt, setup) = (recorded.name.clone(), recorded.attempt, (*recorded.setup).clone());
    let phase = match (recorded.created_at, recorded.started_at) {
        (None, _) => Phase::Queued,
        (_, None) => Phase::Starting { stuck: false },
        _ => Phase::Running,
    };
    let launch =
        Arc::new(Launch { name, group: group.clone(), index, attempt, is_grown: task.is_grown(&setup), setup });
    Some(Open { launch, phase, pass: None, node: recorded.node.clone(), since: Instant::now() })
}

fn state_of(task: &Task, group: &Group) -> State {
    let wait = task
        .retry
        .as_ref()
        .and_then(|retry| Duration::try_from(retry.not_before.duration_since(Timestamp::now())).ok());
    match (task.status, task.open_launch(), wait) {
        (Some(status), ..) => State::Ended(status),
        (_, Some(launch), _) if launch.created_at.is_some() => State::Active,
        (_, Some(_), _) => State::Ready,
        (.., Some(wait)) => State::Delayed(Instant::now() + wait.min(group.policy.max_retry_delay)),
        _ => State::Blocked,
    }
}

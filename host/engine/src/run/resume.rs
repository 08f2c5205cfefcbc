//! Compares the task file with the journal, and marks each task whose result is stale to run again.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use retrial_core::schedule::{Schedule, State, Status};

use super::{Journal, Settings};
use crate::{
    identity,
    journal::{self, FORMAT, Fact, Place},
    plan::Group,
    record::{Record, Task},
};

/// Returns the state in which each task begins.
///
/// If retrial dies between these writes, the next resume still reruns each reopened task and all that needs it.
pub(super) fn record_plan(settings: &Settings, journal: &mut Journal) -> Result<Vec<State>, journal::Error> {
    let Settings { plan, file, source, place, rerun, rerun_ignored, .. } = settings;
    let can_adopt = settings.backend.outlives_host() && journal.record.place != Some(Place::Local);
    let (run, folder) = (journal.record.run.clone(), source.parent().unwrap_or(Path::new("")));
    let source = Some(source.to_string_lossy().into_owned());
    journal.write(Fact::Began { format: FORMAT, run, file: file.clone(), source, place: place.clone() })?;

    let members: Vec<_> = plan.groups.iter().map(|_| std::cell::OnceCell::new()).collect();
    for ((number, group), needs) in plan.groups.iter().enumerate().zip(plan.graph.whole_needs()) {
        let members_of =
            |&needed: &usize| members[needed].get_or_init(|| identity::members(&plan.groups[needed])).as_str();
        let mut needs: Vec<_> = needs.iter().map(members_of).collect();
        needs.sort_unstable();
        journal.write(Fact::Planned {
            group: group.name.clone(),
            tasks: (0..plan.graph.tasks_of(number).len()).map(|index| group.task_name(index)).collect(),
            setup: group.setup.clone(),
            context: Some(identity::context(group, folder, place, &needs).into()),
        })?;
    }

    let mend = |(task, (group, index)): (&Task, (&Arc<Group>, usize))| {
        let is_named = rerun.iter().any(|name| *name == *task.name || *name == group.name);
        let has_changed = task.work.as_deref().is_some_and(|work| work != identity::work(group, index));
        let is_void = is_named || has_changed || task.launched_in != task.context;
        let is_due = task.status == Some(Status::Failed) || (task.status == Some(Status::Ignored) && *rerun_ignored);
        let abandons = task.open_launch().is_some() && !can_adopt;
        if is_void || is_due { reopening(task) } else { Vec::from_iter(abandons.then(|| cancelling(task))) }
    };
    let facts: Vec<_> = journal.record.tasks().zip(plan.tasks()).flat_map(mend).collect();
    facts.into_iter().try_for_each(|fact| journal.write(fact))?;
    outdated(settings, &journal.record).into_iter().try_for_each(|fact| journal.write(fact))?;
    Ok(states(settings, &journal.record))
}

/// Reopens each task that needs one which ran later than it did, or is about to run.
fn outdated(settings: &Settings, record: &Record) -> Vec<Fact> {
    let (graph, tasks) = (&settings.plan.graph, Vec::from_iter(record.tasks()));
    if tasks.iter().all(|task| task.launched_as == 0) {
        return Vec::new();
    }
    let states = states(settings, record);
    let mut is_due: Vec<_> = states.iter().map(|state| !matches!(state, State::Ended(_))).collect();
    Schedule::new(graph.clone(), |task| states[task]).1.into_iter().for_each(|skipped| is_due[skipped] = false);
    let outdated = graph.outdated(|task| is_due[task], |task| tasks[task].launched_as);
    tasks
        .into_iter()
        .zip(outdated)
        .filter(|(_, is_outdated)| *is_outdated)
        .flat_map(|(task, _)| reopening(task))
        .collect()
}

fn cancelling(task: &Task) -> Fact {
    Fact::Cancelled { task: task.name.to_string() }
}

/// What must be recorded for the task to start over.
fn reopening(task: &Task) -> Vec<Fact> {
    let reopened =
        (task.status.is_some() || task.retry.is_some()).then(|| Fact::Reopened { task: task.name.to_string() });
    task.open_launch().map(|_| cancelling(task)).into_iter().chain(reopened).collect()
}

fn states(settings: &Settings, record: &Record) -> Vec<State> {
    record.tasks().zip(settings.plan.tasks()).map(|(task, (group, _))| state_of(task, group)).collect()
}

fn state_of(task: &Task, group: &Group) -> State {
    let not_before = task.retry.as_ref().map(|retry| retry.not_before);
    let wait = not_before.and_then(|at| Duration::try_from(at.duration_since(Timestamp::now())).ok());
    match (task.status, task.open_launch(), wait) {
        (Some(status), ..) => State::Ended(status),
        (_, Some(launch), _) if launch.created_at.is_some() => State::Active,
        (_, Some(_), _) => State::Ready,
        (.., Some(wait)) => State::Delayed(Instant::now() + wait.min(group.policy.max_retry_delay)),
        _ => State::Blocked,
    }
}

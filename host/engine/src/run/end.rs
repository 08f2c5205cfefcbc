//! What follows the end of a launch, and how a run is stopped.

use std::time::{Duration, Instant};

use retrial_core::{
    answer::Action,
    case::{Case, Standing},
    failure::Failure,
    graph::TaskId,
    reason,
    schedule::Status,
    setup::Setup,
};

use super::{Message, Phase, Run, Stop};
use crate::{
    admission,
    backend::Launch,
    journal::{self, Decided, Fact},
    record::status_after,
};

impl Run<'_> {
    pub(super) fn on_success(&mut self, task: TaskId, run_time: Option<Duration>) -> Result<(), journal::Error> {
        let launch = self.open[&task].launch.clone();
        let standing = self.standing_of(&launch);
        self.journal.write(Fact::Succeeded { task: launch.task(), run_time })?;
        self.learn(&launch.group, |lesson| lesson.on_success(&launch.group.declared(), &standing))?;
        self.close(task, true);
        self.end(task, Status::Succeeded)
    }

    pub(super) fn ask_strategy(
        &mut self,
        task: TaskId,
        failure: Failure,
        log_tail: Option<String>,
        setup: Option<Box<Setup>>,
    ) {
        let open = self.open_mut(task);
        let launch = open.launch.clone();
        let phase = std::mem::replace(&mut open.phase, Phase::Deciding);
        self.running -= usize::from(matches!(phase, Phase::Running));
        let (group, number) = (&launch.group, self.settings.plan.graph.place_of(task).0);

        let mut case = Case::new(launch.task(), failure);
        case.standing = self.standing_of(&launch);
        if let Some(setup) = setup {
            self.defaults.insert(group.name.clone(), setup.defaults.clone());
            case.standing.setup = *setup;
        }
        case.remembered = self.recall(group).map(Box::new);
        case.group = group.name.clone();
        case.item = group.item(launch.index).map(|item| item.name.clone());
        case.labels = (*group.labels).clone();
        case.params = group.params.clone();
        case.policy = (*group.policy).clone();
        case.diagnose(log_tail.as_deref());
        case.group_errors = self.group_errors[number];
        self.group_errors[number] += u32::from(case.is_own());

        let (strategy, backend) = (self.settings.strategies[number].clone(), self.settings.backend.clone());
        self.chores.spawn(async move {
            let admits = |setup| backend.admits(Launch { setup, ..Launch::clone(&launch) });
            let decided =
                admission::ask_and_decide(&*strategy, &launch.group.strategy, &launch.name, case, admits).await;
            Ok(Some(Message::Decided { task, decided: Box::new(decided) }))
        });
    }

    fn standing_of(&self, launch: &Launch) -> Standing {
        self.journal.record.task(&launch.task()).expect("every task was planned").standing()
    }

    pub(super) fn on_decision(&mut self, task: TaskId, decided: Box<Decided>) -> Result<(), journal::Error> {
        let (action, delay) = (decided.decision.action, decided.decision.next.as_ref().map(|next| next.delay));
        let had_a_place = decided.case.failure.reason.as_deref() != Some(reason::CREATE_REFUSED);
        self.record_failure(&self.open[&task].launch.group.clone(), decided)?;
        self.close(task, had_a_place);
        match status_after(action) {
            None if self.stop.is_none() => self.schedule.requeue(task, delay.map(|delay| Instant::now() + delay)),
            status => self.end(task, status.unwrap_or(Status::Cancelled))?,
        }
        match action {
            Action::Retry | Action::Ignore => Ok(()),
            Action::Finish => self.stop(Stop::Finish),
            Action::Terminate => self.stop(Stop::Terminate),
        }
    }

    pub(super) fn stop(&mut self, stop: Stop) -> Result<(), journal::Error> {
        if self.stop >= Some(stop) {
            return Ok(());
        }
        self.stop = Some(stop);
        self.schedule.cancel_waiting();
        self.open.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|task| self.cancel_if_stopped(task))
    }

    /// Cancels the task's launch if the run's stop calls for that. A reply or a decision is waited for.
    pub(super) fn cancel_if_stopped(&mut self, task: TaskId) -> Result<(), journal::Error> {
        let (Some(stop), Some(open)) = (self.stop, self.open.get(&task)) else { return Ok(()) };
        let cancel = match open.phase {
            Phase::Creating(_) | Phase::Deciding => false,
            Phase::Queued => true,
            // A pod that no node takes would keep a finishing run waiting for ever.
            Phase::Starting { stuck } => stop > Stop::Finish || (stuck && open.node.is_none()),
            Phase::Running => stop > Stop::Finish,
        };
        if cancel {
            self.journal.write(Fact::Cancelled { task: open.launch.task() })?;
            self.close(task, false);
            self.end(task, Status::Cancelled)?;
        }
        Ok(())
    }

    /// Lets go of a launch whose end is recorded, and has the backend remove it.
    fn close(&mut self, task: TaskId, freed_a_place: bool) {
        let open = self.open.remove(&task).expect("the task has an open launch");
        self.running -= usize::from(matches!(open.phase, Phase::Running));
        if let Some(pass) = open.pass {
            self.gate.on_withdrawn(pass);
        }
        let backend = self.settings.backend.clone();
        self.removals += 1;
        self.act(async move {
            backend.remove(&open.launch.name).await;
            Message::Removed { freed_a_place }
        });
    }

    fn end(&mut self, task: TaskId, status: Status) -> Result<(), journal::Error> {
        let skipped = self.schedule.end(task, status);
        self.record_skipped(skipped)
    }

    pub(super) fn record_skipped(&mut self, tasks: Vec<TaskId>) -> Result<(), journal::Error> {
        tasks.into_iter().try_for_each(|task| {
            let (group, index) = self.settings.plan.graph.place_of(task);
            self.journal.write(Fact::Skipped { task: self.settings.plan.groups[group].task_name(index) })
        })
    }
}

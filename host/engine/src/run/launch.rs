//! From a task that is ready to a launch that exists.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use retrial_core::{
    backoff::{Obstacle, Pass},
    case::Standing,
    failure::{Class, Failure},
    graph::TaskId,
    reason, room,
};

use super::{Message, OpenLaunch, Phase, Run, Stop};
use crate::{
    backend::{Event, Launch, Refusal, Reporter, TransientRefusal},
    identity,
    journal::{self, Fact},
};

impl Run<'_> {
    /// Creates what the schedule, `parallel` and the gate allow, and says when to try again.
    pub(super) fn launch_what_may_go(&mut self) -> Result<Option<Instant>, journal::Error> {
        let now = Instant::now();
        let mut gate_opens_at = None;
        while self.schedule.has_ready(now) && self.schedule.active() < self.settings.parallel {
            match self.gate.admit(now) {
                Ok(pass) => self.create_next(pass)?,
                Err(at) => {
                    gate_opens_at = at;
                    break;
                }
            }
        }
        Ok(gate_opens_at.into_iter().chain(self.schedule.next_delay_end()).min())
    }

    fn create_next(&mut self, pass: Pass) -> Result<(), journal::Error> {
        self.record_gate_facts()?;
        let is_in_backoff = self.gate.backoff().delay().is_some() && !pass.is_refill();
        let task =
            if is_in_backoff { self.schedule.take_in_rotation(fastrand::u64(..)) } else { self.schedule.take_next() };
        let task = task.expect("a task is ready");
        // After a refusal the same launch goes again, under the same name.
        let (launch, node, since) = match self.open.remove(&task) {
            Some(open) => (open.launch, open.node, open.since),
            None => (self.record_new_launch(task)?, None, Instant::now()),
        };
        let (backend, reporter) = (self.settings.backend.clone(), self.reporter(task, &launch));
        let phase = Phase::Creating(Vec::new());
        self.open.insert(task, OpenLaunch { launch: launch.clone(), phase, pass: Some(pass), node, since });
        self.act(async move { Message::Replied { task, reply: backend.create(launch, reporter).await } });
        Ok(())
    }

    fn record_new_launch(&mut self, task: TaskId) -> Result<Arc<Launch>, journal::Error> {
        let (group, index) = self.settings.plan.graph.place_of(task);
        let group = self.settings.plan.groups[group].clone();
        let task = group.task_name(index);
        let recorded = self.journal.record.task(&task).expect("every task was planned");
        let name = identity::launch_name(&self.journal.record.run, &task, recorded.names_used + 1);
        let mut standing =
            recorded.retry.as_ref().map_or_else(|| self.first_standing(&group), |it| it.standing.clone());
        if recorded.retry.is_some() && recorded.launched_on != group.setup {
            let formula = group.policy.per_attempt.times(standing.attempt);
            standing.setup = standing.setup.rebased(&recorded.launched_on, &group.setup, &formula);
            standing.remembered = None;
        }
        // The file may have lowered its ceilings since the retry was decided.
        standing.setup.resources = standing.setup.resources.at_most(&group.policy.resource_limits);
        let (Standing { attempt, setup, remembered, .. }, work) = (standing.clone(), identity::work(&group, index));
        self.journal.write(Fact::Launched { task, launch: name.clone(), attempt, setup, work, remembered })?;
        let bad_nodes = self.journal.record.bad_nodes.to_avoid(&group.policy, Timestamp::now().as_second());
        Ok(Arc::new(Launch { bad_nodes, ..Launch::new(name, group, index, standing) }))
    }

    pub(super) fn reporter(&self, task: TaskId, launch: &Arc<Launch>) -> Reporter {
        let (sender, launch) = (self.sender.clone(), launch.clone());
        Arc::new(move |event| _ = sender.send(Message::Heard { task, launch: launch.clone(), event }))
    }

    pub(super) fn on_reply(&mut self, task: TaskId, reply: Result<(), Refusal>) -> Result<(), journal::Error> {
        let Phase::Creating(mut news) = std::mem::replace(&mut self.open_mut(task).phase, Phase::Queued) else {
            unreachable!("only its reply takes a launch out of `Creating`");
        };
        match reply.map_err(|refusal| self.open[&task].blame_growth(refusal)) {
            Ok(()) if news.is_empty() => news.push(Event::Appeared),
            Ok(()) => {}
            Err(Refusal::Failed(failure)) => news.push(Event::Failed { failure, log_tail: None, setup: None }),
            Err(Refusal::Transient(refusal)) => {
                let open = self.open.get_mut(&task).expect("it was just replied to");
                let pass = open.pass.as_mut().expect("a create has a pass");
                self.gate.on_refused(Instant::now(), pass, open.launch.task(), refusal);
                if !pass.is_refill() {
                    self.schedule.note_start(task, false);
                }
                self.record_gate_facts()?;
                if self.stop.is_none() {
                    self.schedule.requeue(task, None);
                }
            }
            Err(Refusal::Fatal(trouble)) => {
                if !self.troubles.contains(&trouble) {
                    self.troubles.push(trouble);
                }
                self.stop(Stop::Terminate)?;
            }
        }
        news.into_iter().try_for_each(|event| self.on_event(task, event))?;
        self.cancel_if_stopped(task)
    }
}

impl OpenLaunch {
    /// Turns the refusal of a grown launch into `TooLarge`, so that the task goes back to its earlier size at no cost.
    fn blame_growth(&self, refusal: Refusal) -> Refusal {
        let message = match &refusal {
            _ if !self.launch.is_grown => return refusal,
            Refusal::Failed(failure) => failure.message.as_deref().unwrap_or_default(),
            Refusal::Transient(TransientRefusal { cause: Obstacle::Quota, message, .. })
                if self.since.elapsed() > room::BUSY_WAIT =>
            {
                message
            }
            _ => return refusal,
        };
        Refusal::Failed(Box::new(Failure::new(Class::Infrastructure, reason::TOO_LARGE).saying(message)))
    }
}

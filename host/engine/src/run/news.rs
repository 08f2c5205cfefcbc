//! What a backend says of a launch, up to its end.

use std::time::Instant;

use retrial_core::{backoff::Transition, graph::TaskId};

use super::{Phase, Run};
use crate::{
    backend::Event,
    journal::{self, Fact},
};

impl Run<'_> {
    pub(super) fn on_event(&mut self, task: TaskId, event: Event) -> Result<(), journal::Error> {
        let Some(open) = self.open.get_mut(&task) else { return Ok(()) };
        match &mut open.phase {
            Phase::Creating(news) => {
                news.push(event);
                return Ok(());
            }
            Phase::Deciding => return Ok(()),
            Phase::Queued => {
                open.phase = Phase::Starting { stuck: false };
                self.schedule.activate(task);
                if let Some(pass) = &mut open.pass {
                    self.gate.on_created(pass);
                }
                // Any other news is recorded by itself, which says as much.
                if matches!(event, Event::Appeared | Event::Placed(_)) {
                    self.book.write(Fact::Created { task: open.launch.task() })?;
                }
            }
            Phase::Starting { .. } | Phase::Running => {}
        }
        match event {
            Event::Appeared => {}
            Event::Placed(node) => open.node = Some(node),
            Event::Waiting(why) => {
                if let Phase::Starting { stuck } = &mut open.phase {
                    *stuck = true;
                }
                self.book.write(Fact::Waiting { task: open.launch.task(), why })?;
                self.cancel_if_stopped(task)?;
            }
            Event::Started => self.on_started(task)?,
            Event::Succeeded { run_time } => {
                self.on_started(task)?;
                self.on_success(task, run_time)?;
            }
            Event::Failed { failure, log_tail, setup } => {
                if failure.started {
                    self.on_started(task)?;
                } else {
                    self.on_startup_failure(task)?;
                }
                self.ask_strategy(task, *failure, log_tail, setup);
            }
        }
        Ok(())
    }

    fn on_started(&mut self, task: TaskId) -> Result<(), journal::Error> {
        let open = self.open_mut(task);
        if matches!(std::mem::replace(&mut open.phase, Phase::Running), Phase::Running) {
            return Ok(());
        }
        let (started, pass) = (Fact::Started { task: open.launch.task(), node: open.node.clone() }, open.pass.take());
        self.running += 1;
        self.book.write(started)?;
        self.schedule.note_start(task, true);
        let transition = pass.and_then(|mut pass| self.gate.on_started(&mut pass));
        self.record_transition(transition)
    }

    fn on_startup_failure(&mut self, task: TaskId) -> Result<(), journal::Error> {
        self.schedule.note_start(task, false);
        let pass = self.open_mut(task).pass.take();
        let transition = pass.and_then(|mut pass| self.gate.on_startup_failure(Instant::now(), &mut pass));
        self.record_transition(transition)
    }

    pub(super) fn record_transition(&mut self, transition: Option<Transition>) -> Result<(), journal::Error> {
        match (transition, self.gate.backoff().delay()) {
            (None, _) => Ok(()),
            (Some(_), None) => self.book.write(Fact::BackoffLeft),
            (Some(_), Some(delay)) => {
                self.schedule.restart_rotation();
                self.book.write(Fact::BackoffEntered { delay })
            }
        }
    }
}

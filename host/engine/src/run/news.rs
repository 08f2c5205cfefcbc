//! What a backend says of a launch, up to its end.

use std::time::Instant;

use retrial_core::graph::TaskId;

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
                // Every other event writes a fact of its own, which also shows that the launch exists.
                if matches!(event, Event::Appeared | Event::Placed(_)) {
                    self.journal.write(Fact::Created { task: open.launch.task() })?;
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
                self.journal.write(Fact::Waiting { task: open.launch.task(), why })?;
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
                    self.on_start_settled(task, false)?;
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
        let started = Fact::Started { task: open.launch.task(), node: open.node.clone() };
        self.running += 1;
        self.journal.write(started)?;
        self.on_start_settled(task, true)
    }

    fn on_start_settled(&mut self, task: TaskId, started: bool) -> Result<(), journal::Error> {
        self.schedule.note_start(task, started);
        if let Some(pass) = self.open_mut(task).pass.take() {
            self.gate.on_start_settled(Instant::now(), pass, started);
        }
        self.record_gate_facts()
    }
}

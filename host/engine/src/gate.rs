//! The backoff gate as `run` and the controller use it: with the facts that each event gives the journal. Pure.

use std::time::Instant;

use retrial_core::backoff::{Backoff, Config, Gate, Obstacle, Pass, Transition};

use crate::{backend::TransientRefusal, journal::Fact};

/// A [`Gate`] that keeps what there is to record until it is taken.
pub struct RecordingGate {
    gate: Gate,
    facts: Vec<Fact>,
}

impl RecordingGate {
    /// A gate in the Normal state. `seed` fixes its jitter.
    pub fn new(config: Config, seed: u64) -> Self {
        Self { gate: Gate::new(config, seed), facts: Vec::new() }
    }

    /// The state machine inside.
    pub fn backoff(&self) -> &Backoff {
        self.gate.backoff()
    }

    /// Lets one create through, or says when to ask again if nothing happens first.
    pub fn admit(&mut self, now: Instant) -> Result<Pass, Option<Instant>> {
        let pass = self.gate.admit(now)?;
        let delay = self.backoff().delay().filter(|_| !pass.is_refill());
        self.facts.extend(delay.map(|delay| Fact::BackoffDelayed { delay }));
        Ok(pass)
    }

    /// The create was accepted.
    pub fn on_created(&mut self, pass: &mut Pass) {
        self.gate.on_created(pass);
    }

    /// The create of this task's pod was refused, and will be tried again.
    pub fn on_refused(&mut self, now: Instant, pass: &mut Pass, task: String, refusal: TransientRefusal) {
        let TransientRefusal { cause, message, retry_after } = refusal;
        self.facts.push(Fact::Refused { task, cause, message, refill: pass.is_refill() });
        let transition = match cause {
            // One Job's invalid pod says nothing about the quota, or about other Jobs' creates.
            Obstacle::Denied => self.gate.on_startup_failure(now, pass),
            _ => self.gate.on_refused(now, pass, cause, retry_after),
        };
        self.record(transition);
    }

    /// The pod has started, or has failed before it did.
    pub fn on_start_settled(&mut self, now: Instant, mut pass: Pass, started: bool) {
        let transition =
            if started { self.gate.on_started(&mut pass) } else { self.gate.on_startup_failure(now, &mut pass) };
        self.record(transition);
    }

    /// The pod was taken back before it started.
    pub fn on_withdrawn(&mut self, pass: Pass) {
        self.gate.on_withdrawn(pass);
    }

    /// One of our pods has ended, and left its place in a quota.
    pub fn on_place_freed(&mut self, now: Instant) {
        self.gate.on_place_freed(now);
    }

    /// What has happened since the last call, in order.
    pub fn take_facts(&mut self) -> Vec<Fact> {
        std::mem::take(&mut self.facts)
    }

    fn record(&mut self, transition: Option<Transition>) {
        let state = self.backoff().delay().map_or(Fact::BackoffLeft, |delay| Fact::BackoffEntered { delay });
        self.facts.extend(transition.map(|_| state));
    }
}

//! Lets creates through in steps of 1, 2, 4, …, so that a problem is found before many pods have it.

use std::time::{Duration, Instant};

/// The next step goes after this long even if pods have not started, or one unschedulable pod would block it for ever.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Ramp {
    step: RampStep,
    size: u32,
    taken: u32,
    unsettled: u32,
    last_taken: Option<Instant>,
}

/// Tells a step's pods from those of earlier steps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RampStep(u64);

impl Ramp {
    /// Takes a place in a step, or says when the next step goes at the latest.
    pub(super) fn take(&mut self, now: Instant) -> Result<RampStep, Instant> {
        if self.taken >= self.size {
            match self.last_taken.map(|at| at + PATIENCE) {
                Some(at) if self.unsettled > 0 && now < at => return Err(at),
                _ => {
                    *self = Self {
                        step: RampStep(self.step.0 + 1),
                        size: self.size.saturating_mul(2).max(1),
                        ..Self::default()
                    }
                }
            }
        }
        self.taken += 1;
        self.unsettled += 1;
        self.last_taken = Some(now);
        Ok(self.step)
    }

    /// One of the step's pods has started, or never will.
    pub(super) fn settle(&mut self, step: RampStep) {
        if step == self.step {
            self.unsettled -= 1;
        }
    }

    /// Ends the present step. The next has one pod.
    pub(super) fn start_over(&mut self) {
        self.size = 0;
    }

    /// Whether a step has gone through unrefused since the ramp last started over.
    pub(super) fn is_growing(&self) -> bool {
        self.size > 1
    }
}

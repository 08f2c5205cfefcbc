//! When a request may be sent, and when a Job must next be looked at.

use std::time::Duration;

use retrial_core::units::duration;
use retrial_kubernetes::request_error::RequestError;
use tokio::time::Instant;

/// The built-in controller's pauses after a failed request.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Lets one request of a kind go at a time, with a pause after one that failed.
#[derive(Debug, Default)]
pub(super) struct Throttle {
    is_busy: bool,
    failures: u32,
    not_before: Option<Instant>,
}

/// The soonest time at which there will be something to do.
#[derive(Debug, Default)]
pub(super) struct Alarm(pub(super) Option<Instant>);

impl Alarm {
    /// Whether the time has come. If not, the Job will be reconciled again by then.
    pub(super) fn is_due_else_wake(&mut self, at: Instant) -> bool {
        let is_due = at <= Instant::now();
        if !is_due {
            self.0 = Some(self.0.map_or(at, |soonest| soonest.min(at)));
        }
        is_due
    }
}

impl Throttle {
    pub(super) fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub(super) fn is_free(&self, alarm: &mut Alarm) -> bool {
        !self.is_busy && self.not_before.is_none_or(|at| alarm.is_due_else_wake(at))
    }

    /// Says whether a request may go now, and if so notes that it is in flight.
    pub(super) fn enter(&mut self, alarm: &mut Alarm) -> bool {
        let is_free = self.is_free(alarm);
        self.is_busy |= is_free;
        is_free
    }

    pub(super) fn leave(&mut self, error: Option<&RequestError>) {
        match error {
            None => *self = Self::default(),
            // After a conflict the watch is about to bring the newer state, so the pause is short.
            Some(error) if error.code() == Some(409) => self.pause(FIRST_PAUSE / 20, None),
            Some(error) => self.fail(error.retry_after()),
        }
    }

    pub(super) fn fail(&mut self, retry_after: Option<Duration>) {
        self.pause(FIRST_PAUSE, retry_after);
    }

    fn pause(&mut self, first: Duration, retry_after: Option<Duration>) {
        let pause = duration::doubled(first, self.failures, LONGEST_PAUSE).max(retry_after.unwrap_or_default());
        let failures = self.failures.saturating_add(1);
        *self = Self { is_busy: false, failures, not_before: Some(Instant::now() + pause) };
    }
}

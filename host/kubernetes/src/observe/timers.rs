//! The waits of one observation. They run on our clock, from when we first saw their cause.

use std::time::Duration;

use jiff::Timestamp;

/// Says which waits are over, and keeps the end of the first that is not.
pub(super) struct Timers {
    now: Timestamp,
    /// Whether the pod will be observed again.
    running: bool,
    next: Option<Timestamp>,
}

impl Timers {
    pub(super) fn running(now: Timestamp) -> Self {
        Self { now, running: true, next: None }
    }

    /// For the only or the last look at a pod.
    pub(super) fn stopped(now: Timestamp) -> Self {
        Self { now, running: false, next: None }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.now
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.next
    }

    /// Whether a wait for a later state is over. It always is if the pod will not be observed again.
    pub(super) fn is_over(&mut self, since: Timestamp, wait: Duration) -> bool {
        !self.running || self.has_run_out(since, wait)
    }

    /// Whether a time limit has passed. It never has if the pod is observed only once.
    pub(super) fn has_run_out(&mut self, since: Timestamp, limit: Duration) -> bool {
        let Some(end) = since.checked_add(limit).ok().filter(|_| self.running) else { return false };
        if end > self.now {
            self.next = Some(self.next.map_or(end, |next| next.min(end)));
        }
        end <= self.now
    }
}

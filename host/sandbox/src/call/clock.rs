//! A clock that moves only when it is read or slept on. Replays depend on its numbers, so they must not change.

use std::collections::BTreeMap;

/// Nanoseconds that pass with each reading, so that a loop which waits for the clock comes to an end.
pub(crate) const STEP: u64 = 100_000;

#[derive(Default)]
pub(crate) struct Clock {
    pub(crate) nanoseconds: u64,
    /// When each timer is due. The limit on handles bounds their number.
    timers: BTreeMap<u32, u64>,
    last_timer: u32,
}

impl Clock {
    pub(crate) fn read(&mut self) -> u64 {
        self.nanoseconds = self.nanoseconds.saturating_add(STEP);
        self.nanoseconds
    }

    /// Returns the timer's number, which is never 0: WASI's stubs use that for a pollable that is always ready.
    pub(crate) fn timer(&mut self, due: u64) -> u32 {
        self.last_timer = self.last_timer.checked_add(1).unwrap_or(1);
        self.timers.insert(self.last_timer, due);
        self.last_timer
    }

    pub(crate) fn cancel(&mut self, timer: u32) {
        self.timers.remove(&timer);
    }

    /// A pollable that is not a timer is always ready.
    pub(crate) fn due(&self, pollable: u32) -> u64 {
        self.timers.get(&pollable).copied().unwrap_or(0)
    }

    /// Skips ahead until the first of the pollables is due, and returns the indices of those that are then ready.
    pub(crate) fn sleep(&mut self, pollables: &[u32]) -> Vec<u32> {
        let first = pollables.iter().map(|&pollable| self.due(pollable)).min().unwrap_or(0);
        self.nanoseconds = self.read().max(first);
        let ready = (0..).zip(pollables).filter(|&(_, &pollable)| self.due(pollable) <= self.nanoseconds);
        ready.map(|(index, _)| index).collect()
    }
}

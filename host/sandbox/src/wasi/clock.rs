//! A clock that moves only when it is read or slept on. Replays depend on its numbers, so they never change.

use std::collections::BTreeMap;

use wasmtime::component::{ComponentType, LinkerInstance, Lower};

use super::{Handle, INERT};
use crate::call::{Call, charge, offer};

/// 2025-01-01T00:00:00Z.
const START_SECONDS: u64 = 1_735_689_600;
/// Nanoseconds that pass with each reading, so that a loop which waits for the clock comes to an end.
const STEP: u64 = 100_000;
const SECOND: u64 = 1_000_000_000;

#[derive(Default)]
pub(crate) struct Clock {
    nanoseconds: u64,
    /// When each timer is due. There are no more of them than the strategy may hold handles.
    timers: BTreeMap<u32, u64>,
    last_timer: u32,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

impl Datetime {
    fn after(seconds: u64, nanoseconds: u64) -> Self {
        Self { seconds: seconds + nanoseconds / SECOND, nanoseconds: (nanoseconds % SECOND) as u32 }
    }
}

impl Clock {
    fn read(&mut self) -> u64 {
        self.nanoseconds = self.nanoseconds.saturating_add(STEP);
        self.nanoseconds
    }

    fn timer(&mut self, due: u64) -> Handle {
        self.last_timer = self.last_timer.checked_add(1).unwrap_or(INERT + 1);
        self.timers.insert(self.last_timer, due);
        Handle::new_own(self.last_timer)
    }

    pub(super) fn cancel(&mut self, timer: u32) {
        self.timers.remove(&timer);
    }

    /// What is no timer has always been ready.
    fn due(&self, pollable: &Handle) -> u64 {
        self.timers.get(&pollable.rep()).copied().unwrap_or(0)
    }

    /// Skips ahead to the first of the pollables, and lists those that are then ready.
    fn sleep(&mut self, pollables: &[Handle]) -> Vec<u32> {
        let first = pollables.iter().map(|pollable| self.due(pollable)).min().unwrap_or(0);
        self.nanoseconds = self.read().max(first);
        let ready = (0..).zip(pollables).filter(|(_, pollable)| self.due(pollable) <= self.nanoseconds);
        ready.map(|(index, _)| index).collect()
    }
}

pub(super) fn define(to: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> Option<wasmtime::Result<()>> {
    Some(match (interface, name) {
        ("clocks/wall-clock", "now") => offer(to, name, |call, ()| Datetime::after(START_SECONDS, call.clock.read())),
        ("clocks/wall-clock", "resolution") => offer(to, name, |_, ()| Datetime::after(0, STEP)),
        ("clocks/monotonic-clock", "now") => offer(to, name, |call, ()| call.clock.read()),
        ("clocks/monotonic-clock", "resolution") => offer(to, name, |_, ()| STEP),
        ("clocks/monotonic-clock", "subscribe-instant") => offer(to, name, |call, (due,)| call.clock.timer(due)),
        ("clocks/monotonic-clock", "subscribe-duration") => {
            offer(to, name, |Call { clock, .. }, (wait,)| clock.timer(clock.nanoseconds.saturating_add(wait)))
        }
        ("io/poll", "[method]pollable.ready") => {
            offer(to, name, |Call { clock, .. }, (pollable,)| clock.due(&pollable) <= clock.read())
        }
        ("io/poll", "[method]pollable.block") => to.func_wrap(name, |mut store, (pollable,): (Handle,)| {
            charge(&mut store, 0)?;
            store.data_mut().clock.sleep(&[pollable]);
            Ok(())
        }),
        ("io/poll", "poll") => to.func_wrap(name, |mut store, (pollables,): (Vec<Handle>,)| {
            wasmtime::ensure!(!pollables.is_empty(), "it waited for nothing, which would take for ever");
            charge(&mut store, size_of_val(pollables.as_slice()))?;
            Ok((store.data_mut().clock.sleep(&pollables),))
        }),
        _ => return None,
    })
}

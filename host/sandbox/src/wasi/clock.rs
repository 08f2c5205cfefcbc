//! WASI's clocks and `poll`, on the call's simulated clock.

use wasmtime::component::{ComponentType, LinkerInstance, Lower};

use super::Handle;
use crate::call::{Call, charge, clock::STEP, offer};

/// 2025-01-01T00:00:00Z.
const START_SECONDS: u64 = 1_735_689_600;
const SECOND: u64 = 1_000_000_000;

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

pub(super) fn define(to: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> Option<wasmtime::Result<()>> {
    Some(match (interface, name) {
        ("clocks/wall-clock", "now") => offer(to, name, |call, ()| Datetime::after(START_SECONDS, call.clock.read())),
        ("clocks/wall-clock", "resolution") => offer(to, name, |_, ()| Datetime::after(0, STEP)),
        ("clocks/monotonic-clock", "now") => offer(to, name, |call, ()| call.clock.read()),
        ("clocks/monotonic-clock", "resolution") => offer(to, name, |_, ()| STEP),
        ("clocks/monotonic-clock", "subscribe-instant") => {
            offer(to, name, |call, (due,)| Handle::new_own(call.clock.timer(due)))
        }
        ("clocks/monotonic-clock", "subscribe-duration") => offer(to, name, |Call { clock, .. }, (wait,)| {
            Handle::new_own(clock.timer(clock.nanoseconds.saturating_add(wait)))
        }),
        ("io/poll", "[method]pollable.ready") => {
            offer(to, name, |Call { clock, .. }, (pollable,): (Handle,)| clock.due(pollable.rep()) <= clock.read())
        }
        ("io/poll", "[method]pollable.block") => to.func_wrap(name, |mut store, (pollable,): (Handle,)| {
            charge(&mut store, 0)?;
            store.data_mut().clock.sleep(&[pollable.rep()]);
            Ok(())
        }),
        ("io/poll", "poll") => to.func_wrap(name, |mut store, (pollables,): (Vec<Handle>,)| {
            wasmtime::ensure!(!pollables.is_empty(), "it waited for nothing, which would take for ever");
            charge(&mut store, size_of_val(pollables.as_slice()))?;
            let pollables: Vec<_> = pollables.iter().map(Handle::rep).collect();
            Ok((store.data_mut().clock.sleep(&pollables),))
        }),
        _ => return None,
    })
}

//! The host's state during one call: the case, the log, and what the strategy has used of its limits.

pub(crate) mod clock;
mod random;

use std::{sync::Arc, time::Instant};

use retrial_core::{answer::FaultKind, case::Case};
use wasmtime::{
    ResourceLimiter, StoreContextMut,
    component::{ComponentNamedList, Lift, LinkerInstance, Lower},
};

use self::{clock::Clock, random::Random};
use crate::{
    fault::Exceeded,
    limits::{self, Limits, length},
    log::Log,
};

/// The fuel that any call of the host costs. Each byte that it moves costs one more.
const HOST_CALL: u64 = 500;

pub(crate) struct Call {
    pub(crate) case: Arc<Case>,
    pub(crate) log: Log,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) memory: Quota,
    table_elements: Quota,
    deadline: Option<Instant>,
}

impl Call {
    pub(crate) fn new(case: Arc<Case>, limits: &Limits) -> Self {
        Self {
            case,
            log: Log::new(length(limits.log_size)),
            clock: Clock::default(),
            random: Random::default(),
            memory: Quota { used: 0, most: length(limits.memory), fault: FaultKind::Memory },
            table_elements: Quota { used: 0, most: limits.table_elements, fault: FaultKind::Table },
            deadline: Instant::now().checked_add(limits.time),
        }
    }
}

/// Holds a call of the host to the limits on fuel and time. Every host function that returns must do so.
///
/// Wasmtime checks both only where a function or a loop begins, so it would not stop a long run of host calls.
pub(crate) fn charge(store: &mut StoreContextMut<'_, Call>, bytes: usize) -> wasmtime::Result<()> {
    let left = store.get_fuel()?.checked_sub(HOST_CALL.saturating_add(bytes as u64));
    store.set_fuel(left.unwrap_or(0))?;
    if left.is_none() {
        return Err(Exceeded(FaultKind::Fuel).into());
    }
    if store.data().deadline.is_some_and(|deadline| Instant::now() > deadline) {
        return Err(Exceeded(FaultKind::Time).into());
    }
    Ok(())
}

/// Defines a host function that cannot fail, and is charged only the fixed cost of a call.
pub(crate) fn offer<Arguments: ComponentNamedList + Lift + 'static, Value: Lower + 'static>(
    to: &mut LinkerInstance<'_, Call>,
    name: &str,
    function: impl Fn(&mut Call, Arguments) -> Value + Send + Sync + 'static,
) -> wasmtime::Result<()> {
    to.func_wrap(name, move |mut store, arguments| {
        charge(&mut store, 0)?;
        Ok((function(store.data_mut(), arguments),))
    })
}

/// A limit on the sum over all memories, or all tables. Wasmtime's own limiter limits each one separately.
pub(crate) struct Quota {
    pub(crate) used: usize,
    most: usize,
    fault: FaultKind,
}

impl Quota {
    /// Passing the limit ends the call. If the growth were only refused, the guest would crash with an unrelated error.
    fn grow(&mut self, current: usize, desired: usize, own_maximum: Option<usize>) -> wasmtime::Result<bool> {
        let total = self.used.saturating_add(desired.saturating_sub(current));
        if total > self.most {
            return Err(Exceeded(self.fault).into());
        }
        let possible = own_maximum.is_none_or(|maximum| desired <= maximum);
        if possible {
            self.used = total;
        }
        Ok(possible)
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.memory.grow(current, desired, maximum)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.table_elements.grow(current, desired, maximum)
    }

    fn instances(&self) -> usize {
        limits::INSTANCES as usize
    }

    fn memories(&self) -> usize {
        limits::MEMORIES as usize
    }

    fn tables(&self) -> usize {
        limits::TABLES as usize
    }
}

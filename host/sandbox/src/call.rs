//! The host's side of one call: what it knows, and the count of what the strategy takes.

use std::{sync::Arc, time::Instant};

use retrial_core::{answer::FaultKind, case::Case};
use wasmtime::{
    ResourceLimiter, StoreContextMut,
    component::{ComponentNamedList, Lift, LinkerInstance, Lower},
};

use crate::{
    fault::Exceeded,
    limits::{self, Limits, length},
    log::Log,
    wasi::{Clock, Random},
};

/// The fuel that any call of the host costs. Each byte that it moves costs one more.
const HOST_CALL: u64 = 500;

pub(crate) struct Call {
    pub(crate) case: Arc<Case>,
    pub(crate) log: Log,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) memory: Allowance,
    table_elements: Allowance,
    deadline: Option<Instant>,
}

impl Call {
    pub(crate) fn new(case: Arc<Case>, limits: &Limits) -> Self {
        Self {
            case,
            log: Log::new(length(limits.log_size)),
            clock: Clock::default(),
            random: Random::default(),
            memory: Allowance { used: 0, most: length(limits.memory), fault: FaultKind::Memory },
            table_elements: Allowance { used: 0, most: limits.table_elements, fault: FaultKind::Table },
            deadline: Instant::now().checked_add(limits.time),
        }
    }
}

/// Holds a call of the host to the limits on fuel and time. Every host function that returns must do so.
///
/// Wasmtime checks both only where a function or a loop begins, which a long row of host calls never passes.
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

/// Offers a host function that does little, and cannot fail.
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

/// A limit on the sum over all memories, or all tables. Wasmtime's own limiter takes each by itself.
pub(crate) struct Allowance {
    pub(crate) used: usize,
    most: usize,
    fault: FaultKind,
}

impl Allowance {
    /// Passing the limit ends the call. Merely refused, a guest would fail in some way that hides the cause.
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

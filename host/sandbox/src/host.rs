//! The interface `retrial:strategy/host`, answered from the case.
//!
//! It is defined by hand since the generated trait cannot reach the store, and so could not charge fuel.

use retrial_core::{
    case::{Case, HISTORY, LOG_TAIL, PastFailure},
    cause::Cause,
    units::duration,
};
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower};

use crate::{
    bindings::{INTERFACE_VERSION, inputs},
    call::{Call, charge, offer},
};

/// The bytes that each entry of `history` is charged as.
const PAST_FAILURE: usize = 1000;
/// The bytes that each entry of `past-causes` is charged as.
const PAST_CAUSE: usize = 32;

pub(crate) fn add_to_linker(linker: &mut Linker<Call>) -> wasmtime::Result<()> {
    // Wasmtime also gives this instance to a component that imports an earlier 1.x.
    let host = &mut linker.instance(&format!("retrial:strategy/host@{INTERFACE_VERSION}"))?;
    offer_sized(host, "params", |case| (case.params.to_string(), case.params.len()))?;
    offer_sized(host, "labels", |case| {
        (inputs::entries(&case.labels), case.labels.iter().map(|(key, value)| key.len() + value.len()).sum())
    })?;
    offer_sized(host, "history", |case| {
        let latest = latest_history(case);
        (latest.iter().map(|past| inputs::past_failure(case, past)).collect::<Vec<_>>(), latest.len() * PAST_FAILURE)
    })?;
    offer_sized(host, "log-tail", |case| {
        let tail = case.log_tail.as_ref().map(|log| &log[log.ceil_char_boundary(log.len().saturating_sub(LOG_TAIL))..]);
        (tail.map(str::to_owned), tail.map_or(0, str::len))
    })?;
    offer(host, "retries-left", |call, ()| call.case.retries_left())?;
    offer(host, "ceilings", |call, ()| inputs::resources(&call.case.ceilings()))?;
    offer(host, "cause", |call, ()| call.case.failure.cause.map(Cause::name))?;
    offer_sized(host, "cause-line", |case| (case.cause_line.clone(), case.cause_line.as_ref().map_or(0, String::len)))?;
    offer_sized(host, "past-causes", |case| {
        let latest = latest_history(case);
        (latest.iter().map(|past| past.failure.cause.map(Cause::name)).collect::<Vec<_>>(), latest.len() * PAST_CAUSE)
    })?;
    offer(host, "retry-delay-ms", |call, ()| {
        let Case { policy, standing, .. } = &*call.case;
        let doublings = standing.attempt.saturating_sub(1);
        duration::millis(duration::doubled(policy.retry_delay, doublings, policy.max_retry_delay))
    })?;
    host.func_wrap("log", |mut store, (message,): (String,)| {
        charge(&mut store, message.len())?;
        store.data_mut().log.write(message);
        Ok(())
    })
}

fn latest_history(case: &Case) -> &[PastFailure] {
    let history = &case.standing.history;
    &history[history.len().saturating_sub(HISTORY)..]
}

/// Offers a function whose `answer` also says how many bytes to charge for.
fn offer_sized<T: ComponentType + Lower + 'static>(
    to: &mut LinkerInstance<'_, Call>,
    name: &str,
    answer: fn(&Case) -> (T, usize),
) -> wasmtime::Result<()> {
    to.func_wrap(name, move |mut store, ()| {
        let (value, bytes) = answer(&store.data().case);
        charge(&mut store, bytes)?;
        Ok((value,))
    })
}

//! A loaded strategy, and one call of it.

use std::{fmt, sync::Arc, thread, time::Duration};

use retrial_core::{
    answer::{Fault, FaultKind, Reply},
    case::Case,
    units::Bytes,
};
use wasmtime::{PoolConcurrencyLimitError, Store, component::Component};

use crate::{
    bindings::{ErrorStrategyPre, inputs, outputs, types},
    call::Call,
    code::Code,
    fault,
    limits::length,
    log::one_line,
    runtime::Runtime,
    ticker,
};

/// How long to wait before trying again when the instance pool is full.
const POOL_WAIT: Duration = Duration::from_millis(1);

/// A compiled strategy. Clones share it, and any number of threads may ask it at once.
#[derive(Clone)]
pub struct Strategy(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    runtime: Arc<Runtime>,
    prepared: ErrorStrategyPre<Call>,
    code: Arc<Code>,
    digest: String,
}

/// What one call took, to compare with the [`Limits`](crate::Limits).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The fuel that it used, starting up included.
    pub fuel: u64,
    /// The size that its memories reached, summed.
    pub memory: Bytes,
}

impl Strategy {
    pub(crate) fn new(runtime: Arc<Runtime>, prepared: ErrorStrategyPre<Call>, code: Code, digest: String) -> Self {
        let code = Arc::new(code);
        runtime.resident.touch(&code);
        Self(Arc::new(Loaded { runtime, prepared, code, digest }))
    }

    pub(crate) fn component(&self) -> &Component {
        &self.0.code.component
    }

    /// The digest of the component's bytes, as `sha256:…`.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Asks a fresh instance about a case, and blocks until it answers or faults.
    ///
    /// The text in the reply is the strategy's own. Its log and faults are escaped for a terminal, but not for HTML.
    pub fn ask(&self, case: &Arc<Case>) -> Reply {
        self.ask_metered(case).0
    }

    /// As [`ask`](Self::ask), and also says what the call took.
    pub fn ask_metered(&self, case: &Arc<Case>) -> (Reply, Usage) {
        let Runtime { engine, ticker, limits, resident, .. } = &*self.0.runtime;
        resident.touch(&self.0.code);
        let _ticking = ticker.keep_ticking();
        let (store, outcome) = loop {
            let mut store = Store::new(engine, Call::new(case.clone(), limits));
            match self.call(&mut store, case) {
                // A full pool is not the strategy's fault, so the call waits for a slot.
                Err(error) if error.is::<PoolConcurrencyLimitError>() => drop(store),
                outcome => break (store, outcome),
            }
            thread::sleep(POOL_WAIT);
        };
        let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
        let mut call = store.into_data();
        call.log.flush();
        let mut reply = Reply::from(match outcome {
            Ok(Ok(answer)) => outputs::answer(answer),
            Ok(Err(message)) => Err(Fault::new(FaultKind::Error, one_line(&message))),
            Err(error) => Err(fault::explain(&error, limits, &call.log)),
        });
        reply.log = call.log.into_lines();
        reply.digest = Some(self.0.digest.clone());
        (reply, Usage { fuel, memory: Bytes(call.memory.used as u64) })
    }

    fn call(&self, store: &mut Store<Call>, case: &Case) -> wasmtime::Result<Result<types::Answer, String>> {
        // The limits come first, since instantiating already runs the strategy's code.
        let limits = &self.0.runtime.limits;
        store.limiter(|call| call);
        store.set_fuel(limits.fuel)?;
        store.set_hostcall_fuel(length(limits.answer_size));
        store.set_max_component_handles(limits.handles);
        store.set_epoch_deadline(ticker::ticks_in(limits.time));
        let instance = self.0.prepared.instantiate(&mut *store)?;
        instance.retrial_strategy_strategy().call_decide(store, &inputs::failure(case))
    }
}

impl fmt::Debug for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Strategy").field(&self.digest()).finish()
    }
}

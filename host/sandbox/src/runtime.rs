//! What all strategies of a sandbox share: Wasmtime's engine, the host's imports and the ticker.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZero,
    thread,
};

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmFeatures, component::Linker};

use crate::{
    call::Call,
    code::Resident,
    host,
    limits::{self, Limits, length},
    ticker::Ticker,
};

/// The sandbox could not be set up.
#[derive(Debug, thiserror::Error)]
#[error("cannot set up the sandbox for strategies: {0}")]
pub struct Error(String);

pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Call>,
    pub(crate) ticker: Ticker,
    pub(crate) resident: Resident,
    pub(crate) limits: Limits,
    pub(crate) layout: Layout,
    pub(crate) fingerprint: u64,
}

/// How memories are laid out in the address space. Compiled code depends on it.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// Reuses mappings, which makes a fresh instance several times cheaper, but reserves a lot of address space.
    Pooled,
    /// For when address space is limited: a memory reserves only what it may use, so the code needs bounds checks.
    OnDemand { reservation: u64 },
}

impl Runtime {
    pub(crate) fn new(limits: Limits) -> Result<Self, Error> {
        Self::start(limits).map_err(|error| Error(format!("{error:#}")))
    }

    fn start(limits: Limits) -> wasmtime::Result<Self> {
        let engine_for = |layout| Engine::new(&settings(layout, &limits)).map(|engine| (engine, layout));
        let (engine, layout) = engine_for(Layout::Pooled).or_else(|error| {
            tracing::debug!("no pool for strategies, so their memory is mapped on demand: {error:#}");
            engine_for(Layout::OnDemand { reservation: limits.memory.0.min(1 << 32) })
        })?;
        let mut linker = Linker::new(&engine);
        host::add_to_linker(&mut linker)?;
        let ticked = engine.clone();
        let ticker = Ticker::spawn(move || ticked.increment_epoch())?;
        Ok(Self {
            fingerprint: fingerprint(&engine),
            engine,
            linker,
            ticker,
            resident: Resident::default(),
            limits,
            layout,
        })
    }
}

/// Equal for engines that can run each other's code: it covers Wasmtime's release, the settings and the processor.
pub(crate) fn fingerprint(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    hasher.finish()
}

/// The settings that affect compiled code. The compile helper must use the same.
pub(crate) fn code_settings(layout: Layout) -> Config {
    // What today's compilers emit, and nothing whose result depends on the machine (threads, relaxed SIMD).
    let features = WasmFeatures::WASM2.difference(WasmFeatures::GC_TYPES)
        | WasmFeatures::COMPONENT_MODEL
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::MULTI_MEMORY
        | WasmFeatures::TAIL_CALL;
    let mut config = Config::new();
    config
        .wasm_features(WasmFeatures::all(), false)
        .wasm_features(features, true)
        .cranelift_nan_canonicalization(true)
        .consume_fuel(true)
        .epoch_interruption(true)
        // Nothing reads a guest's stack, so the tables for that would only take memory.
        .generate_address_map(false)
        .native_unwind_info(false)
        .wasm_backtrace_max_frames(None);
    if let Layout::OnDemand { reservation } = layout {
        config.memory_reservation(reservation).memory_reservation_for_growth(0).memory_guard_size(64 << 10);
    }
    config
}

fn settings(layout: Layout, limits: &Limits) -> Config {
    let mut config = code_settings(layout);
    config.max_wasm_stack(length(limits.stack));
    if let Layout::Pooled = layout {
        config.allocation_strategy(pool(limits));
    }
    config
}

fn pool(limits: &Limits) -> PoolingAllocationConfig {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let calls = cores.clamp(4, 64) as u32 * 2;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls)
        .total_core_instances(calls * limits::INSTANCES)
        .total_memories(calls * limits::MEMORIES)
        .total_tables(calls * limits::TABLES)
        .max_core_instances_per_component(limits::INSTANCES)
        .max_memories_per_component(limits::MEMORIES)
        .max_memories_per_module(limits::MEMORIES)
        .max_tables_per_component(limits::TABLES)
        .max_tables_per_module(limits::TABLES)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(16 << 20)
        .table_elements(limits.table_elements)
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_for_one_layout_is_not_taken_for_anothers() {
        let of = |layout| fingerprint(&Engine::new(&code_settings(layout)).unwrap());
        let on_demand = |reservation| of(Layout::OnDemand { reservation });
        assert_eq!(of(Layout::Pooled), of(Layout::Pooled));
        assert_ne!(of(Layout::Pooled), on_demand(1 << 32));
        assert_ne!(on_demand(1 << 20), on_demand(1 << 27));
    }
}

//! What a strategy may use.

use std::time::Duration;

use retrial_core::units::Bytes;

/// Core instances in one component. A Python strategy has one for each native library.
pub(crate) const INSTANCES: u32 = 256;
/// Linear memories in one component.
pub(crate) const MEMORIES: u32 = 4;
/// Tables in one component.
pub(crate) const TABLES: u32 = 8;

/// What a strategy may use in one decision. The defaults leave room for one that carries an interpreter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Roughly, Wasm instructions. Unlike `time`, this stops a strategy at the same point on every machine.
    pub fuel: u64,
    /// Elapsed time, to within some tens of milliseconds. It stops what is slow but takes little fuel.
    pub time: Duration,
    /// Linear memory, summed over all of the strategy's memories.
    pub memory: Bytes,
    /// Table elements, summed over all of its tables.
    pub table_elements: usize,
    /// Native stack. It is taken from the thread that asks, which must have that much to spare.
    pub stack: Bytes,
    /// Handles held at once: to streams, timers and resources of its own.
    pub handles: usize,
    /// The most that may pass at once: an answer, an error, one message to log, one write or one draw of random bytes.
    pub answer_size: Bytes,
    /// How much of its log is kept. The rest is dropped, which is not a fault.
    pub log_size: Bytes,
    /// The size of its component.
    pub component_size: Bytes,
    /// Processor time for compiling it, in whole seconds. The elapsed time may be ten times as long.
    /// It does not apply to [`InProcess`](crate::Compiler::InProcess).
    pub compile_time: Duration,
    /// Memory for compiling it. It applies only on Linux, and not to [`InProcess`](crate::Compiler::InProcess).
    pub compile_memory: Bytes,
    /// The size of the [cache](crate::Options::cache), over all strategies. The least recently used are evicted.
    pub cache_size: Bytes,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 1_000_000_000,
            time: Duration::from_secs(5),
            memory: Bytes::mebibytes(128),
            table_elements: 50_000,
            stack: Bytes(512 * 1024),
            handles: 10_000,
            answer_size: Bytes(256 * 1024),
            log_size: Bytes(16 * 1024),
            component_size: Bytes::mebibytes(64),
            compile_time: Duration::from_secs(180),
            compile_memory: Bytes::mebibytes(2048),
            cache_size: Bytes::mebibytes(2048),
        }
    }
}

/// A size as Wasmtime counts it.
pub(crate) fn length(size: Bytes) -> usize {
    size.0.try_into().unwrap_or(usize::MAX)
}

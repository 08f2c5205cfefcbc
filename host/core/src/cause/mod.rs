//! Why a task failed, where only its log, its termination message or its exit status tells.

use serde::{Deserialize, Serialize};

/// How much of the end of a log is searched, in bytes.
pub const SEARCHED: usize = 1 << 20;

/// What a task's own error shows that it lacked or met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The heap of a runtime, such as the JVM or Node, was full. A flag may set its size.
    Heap,
    /// An allocation failed, or a process of the task was killed.
    Memory,
    /// A GPU's memory was full.
    GpuMemory,
    /// `/dev/shm` was full.
    Shm,
    /// A disk was full.
    Disk,
    /// A time limit other than the task's own stopped it.
    Time,
    /// A service or the network failed in a way that passes.
    Transient,
    /// The node's hardware failed.
    Hardware,
}

impl Cause {
    /// Every cause.
    pub const ALL: &[Self] = &[
        Self::Heap,
        Self::Memory,
        Self::GpuMemory,
        Self::Shm,
        Self::Disk,
        Self::Time,
        Self::Transient,
        Self::Hardware,
    ];

    /// The name in messages, JSON and metrics.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// A cause, and what shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnosis {
    /// The cause.
    pub cause: Cause,
    /// The line of the log or of the termination message; none if the exit status alone shows it.
    pub line: Option<String>,
}

/// Finds the cause of the error that ended a task. `message` is the container's termination message.
pub fn diagnose(_log: &str, _message: Option<&str>, _exit_status: Option<i32>) -> Option<Diagnosis> {
    None
}

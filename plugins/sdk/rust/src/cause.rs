//! Why a task failed, where only its log, its termination message or its exit status tells.

use std::fmt;

/// What a task's own error shows that it lacked or met.
#[derive(Debug, Clone, PartialEq, Eq)]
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
    /// One that a later release of retrial names.
    Other(String),
}

impl Cause {
    /// Every cause that this SDK has a name for.
    pub const KNOWN: &[Self] = &[
        Self::Heap,
        Self::Memory,
        Self::GpuMemory,
        Self::Shm,
        Self::Disk,
        Self::Time,
        Self::Transient,
        Self::Hardware,
    ];

    /// Its name in retrial's messages and JSON, such as `gpu-memory`.
    pub fn name(&self) -> &str {
        match self {
            Self::Heap => "heap",
            Self::Memory => "memory",
            Self::GpuMemory => "gpu-memory",
            Self::Shm => "shm",
            Self::Disk => "disk",
            Self::Time => "time",
            Self::Transient => "transient",
            Self::Hardware => "hardware",
            Self::Other(name) => name,
        }
    }
}

impl From<&str> for Cause {
    fn from(name: &str) -> Self {
        Self::KNOWN.iter().find(|cause| cause.name() == name).cloned().unwrap_or_else(|| Self::Other(name.to_owned()))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

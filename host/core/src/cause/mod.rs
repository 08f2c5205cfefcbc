//! Why a task failed, where only its log, its termination message or its exit status tells.

#[cfg(test)]
mod fuzz;
mod line;
mod lines;
mod pattern;
mod table;
#[cfg(test)]
mod tests;
mod walk;

use serde::{Deserialize, Serialize};

use self::{
    table::{TABLE, Table},
    walk::Ending,
};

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
pub fn diagnose(log: &str, message: Option<&str>, exit_status: Option<i32>) -> Option<Diagnosis> {
    diagnose_with(&TABLE, log, message, exit_status)
}

fn diagnose_with(table: &Table, log: &str, message: Option<&str>, exit_status: Option<i32>) -> Option<Diagnosis> {
    let by_status = match exit_status {
        // A Python wrapper that exits with its child's -9.
        Some(247) => Some(Cause::Memory),
        // The status of `timeout`, and SIGXCPU.
        Some(124 | 152) => Some(Cause::Time),
        // 137 alone is no sign of memory, since an eviction or a deadline also sends SIGKILL.
        _ => None,
    };
    let killed = by_status.is_some() || matches!(exit_status, Some(137 | 143));
    for text in message.into_iter().chain([log]) {
        match walk::ending(table, text, killed) {
            // The timeout ended the task, whatever it had met before.
            Ending::Cause(found) if by_status == Some(Cause::Time) && found.cause != Cause::Time => break,
            Ending::Cause(found) => return Some(found),
            Ending::OtherError => return None,
            Ending::Unknown => {}
        }
    }
    by_status.map(|cause| Diagnosis { cause, line: None })
}

/// The text that each pattern of the table begins with, so that a benchmark can give a peer the same work.
#[doc(hidden)]
pub fn keywords() -> impl Iterator<Item = &'static str> {
    TABLE.keywords()
}

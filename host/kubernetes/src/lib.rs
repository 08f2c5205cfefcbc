//! Handles one pod for retrial: classifies, builds, creates, watches and removes it.
//!
//! Knows nothing of Jobs, Wasm, task files or terminals.

pub mod backend;
pub mod cluster;
pub mod events;
pub mod explain;
pub mod fault;
pub mod observe;
pub mod pod;
pub mod refusal;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic over one pod or Job must not take along all that share its lock.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

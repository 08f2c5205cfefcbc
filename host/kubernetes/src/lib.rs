//! Handles one pod for retrial: builds, creates, watches, tracks, classifies and removes it.
//!
//! Knows nothing of Jobs, Wasm, task files or terminals.

pub mod backend;
pub mod cluster;
pub mod create;
pub mod explain;
pub mod observe;
pub mod pod;
pub mod read;
mod refusal;
pub mod request_error;
pub mod survey;
pub mod tracker;
pub mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if it is poisoned, so that a panic over one pod or Job does not stop the others.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

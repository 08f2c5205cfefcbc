//! Classifies pods for retrial, and runs its tasks and Jobs on Kubernetes.
//!
//! Knows nothing of Wasm, task files or terminals.

pub mod backend;
pub mod cluster;
pub mod controller;
pub mod explain;
pub mod fault;
pub mod observe;
pub mod pod;
pub mod refusal;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic over one pod or Job must not take along all that share its lock.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

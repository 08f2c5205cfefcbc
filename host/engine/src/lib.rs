//! Drives a run: launches tasks on a backend, asks strategies about failures, records, and acts.
//!
//! Knows nothing of Kubernetes, Wasm, task files or terminals.

pub mod admission;
pub mod backend;
pub mod decisions;
pub mod gate;
pub mod identity;
pub mod journal;
pub mod local;
pub mod metrics;
pub mod plan;
pub mod private;
pub mod record;
pub mod run;
pub mod state;
pub mod strategy;
pub mod view;

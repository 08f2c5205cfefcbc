//! Decides what follows a failure, and which task is next.
//!
//! Knows nothing of pods, Wasm, files or the time: the clock and randomness are arguments.

pub mod answer;
pub mod backoff;
pub mod case;
pub mod cause;
pub mod decision;
pub mod failure;
pub mod graph;
pub mod job;
pub mod lesson;
pub mod names;
pub mod nodes;
pub mod policy;
pub mod reason;
pub mod room;
pub mod schedule;
pub mod settings;
pub mod setup;
pub mod slurm;
pub mod text;
pub mod units;

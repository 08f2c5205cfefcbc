//! Drives the built `retrial` command as a user does. `tests/run` builds it and starts a cluster.
//!
//! A test that needs a cluster or a cgroup is `#[ignore]`d, so that it never passes without running.
#![cfg(unix)]

mod harness;
mod proxy;

mod authoring;
mod backoff;
mod benchmarks;
mod cases;
mod causes;
mod controller;
mod decide;
mod engines;
mod examples;
mod explain;
mod faults;
mod files;
mod flow;
mod input;
mod kubernetes;
mod large;
mod library;
mod local;
mod manual;
mod metrics;
mod oci;
mod output;
mod reload;
mod remembered;
mod replay;
mod report;
mod resume;
mod schema;
mod stale;
mod strategies;

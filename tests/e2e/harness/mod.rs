//! What the tests stand on: a scratch folder or a namespace, the command, and ways to wait and compare.
//!
//! ```text
//! let scratch = Scratch::new();          // or Namespace::new(), for the cluster
//! let run = scratch.run("tasks: [{name: a, script: exit 1}]").finish();
//! run.exits(1).says("exit status").has_task("a", json!({"status": "failed"}));
//! ```

mod command;
mod components;
mod finished;
mod gate;
mod namespace;
mod node;
mod own_cluster;
mod page;
mod probe;
mod room;
mod scrape;
mod scratch;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub(crate) use self::{
    command::{Invocation, Running, binary},
    components::{digest, shipped},
    finished::{Finished, assert_holds, difference},
    gate::GATE,
    namespace::{Namespace, cluster_kubeconfig},
    node::SimulatedNode,
    own_cluster::OwnCluster,
    page::blocks,
    probe::{assert_probe_saw, probe},
    room::FILLS_ITS_DISK,
    scrape::http_get,
    scratch::Scratch,
};

/// Only a hang reaches this, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);

/// A file of the repository, by its path from the top.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ has a parent").join(path)
}

/// Asks `probe` until it gives a value.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

/// The same, for a wait that takes long by design.
#[track_caller]
pub(crate) fn wait_within<T>(patience: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < patience, "gave up waiting for {what}");
        // Quick at first, and gentler once it is clear that the wait is long.
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(500)));
    }
}

/// Asks `holds` until it does.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Makes two tests, `NAME::local` and `NAME::kubernetes`, of a function that takes a `&Scratch`.
macro_rules! on_both_backends {
    ($name:ident, $check:expr) => {
        mod $name {
            use super::*;

            #[test]
            fn local() {
                $check(&crate::harness::Scratch::new());
            }

            #[test]
            #[ignore = "needs a cluster"]
            fn kubernetes() {
                $check(&*crate::harness::Namespace::new());
            }
        }
    };
}
pub(crate) use on_both_backends;

//! What only happens on a cluster.

mod aborts;
mod access;
mod changes;
mod events;
mod growth;
mod pods;
mod remembered;
mod start;

pub(crate) use self::events::{recover_while_events_fail, tell_of_an_eviction_late};

/// A file with the one task `work`, whose pod ends promptly when told to. `keys` are more lines for it.
fn task(keys: &[&str]) -> String {
    let defaults = "defaults: {image: busybox:1.36, pod: {spec: {terminationGracePeriodSeconds: 2}}}";
    format!("{defaults}\ntasks:\n  - name: work\n    {}\n", keys.join("\n    "))
}

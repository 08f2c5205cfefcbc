//! SIGKILL of the leader at seeded moments, with another replica standing by.

use std::{collections::BTreeMap, thread, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::json;

use super::fixture::{ACCOUNT, Controller, Install, Job};
use crate::{
    faults::seed,
    harness::{assert_holds, wait_for, wait_until},
    proxy::Witness,
};

const INDEXES: usize = 200;
const KILLS: usize = 20;
const FLAGS: [&str; 2] = ["--lease-duration", "3s"];

/// These fail once. They come early, among the kills.
fn fails_once(index: usize) -> bool {
    index % 3 == 1 && index < 75
}

/// How many pods of each index have been in this phase at their end.
fn ended(witness: &Witness, phase: &str) -> BTreeMap<usize, usize> {
    witness.tally(|pod| index_of(pod).filter(|_| pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some(phase)))
}

fn index_of(pod: &Pod) -> Option<usize> {
    pod.annotations().get("batch.kubernetes.io/job-completion-index")?.parse().ok()
}

/// How often a controller has created a pod or released one.
fn writes(witness: &Witness) -> usize {
    let by_writes = witness.tally(|pod| Some(1 + usize::from(pod.finalizers().is_empty())));
    by_writes.into_iter().map(|(writes, pods)| writes * pods).sum()
}

/// On a busy machine a replica can also lose so short a Lease by itself.
fn leader(replicas: &[Controller]) -> Option<usize> {
    replicas.iter().position(|replica| replica.logged("leading").len() > replica.logged("no longer leading").len())
}

#[test]
#[ignore = "needs a cluster"]
fn every_index_succeeds_once_through_twenty_kills_of_the_leader() {
    let install = Install::namespaced();
    let (witness, mut random) = (Witness::new(&install), fastrand::Rng::with_seed(seed()));
    let mut replicas = vec![install.controller(&FLAGS), install.replica(ACCOUNT, &FLAGS)];
    install.ready_strategy("default", json!({"source": {"action": "retry"}, "retryDelay": "0s"}));

    let failing: BTreeMap<_, _> = (0..INDEXES).filter(|index| fails_once(*index)).map(|index| (index, 1)).collect();
    let listed = failing.keys().map(usize::to_string).collect::<Vec<_>>().join("|");
    // The attempt shows that history outlives the leader, and the limit that no failure is counted twice.
    let script = format!("case $index in {listed}) test $RETRIAL_ATTEMPT = 2;; *) test $RETRIAL_ATTEMPT = 1;; esac");
    // With four pods at a time, no leader gets through much of the Job.
    let spec = json!({"parallelism": 4, "backoffLimit": failing.len()});
    install.submit([Job::new("many", &script).indexed(INDEXES).spec(spec)]);

    for kill in 1..=KILLS {
        // Moments are counted in the leader's own writes, so that they fall within its work on any machine.
        let moment = writes(&witness) + random.usize(..10);
        wait_until("the leader's next writes", || leader(&replicas).is_some() && writes(&witness) >= moment);
        thread::sleep(Duration::from_millis(random.u64(..100)));
        let killed = replicas.remove(wait_for("a leader", || leader(&replicas))).stop(Signal::KILL);
        assert_eq!(killed.signal, Some(Signal::KILL.as_raw()), "{killed}");
        assert!(witness.tally(index_of).len() < INDEXES, "at kill {kill}, every index had its pod already");
        replicas.push(install.replica(ACCOUNT, &FLAGS));
    }
    assert!(!ended(&witness, "Failed").is_empty(), "no failure came among the kills");

    install.patch_job("many", &json!({"parallelism": 10}));
    let status = install.ends("many", "Complete");
    assert_holds(&status, json!({"succeeded": INDEXES, "failed": failing.len(), "completedIndexes": "0-199"}));
    install.wait_for_no_finalizers();

    let pods = install.pods().len();
    wait_until("the witness to see every pod released", || writes(&witness) >= 2 * pods);
    assert_eq!(ended(&witness, "Succeeded"), (0..INDEXES).map(|index| (index, 1)).collect(), "successes by index");
    assert_eq!(ended(&witness, "Failed"), failing, "failures by index");
    assert_eq!(witness.tally(|_| Some(()))[&()], INDEXES + failing.len(), "pods in all");
}

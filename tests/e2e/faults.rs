//! Nothing is lost, and nothing runs twice, when retrial is killed or the way to the API server fails.

mod kills;
mod resume;
mod watch;

use std::{env, fs};

use serde_json::{Value, json};

use crate::{
    harness::{GATE, Namespace, Running},
    proxy::{Fault, Kind, Proxy, Witness, chaos},
};

/// It fixes the faults and the moments, but not how the cluster interleaves with them.
pub(crate) fn seed() -> u64 {
    let seed = env::var("RETRIAL_TEST_SEED").map_or(1, |seed| seed.parse().expect("RETRIAL_TEST_SEED is a number"));
    eprintln!("RETRIAL_TEST_SEED={seed}");
    seed
}

/// So many tasks, of which those with an odd number fail once.
fn workload(count: usize) -> String {
    format!(
        "backoff: {{maxDelay: 2s}}
tasks:
  - name: work
    count: {count}
    image: busybox:1.36
    strategy: retry
    script: |
      echo $RETRIAL_ITEM/$RETRIAL_ATTEMPT
      sleep 1
      test $RETRIAL_ATTEMPT -gt $((RETRIAL_ITEM % 2))"
    )
}

/// The whole records of the journal so far.
fn journal(namespace: &Namespace) -> Vec<Value> {
    let text = fs::read(namespace.path("state/journal.jsonl")).unwrap_or_default();
    text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

fn recorded(namespace: &Namespace, fact: &str) -> usize {
    journal(namespace).iter().filter(|entry| entry["type"] == fact).count()
}

/// Follows a run of the [`workload`] to its end, which must be that of an undisturbed run.
#[track_caller]
fn assert_ends_whole(namespace: &Namespace, witness: &Witness, mut run: Running, count: usize) {
    for done in 1..=count {
        run.wait_for("another task to succeed", |_| (recorded(namespace, "succeeded") >= done).then_some(()));
    }
    let run = run.finish();
    assert_eq!(run.exits(0).json()["tasks"].as_array().unwrap().len(), count);
    let mut names = Vec::new();
    for item in 0..count {
        let task = format!("work[{item}]");
        let launches = match item % 2 {
            0 => json!([{"attempt": 1, "outcome": "succeeded"}]),
            _ => json!([{"attempt": 1, "exitStatus": 1, "aborted": false}, {"attempt": 2, "outcome": "succeeded"}]),
        };
        for launch in run.has_task(&task, json!({"status": "succeeded", "launches": launches})).launches(&task) {
            assert_eq!(namespace.log(&launch), format!("{item}/{}\n", launch["attempt"]));
            names.push(launch["name"].as_str().unwrap().to_owned());
        }
    }
    witness.assert_saw_once(names);
    namespace.assert_no_pods();
}

/// A file with a task of each name, which waits at the gate.
fn gated(names: &[&str]) -> String {
    let tasks: String = names.iter().map(|name| format!("  - name: {name}\n    script: {GATE}\n")).collect();
    format!("defaults: {{image: 'busybox:1.36', pod: {{spec: {{terminationGracePeriodSeconds: 1}}}}}}\ntasks:\n{tasks}")
}

/// Waits until a pod of this task is at the gate, and gives its name.
#[track_caller]
fn pod_of(namespace: &Namespace, run: &mut Running, task: &str) -> String {
    run.wait_for("the task's pod at the gate", |_| {
        let pods = namespace.pods().into_iter();
        let pods = pods.filter(|pod| pod["metadata"]["annotations"]["retrial.dev/task"] == task);
        pods.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).find(|pod| namespace.is_at_gate(pod))
    })
}

/// Lets a pod go on, and waits until the cluster says that it has succeeded.
fn let_succeed(namespace: &Namespace, pod: &str) {
    namespace.open_gate_of(pod);
    namespace.kubectl(&["wait", "pod", pod, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=100s"]);
}

#[test]
#[ignore = "needs a cluster"]
fn every_task_ends_and_runs_once_through_a_faulty_connection() {
    const TASKS: usize = 24;
    let namespace = Namespace::new();
    let (proxy, witness) = (Proxy::new(&namespace), Witness::new(&namespace));
    proxy.inject(chaos(seed()));
    let run = proxy.run(&workload(TASKS)).args(["--parallel", "8"]).start();
    assert_ends_whole(&namespace, &witness, run, TASKS);

    for kind in [Kind::Create, Kind::Delete, Kind::Log] {
        for fault in [Fault::Throttled, Fault::Status(500), Fault::Cut, Fault::LostReply] {
            assert!(proxy.fired(kind, fault) > 0, "no {kind:?} met {fault:?}");
        }
    }
    for fault in [Fault::Expired, Fault::Cut] {
        assert!(proxy.fired(Kind::WatchEvent, fault) > 0, "no watch met {fault:?}");
    }
}

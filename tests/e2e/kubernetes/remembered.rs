//! What a run remembers of sizes and of nodes. The nodes are simulated.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::task;
use crate::{
    controller::fixture::{Simulation, avoided_by, evicted_by, needs, remembered, succeeds},
    harness::{Finished, Invocation, Namespace},
};

/// A file whose task `work` has these keys, and runs on the simulated nodes.
fn simulated(simulation: &Simulation, keys: &[&str]) -> String {
    let pod = format!("pod: {{spec: {}}}", simulation.placement);
    task(&[&["script: 'true'", "strategy: adaptive", "retryDelay: 0s", &pod], keys].concat())
}

/// Gives a run that must succeed, and its pods.
#[track_caller]
fn play(simulation: &Simulation, run: Invocation, fate: impl FnMut(&Value) -> Option<Value>) -> (Finished, Vec<Value>) {
    let run = run.start();
    let pods = simulation.play_until("the run's result", fate, || !run.stdout().is_empty());
    let run = run.finish();
    run.exits(0);
    (run, pods)
}

#[test]
#[ignore = "needs a cluster"]
fn a_second_run_starts_at_the_remembered_size_unless_the_cluster_refuses_it() {
    let namespace = Namespace::new();
    let simulation = Simulation::new(&namespace, 1);
    let memory = |mebibytes: u64| json!({"memoryBytes": mebibytes << 20});
    let tasks = simulated(&simulation, &["memory: 100Mi"]);
    let (first, _) = play(&simulation, namespace.run(&tasks), needs(300));
    first.has_task("work", json!({"launches": [memory(100), memory(200), memory(400)]}));
    first.says("work: declared 100Mi, needs 400Mi of memory");

    // After three successes, one at the declared size would not lower the lesson.
    for _ in 0..2 {
        let (later, pods) = play(&simulation, namespace.run(&tasks), needs(300));
        let launch = json!({"attempt": 1, "memoryBytes": 400 << 20, "remembered": {"insteadOf": memory(100)}});
        later.has_task("work", json!({"launches": [launch]}));
        assert!(remembered(&pods[0]).unwrap().contains("400Mi in place of 100Mi"));
    }

    namespace.limit_range(json!({"max": {"memory": "200Mi"}}));
    let tasks = simulated(&simulation, &["memory: 100Mi", "maxRetries: 0", "maxAborts: 0"]);
    let (third, _) = play(&simulation, namespace.run(&tasks), succeeds);
    let refused =
        json!({"memoryBytes": 400 << 20, "terminationReason": "TooLarge", "decision": {"rule": "remembered"}});
    let declared = json!({"attempt": 1, "memoryBytes": 100 << 20, "remembered": null});
    third.has_task("work", json!({"launches": [refused, declared]}));
    assert_eq!(namespace.retrial(&["sizes", "state", "--json"]).finish().exits(0).json(), json!([]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_that_fails_every_pod_is_avoided_also_after_a_resume() {
    const TASKS: usize = 60;
    let namespace = Namespace::new();
    let (simulation, bad) = (Simulation::new(&namespace, 2), namespace.name.as_str());
    let run = |remember: bool| {
        let keys = ["memory: 256Mi", &format!("count: {TASKS}"), &format!("remember: {remember}")];
        namespace.run(&simulated(&simulation, &keys)).args(["--parallel", "2"])
    };
    let lost = |run: &Finished| {
        let result = run.json();
        let launches = result["tasks"].as_array().unwrap().iter().flat_map(|task| task["launches"].as_array().unwrap());
        launches.filter(|launch| launch["terminationReason"] == "Evicted").count()
    };
    let note = format!("Node {bad} failed");
    let without = lost(play(&simulation, run(false), evicted_by(bad)).0.never_says(&note));

    let first = run(true).start();
    simulation.play_until("the node to be marked", evicted_by(bad), || first.stderr().contains(&note));
    first.signal(Signal::KILL);
    first.finish();
    let journal = namespace.read("state/journal.jsonl");
    let (resumed, mut pods) = play(&simulation, run(true).args(["--resume"]), evicted_by(bad));
    // A launch that was recorded before the kill may be older than the mark.
    pods.retain(|pod| !journal.contains(pod["metadata"]["name"].as_str().unwrap()));
    assert!(!pods.is_empty() && pods.iter().all(|pod| avoided_by(pod) == [bad]));

    let with = lost(&resumed);
    eprintln!("{TASKS} tasks lose {with} launches, and {without} with `remember: false`");
    assert!(with >= 3 && 4 * with <= without);
}

//! A namespace's pods keep away from a node that fails one task after another.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    fixture::{ACCOUNT, Install, Job, Simulation, avoided_by, evicted_by, kubelet, succeeds},
    remembered::FLAGS,
};
use crate::harness::{assert_holds, wait_until};

/// Its requests are large enough for the scheduler to spread its pods.
pub(super) fn wide(name: &str, tasks: usize) -> Job {
    Job::new(name, "").container(json!({"resources": {"requests": {"memory": "256Mi"}}})).indexed(tasks)
}

/// Runs a Job of three tasks, whose first pods meet this fate.
#[track_caller]
pub(super) fn lose_three(simulation: &Simulation, name: &str, fate: impl Fn(&Value) -> Option<Value>) {
    let is_first = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().ends_with("-1");
    let pods = simulation.complete(wide(name, 3), |pod| if is_first(pod) { fate(pod) } else { succeeds(pod) });
    assert_eq!(pods.len(), 6, "{name}");
}

/// The nodes that the pod of a new Job avoids.
#[track_caller]
pub(super) fn avoided(simulation: &Simulation, job: Job) -> Vec<String> {
    avoided_by(&simulation.complete(job, succeeds)[0]).into_iter().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_that_fails_every_pod_costs_a_quarter_as_many_launches_at_most() {
    const TASKS: usize = 200;
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 5));
    let lost =
        |job: Job| simulation.complete(job.spec(json!({"parallelism": 10})), evicted_by(&install.name)).len() - TASKS;

    let without = lost(wide("forgetful", TASKS).annotated("remember", "false"));
    assert!(!install.has_event("NodeAvoided"));
    let with = lost(wide("mindful", TASKS));
    eprintln!("{TASKS} tasks lose {with} launches, and {without} with `remember: false`");
    assert!(with >= 3 && 4 * with <= without);
    install.tells("mindful", "NodeAvoided", &format!("Node {} ", install.name));
    assert!(avoided(&simulation, wide("unmoved", 1).annotated("remember", "false")).is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_drain_or_a_preemption_marks_no_node() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    lose_three(&simulation, "drained", |pod| {
        if pod["status"]["phase"] == "Pending" {
            return Some(kubelet::running(pod));
        }
        simulation.api.evict(pod);
        None
    });
    install.tells("drained", "Retry", "EvictionByEvictionAPI");
    lose_three(&simulation, "preempted", |pod| Some(kubelet::preempted(pod)));
    install.tells("preempted", "Retry", "PreemptionByScheduler");

    assert!(avoided(&simulation, wide("next", 1)).is_empty());
    assert!(!install.has_event("NodeAvoided"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_with_bad_hardware_stays_marked_through_a_change_of_leader_and_is_used_if_there_is_no_other() {
    let install = Install::namespaced();
    let (leader, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    let _standby = install.replica(ACCOUNT, &FLAGS);
    let message = "uncorrectable ECC error encountered";
    lose_three(&simulation, "first", |pod| Some(kubelet::saying(kubelet::exited(pod, 1, "Error"), message)));
    install.tells("first", "NodeAvoided", &install.name);
    let is_kept = |lesson: Value| lesson["spec"].to_string().contains("since");
    wait_until("the mark to be kept", || install.find("lesson/bad-nodes").is_some_and(is_kept));

    leader.stop(Signal::KILL);
    assert_eq!(avoided(&simulation, wide("second", 1)), [install.name.as_str()]);
    assert_holds(&install.job("second")["status"], json!({"succeeded": 1, "failed": null}));
}

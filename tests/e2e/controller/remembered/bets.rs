//! A remembered size and a probe are retrial's own bets. A Job pays nothing for one that is lost.

use serde_json::{Value, json};

use super::{FLAGS, FROM_SCRATCH, NEED, check, keyed, wait_for_lessons};
use crate::{
    controller::fixture::{Install, Job, Simulation, kubelet, memory_of, needs, remembered, succeeds},
    harness::{SimulatedNode, assert_holds, wait_until},
};

fn with_no_retries(name: &str) -> Job {
    keyed(name).spec(json!({"backoffLimit": 0}))
}

/// Teaches 400Mi so often that one success at the declared size would not lower it.
#[track_caller]
fn teach(simulation: &Simulation, job: Job) {
    check(simulation, job.indexed(3).spec(json!({"parallelism": 1})), &["100Mi", "200Mi", "400Mi", "400Mi", "400Mi"]);
}

fn attempt(pod: &Value) -> &str {
    pod["metadata"]["annotations"]["retrial.dev/attempt"].as_str().unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn only_a_job_that_may_retry_probes_and_a_lost_probe_costs_it_nothing() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    check(&simulation, keyed("first"), &FROM_SCRATCH);
    check(&simulation, with_no_retries("no-retries").indexed(6).spec(json!({"parallelism": 1})), &["400Mi"; 6]);

    // The task needs its one retry for an error of its own.
    let fate = |pod: &Value| match (kubelet::memory_limit(pod), attempt(pod)) {
        (Some(400), "1") => Some(kubelet::exited(pod, 1, "Error")),
        _ => needs(NEED)(pod),
    };
    let pods = simulation.complete(keyed("one-retry").spec(json!({"backoffLimit": 1})), fate);
    assert_eq!(memory_of(&pods), ["300Mi", "400Mi", "400Mi"]);
    assert_eq!(pods.iter().map(attempt).collect::<Vec<_>>(), ["1", "1", "2"]);
    assert!(remembered(&pods[0]).unwrap().contains("probe"));
    assert_holds(&install.job("one-retry")["status"], json!({"succeeded": 1, "failed": 1}));
    check(&simulation, keyed("next"), &["400Mi"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_remembered_size_that_the_namespace_refuses_is_forgotten_at_no_cost() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    let goes_back = |name: &str, tighten: &dyn Fn()| {
        teach(&simulation, keyed(&format!("before-{name}")).annotated("remember-as", name));
        wait_for_lessons(&install, 1);
        tighten();
        let pods = simulation.complete(with_no_retries(name).annotated("remember-as", name), succeeds);
        assert_eq!((memory_of(&pods), remembered(&pods[0])), (vec!["100Mi"], None), "{name}");
        install.tells(name, "ChangesRefused", "has memory 100Mi");
        wait_for_lessons(&install, 0);
    };
    goes_back("limit-range", &|| install.limit_range(json!({"max": {"memory": "200Mi"}})));
    install.kubectl(&["delete", "limitrange", "--all"]);
    goes_back("quota", &|| install.set_quota("limits.memory=200Mi"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_remembered_size_that_no_node_could_hold_is_forgotten_at_no_cost() {
    let install = Install::namespaced();
    let _controller = install.controller(&FLAGS);
    teach(&Simulation::new(&install, 1), keyed("first"));
    wait_for_lessons(&install, 1);

    let simulation = Simulation::on(&install, SimulatedNode::new(&install, 200));
    assert_eq!(memory_of(&simulation.complete(with_no_retries("second"), succeeds)), ["400Mi", "100Mi"]);
    assert_holds(&install.job("second")["status"], json!({"succeeded": 1, "failed": null}));
    install.tells("second", "Retry", "TooLarge");
    wait_for_lessons(&install, 0);
    assert_eq!(memory_of(&simulation.complete(with_no_retries("third"), succeeds)), ["100Mi"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_does_not_pass_its_deadline_waiting_for_room_for_a_remembered_size() {
    let install = Install::namespaced();
    let (_controller, simulation) =
        (install.controller(&FLAGS), Simulation::on(&install, SimulatedNode::new(&install, 450)));
    let job = |name: &str, key| keyed(name).annotated("remember-as", key);
    let hurried = |key, seconds: u32| job(key, key).spec(json!({"activeDeadlineSeconds": seconds}));
    for key in ["node", "quota"] {
        check(&simulation, job(&format!("before-{key}"), key), &FROM_SCRATCH);
    }
    // Its pod never ends. It leaves room for the declared size alone.
    simulation.submit(job("holder", "holder"));
    let pod_of = |job| simulation.api.list(&format!("pods?labelSelector=job%3D{job}")).pop();
    wait_until("the holder to have the node", || {
        pod_of("holder").is_some_and(|pod| pod["spec"]["nodeName"].is_string())
    });
    let fate = |pod: &Value| succeeds(pod).filter(|_| pod["metadata"]["labels"]["job"] != "holder");

    // The first pod in each list is the holder's.
    // The simulation dates the pod's wait back by 6 minutes, of the hour that a busy node is otherwise given.
    assert_eq!(memory_of(&simulation.complete(hurried("node", 1800), fate)), ["100Mi", "400Mi", "100Mi"]);
    install.set_quota("limits.memory=450Mi");
    assert_eq!(memory_of(&simulation.complete(hurried("quota", 200), fate)), ["100Mi", "100Mi"]);
    install.tells("quota", "ChangesRefused", "the remembered size");
}

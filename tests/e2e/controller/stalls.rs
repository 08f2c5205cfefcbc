//! Nothing keeps a Job or a namespace from ending, or loses it a retry.

use std::{thread, time::Duration};

use rustix::process::Signal;
use serde_json::json;

use super::fixture::{ACCOUNT, Install, Job, Tenant, memory_of};
use crate::{
    harness::{Namespace, SimulatedNode, assert_holds, shipped, wait_for, wait_until, wait_within},
    kubernetes::{recover_while_events_fail, tell_of_an_eviction_late},
    proxy::{Proxy, Witness},
};

#[test]
#[ignore = "needs a cluster"]
fn jobs_that_are_deleted_while_they_wait_leave_the_gate_open() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    install.set_quota("pods=2");
    let waits = |name: String| {
        Job::new(&name, "true").indexed(20).pod(json!({"nodeSelector": {"retrial.dev/no-such-node": "true"}}))
    };
    for round in 0..60 {
        install.submit((0..8).map(|number| waits(format!("gone-{round}-{number}"))));
        install.kubectl(&["delete", "jobs", "--all", "--wait=false"]);
        thread::sleep(Duration::from_secs(1));
    }
    install.submit([Job::new("last", "true")]);
    install.ends("last", "Complete");
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_run_under_a_strategy_that_is_junk_and_on_fault_answers_for_it() {
    let install = Install::namespaced();
    let controller = install.controller(&[]);
    let store = |content: &[u8]| install.config_map("stored", &install.write("stored.wasm", content));
    let source = store(&shipped("nf-core"));
    install.ready_strategy("default", json!({"source": source}));
    install.ready_strategy("strict", json!({"source": source, "onFault": "terminate"}));
    store(b"junk");
    controller.stop(Signal::TERM);
    let _controller = install.controller(&[]);

    let flaky = |name| Job::new(name, "! first");
    install.submit([Job::new("sound", "true"), flaky("flaky"), flaky("strict").strategy("strict")]);
    install.ends("sound", "Complete");
    install.tells("flaky", "WaitingForStrategy", "did not load");
    wait_within(Duration::from_secs(300), "the fault", || install.events("flaky", "Retry").pop());
    install.tells("flaky", "Retry", "(notLoaded); the default strategy answers retry");
    install.ends("flaky", "Complete");
    install.ends("strict", "Failed: StrategyTerminate");
    install.tells("strict", "Terminate", "(notLoaded); onFault answers terminate");
}

#[test]
#[ignore = "needs a cluster"]
fn what_an_error_strategy_leaves_out_is_the_operators_default() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let ceiling = json!({"memory": "180Mi"});
    install.ready_strategy("adaptive", json!({"source": {"shipped": "adaptive"}, "resourceLimits": ceiling}));
    install.ready_strategy("ceiling", json!({"resourceLimits": ceiling}));
    install.ready_strategy("always", json!({"source": {"action": "retry"}}));
    let outage = |status| {
        format!(
            "first && date +%s >/shared/began; test $(($(date +%s) - $(cat /shared/began))) -ge 20 || exit {status}"
        )
    };
    install.submit([
        Job::new("flaky", "! first").strategy("adaptive"),
        Job::hungry("hungry").strategy("ceiling"),
        Job::new("outage", &outage(1)).strategy("always"),
        Job::new("outage-137", &outage(137))
            .container(json!({"resources": {"limits": {"memory": "50Mi"}}}))
            .spec(json!({"backoffLimit": 2})),
    ]);

    for job in ["flaky", "hungry", "outage", "outage-137"] {
        install.ends(job, "Complete");
    }
    assert_eq!(memory_of(&install.pods_of("hungry")), ["100Mi", "180Mi"]);
    install.tells("outage", "Retry", "after 10s");
}

/// A Job that is killed for memory once, and whose second pod holds the first time that it runs.
fn grown(tenant: &Tenant) {
    let script = "test $RETRIAL_MEMORY_MB -ge 100 || exit 137; if first; then hold; fi";
    let job = Job::new("grown", script).container(json!({"resources": {"limits": {"memory": "50Mi"}}}));
    tenant.submit([job.spec(json!({"backoffLimit": 1}))]);
    wait_until("the grown pod to hold", || {
        tenant.try_kubectl(&["logs", "--selector=job=grown"]).finish().stdout.contains("holding")
    });
}

fn suspend(tenant: &Tenant) {
    tenant.patch_job("grown", &json!({"suspend": true}));
    tenant
        .job_when("grown", "be at rest", |job| job["status"]["active"].is_null() && job["status"]["terminating"] == 0);
}

#[test]
#[ignore = "needs a cluster"]
fn size_and_attempt_outlast_a_suspension() {
    let install = Install::namespaced();
    let (controller, witness) = (install.controller(&[]), Witness::new(&install));
    grown(&install);
    suspend(&install);
    controller.stop(Signal::TERM);
    let _controller = install.controller(&[]);
    install.patch_job("grown", &json!({"suspend": false}));

    assert_holds(&install.ends("grown", "Complete"), json!({"succeeded": 1, "failed": 1}));
    let pods = wait_for("the suspended pod to go", || Some(install.pods()).filter(|pods| pods.len() == 2));
    assert_eq!(memory_of(&pods), ["50Mi", "100Mi"]);
    assert_eq!(pods[1]["metadata"]["annotations"]["retrial.dev/attempt"], "2");
    let start = pods[0]["metadata"]["name"].as_str().unwrap().strip_suffix('1').unwrap();
    witness.assert_saw_once((1..=3).map(|launch| format!("{start}{launch}")));
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_makes_way_for_its_replacement_in_a_quota_on_objects() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--default-retry-delay", "0s"]);
    install.set_quota("count/pods=2");
    grown(&install);
    install.evict(install.pods_of("grown")[1]["metadata"]["name"].as_str().unwrap());

    assert_holds(&install.ends("grown", "Complete"), json!({"succeeded": 1, "failed": 1}));
    assert_eq!(memory_of(&install.pods_of("grown")), ["50Mi", "100Mi"]);
}

fn delete(namespace: &Namespace) {
    namespace.kubectl(&["delete", "namespace", &namespace.name, "--wait=false"]);
}

#[track_caller]
fn wait_to_go(namespace: &Namespace) {
    wait_until("the namespace to go", || namespace.find(&format!("namespace/{}", namespace.name)).is_none());
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_that_was_deleted_while_no_controller_ran_goes_once_one_is_back() {
    let install = Install::cluster_wide();
    let controller = install.controller(&[]);
    let [running, suspended] = [(); 2].map(|()| Tenant::new(Namespace::beside(&install)));
    grown(&running);
    grown(&suspended);
    suspend(&suspended);
    controller.stop(Signal::TERM);
    for tenant in [&running, &suspended] {
        delete(tenant);
        wait_until("the finalizer alone to hold a pod", || tenant.pods().len() == 1);
    }

    let _controller = install.controller(&[]);
    wait_to_go(&running);
    wait_to_go(&suspended);
}

#[test]
#[ignore = "needs a cluster"]
fn a_controller_that_goes_with_its_namespace_frees_the_pods_first() {
    let install = Install::namespaced();
    let controller = install.controller(&[]);
    grown(&install);
    delete(&install);
    // As the kubelet would, since the controller's own pod is among the first to be deleted.
    controller.stop(Signal::TERM).exits(0);
    wait_to_go(&install);
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_has_recovered_is_not_failed_because_its_events_cannot_be_read() {
    let install = Install::namespaced();
    let (proxy, node) = (Proxy::signed_in(&install, ACCOUNT), SimulatedNode::new(&install, 1024));
    let _controller = install.replica("proxied", &[]);
    install.ready_strategy("default", json!({"source": {"action": "terminate"}, "grace": "8s"}));
    install.submit([Job::new("late", "true").pod(node.placement())]);
    recover_while_events_fail(&install, &proxy);
    assert_holds(&install.ends("late", "Complete"), json!({"succeeded": 1, "failed": null}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_success_waits_for_a_kubelet_that_is_behind_with_its_events() {
    let install = Install::namespaced();
    let (proxy, node) = (Proxy::signed_in(&install, ACCOUNT), SimulatedNode::new(&install, 1024));
    let _controller = install.replica("proxied", &[]);
    let job = Job::new("full", "true").container(json!({"resources": {"limits": {"ephemeral-storage": "10Mi"}}}));
    install.submit([job.pod(node.placement()).spec(json!({"backoffLimit": 0}))]);
    tell_of_an_eviction_late(&install, &proxy);
    assert_holds(&install.ends("full", "Failed"), json!({"succeeded": null, "failed": 1}));
}

#[test]
#[ignore = "needs a cluster"]
fn restarts_on_failure_neither_add_up_nor_lose_what_was_saved() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--default-retry-delay", "0s"]);
    let restarts = |name, script| Job::new(name, script).pod(json!({"restartPolicy": "OnFailure"}));
    let saves = |name, script| {
        restarts(name, script)
            .pod(json!({"volumes": [{"name": "saved", "emptyDir": {}}]}))
            .container(json!({"volumeMounts": [{"name": "saved", "mountPath": "/shared"}]}))
    };
    install.submit([
        restarts("each-once", "! first").indexed(3).spec(json!({"parallelism": 1, "backoffLimit": 2})),
        restarts("always", "exit 1").spec(json!({"backoffLimit": 1})),
        saves("saves", "! first"),
        saves("saves-in-vain", "exit 1").spec(json!({"backoffLimit": 0})),
    ]);
    assert_holds(&install.ends("each-once", "Complete"), json!({"succeeded": 3, "failed": 3}));
    assert_holds(&install.ends("always", "Failed: BackoffLimitExceeded"), json!({"failed": 2}));
    assert_holds(&install.ends("saves", "Complete"), json!({"succeeded": 1, "failed": null}));
    install.ends("saves-in-vain", "Failed: BackoffLimitExceeded");
}

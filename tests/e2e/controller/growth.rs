//! A retry that is given more is valid, gets what it lacked, and finds room.

use serde_json::{Value, json};

use super::fixture::{Install, Job, Tenant, memory_of};
use crate::harness::{FILLS_ITS_DISK, assert_holds};

const KILLED_ONCE: &str = "if first; then exit 137; fi";

fn with_memory(name: &str, script: &str, resources: Value) -> Job {
    Job::new(name, script).container(json!({"resources": resources}))
}

fn limit(size: &str) -> Value {
    json!({"limits": {"memory": size}})
}

/// It is killed under a limit of less than 90Mi.
fn needs_90(name: &str, resources: Value) -> Job {
    with_memory(name, "test ${RETRIAL_MEMORY_MB:-0} -ge 90 || exit 137", resources).spec(json!({"backoffLimit": 1}))
}

fn last_spec(tenant: &Tenant, job: &str) -> Value {
    tenant.ends(job, "Complete");
    tenant.pods_of(job).pop().unwrap()["spec"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn a_request_keeps_its_proportion_and_never_becomes_a_limit() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let takes_150 =
        format!("{KILLED_ONCE}; test -z \"$RETRIAL_MEMORY_MB\" && dd if=/dev/zero of=/dev/null bs=150M count=1");
    let (request, roomy) = (json!({"requests": {"memory": "16Mi"}}), json!({"memory": "32Mi"}));
    let sidecar = json!({"name": "side", "image": "busybox:1.36", "restartPolicy": "Always", "resources": request});
    install.submit([
        with_memory("unlimited", &takes_150, request.clone()).spec(json!({"backoffLimit": 3})),
        with_memory("roomy", KILLED_ONCE, json!({"requests": roomy, "limits": {"memory": "12Gi"}})),
        with_memory("shared", KILLED_ONCE, json!({"requests": roomy}))
            .pod(json!({"resources": limit("100Mi"), "initContainers": [sidecar]}))
            .merged("/spec/template/spec/initContainers/0", json!({"command": ["sleep", "900"]})),
    ]);

    let resources = |job| last_spec(&install, job)["containers"][0]["resources"].take();
    assert_eq!(resources("unlimited"), json!({"requests": {"memory": "32Mi"}}));
    assert_eq!(resources("roomy"), json!({"requests": {"memory": "64Mi"}, "limits": {"memory": "24Gi"}}));
    assert_eq!(resources("shared"), json!({"requests": {"memory": "64Mi"}}));
    assert_holds(&last_spec(&install, "shared")["resources"], limit("200Mi"));
    assert!(!install.events("roomy", "Retry")[0].contains(" after "), "a retry with more need not wait");
}

#[test]
#[ignore = "needs a cluster"]
fn a_limit_range_and_a_quotas_total_are_ceilings() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let grows_to_90 = |name, resources| {
        install.submit([needs_90(name, resources)]);
        install.ends(name, "Complete");
        assert_eq!(memory_of(&install.pods_of(name)), ["50Mi", "90Mi"], "{name}");
        install.tells(name, "Retry", "with memory 90Mi");
    };
    install.limit_range(json!({"max": {"memory": "90Mi"}, "default": {"memory": "50Mi"}}));
    grows_to_90("own-limit", limit("50Mi"));
    grows_to_90("default-limit", json!({"requests": {"memory": "10Mi"}}));

    install.kubectl(&["delete", "limitrange", "--all"]);
    install.set_quota("limits.memory=90Mi");
    grows_to_90("quota", limit("50Mi"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_ceiling_that_comes_after_the_decision_is_told() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    install.ready_strategy("slow", json!({"retryDelay": "15s"}));
    install.submit([with_memory("late", KILLED_ONCE, limit("50Mi")).strategy("slow")]);
    install.tells("late", "Retry", "with memory 100Mi");
    install.patch_job("late", &json!({"suspend": true}));
    install.limit_range(json!({"max": {"memory": "60Mi"}}));
    install.patch_job("late", &json!({"suspend": false}));
    assert_holds(&last_spec(&install, "late")["containers"][0]["resources"], limit("50Mi"));
    install.tells("late", "ChangesRefused", "has memory 50Mi");
}

#[test]
#[ignore = "needs a cluster"]
fn a_size_that_no_node_could_hold_is_taken_back_at_no_cost() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--default-retry-delay", "0s"]);
    let [small, large] = [3, 6].map(|tenths| install.share_of_the_node(tenths));
    install.submit([with_memory("greedy", "exit 137", limit(&small)).spec(json!({"backoffLimit": 3}))]);
    install.pass_time_without_a_node("job=greedy", "Preemption is not helpful", 5);

    assert_holds(&install.ends("greedy", "Failed: BackoffLimitExceeded"), json!({"failed": 4}));
    let pods = install.pods_of("greedy");
    assert_eq!(memory_of(&pods), [&small, &large, &large, &large]);
    install.tells("greedy", "Retry", &format!("(TooLarge): retry as attempt 3 with memory {large}"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_busy_node_is_waited_for_but_not_for_ever() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let [small, half, large] = [3, 5, 6].map(|tenths| install.share_of_the_node(tenths));
    install.submit([with_memory("holder", "hold", limit(&half))]);
    install.runs("holder", 1);
    install.submit(["patient", "overdue"].map(|name| with_memory(name, KILLED_ONCE, limit(&small))));
    install.pass_time_without_a_node("job=patient", "No preemption victims", 50);
    install.pass_time_without_a_node("job=overdue", "No preemption victims", 60);

    assert_holds(&last_spec(&install, "overdue")["containers"][0]["resources"], limit(&small));
    install.kubectl(&["delete", "job", "holder"]);
    assert_holds(&last_spec(&install, "patient")["containers"][0]["resources"], limit(&large));
}

#[test]
#[ignore = "needs a cluster"]
fn the_disk_limit_that_was_passed_grows_though_the_task_exits_with_0() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let fills = |name, folder| Job::new(name, &format!("cd {folder}; {FILLS_ITS_DISK}"));
    let scratch = json!({"name": "scratch", "emptyDir": {"sizeLimit": "10Mi"}});
    let disk = |size| json!({"resources": {"limits": {"ephemeral-storage": size}}});
    install.submit([
        fills("own", "/tmp").container(disk("10Mi")),
        fills("volume", "/scratch")
            .pod(json!({"volumes": [scratch]}))
            .container(json!({"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}))
            .container(disk("1Gi")),
    ]);

    assert_holds(&last_spec(&install, "own")["containers"][0], disk("20Mi"));
    let spec = last_spec(&install, "volume");
    assert_holds(&spec["containers"][0], disk("1Gi"));
    assert_eq!(spec["volumes"][0]["emptyDir"]["sizeLimit"], "20Mi");
    for job in ["own", "volume"] {
        assert_holds(&install.job(job)["status"], json!({"succeeded": 1, "failed": 1}));
        install.tells(job, "Retry", "DiskLimitExceeded");
    }
    install.tells("volume", "Retry", "with volume `scratch` 20Mi");
}

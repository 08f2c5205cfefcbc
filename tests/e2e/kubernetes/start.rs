//! Pods that cannot start as they are written.

use serde_json::json;

use super::task;
use crate::harness::Namespace;

const FROM_SECRET: &str = "pod: {spec: {containers: [{name: main, envFrom: [{secretRef: {name: lab-token}}]}]}}";

#[track_caller]
fn cannot_start(keys: &[&str], reason: &str, culprit: &str) {
    let namespace = Namespace::new();
    let run = namespace.run(&task(&[&["script: 'true'"], keys].concat())).finish();

    let launch = json!({
        "class": "configuration", "terminationReason": reason, "exitStatus": null, "aborted": false, "started": false,
    });
    run.exits(1).says(reason).says(culprit).has_task("work", json!({"status": "failed", "launches": [launch]}));
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn an_invalid_image_name_fails_without_waiting_out_the_grace() {
    cannot_start(&["image: Not/An::Image", "grace: 1h"], "InvalidImageName", "Not/An::Image");
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_secret_fails_after_the_grace_and_is_named() {
    cannot_start(&[FROM_SECRET, "grace: 2s"], "CreateContainerConfigError", "lab-token");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_the_api_server_rejects_is_bad_input() {
    let namespace = Namespace::new();
    let run = namespace.run(&task(&["script: 'true'", "pod: {spec: {dnsPolicy: Sometimes}}"])).finish();
    run.exits(2).says("`work`").says("spec.dnsPolicy").says("ClusterFirst");
}

#[test]
#[ignore = "needs a cluster"]
fn a_task_that_asks_for_more_than_the_namespaces_limit_range_fails_with_its_words() {
    let namespace = Namespace::new();
    namespace.limit_range(json!({"max": {"memory": "100Mi"}}));
    let run = namespace.run(&task(&["script: 'true'", "memory: 128Mi"])).finish();

    let refused = json!({"attempt": 1, "class": "configuration", "terminationReason": "CreateRefused"});
    run.exits(1).says("maximum memory").has_task("work", json!({"launches": [refused]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_that_comes_within_the_grace_costs_no_launch() {
    let namespace = Namespace::new();
    let mut run = namespace.run(&task(&["script: echo $TOKEN", FROM_SECRET, "grace: 1h"])).start();
    run.wait_to_say("lab-token");
    namespace.kubectl(&["create", "secret", "generic", "lab-token", "--from-literal=TOKEN=late"]);

    let run = run.finish();
    run.exits(0).has_task("work", json!({"launches": [{"outcome": "succeeded"}]}));
    assert_eq!(namespace.log(&run.launches("work")[0]), "late\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_init_container_is_named_and_its_log_is_shown() {
    let namespace = Namespace::new();
    let init = "{name: fetch, image: busybox:1.36, command: [sh, -c, 'echo $((6 * 7)) files are missing; exit 3']}";
    let run =
        namespace.run(&task(&["script: 'true'", &format!("pod: {{spec: {{initContainers: [{init}]}}}}")])).finish();

    let launch = json!({"class": "application", "container": "fetch", "started": false});
    run.exits(1).says("fetch").says("42 files are missing").has_task("work", json!({"launches": [launch]}));
}

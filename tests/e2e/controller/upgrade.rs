//! Jobs that an earlier release has begun. `upgrade.json` has them as 0.1.0 left them, with its marks on their pods.

use serde_json::{Value, json};

use super::fixture::Install;
use crate::harness::{SimulatedNode, assert_holds};

fn restore(install: &Install, recorded: &Value) {
    let (name, spec) = (recorded["name"].as_str().unwrap(), &recorded["spec"]);
    install.create_object(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}));
    let write_status = |object: String, status: &Value| {
        let patch = json!({"status": status}).to_string();
        install.kubectl(&["patch", &object, "--subresource=status", "--type=merge", "--patch", &patch]);
    };
    write_status(format!("job/{name}"), &recorded["status"]);
    let uid = install.job(name)["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": true});
    for mut pod in recorded["pods"].as_array().unwrap().clone() {
        (pod["apiVersion"], pod["kind"], pod["metadata"]["ownerReferences"]) =
            (json!("v1"), json!("Pod"), json!([owner]));
        // A pod that was running runs again. One that had ended goes to the simulated node, where it stays so.
        let status = Some(pod["status"].take()).filter(|status| status["phase"] != "Running");
        pod["spec"]["nodeName"] = json!(status.as_ref().map(|_| &install.name));
        let object = format!("pod/{}", pod["metadata"]["name"].as_str().unwrap());
        install.create_object(pod);
        status.inspect(|status| write_status(object, status));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_that_the_first_release_began_are_finished() {
    let install = Install::namespaced();
    let _node = SimulatedNode::new(&install, 1024);
    let jobs: Vec<Value> = serde_json::from_str(include_str!("upgrade.json")).unwrap();
    jobs.iter().for_each(|job| restore(&install, job));
    let _controller = install.controller(&[]);

    let third = |job: &str| {
        let pods = install.list(&["pods", &format!("--selector=job-name={job}")]);
        assert_eq!(pods[0]["metadata"]["annotations"]["retrial.dev/attempt"], "3", "{job}");
        pods[0]["spec"]["containers"][0]["resources"].clone()
    };
    assert_holds(&install.ends("waits", "Complete"), json!({"succeeded": 1, "failed": 2}));
    assert_holds(&third("waits"), json!({"limits": {"memory": "200Mi"}}));
    // Its second pod is killed at a limit that the template does not have.
    assert_holds(&install.ends("capped", "Complete"), json!({"succeeded": 1, "failed": 2}));
    assert_eq!(third("capped"), json!({"requests": {"memory": "64Mi"}}));
    assert_holds(&install.ends("wide", "Complete"), json!({"completedIndexes": "0-2", "failed": 4}));
    install.wait_for_no_finalizers();
}

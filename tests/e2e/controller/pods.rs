//! Pods that would keep a Job from ending, and Jobs that go before their end.

use serde_json::json;

use super::fixture::{FINALIZER, Install, Job};
use crate::harness::{GATE, assert_holds, wait_for, wait_until};

/// Has the API server put a container first in each pod whose name begins with `sidecar`, as a mesh's webhook would.
fn inject_sidecars(install: &Install) {
    let proxy = r#"Object.spec.containers{name: "proxy", image: "busybox:1.36", command: ["sleep", "900"]}"#;
    let patch = format!(r#"[JSONPatch{{op: "add", path: "/spec/containers/0", value: {proxy}}}]"#);
    let creates = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": install.name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [creates], "namespaceSelector": here},
        "matchConditions": [{"name": "chosen", "expression": "request.name.startsWith('sidecar')"}],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        "reinvocationPolicy": "Never",
    });
    // So that they go with the namespace.
    let uid = install.find(&format!("namespace/{}", install.name)).unwrap()["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": install.name, "uid": uid});
    let binding = json!({"policyName": install.name});
    for (kind, spec) in [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", binding)] {
        let (version, metadata) =
            ("admissionregistration.k8s.io/v1beta1", json!({"name": install.name, "ownerReferences": [owner]}));
        install.create_object(json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}));
    }
    let trial = ["run", "sidecar-trial", "--image=busybox:1.36", "--dry-run=server", "--output=json"];
    wait_until("the policy to take effect", || install.kubectl(&trial).contains("proxy"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_would_hang_ends_and_says_why() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    install.ready_strategy("impatient", json!({"params": {"retryOtherErrors": false}, "grace": "2s"}));

    inject_sidecars(&install);
    let with_sidecar = |name, script| Job::new(name, script).spec(json!({"backoffLimit": 0}));
    let no_image = |name| Job::new(name, "true").container(json!({"image": "missing:1", "imagePullPolicy": "Never"}));
    install.submit([
        with_sidecar("sidecar", "true"),
        with_sidecar("sidecar-and-error", "exit 1"),
        Job::new("misnamed", "true").container(json!({"image": "No::Name"})),
        no_image("awaits-image"),
        no_image("no-image").strategy("impatient"),
        Job::new("no-secret", "true")
            .container(json!({"envFrom": [{"secretRef": {"name": "absent"}}]}))
            .strategy("impatient"),
        Job::new("on-failure", "true").pod(json!({"restartPolicy": "OnFailure"})),
        Job::new("unschedulable", "true").pod(json!({"nodeSelector": {"retrial.dev/no-such-node": "true"}})),
    ]);

    assert_holds(&install.ends("sidecar", "Complete"), json!({"succeeded": 1, "failed": null}));
    assert_holds(&install.ends("sidecar-and-error", "Failed"), json!({"succeeded": null, "failed": 1}));
    assert_eq!(install.pods_of("sidecar")[0]["spec"]["containers"][0]["name"], "proxy");
    install.ends("misnamed", "Failed: StrategyTerminate");
    install.tells("awaits-image", "PodWaiting", "missing:1");
    install.ends("no-image", "Failed: StrategyTerminate");
    install.tells("no-image", "Terminate", "missing:1");
    install.ends("no-secret", "Failed: StrategyTerminate");
    install.tells("no-secret", "Terminate", "absent");
    install.ends("on-failure", "Complete");
    assert_eq!(install.pods_of("on-failure")[0]["spec"]["restartPolicy"], "Never");
    install.tells("on-failure", "RestartPolicyChanged", "OnFailure");
    install.tells("unschedulable", "PodWaiting", "node");
    assert_holds(&install.job("awaits-image")["status"], json!({"active": 1, "failed": null}));
    wait_until("no sidecar to run", || install.pods().iter().all(|pod| pod["status"]["phase"] != "Running"));
}

#[test]
#[ignore = "needs a cluster"]
fn deleting_a_job_leaves_no_finalizer() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let cascades = ["background", "foreground", "orphan"];
    install.submit(cascades.map(|cascade| Job::new(cascade, GATE).indexed(2)));
    for cascade in cascades {
        install.runs(cascade, 2);
        for pod in install.pods_of(cascade) {
            assert_eq!(pod["metadata"]["finalizers"], json!([FINALIZER]));
        }
        install.kubectl(&["delete", "job", cascade, "--wait=false", &format!("--cascade={cascade}")]);
    }
    wait_until("the Jobs to go", || install.list(&["jobs"]).is_empty());
    let left = wait_for("all but the orphans to go", || Some(install.pods()).filter(|pods| pods.len() == 2));
    let orphan = json!({"metadata": {"labels": {"job": "orphan"}, "deletionTimestamp": null}});
    assert_holds(&json!(left), json!([orphan, orphan]));
    install.wait_for_no_finalizers();
}

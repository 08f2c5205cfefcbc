//! The process as its operator sees it.

use rustix::process::Signal;
use serde_json::json;

use super::fixture::{ACCOUNT, Install, Job};
use crate::harness::{GATE, assert_holds, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn a_leader_that_shuts_down_hands_over_its_lease_and_its_jobs() {
    let install = Install::namespaced();
    // Longer than any test waits, so only a handover can make the second lead.
    let first = install.controller(&["--lease-duration", "10m"]);
    let mut second = install.replica(ACCOUNT, &[]);
    for replica in [&first, &second] {
        assert_eq!(replica.status_of("/healthz"), 200);
        wait_until("the replica to be ready", || replica.status_of("/readyz") == 200);
    }
    install.submit([Job::new("long", GATE)]);
    install.runs("long", 1);
    assert_eq!(second.logged("leading").len(), 0);
    let holder = || install.find("lease/retrial-controller").unwrap()["spec"]["holderIdentity"].take();
    let before = holder();

    first.stop(Signal::TERM).exits(0);
    second.wait_to_log("leading");
    assert!(holder().is_string() && holder() != before);
    install.open_gate_of(install.pods_of("long")[0]["metadata"]["name"].as_str().unwrap());
    assert_holds(&install.ends("long", "Complete"), json!({"succeeded": 1, "failed": null}));
    assert_eq!(install.pods().len(), 1, "the running pod should be taken over");
}

#[test]
#[ignore = "needs a cluster"]
fn the_manifests_of_one_namespace_grant_little_and_lock_the_pod_down() {
    let install = Install::namespaced();
    assert!(install.may(&["create", "pods"]));
    for request in [
        &["create", "pods", "--namespace=default"][..],
        &["list", "jobs", "--all-namespaces"],
        &["list", "secrets"],
        &["create", "pods", "--subresource=exec"],
        &["delete", "jobs"],
        &["create", "roles"],
    ] {
        assert!(!install.may(request), "{request:?}");
    }

    // The API server judges the Deployment's pod by its strictest standard.
    install.kubectl(&["label", "namespace", &install.name, "pod-security.kubernetes.io/enforce=restricted"]);
    let spec = install.find("deployment/retrial-controller").unwrap()["spec"]["template"]["spec"].take();
    assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    let try_out = |spec| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec});
        install.try_kubectl(&["create", "--dry-run=server", "--filename=-"]).finish_with_input(pod.to_string())
    };
    let plain = json!({"containers": [{"name": "main", "image": "busybox:1.36"}]});
    wait_until("the standard to be enforced", || try_out(&plain).stderr.contains("violates PodSecurity"));
    try_out(&spec).exits(0);
}

/// The process gets a pod's view of its service account, in a mount namespace of its own.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a cluster"]
fn inside_a_pod_it_uses_the_service_account_and_takes_up_a_new_token() {
    let install = Install::namespaced();
    let view = install.try_kubectl(&["config", "view", "--raw", "--output=json"]).finish().exits(0).json();
    let cluster = &view["clusters"][0]["cluster"];
    let server = cluster["server"].as_str().unwrap().trim_start_matches("https://");
    let (host, port) = server.rsplit_once(':').unwrap();
    install.write("secrets/ca.base64", cluster["certificate-authority-data"].as_str().unwrap());
    install.write("secrets/namespace", &install.name);
    // A token is good for as long as the object that it is bound to exists.
    let issue_token = |secret: &str| {
        install.kubectl(&["create", "secret", "generic", secret]);
        let bound = ["--bound-object-kind=Secret", "--bound-object-name", secret];
        let token = install.try_kubectl(&["create", "token", "retrial-controller"]).args(bound).finish();
        install.write("secrets/next", token.exits(0).stdout.trim());
        std::fs::rename(install.path("secrets/next"), install.path("secrets/token")).unwrap();
    };
    issue_token("first");

    let script = r#"base64 -d secrets/ca.base64 >secrets/ca.crt; mount -t tmpfs none /var/run
        mkdir -p /var/run/secrets/kubernetes.io; ln -s "$PWD/secrets" /var/run/secrets/kubernetes.io/serviceaccount
        exec "$0" controller --http-addr 127.0.0.1:0 --namespace "$1""#;
    let pod = install.program("unshare").args(["--map-root-user", "--mount", "sh", "-ec", script]);
    let pod = pod.args([crate::harness::binary()]).args([&install.name]).env("KUBECONFIG", install.path("none"));
    let mut controller = pod.env("KUBERNETES_SERVICE_HOST", host).env("KUBERNETES_SERVICE_PORT", port).start();
    controller.wait_to_say("leading");

    let old = install.read("secrets/token");
    install.kubeconfig_with("old", |config| config["users"][0]["user"] = json!({"token": old}));
    issue_token("second");
    install.kubectl(&["delete", "secret", "first"]);
    wait_until("the first token to be refused", || {
        install.try_kubectl(&["get", "jobs"]).env("KUBECONFIG", install.path("old")).finish().status != Some(0)
    });
    install.submit([Job::new("after", "true")]);
    install.ends("after", "Complete");
}

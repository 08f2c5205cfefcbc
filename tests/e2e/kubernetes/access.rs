//! Finding the cluster, and being allowed to use it.

use std::{net::TcpListener, path::PathBuf};

use serde_json::json;

use super::task;
use crate::harness::{Namespace, Scratch, wait_until};

/// A kubeconfig for a new service account, which may do only `verbs` to pods and their logs.
fn account(namespace: &Namespace, name: &str, verbs: &[&str]) -> PathBuf {
    let subject = format!("--serviceaccount={}:{name}", namespace.name);
    namespace.kubectl(&["create", "serviceaccount", name]);
    namespace.kubectl(&["create", "role", name, "--resource=pods,pods/log", &format!("--verb={}", verbs.join(","))]);
    namespace.kubectl(&["create", "rolebinding", name, "--role", name, &subject]);
    let token = namespace.kubectl(&["create", "token", name]);
    let config = namespace.kubeconfig_with(name, |config| config["users"][0]["user"] = json!({"token": token.trim()}));
    let can = || namespace.try_kubectl(&["auth", "can-i", verbs[0], "pods"]).env("KUBECONFIG", &config).finish();
    wait_until("the role to take effect", || can().status == Some(0));
    config
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_right_is_named_before_any_pod_is_made() {
    let namespace = Namespace::new();
    let needed = ["create", "delete", "get", "list", "watch"];
    let tasks = task(&["script: echo allowed"]);
    for missing in ["create", "delete", "watch"] {
        let verbs: Vec<_> = needed.into_iter().filter(|verb| *verb != missing).collect();
        let config = account(&namespace, &format!("without-{}", &missing[..1]), &verbs);
        namespace.run(&tasks).env("KUBECONFIG", config).finish().exits(2).says(missing).says(&namespace.name);
    }
    assert_eq!(namespace.kubectl(&["get", "events", "--output=name"]), "", "no pod should have been made");

    let run = namespace.run(&tasks).env("KUBECONFIG", account(&namespace, "enough", &needed)).finish();
    assert_eq!(namespace.log(&run.exits(0).launches("work")[0]), "allowed\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_cluster_on_loopback_is_reached_past_the_environments_proxy() {
    let (namespace, proxy) = (Namespace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = proxy.local_addr().unwrap().to_string();
    let run = namespace.run(&task(&["script: 'true'"])).env("HTTPS_PROXY", address).env("NO_PROXY", ",corp.example");
    run.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn credentials_that_are_refused_stop_the_run() {
    let namespace = Namespace::new();
    let config =
        namespace.kubeconfig_with("expired", |config| config["users"][0]["user"] = json!({"token": "expired"}));
    namespace.run(&task(&["script: 'true'"])).env("KUBECONFIG", config).finish().exits(2).says("credentials");
}

#[test]
#[ignore = "needs a cluster"]
fn context_and_namespace_flags_work_as_in_kubectl() {
    let namespace = Namespace::new();
    let config = namespace.kubeconfig_with("elsewhere", |config| {
        config["contexts"][0]["name"] = json!("lab");
        config["contexts"][0]["context"]["namespace"] = json!("no-such-namespace");
        config["current-context"] = json!("");
    });
    let run =
        |flags: &[&str]| namespace.run(&task(&["script: 'true'"])).env("KUBECONFIG", &config).args(flags).finish();

    run(&["--context", "lap"]).exits(2).says("lap");
    run(&["--context", "lab"]).exits(2).says("no-such-namespace");
    run(&["--context", "lab", "--namespace", &namespace.name]).exits(0);
}

#[test]
fn an_unreachable_cluster_is_named_by_its_address() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let scratch = Scratch::new();
    let cluster = json!({"server": format!("https://{closed}"), "insecure-skip-tls-verify": true});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "me", "user": {"token": "unused"}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
    });
    scratch.write("kubeconfig", config.to_string());

    scratch.run(&task(&["script: 'true'"])).args(["--backend", "kubernetes"]).finish().exits(2).says(&closed);
    scratch.retrial(&["explain", "pod/work"]).finish().exits(2).says(&closed);
}

#[test]
fn a_missing_kubeconfig_is_named() {
    let scratch = Scratch::new();
    let run = scratch.run(&task(&["script: 'true'"])).args(["--backend", "kubernetes"]);
    run.env("KUBECONFIG", scratch.path("absent")).finish().exits(2).says("absent");
}

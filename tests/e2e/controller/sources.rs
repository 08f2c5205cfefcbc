//! Where an ErrorStrategy comes from, and which one a Job gets.

use std::{io::ErrorKind, net::TcpListener};

use serde_json::{Value, json};

use super::fixture::{Install, Job, Tenant};
use crate::harness::{digest, shipped, wait_until};

fn status(tenant: &Tenant, strategy: &str) -> Value {
    tenant.find(&format!("errorstrategy/{strategy}")).unwrap()["status"].take()
}

#[track_caller]
fn assert_is_refused(ready: &Value, reason: &str, words: &str) {
    let says = ready["message"].as_str().unwrap().contains(words);
    assert!(ready["status"] == "False" && ready["reason"] == reason && says, "not {reason} with {words:?}: {ready}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_gets_the_strategy_of_the_moment_and_its_failure_waits_for_one_that_is_missing() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--default-strategy", "retry", "--default-retry-delay", "1s"]);
    // After this exit status `nf-core` retries, and `adaptive` does so only with `retryOtherErrors`.
    let job = |name| Job::new(name, "if first; then exit 104; fi");
    install.submit([job("operators"), job("early").strategy("ours")]);
    install.ends("operators", "Complete");
    install.tells("early", "WaitingForStrategy", "ours");
    wait_until("its pod to fail", || install.pods_of("early").iter().any(|pod| pod["status"]["phase"] == "Failed"));
    assert_eq!(install.pods_of("early").len(), 1);

    install
        .ready_strategy("default", json!({"source": {"shipped": "adaptive"}, "params": {"retryOtherErrors": false}}));
    assert_eq!(status(&install, "default")["digest"], digest(&shipped("adaptive")));
    let store = |name| install.config_map("stored", &install.write("stored.wasm", shipped(name)));
    install.ready_strategy("ours", json!({"source": store("nf-core")}));
    assert_eq!(status(&install, "ours")["digest"], digest(&shipped("nf-core")));
    install.submit([job("namespaces")]);
    assert_eq!(install.ends("early", "Complete")["failed"], 1);
    assert_eq!(install.ends("namespaces", "Failed")["failed"], 1);

    install.ready_strategy("default", json!({"source": {"shipped": "adaptive"}, "params": {"retryOtherErrors": true}}));
    store("adaptive");
    wait_until("the new digest", || status(&install, "ours")["digest"] == digest(&shipped("adaptive")));
    install.submit([job("edited-spec"), job("edited-config-map").strategy("ours")]);
    assert_eq!(install.ends("edited-spec", "Complete")["failed"], 1);
    assert_eq!(install.ends("edited-config-map", "Failed")["failed"], 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_strategy_that_does_not_load_says_why_and_only_listed_registries_are_contacted() {
    let [listed, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let host = |listener: &TcpListener| listener.local_addr().unwrap().to_string();
    let install = Install::namespaced();
    let _controller = install.controller(&["--allow-registry", &host(&listed)]);
    let from = |name, source| install.strategy(name, json!({"source": source}));
    let oci = |listener| json!({"oci": {"reference": format!("oci://{}/team/triage:1", host(listener))}});

    assert_is_refused(&from("misspelt", json!({"shipped": "adaptiv"})), "LoadFailed", "adaptiv");
    assert_is_refused(
        &from("absent", json!({"configMap": {"name": "nowhere", "key": "a.wasm"}})),
        "SourceUnavailable",
        "nowhere",
    );
    assert_is_refused(
        &from("text", install.config_map("text", &install.write("text", "plain words"))),
        "LoadFailed",
        "WebAssembly",
    );
    assert_is_refused(&from("unlisted", oci(&unlisted)), "PullFailed", &host(&unlisted));
    install.submit([Job::new("waits", "true").strategy("unlisted")]);
    install.tells("waits", "WaitingForStrategy", &host(&unlisted));

    // The same reference to the listed one does make a connection, so the silence below means something.
    listed.set_nonblocking(true).unwrap();
    let spec = json!({"source": oci(&listed)});
    install.create_object(
        json!({"apiVersion": "retrial.dev/v1alpha1", "kind": "ErrorStrategy", "metadata": {"name": "listed"}, "spec": spec}),
    );
    wait_until("a connection to the listed registry", || listed.accept().is_ok());
    unlisted.set_nonblocking(true).unwrap();
    assert_eq!(unlisted.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_has_only_so_many_strategies() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--strategies-per-namespace", "1"]);
    let spec = json!({"source": {"shipped": "adaptive"}});
    install.ready_strategy("a", spec.clone());
    assert_is_refused(&install.strategy("b", spec), "TooManyStrategies", "1");
    install.kubectl(&["delete", "errorstrategy", "a"]);
    install.kubectl(&["wait", "--for=condition=ready", "--timeout=110s", "errorstrategy/b"]);
}

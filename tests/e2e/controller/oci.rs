//! An ErrorStrategy from a real registry that wants a password.

use serde_json::json;

use super::fixture::{Install, Job};
use crate::{
    harness::{digest, shipped},
    oci::registry::{PASSWORD, Registry, USER},
};

#[test]
#[ignore = "needs a cluster and an OCI registry"]
fn a_strategy_is_pulled_with_the_tenants_secret_and_not_with_the_operators_login() {
    let (registry, install) = (Registry::with_password(), Install::namespaced());
    let login = json!({"auths": {&registry.host: {"username": USER, "password": PASSWORD}}});
    install.write("docker/config.json", login.to_string());
    install.write("nf-core.wasm", shipped("nf-core"));
    let reference = registry.reference(":1");
    let push = install.retrial(&["strategy", "push", "nf-core.wasm", &reference]);
    push.env("DOCKER_CONFIG", install.path("docker")).finish().exits(0);

    let _controller = install.controller(&["--allow-registry", &registry.host]);
    let anonymous = install.strategy("anonymous", json!({"source": {"oci": {"reference": reference}}}));
    assert_eq!(anonymous["reason"], "PullFailed", "{anonymous}");

    install.kubectl(&[
        "create",
        "secret",
        "docker-registry",
        "login",
        "--from-file=.dockerconfigjson=docker/config.json",
    ]);
    install.ready_strategy("pulled", json!({"source": {"oci": {"reference": reference, "pullSecret": "login"}}}));
    assert_eq!(install.find("errorstrategy/pulled").unwrap()["status"]["digest"], digest(&shipped("nf-core")));
    // After this exit status `nf-core` retries.
    install.submit([Job::new("flaky", "if first; then exit 104; fi").strategy("pulled")]);
    assert_eq!(install.ends("flaky", "Complete")["failed"], 1);
}

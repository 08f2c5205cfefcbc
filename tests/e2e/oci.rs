//! `strategy push` and `oci://`, against a real registry.

pub(crate) mod registry;

use std::{env, fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use self::registry::{PASSWORD, Registry, USER};
use crate::harness::{Finished, Invocation, Scratch, assert_holds, digest, repository, shipped};

const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";

/// Someone with two strategies on disk, and a Docker configuration of their own.
struct User(Scratch);

impl User {
    fn new() -> Self {
        let scratch = Scratch::new();
        for name in ["nf-core", "adaptive"] {
            scratch.write(&format!("{name}.wasm"), shipped(name));
        }
        Self(scratch)
    }

    fn as_user(&self, command: Invocation) -> Invocation {
        let path = format!("{}:{}", self.0.path("bin").display(), env::var("PATH").unwrap());
        command.env("DOCKER_CONFIG", self.0.path("docker")).env("PATH", path)
    }

    fn log_in(&self, registry: &Registry, password: &str) {
        let config = json!({"auths": {&registry.host: {"username": USER, "password": password}}});
        self.0.write("docker/config.json", config.to_string());
    }

    fn pushing(&self, file: &str, reference: &str) -> Invocation {
        self.as_user(self.0.retrial(&["strategy", "push", file, reference]))
    }

    /// Gives the pinned reference.
    #[track_caller]
    fn push(&self, name: &str, reference: &str) -> String {
        self.pushing(&format!("{name}.wasm"), reference).finish().exits(0).stdout.trim_end().to_owned()
    }

    /// Runs a task that succeeds only if it is retried.
    fn running(&self, strategy: &str) -> Invocation {
        let task = json!({"name": "a", "script": "test $RETRIAL_ATTEMPT = 2 || exit 104", "strategy": strategy});
        self.as_user(self.0.run(&json!({"tasks": [task]}).to_string()))
    }

    fn run(&self, strategy: &str) -> Finished {
        self.running(strategy).finish()
    }
}

#[track_caller]
fn assert_decided_by(run: &Finished, name: &str) {
    run.exits(if name == "nf-core" { 0 } else { 1 });
    assert_eq!(run.launches("a")[0]["strategy"]["digest"], digest(&shipped(name)), "{run}");
}

#[test]
#[ignore = "needs a registry"]
fn what_was_pushed_serves_run_and_explain() {
    let (registry, user) = (Registry::open(), User::new());
    user.push("nf-core", &registry.reference(""));
    assert_decided_by(&user.run(&registry.reference(":latest")), "nf-core");
    let explain = user.0.retrial(&["explain", "--json", "--strategy", &registry.reference("")]);
    let explained = user.as_user(explain).args([repository("tests/pods/oom-exit137.json")]).finish();
    assert_holds(&explained.exits(0).json(), json!({"decision": {"action": "retry"}}));
}

#[test]
#[ignore = "needs a registry"]
fn a_push_has_the_cncf_layout_and_prints_the_manifest_s_digest() {
    let (registry, user, component) = (Registry::open(), User::new(), shipped("nf-core"));
    let pinned = user.push("nf-core", &registry.reference(":1"));
    let manifest = registry.get("manifests/1");
    assert_eq!(pinned, registry.reference(&format!(":1@{}", digest(manifest.as_bytes()))));
    assert_eq!(user.push("nf-core", &registry.reference(":1")), pinned);
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    let layer = json!({"mediaType": "application/wasm", "digest": digest(&component), "size": component.len()});
    assert_holds(&manifest, json!({"config": {"mediaType": WASM_CONFIG}, "layers": [layer]}));
    let config = registry.get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_holds(
        &serde_json::from_str(&config).unwrap(),
        json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [digest(&component)],
            "component": {"exports": ["retrial:strategy/strategy@1.1.0"]}}),
    );
}

#[test]
#[ignore = "needs a registry"]
fn a_pin_holds_after_the_tag_has_moved() {
    let (registry, user) = (Registry::open(), User::new());
    let pinned = user.push("nf-core", &registry.reference(":1"));
    user.push("adaptive", &registry.reference(":1"));
    assert_decided_by(&user.run(&pinned), "nf-core");
    assert_decided_by(&user.run(&registry.reference(":1")), "adaptive");
}

#[test]
#[ignore = "needs a registry"]
fn a_wrong_pin_or_tag_is_refused_with_its_cure() {
    let (registry, user) = (Registry::open(), User::new());
    let pinned = user.push("nf-core", &registry.reference(":1"));
    let run = |version: String| user.run(&registry.reference(&version));
    run(":2".into()).exits(2).says("no tag `2`");
    run(format!(":1@{}", digest(b"other"))).exits(2).says("no manifest with that digest");
    let (component, manifest) = (digest(&shipped("nf-core")), pinned.split_once('@').unwrap().1);
    run(format!(":1@{component}")).exits(2).says("the digest of the component").says(manifest);
    run(format!("@{component}")).exits(2).says("the digest of the component");
}

#[test]
#[ignore = "needs a registry"]
fn an_image_and_a_component_that_is_too_large_are_refused() {
    let (registry, user) = (Registry::open(), User::new());
    registry.put("image", "application/vnd.oci.image.config.v1+json", "application/vnd.oci.image.layer.v1.tar", b"x");
    user.run(&registry.reference(":image")).exits(2).says("it is a container image").says("strategy push");
    registry.put("large", WASM_CONFIG, "application/wasm", &vec![0; 65 << 20]);
    user.run(&registry.reference(":large")).exits(2).says("at 65Mi it is larger than the 64Mi");
}

#[test]
#[ignore = "needs a registry"]
fn what_is_no_strategy_is_not_pushed() {
    let (registry, user) = (Registry::open(), User::new());
    user.0.write("empty-component.wasm", b"\0asm\x0d\0\x01\0");
    user.pushing("empty-component.wasm", &registry.reference(":1")).finish().exits(2).says("no strategy");
    let pinned = registry.reference(&format!(":1@{}", digest(b"other")));
    user.pushing("nf-core.wasm", &pinned).finish().exits(2).says("give only a tag");
    assert!(!registry.folder.path("data/docker").exists());
}

#[test]
#[ignore = "needs a registry"]
fn a_password_comes_from_docker_s_configuration_and_is_never_shown() {
    let (registry, user) = (Registry::with_password(), User::new());
    let (reference, cure) = (registry.reference(":1"), format!("docker login {}", registry.host));
    user.run(&reference).exits(2).says("wants credentials").says(&cure);
    user.log_in(&registry, "hunter2");
    for command in [user.pushing("nf-core.wasm", &reference), user.running(&reference)] {
        let refused = command.args(["-vv"]).finish();
        refused.exits(2).says("refused the credentials").says(&cure);
        // The second is the password as an Authorization header holds it.
        refused.never_says("hunter2").never_says("YWRhOmh1bnRlcjI");
    }
    user.log_in(&registry, PASSWORD);
    assert_decided_by(&user.run(&user.push("nf-core", &reference)), "nf-core");
}

#[test]
#[ignore = "needs a registry"]
fn a_credential_helper_is_asked_and_never_quoted() {
    let (registry, user) = (Registry::with_password(), User::new());
    let reference = registry.reference(":1");
    let install_helper = |status: u8| {
        let answer = json!({"Username": USER, "Secret": PASSWORD});
        let script =
            format!("#!/bin/sh\ntest \"$1 $(cat)\" = 'get {}' && echo '{answer}'\nexit {status}", registry.host);
        let helper = user.0.write("bin/docker-credential-test", script);
        fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    };
    user.0.write("docker/config.json", r#"{"credsStore": "test"}"#);
    user.run(&reference).exits(2).says("is not on PATH");
    install_helper(1);
    user.run(&reference).exits(2).says("`docker-credential-test` failed").never_says(PASSWORD);
    install_helper(0);
    assert_decided_by(&user.run(&user.push("nf-core", &reference)), "nf-core");
}

#[test]
#[ignore = "needs a registry"]
fn a_certificate_must_be_trusted() {
    let (registry, user) = (Registry::with_tls(), User::new());
    let trusting = |command: Invocation| command.env("SSL_CERT_FILE", registry.folder.path("cert.pem")).finish();
    let reference = registry.reference(":1");
    trusting(user.pushing("nf-core.wasm", &reference)).exits(0);
    assert_decided_by(&trusting(user.running(&reference)), "nf-core");
    user.run(&reference).exits(2).says("is not trusted").says("SSL_CERT_FILE");
}

#[test]
#[ignore = "needs a registry"]
fn plain_http_beyond_loopback_must_be_asked_for() {
    let (registry, user) = (Registry::open(), User::new());
    user.push("nf-core", &registry.reference(""));
    // This address reaches the same registry, but is no loopback address.
    let host = registry.host.replace("127.0.0.1", "0.0.0.0");
    let running = || user.running(&format!("oci://{host}/lab/triage")).env("NO_PROXY", "0.0.0.0");
    running().finish().exits(2).says("does not speak HTTPS").says("RETRIAL_INSECURE_REGISTRIES");
    assert_decided_by(&running().env("RETRIAL_INSECURE_REGISTRIES", &host).finish(), "nf-core");
}

#[test]
fn a_registry_that_cannot_be_reached_is_named() {
    // Bound and not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = socket.local_addr().unwrap();
    User::new().run(&format!("oci://{host}/a")).exits(2).says(&format!("cannot reach `{host}`")).says("refused");
}

#[test]
fn a_password_in_a_destination_is_refused_and_not_shown() {
    let push = User::new().pushing("nf-core.wasm", "oci://ada:hunter2@registry.invalid/a").finish();
    push.exits(2).says("docker login").never_says("hunter2");
}

#[test]
#[ignore = "needs a registry"]
fn the_manual_publishes_and_watches() {
    let (registry, user) = (Registry::open(), User::new());
    user.0.write("strategy.wasm", shipped("nf-core"));
    user.0.write("tasks.yaml", "tasks: [{name: a, script: exit 0, strategy: ./strategy.wasm}]");
    let page = user.0.page("docs/strategies/loading.md", &[("docker login", ":"), ("ghcr.io", &registry.host)]);
    let run = user.as_user(page).finish();
    assert!(run.exits(0).never_says("WARN").stdout.starts_with(&registry.reference(":1.0@sha256:")), "{run}");
}

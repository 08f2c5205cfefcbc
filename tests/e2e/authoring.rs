//! `retrial strategy`: from nothing to a tested strategy, and what it says of bad input.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::json;

use crate::{
    controller::Install,
    harness::{Scratch, assert_holds, blocks, repository},
};

mod toolchains;

const LANGUAGES: [&str; 5] = ["rust", "python", "typescript", "go", "c"];

/// A folder with the example's component and cases, as a project has them after a build.
fn built_example() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(repository("examples/triage.wasm"), scratch.path("strategy.wasm")).unwrap();
    fs::copy(repository("plugins/starters/cases.yaml"), scratch.path("cases.yaml")).unwrap();
    scratch
}

#[test]
fn new_names_the_project_and_the_next_commands() {
    let scratch = Scratch::new();
    let new = scratch.retrial(&["strategy", "new", "deep/My Triage", "--lang", "Rust"]).finish();
    new.exits(0).says("src/lib.rs").says("cd 'deep/My Triage'\n  retrial strategy build");
    assert!(scratch.read("deep/My Triage/Cargo.toml").contains(r#"name = "my-triage""#));
    let test = scratch.retrial(&["strategy", "test", "absent.wasm", "deep/My Triage/cases.yaml"]).finish();
    test.exits(2).says("build the strategy first");
}

#[test]
#[ignore = "needs a cluster"]
fn the_pages_end_with_the_strategy_ready_on_a_cluster() {
    let last_commands = |page: &str| blocks(&format!("docs/strategies/{page}.md"), "sh").pop().unwrap();
    assert_eq!(["guide", "c"].map(last_commands), ["rust"; 2].map(last_commands));
    assert_eq!(["typescript", "go"].map(last_commands), ["python"; 2].map(last_commands));
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    install.write("strategy.wasm", fs::read(repository("examples/triage.wasm")).unwrap());
    let run = |script: &str| {
        let shell = install.program("bash").args(["-euo", "pipefail", "-c", script]);
        shell.env("KUBECACHEDIR", install.path("kube-cache")).finish()
    };
    run(&last_commands("rust").replace("=Ready", "=Ready --timeout=100s")).exits(0);

    // With no registry, this shows only that the cluster accepts the ErrorStrategy.
    let swaps = [("docker login", ":"), ("retrial strategy push strategy.wasm", "echo"), ("kubectl wait", ":")];
    run(&swaps.iter().fold(last_commands("python"), |script, (shown, here)| script.replace(shown, here))).exits(0);
    let source = &install.find("errorstrategy/triage").unwrap()["spec"]["source"];
    assert_eq!(*source, json!({"oci": {"reference": "oci://ghcr.io/lab/triage:1.0"}}));
}

#[test]
fn new_leaves_a_folder_that_is_not_empty_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("mine/Cargo.toml", "mine");
    scratch.retrial(&["strategy", "new", "mine", "--lang", "rust"]).finish().exits(2).says("mine is not empty");
    assert_eq!(scratch.read("mine/Cargo.toml"), "mine");
    assert_eq!(fs::read_dir(scratch.path("mine")).unwrap().count(), 1);
}

#[test]
fn build_says_what_to_install() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("no-tools")).unwrap();
    for language in LANGUAGES {
        scratch.retrial(&["strategy", "new", language, "--lang", language]).finish().exits(0);
        let build = scratch.retrial(&["strategy", "build", language]).env("PATH", scratch.path("no-tools")).finish();
        build.exits(2).says("which is not installed: ");
    }
}

#[test]
fn an_interrupted_build_leaves_nothing_in_the_project() {
    let scratch = Scratch::new();
    scratch.write("project/Cargo.toml", "");
    // A real compiler cannot be held half way, so this stands in for it until retrial has gone.
    let rustc = scratch.write("bin/rustc", "#!/bin/sh\necho busy >&2; while kill -0 $PPID; do /bin/sleep 0.1; done");
    fs::set_permissions(rustc, fs::Permissions::from_mode(0o755)).unwrap();
    let entries = || fs::read_dir(scratch.path("project")).unwrap().count();
    let mut build = scratch.retrial(&["strategy", "build", "project"]).env("PATH", scratch.path("bin")).start();
    build.wait_to_say("busy");
    assert_eq!(entries(), 2);
    build.signal(Signal::INT);
    build.finish().exits(130);
    assert_eq!(entries(), 1);
}

#[test]
fn build_needs_to_know_the_language() {
    let scratch = Scratch::new();
    scratch.retrial(&["strategy", "build"]).finish().exits(2).says("retrial strategy new");
    scratch.write("Cargo.toml", "");
    scratch.write("go.mod", "");
    scratch.retrial(&["strategy", "build"]).finish().exits(2).says("give --lang");
}

#[test]
fn test_shows_fuel_and_memory_against_the_limits() {
    let test = built_example().retrial(&["strategy", "test", "--json"]).finish();
    test.exits(0).says("9 cases: 9 passed, 0 failed").says("of 1,000,000,000").says("of 128.0 MiB");
    let result = test.json();
    assert_holds(&result, json!({"passed": 9, "failed": 0, "limits": {"memoryBytes": 128 << 20}}));
    let first = &result["cases"][0];
    assert_holds(first, json!({"passed": true, "differences": [], "answer": {"action": "finish"}}));
    assert!(first["fuel"].as_u64() > Some(0) && first["memoryBytes"].as_u64() >= Some(65536), "{first}");
}

#[test]
fn a_failing_case_shows_its_place_and_the_difference() {
    let scratch = built_example();
    let cases = "cases:
- {name: \"im\\e[2Jpatient\", failure: {exitStatus: 104}, expect: {action: retry, delay: 1s}}
- {failure: {exitStatus: 1}, expect: finish}";
    let test = scratch.retrial(&["strategy", "test", "strategy.wasm", "-", "--json"]).finish_with_input(cases);
    test.exits(1).says("FAIL").says(":2:3").says("expected  1s").says("got       10s").says("1 passed, 1 failed");
    test.never_says("\x1b");
    let difference = json!({"key": "delay", "expected": "1s", "got": "10s"});
    assert_holds(&test.json()["cases"], json!([{"differences": [difference]}, {"name": "case 2", "passed": true}]));
}

#[test]
fn a_shipped_strategy_is_tested_on_a_pod_from_a_file_or_in_place() {
    let scratch = Scratch::new();
    let pod = fs::read_to_string(repository("tests/pods/captured-oom.json")).unwrap();
    scratch.write("suite/oom.json", &pod);
    let case = |pod: &str| {
        let expect = r#""expect": {"action": "retry", "resources": {"memory": "2Gi"}}"#;
        format!(r#"{{"pod": {pod}, "resources": {{"memory": "1Gi"}}, {expect}}}"#)
    };
    scratch.write("suite/cases.json", format!("[{}, {}]", case(r#""oom.json""#), case(&pod)));
    scratch.retrial(&["strategy", "test", "adaptive", "suite/cases.json"]).finish().exits(0).says("2 passed");
}

#[test]
fn bad_cases_are_refused_before_any_is_run() {
    let scratch = built_example();
    scratch.write("cases.yaml", "cases:\n- {failure: {}, expect: finish}\n- {failure: {}, atempt: 2, expect: finish}");
    let test = scratch.retrial(&["strategy", "test"]).finish();
    test.exits(2).says("cases.yaml:3:17").says("did you mean `attempt`?").never_says("passed");
    scratch.write("cases.yaml", "cases: []");
    scratch.retrial(&["strategy", "test"]).finish().exits(2).says("has no cases");
}

#[test]
fn inspect_shows_the_digest_the_interface_and_the_imports() {
    let scratch = built_example();
    let record = fs::read_to_string(repository("plugins/components.txt")).unwrap();
    let digest = format!("sha256:{}", record.split_once("examples/triage.wasm ").unwrap().1.lines().next().unwrap());
    let host = "retrial:strategy/host@1.1.0";
    scratch.retrial(&["strategy", "inspect"]).finish().exits(0).says(&digest).says("interface  1.1.0").says(host);
    let found = scratch.retrial(&["strategy", "inspect", "strategy.wasm", "--json"]).finish().exits(0).json();
    let size = fs::metadata(scratch.path("strategy.wasm")).unwrap().len();
    assert_holds(&found, json!({"digest": digest, "sizeBytes": size, "interfaceVersion": "1.1.0"}));
    assert!(found["imports"].as_array().unwrap().contains(&host.into()), "{found}");
}

#[test]
fn inspect_shows_the_interface_that_an_older_component_was_built_for() {
    let older = repository("tests/components/probe-1.0.0.wasm");
    let inspect = Scratch::new().retrial(&["strategy", "inspect", older.to_str().unwrap()]).finish();
    inspect.exits(0).says("interface  1.0.0").says("retrial:strategy/host@1.0.0");
}

#[test]
fn what_is_no_strategy_is_named_with_its_cure() {
    let scratch = built_example();
    let mut later = fs::read(scratch.path("strategy.wasm")).unwrap();
    while let Some(at) = later.windows(6).position(|bytes| bytes == b"@1.1.0") {
        later[at..at + 6].copy_from_slice(b"@1.2.0");
    }
    for (bytes, wrong, cure) in [
        (&b"\0asm\x01\0\0\0"[..], "a core WebAssembly module", "component new"),
        (b"\0asm\x0d\0\x01\0", "no strategy", "retrial:strategy/error-strategy@1.1.0"),
        (&later, "version 1.2.0", "upgrade retrial"),
    ] {
        scratch.write("other.wasm", bytes);
        for command in ["inspect", "test"] {
            scratch.retrial(&["strategy", command, "other.wasm"]).finish().exits(2).says(wrong).says(cure);
        }
    }
}

//! The benchmarks run at a tiny size, so that they keep working. Their times mean nothing here.

use crate::{
    controller::Turn,
    harness::{Finished, Invocation, Namespace, Scratch, binary, repository},
};

fn bench(scratch: &Scratch, name: &str) -> Invocation {
    let bench = scratch.program(repository("tests/bench")).args(["--size", "1", name]).env("RETRIAL_BIN", binary());
    // The peers and the toolchains are in the user's own cache.
    bench.with(|command| match std::env::var_os("XDG_CACHE_HOME") {
        Some(cache) => _ = command.env("XDG_CACHE_HOME", cache),
        None => _ = command.env_remove("XDG_CACHE_HOME"),
    })
}

fn here(name: &str) -> Finished {
    bench(&Scratch::new(), name).finish_slowly()
}

fn on_the_cluster(name: &str, _turn: Turn) -> Finished {
    let namespace = Namespace::new();
    bench(&namespace, name).env("RETRIAL_TEST_KUBECONFIG", namespace.path("kubeconfig")).finish_slowly()
}

/// The figure that follows `label`.
#[track_caller]
fn figure(bench: &Finished, label: &str) -> f64 {
    let rest = bench.exits(0).stdout.split_once(label).map(|(_, rest)| rest);
    let figure = rest.and_then(|rest| rest.split_whitespace().next()?.trim_end_matches(',').parse().ok());
    figure.unwrap_or_else(|| panic!("a figure should follow {label:?}\n{bench}"))
}

#[track_caller]
fn prints(bench: &Finished, labels: &[&str]) {
    assert!(labels.iter().all(|label| figure(bench, label) > 0.0), "{bench}");
}

#[test]
#[ignore = "needs a cluster"]
fn quota() {
    prints(&on_the_cluster("quota", Turn::shared()), &["with --parallel 4:", "under a quota of 4 pods:", "ratio:"]);
}

#[test]
#[ignore = "needs a cluster"]
fn refusals() {
    let labels = ["retrial with 6 tasks:", "retrial controller with 6 Jobs:", "the Job controller with 6 Jobs:"];
    prints(&on_the_cluster("refusals", Turn::shared()), &labels);
}

#[test]
#[ignore = "needs a cluster"]
fn replacement() {
    prints(&on_the_cluster("replacement", Turn::shared()), &["retrial:", "a bare client:", "the Job controller:"]);
}

#[test]
#[ignore = "needs a cluster"]
fn job() {
    let bench = on_the_cluster("job", Turn::shared());
    prints(&bench, &["none failing, built-in:", "none failing, retrial:", "tenth failing, retrial:"]);
    assert_eq!(bench.stdout.matches("for 55 pods and 5 failures").count(), 2, "{bench}");
}

#[test]
#[ignore = "needs a cluster"]
fn job_limited() {
    prints(&on_the_cluster("job-limited", Turn::shared()), &["none failing: retrial", "tenth failing: retrial"]);
}

#[test]
#[ignore = "needs a cluster"]
fn crowd() {
    prints(&on_the_cluster("crowd", Turn::alone()), &["namespaces and", "resident:"]);
}

/// The other two ways take over a minute even at this size.
#[test]
#[ignore = "needs a cluster"]
fn cost() {
    let (_turn, namespace) = (Turn::alone(), Namespace::new());
    let bench = bench(&namespace, "cost").env("RETRIAL_TEST_KUBECONFIG", namespace.path("kubeconfig"));
    let bench = bench.env("BENCH_WORKLOADS", "nightly").env("BENCH_WAYS", "largest remembering").finish_slowly();
    prints(&bench, &["largest: 2 of 2 succeed in", "remembering: 2 of 2 succeed in"]);
    // The first night takes three doublings, and the second none.
    assert!(bench.stdout.contains(" 0 kills in 2 pods") && bench.stdout.contains(" 3 kills in 5 pods"), "{bench}");
}

#[test]
#[ignore = "needs a cluster, for its kubectl"]
fn explain() {
    prints(&here("explain"), &["retrial explain:", "kubectl version --client:"]);
}

#[test]
#[ignore = "needs the peers"]
fn peers_in_deciding() {
    let peers = ["bare Wasmtime:", "Extism, fresh:", "OPA on loopback:", "Extism, reused:", "CEL:", "to one, retrial:"];
    prints(&here("decisions"), &peers);
}

/// Python and TypeScript take minutes to compile, and differ from Go only in size.
#[test]
#[ignore = "needs the peers"]
fn peers_in_each_language() {
    let scratch = Scratch::new();
    let bench = bench(&scratch, "languages").env("BENCH_LANGUAGES", "c go").finish_slowly();
    prints(&bench, &["c:", "go:", "bare Wasmtime", "fuel in go:"]);
}

#[test]
#[ignore = "needs the peers"]
fn peers_in_running_tasks() {
    prints(&here("local"), &["tasks, retrial:", "xargs:", "parallel:"]);
    prints(&here("scale"), &["run, growth:", "resume, growth:", "report-html, growth:"]);
}

#[test]
#[cfg(target_os = "linux")]
fn tenants() {
    prints(&here("tenants"), &["alone, ratio", "decisions, last to first:", "reloads, last to first:"]);
}

#[test]
fn causes() {
    prints(&here("causes"), &["goroutines:", "near-matches:", "ten times the log:", "grep:"]);
}

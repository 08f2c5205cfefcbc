//! Backoff on a real cluster. Requests are counted at a proxy, so that no figure rests on retrial's word alone.

mod waits;

use std::{thread, time::Duration};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    harness::{Finished, GATE, Namespace, Running, assert_holds},
    proxy::{Exchange, Fault, Kind, Proxy, RETRY_AFTER},
};

const DEFAULTS: &str = "defaults: {image: 'busybox:1.36'}";
const METRICS: [&str; 2] = ["--metrics-addr", "127.0.0.1:0"];

/// The value of one series, which is 0 until it first appears.
fn metric(run: &Running, series: &str) -> f64 {
    let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    run.metrics().lines().find_map(value).unwrap_or_default()
}

fn refused_by_the_server(proxy: &Proxy) -> Vec<Exchange> {
    proxy.seen(Kind::Create).into_iter().filter(|create| create.status == Some(403)).collect()
}

fn tasks_of(run: &Finished, group: &str) -> Vec<Value> {
    run.json()["tasks"].as_array().unwrap().iter().filter(|task| task["group"] == group).cloned().collect()
}

/// Three tasks with `keys` meet a trouble that the metrics call `cause`, until `mend` removes it.
fn enters_and_leaves(namespace: &Namespace, proxy: &Proxy, keys: &str, cause: &str, mend: impl FnOnce()) -> Finished {
    let tasks = format!(
        "{DEFAULTS}
backoff: {{threshold: 2, initialDelay: 500ms, maxDelay: 2s, creationTimeout: 2s}}
tasks:
  - {{name: work, count: 3, script: 'true', {keys}}}
  - name: last
    needs: work
    script: {GATE}"
    );
    let mut run = proxy.run(&tasks).args(METRICS).start();
    run.wait_to_say("BACKOFF: Entering Backoff");
    run.wait_to_say("BACKOFF: Trying one launch");
    let failures = format!("retrial_backoff_startup_failures_total{{cause=\"{cause}\"}}");
    assert!(metric(&run, &failures) >= 3.0);
    assert!(metric(&run, "retrial_backoff_delay_seconds") > 0.0);
    let state = |run: &Running| {
        ["active", "entries_total", "exits_total"].map(|name| metric(run, &format!("retrial_backoff_{name}")))
    };
    assert_eq!(state(&run), [1.0, 1.0, 0.0]);
    assert!(!run.stderr().contains("Leaving Backoff"));

    mend();
    run.wait_to_say("BACKOFF: Leaving Backoff");
    namespace.pod_at_gate(&mut run);
    // Pods from before the cure may fail late, and bring on one more Backoff.
    let [_, entries, exits] = run.wait_for("Normal", |run| Some(state(run)).filter(|[active, ..]| *active == 0.0));
    assert_eq!((exits, metric(&run, "retrial_backoff_delay_seconds")), (entries, 0.0));
    let counted = metric(&run, &failures);
    namespace.open_gate(&mut run);

    let run = run.finish();
    let result = run.exits(0).json();
    let periods = result["backoffs"].as_array().unwrap();
    assert_eq!(periods.len() as f64, entries);
    assert!(periods.iter().all(|period| period["until"].is_string()), "{periods:?}");
    // Each create but the four that led to a success was one start-up failure.
    assert_eq!(counted, (proxy.seen(Kind::Create).len() - 4) as f64);
    namespace.assert_no_pods();
    run
}

/// Each task of `work` has launches like `failed`, as many as it takes, and then one success.
#[track_caller]
fn assert_failed_until_mended(run: &Finished, failed: Value) {
    for task in tasks_of(run, "work") {
        let (last, earlier) = task["launches"].as_array().unwrap().split_last().unwrap();
        assert_holds(last, json!({"outcome": "succeeded"}));
        earlier.iter().for_each(|launch| assert_holds(launch, failed.clone()));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_full_quota_enters_backoff_and_a_free_one_leaves_it() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    namespace.fill_quota();
    let run = enters_and_leaves(&namespace, &proxy, "maxRetries: 0, maxAborts: 0", "quota", || {
        namespace.kubectl(&["delete", "quota/places", "pod/holder"]);
    });

    run.says("WAIT: Task `work[0]` waits: exceeded quota: places");
    assert_eq!(run.json()["refusedCreates"], refused_by_the_server(&proxy).len());
    for task in tasks_of(&run, "work") {
        assert_holds(&task, json!({"launches": [{"attempt": 1, "outcome": "succeeded"}]}));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_failing_init_container_enters_backoff_and_its_cure_leaves_it() {
    let namespace = Namespace::new();
    let init = json!({
        "name": "fetch", "image": "busybox:1.36", "command": ["sh", "-c", "test -n \"$CURED\""],
        "envFrom": [{"configMapRef": {"name": "cure", "optional": true}}],
    });
    let keys = format!("strategy: retry, maxRetries: 100, pod: {{spec: {{initContainers: [{init}]}}}}");
    let run = enters_and_leaves(&namespace, &Proxy::new(&namespace), &keys, "notStarted", || {
        namespace.kubectl(&["create", "configmap", "cure", "--from-literal=CURED=yes"]);
    });
    assert_failed_until_mended(&run, json!({"container": "fetch", "started": false}));
}

#[test]
#[ignore = "needs a cluster"]
fn pods_that_never_appear_enter_backoff_and_one_that_starts_leaves_it() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    proxy.inject(|kind| (kind == Kind::Create).then_some(Fault::Swallowed));
    let run = enters_and_leaves(&namespace, &proxy, "maxAborts: 100", "creationTimeout", || proxy.mend());
    assert_failed_until_mended(&run, json!({"terminationReason": "CreationTimeout", "aborted": true, "attempt": 1}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_full_quota_refuses_200_tasks_at_most_25_times_in_two_minutes() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    namespace.fill_quota();
    let mut run = proxy.run(&format!("{DEFAULTS}\ntasks: [{{name: work, count: 200, script: 'true'}}]")).start();
    run.wait_to_say("exceeded quota");
    thread::sleep(Duration::from_secs(120));
    run.signal(Signal::TERM);

    let run = run.finish();
    let refused = refused_by_the_server(&proxy).len();
    // Six enter Backoff, and it must not then fall silent.
    assert!((10..=25).contains(&refused), "{refused} creates were refused");
    assert_eq!(proxy.seen(Kind::Create).len(), refused);
    assert_eq!(run.exits(143).json()["refusedCreates"], refused);
    assert_holds(&json!(tasks_of(&run, "work")), json!(vec![json!({"status": "cancelled", "launches": []}); 200]));
}

#[test]
#[ignore = "needs a cluster"]
fn retry_after_holds_every_create_and_the_client_repeats_none() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    // The statuses that kube's client would repeat by itself.
    let mut faults = [Fault::Throttled, Fault::Status(503), Fault::Status(504), Fault::Throttled].into_iter();
    proxy.inject(move |kind| if kind == Kind::Create { faults.next() } else { None });
    let tasks = format!("{DEFAULTS}\ntasks: [{{name: work, count: 2, script: 'true'}}]");
    let run = proxy.run(&tasks).args(["--parallel", "1"]).finish();

    assert_holds(&run.exits(0).says("the test's proxy says 429").json(), json!({"refusedCreates": 4, "backoffs": []}));
    let creates = proxy.seen(Kind::Create);
    assert_eq!(creates.len(), 4 + 2);
    assert_ne!(creates[0].pod, creates[1].pod, "the hold should be shown on another task's create");
    for pair in creates.windows(2).filter(|pair| pair[0].fault == Some(Fault::Throttled)) {
        // A lower bound, which no slow machine can break.
        assert!(pair[1].at - pair[0].at >= RETRY_AFTER, "{pair:?}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_of_four_pods_is_refilled_in_backoff() {
    let namespace = Namespace::new();
    namespace.limit_pods(4);
    // Backoff lets no request through in this test, so each new pod is a refill.
    let backoff = "backoff: {initialDelay: 1h, maxDelay: 1h}";
    let tasks = format!("{DEFAULTS}\n{backoff}\ntasks:\n  - name: work\n    count: 9\n    script: {GATE}");
    let mut run = namespace.run(&tasks).start();
    run.wait_to_say("Entering Backoff");
    for left in (1..=9).rev() {
        run.wait_for("a full quota", |_| (namespace.pods().len() == left.min(4)).then_some(()));
        let pod = namespace.pod_at_gate(&mut run);
        namespace.open_gate_of(&pod);
        namespace.wait_until_gone(&mut run, &pod);
    }

    let run = run.finish();
    run.exits(0).never_says("Trying one launch").never_says("Leaving Backoff");
    assert_holds(&json!(tasks_of(&run, "work")), json!(vec![json!({"launches": [{"outcome": "succeeded"}]}); 9]));
}

#[test]
#[ignore = "needs a cluster"]
fn fifty_broken_tasks_listed_first_do_not_starve_200_good_ones() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    let tasks = format!(
        "{DEFAULTS}
tasks:
  - name: broken
    count: 50
    script: 'true'
    strategy: retry
    onExhausted: ignore
    pod: {{spec: {{initContainers: [{{name: fetch, image: 'busybox:1.36', command: ['false']}}]}}}}
  - {{name: good, count: 200, command: ['true']}}"
    );
    // Other tests need room on the node too.
    let mut run = proxy.run(&tasks).args(["--parallel", "20"]).args(METRICS).start();
    run.wait_to_say("Running 250 tasks");
    for done in (10..=200).step_by(10) {
        let reached = |run: &Running| metric(run, "retrial_tasks{state=\"succeeded\"}") >= f64::from(done);
        run.wait_for("more good tasks to succeed", |run| reached(run).then_some(()));
    }
    run.signal(Signal::TERM);

    let run = run.finish();
    assert_holds(&json!(tasks_of(run.exits(143), "good")), json!(vec![json!({"status": "succeeded"}); 200]));
    let is_broken = |create: &Exchange| create.pod.as_ref().unwrap().starts_with("broken");
    let broken: Vec<_> = proxy.seen(Kind::Create).iter().map(is_broken).collect();
    let ahead = broken.iter().rposition(|broken| !broken).unwrap() - 199;
    // Served in the file's order, they would have had all of their 200 launches first.
    assert!(broken[0] && ahead <= 30, "{ahead} launches of broken tasks went ahead of a good one");
    assert!(broken.len() - 200 <= 100, "the broken tasks had {} launches", broken.len() - 200);
    namespace.assert_no_pods();
}

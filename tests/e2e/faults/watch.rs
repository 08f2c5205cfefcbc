//! The run's one watch, whole and broken.

use std::time::Instant;

use serde_json::json;

use super::{gated, let_succeed, pod_of, recorded};
use crate::{
    harness::Namespace,
    proxy::{Fault, Kind, Proxy},
};

#[test]
#[ignore = "needs a cluster"]
fn pods_that_end_or_go_while_the_watch_is_broken_are_accounted_for() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    let mut run = proxy.run(&gated(&["ends", "goes"])).start();
    let [ends, goes] = ["ends", "goes"].map(|task| pod_of(&namespace, &mut run, task));
    run.wait_for("both starts to be recorded", |_| (recorded(&namespace, "started") == 2).then_some(()));

    proxy.inject(|kind| match kind {
        Kind::WatchEvent => Some(Fault::Expired),
        Kind::List | Kind::Watch => Some(Fault::Status(500)),
        _ => None,
    });
    let_succeed(&namespace, &ends);
    namespace.kubectl(&["delete", "pod", &goes]);
    run.wait_to_say("cannot watch the run's pods");
    assert_eq!(recorded(&namespace, "succeeded") + recorded(&namespace, "failed"), 0, "news got past the proxy");
    proxy.mend();
    namespace.open_gate_of(&pod_of(&namespace, &mut run, "goes"));

    let run = run.finish();
    run.exits(0).has_task("ends", json!({"launches": [{"name": ends, "outcome": "succeeded"}]}));
    let vanished = json!({"name": goes, "terminationReason": "Deleted", "aborted": true});
    run.has_task("goes", json!({"launches": [vanished, {"attempt": 1, "outcome": "succeeded"}]}));
    assert_eq!(run.stderr.matches("cannot watch").count(), 1, "{run}");
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_makes_one_watch_and_does_not_poll() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    let began = Instant::now();
    proxy.run("tasks: [{name: work, count: 6, image: 'busybox:1.36', command: [sleep, '10']}]").finish().exits(0);

    // A list at each end of the run, and for each pod a create, its log and a delete.
    let counts = [Kind::List, Kind::Create, Kind::Log, Kind::Delete].map(|kind| proxy.seen(kind).len());
    assert_eq!(counts, [2, 6, 6, 6]);
    // A pod is read only when a timer runs out, as one does if a busy kubelet is slow to set the phase.
    let reads = proxy.seen(Kind::Read).len();
    assert!(reads <= 6, "{reads} reads");
    // The server ends a watch after a minute, and it is then taken up again.
    let watches = proxy.seen(Kind::Watch).len() as u64;
    assert!((1..=1 + began.elapsed().as_secs() / 60).contains(&watches), "{watches} watches");
}

//! What a resume does with the pods that a killed run left.

use rustix::process::Signal;
use serde_json::json;

use super::{gated, journal, let_succeed, pod_of};
use crate::{
    harness::Namespace,
    proxy::{Fault, Kind, Proxy, Witness},
};

#[test]
#[ignore = "needs a cluster"]
fn a_resume_adopts_counts_or_replaces_each_pod() {
    let namespace = Namespace::new();
    let witness = Witness::new(&namespace);
    let names = ["running", "ended", "changed", "dropped"];
    let mut run = namespace.run(&gated(&names)).start();
    let [running, ended, changed, dropped] = names.map(|task| pod_of(&namespace, &mut run, task));
    run.signal(Signal::KILL);
    run.finish();
    let_succeed(&namespace, &ended);

    let mended = format!("{}  - {{name: changed, script: echo mended}}", gated(&["running", "ended"]));
    let mut run = namespace.run(&mended).args(["--resume"]).start();
    run.wait_to_say("Task `ended` succeeded");
    run.wait_to_say("Task `changed` succeeded");
    namespace.wait_until_gone(&mut run, &changed);
    namespace.wait_until_gone(&mut run, &dropped);
    namespace.open_gate_of(&running);

    let run = run.finish();
    run.exits(0);
    for (task, pod) in [("running", &running), ("ended", &ended)] {
        run.has_task(task, json!({"launches": [{"name": pod, "outcome": "succeeded"}]}));
        assert_eq!(namespace.log(&run.launches(task)[0]), "ready\n");
    }
    let launches = json!([{"name": changed, "outcome": "cancelled"}, {"attempt": 1, "outcome": "succeeded"}]);
    let replacement = &run.has_task("changed", json!({"launches": launches})).launches("changed")[1];
    assert_eq!(namespace.log(replacement), "mended\n");
    witness.assert_saw_once([running, ended, changed, dropped, replacement["name"].as_str().unwrap().to_owned()]);
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn a_replaced_pod_is_reported_though_its_create_was_never_answered() {
    let namespace = Namespace::new();
    let proxy = Proxy::new(&namespace);
    proxy.inject(|kind| (kind == Kind::Create).then_some(Fault::HeldReply));
    let mut run = proxy.run(&gated(&["work"])).start();
    let pod = run.wait_for("the pod", |_| Some(namespace.pods().first()?["metadata"]["name"].clone()));
    run.signal(Signal::KILL);
    run.finish();
    assert_eq!(journal(&namespace).last().unwrap()["type"], "launched");

    proxy.mend();
    let run = proxy.run("tasks: [{name: work, image: busybox:1.36, script: echo mended}]").args(["--resume"]).finish();
    let launches = json!([{"name": pod, "outcome": "cancelled"}, {"attempt": 1, "outcome": "succeeded"}]);
    run.exits(0).has_task("work", json!({"launches": launches}));
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn a_resume_in_another_namespace_is_refused_and_loses_nothing() {
    let namespace = Namespace::new();
    let tasks = gated(&["work"]);
    let mut run = namespace.run(&tasks).start();
    let pod = namespace.pod_at_gate(&mut run);
    run.signal(Signal::KILL);
    run.finish();

    let other = format!("{}-other", namespace.name);
    namespace.kubectl(&["create", "namespace", &other]);
    let journal = namespace.read("state/journal.jsonl");
    let refused = namespace.run(&tasks).args(["--resume", "--namespace", &other]).finish();
    let strays = namespace.kubectl(&["get", "pods", "--namespace", &other, "--output=name"]);
    namespace.kubectl(&["delete", "namespace", &other, "--wait=false"]);
    refused.exits(2).says(&format!("--namespace {}", namespace.name));
    assert_eq!((strays.as_str(), namespace.read("state/journal.jsonl")), ("", journal));

    namespace.open_gate_of(&pod);
    let run = namespace.run(&tasks).args(["--resume"]).finish();
    run.exits(0).has_task("work", json!({"launches": [{"name": pod, "outcome": "succeeded"}]}));
}

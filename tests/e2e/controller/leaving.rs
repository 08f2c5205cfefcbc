//! What an operator needs before removing the controller: what depends on it, and its audit log.

use std::{fs, io::Write};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixture::{ACCOUNT, Install, Job};
use crate::{
    harness::{GATE, Scratch, assert_holds, wait_until},
    proxy::{Fault, Proxy},
};

#[test]
#[ignore = "needs a cluster"]
fn each_kind_of_dependent_is_listed_and_waited_for() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let dependents = |flags: &[&str]| install.retrial(&["controller", "dependents"]).args(flags);
    assert_eq!(dependents(&["--json"]).finish().exits(0).says("Nothing in the namespace").json(), json!([]));

    install.submit([
        Job::new("done", "true"),
        Job::new("long", GATE),
        Job::new("paused", "true").spec(json!({"suspend": true})),
        Job::new("built-in", GATE).spec(json!({"managedBy": null})),
    ]);
    for (name, manager) in [("named", json!("retrial.dev/controller")), ("unedited", Value::Null)] {
        install.create_cron_job(name, Job::new(name, "true").spec(json!({"managedBy": manager})));
    }
    install.kubectl(&["label", "namespace", &install.name, "retrial.dev/managed=true"]);
    install.ends("done", "Complete");
    ["long", "built-in"].iter().for_each(|job| install.runs(job, 1));
    let pod = install.pods_of("long")[0]["metadata"]["name"].as_str().unwrap().to_owned();

    let expected = [
        ("namespace", &*install.name, "labelled"),
        ("cronjob", "named", "template"),
        ("job", "long", "unfinished"),
        ("job", "paused", "suspended"),
        ("pod", &pod, "finalizer"),
    ]
    .map(|(kind, name, reason)| json!({"namespace": install.name, "kind": kind, "name": name, "reason": reason}));
    assert_eq!(dependents(&["--json"]).finish().exits(1).json(), json!(expected));
    let mut everywhere = dependents(&["--json", "-A"]).finish().exits(1).json();
    everywhere.as_array_mut().unwrap().retain(|it| it["namespace"] == install.name);
    assert_eq!(everywhere, json!(expected));

    // What it cannot see must never pass for nothing.
    dependents(&[]).env("KUBECONFIG", install.path(ACCOUNT)).finish().exits(2).says("forbidden").says("`view`");
    dependents(&["-n", "retrial-test-absent"]).finish().exits(2).says("no namespace `retrial-test-absent`");
    dependents(&["-n", ""]).finish().exits(2).says("a namespace's name");

    let proxy = Proxy::new(&install);
    let mut waiting = dependents(&["--wait"]).env("KUBECONFIG", install.path("proxied")).start();
    waiting.wait_to_say("Waiting for 1 namespace, 1 cronjob, 2 jobs, 1 pod");
    proxy.inject(|_| Some(Fault::Status(503)));
    waiting.wait_to_say("Still waiting, but");
    proxy.mend();
    install.kubectl(&["label", "namespace", &install.name, "retrial.dev/managed-"]);
    install.kubectl(&["delete", "cronjob/named", "job/paused"]);
    waiting.wait_to_say("Waiting for 1 job, 1 pod");
    install.open_gate_of(&pod);
    assert_eq!(waiting.finish().exits(0).says("job/paused").says("resume it").stdout, "");
    assert_holds(&install.job("long")["status"], json!({"succeeded": 1}));
}

#[test]
#[ignore = "needs a cluster"]
fn the_audit_logs_of_two_leaders_are_printed_as_one_file() {
    let install = Install::namespaced();
    for job in ["first", "second"] {
        let controller = install.controller(&["--audit-dir", "audit", "--default-retry-delay", "0s"]);
        install.submit([Job::new(job, "! first")]);
        install.ends(job, "Complete");
        wait_until("the decision to be counted", || controller.metric("retrial_decisions_total", &[]) == 1.0);
        controller.stop(Signal::TERM).exits(0);
    }
    let files: Vec<_> = fs::read_dir(install.path("audit")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 2);
    fs::File::options().append(true).open(&files[0]).unwrap().write_all(b"damaged\n{\"at\":\"torn").unwrap();

    let printed = install.retrial(&["controller", "audit", "audit"]).finish();
    let lines =
        printed.exits(0).says("Line 3 of").stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let failed = |job| json!({"type": "failed", "namespace": install.name, "case": {"group": job}});
    assert_holds(&lines.collect(), json!([{"type": "began"}, failed("first"), failed("second")]));
    install.write("all.jsonl", &printed.stdout);
    assert_eq!(install.retrial(&["report", "all.jsonl", "--json"]).finish().exits(0).json()["failures"], 2);
    let replay = |source| install.retrial(&["replay", source, "--strategy", "terminate", "--json"]).finish();
    assert_eq!(replay("all.jsonl").exits(0).never_says("damaged").stdout, replay("audit").exits(0).stdout);
}

#[test]
fn a_standbys_audit_log_is_empty_and_valid() {
    let scratch = Scratch::new();
    scratch.retrial(&["controller", "audit", "audit"]).finish().exits(2).says("kubectl exec");
    fs::create_dir(scratch.path("audit")).unwrap();
    let printed = scratch.retrial(&["controller", "audit", "audit"]).finish();
    scratch.write("all.jsonl", &printed.exits(0).says("no entries").stdout);
    assert_eq!(scratch.retrial(&["report", "all.jsonl", "--json"]).finish().exits(0).json()["failures"], 0);
}

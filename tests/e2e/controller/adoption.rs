//! Which Jobs the admission policy hands over, and how `controller manifests` finds the policy's version.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::{Value, json};

use super::fixture::{Install, Job};
use crate::harness::{Finished, Namespace, Scratch, wait_until};

const OURS: &str = "retrial.dev/controller";

fn plain() -> Job {
    Job::new("trial", "true").spec(json!({"managedBy": null}))
}

/// The `managedBy` that the Job would get. The create must pass.
#[track_caller]
fn manager(namespace: &Namespace, job: Job) -> Value {
    let create = namespace.try_kubectl(&["create", "--dry-run=server", "--output=json", "--filename=-"]);
    create.finish_with_input(job.manifest().to_string()).exits(0).json()["spec"]["managedBy"].take()
}

fn label(namespace: &Namespace, value: &str) {
    namespace.kubectl(&["label", "--overwrite", "namespace", &namespace.name, &format!("retrial.dev/managed={value}")]);
}

fn labelled() -> Install {
    let install = Install::namespaced();
    label(&install, "true");
    wait_until("the policy to take effect", || manager(&install, plain()) == OURS);
    install
}

fn with_rules() -> Job {
    let rules = json!([
        {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "NotIn", "values": [1]}},
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
    ]);
    let success = json!({"rules": [{"succeededCount": 1, "succeededIndexes": "0"}]});
    plain().indexed(2).spec(json!({"podFailurePolicy": {"rules": rules}, "successPolicy": success}))
}

#[test]
#[ignore = "needs a cluster"]
fn a_label_hands_over_only_the_jobs_that_may_be() {
    let install = labelled();
    let annotated = |value| plain().merged("/metadata", json!({"annotations": {"retrial.dev/managed": value}}));
    let per_index = |limit| plain().indexed(2).spec(json!({"backoffLimitPerIndex": limit}));
    let queued = plain().merged("/metadata", json!({"labels": {"kueue.x-k8s.io/queue-name": "a"}}));
    let named = |name| plain().spec(json!({"managedBy": name}));
    let common = json!({"backoffLimit": 1, "activeDeadlineSeconds": 9, "ttlSecondsAfterFinished": 0, "suspend": true});
    for (what, job, expected) in [
        ("common fields", plain().spec(common), Some(OURS)),
        ("rules", with_rules(), Some(OURS)),
        ("OnFailure", plain().pod(json!({"restartPolicy": "OnFailure"})), Some(OURS)),
        ("another annotation", plain().strategy("patient"), Some(OURS)),
        ("an opt-in", annotated("true"), Some(OURS)),
        ("retries for each index", per_index(1), Some(OURS)),
        ("an opt-out", annotated("false"), None),
        ("an opt-out in other words", annotated("No"), None),
        ("one pod", plain().spec(json!({"backoffLimit": 0})), None),
        ("one pod for each index", per_index(0), None),
        ("Kueue's", queued, None),
        ("another's", named("example.com/other"), Some("example.com/other")),
        ("the built-in's", named("kubernetes.io/job-controller"), Some("kubernetes.io/job-controller")),
    ] {
        assert_eq!(manager(&install, job).as_str(), expected, "{what}");
    }

    let unserved = Namespace::beside(&install);
    label(&unserved, "true");
    label(&install, "false");
    wait_until("the label to stop working", || manager(&install, plain()).is_null());
    assert_eq!(manager(&unserved, plain()), Value::Null, "no controller serves this namespace");
}

/// This cluster has no field that retrial lacks, so the test takes known ones out of the policy.
#[test]
#[ignore = "needs a cluster"]
fn a_policy_that_does_not_know_a_field_or_that_breaks_leaves_the_job_alone() {
    let install = labelled();
    let name = format!("mutatingadmissionpolicy/retrial-controller-{}", install.name);
    let mut policy = install.find(&name).unwrap();
    policy["metadata"] = json!({"name": policy["metadata"]["name"]});
    for (known, changed) in [
        ("'podFailurePolicy', ", ""),
        (", 'Indexed'", ""),
        ("'FailJob', ", ""),
        ("'containerName', ", ""),
        ("'succeededCount', ", ""),
        ("'/spec/managedBy'", "'/spec/absent/managedBy'"),
    ] {
        assert!(policy.to_string().contains(known), "{known}");
        install.apply_object(serde_json::from_str(&policy.to_string().replace(known, changed)).unwrap());
        wait_until(&format!("the Job to be left alone without {known}"), || manager(&install, with_rules()).is_null());
        install.apply_object(policy.clone());
        wait_until("the Job to be handed over again", || manager(&install, with_rules()) == OURS);
    }
}

/// Points the folder's kubeconfig at a new port, on which nobody answers yet.
fn listener(scratch: &Scratch) -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    scratch.write("kubeconfig", config.to_string());
    listener
}

/// A cluster that serves webhooks in `v1`, and admission policies in these versions.
fn cluster_that_serves(versions: &'static [&str]) -> Scratch {
    let scratch = Scratch::new();
    let listener = listener(&scratch);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let asks_for = |version: &&str| head[0].contains(&format!("/admissionregistration.k8s.io/{version} "));
            let name = if versions.iter().any(asks_for) { "mutatingadmissionpolicies" } else { "webhooks" };
            let status = if versions.iter().chain(&["v1"]).any(asks_for) { "200 OK" } else { "404 Not Found" };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{}", json!({"resources": [{"name": name}]}))
                .ok();
        }
    });
    scratch
}

/// The run, and the version of the policy and its binding. The Deployment must be printed in any case.
#[track_caller]
fn manifests(scratch: &Scratch, flags: &[&str]) -> (Finished, Option<String>) {
    let run = scratch.retrial(&["controller", "manifests"]).args(flags).finish();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&run.exits(0).stdout).unwrap();
    assert_eq!(objects.last().unwrap()["kind"], "Deployment");
    let versions =
        objects.iter().filter_map(|it| it["apiVersion"].as_str()?.strip_prefix("admissionregistration.k8s.io/"));
    let version = match versions.collect::<Vec<_>>()[..] {
        [] => None,
        [binding, policy] if binding == policy => Some(policy.to_owned()),
        _ => panic!("there should be one policy and its binding\n{run}"),
    };
    (run, version)
}

#[test]
fn the_policy_is_printed_in_the_best_version_that_the_cluster_serves() {
    for versions in [&["v1", "v1beta1"][..], &["v1beta1", "v1alpha1"], &["v1alpha1"]] {
        let (run, version) = manifests(&cluster_that_serves(versions), &[]);
        assert_eq!((version.as_deref(), &*run.stderr), (Some(versions[0]), ""));
    }
    let (run, version) = manifests(&cluster_that_serves(&[]), &[]);
    run.says("does not serve MutatingAdmissionPolicy").says("managedBy: retrial.dev/controller");
    assert_eq!(version, None);
}

#[test]
fn the_manifests_are_printed_with_no_cluster_and_with_a_silent_one() {
    let scratch = Scratch::new();
    for (named, expected) in [("v1", Some("v1")), ("none", None)] {
        let (run, version) = manifests(&scratch, &["--admission-policy", named]);
        assert_eq!((version.as_deref(), &*run.stderr), (expected, ""));
    }
    let (run, version) = manifests(&scratch, &[]);
    run.says("--admission-policy v1").says("no current context");
    assert_eq!(version, None);
    scratch.retrial(&["controller", "manifests", "--context", "typo"]).finish().exits(2).says("no context `typo`");

    let _silent = listener(&scratch);
    let (run, version) = manifests(&scratch, &[]);
    run.says("--admission-policy v1").says("nothing came within");
    assert_eq!(version, None);
}

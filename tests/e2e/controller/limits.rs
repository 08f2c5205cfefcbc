//! What the operator allows, which no tenant can raise.

use serde_json::{Map, Value, json};

use super::fixture::{Install, Job, memory_of};
use crate::harness::{assert_holds, repository};

#[test]
#[ignore = "needs a cluster"]
fn ceilings_and_allowed_changes_bind_every_strategy() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--resource-limit", "memory=180Mi", "--allow-change", "memory"]);
    let probe = install.config_map("probe", &repository("host/sandbox/tests/sandbox/probe.wasm"));
    let adaptive = json!({"shipped": "adaptive"});
    install.ready_strategy("greedy", json!({"source": probe, "resourceLimits": {"memory": "64Gi"}}));
    install.ready_strategy("modest", json!({"source": adaptive, "resourceLimits": {"memory": "170Mi"}}));
    install.submit([
        Job::hungry("by-default"),
        Job::hungry("modest").strategy("modest"),
        // For this name the probe asks for every kind of change, and 5Gi.
        Job::hungry("change").strategy("greedy"),
    ]);

    for (job, memory) in [("by-default", "180Mi"), ("modest", "170Mi"), ("change", "180Mi")] {
        install.ends(job, "Complete");
        assert_eq!(memory_of(&install.pods_of(job)), ["100Mi", memory], "{job}");
    }
    let pods = install.pods_of("change");
    let (before, after) = (&pods[0]["spec"], &pods[1]["spec"]);
    for field in ["nodeSelector", "tolerations", "affinity", "activeDeadlineSeconds"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    let memory = json!({"memory": "180Mi"});
    assert_eq!(after["containers"][0]["resources"], json!({"limits": memory, "requests": memory}));
    assert!(!after["containers"][0]["env"].to_string().contains("MODE"), "{after:#}");
}

#[test]
#[ignore = "needs a cluster"]
fn forged_annotations_gain_a_tenant_nothing() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--resource-limit", "memory=200Mi"]);
    install.ready_strategy("never", json!({"source": {"action": "terminate"}}));
    install.submit([Job::hungry("honest")]);
    install.ends("honest", "Complete");

    // All that the controller wrote on a failed pod and its replacement, with `forge` applied to each value.
    let pods = install.pods_of("honest");
    let copied = |forge: &dyn Fn(&str) -> String| -> Map<String, Value> {
        let all = pods.iter().flat_map(|pod| pod["metadata"]["annotations"].as_object().unwrap());
        let ours = all.filter(|(key, _)| key.starts_with("retrial.dev/"));
        ours.map(|(key, value)| (key.clone(), json!(forge(value.as_str().unwrap())))).collect()
    };
    let inflated = copied(&|value| value.replace(&(200 << 20).to_string(), &(900 << 20).to_string()));
    assert_ne!(inflated, copied(&str::to_owned), "the annotations should hold the memory");
    let garbled = copied(&|value| format!("{{\"\u{1b}[2J{value}"));

    let in_template = |name, annotations| {
        Job::hungry(name).strategy("never").merged("/spec/template/metadata", json!({"annotations": annotations}))
    };
    let waits = |name| {
        Job::new(name, "if first; then until test -e go; do sleep 0.2; done; exit 1; fi")
            .container(json!({"resources": {"limits": {"memory": "100Mi"}}}))
            .strategy("always")
    };
    install.ready_strategy("always", json!({"source": {"action": "retry"}}));
    install.submit([
        in_template("inflated-template", &inflated),
        in_template("garbled-template", &garbled),
        waits("inflated-pod"),
        waits("garbled-pod"),
        Job::new("other-namespace", "true").strategy("../kube-system/default"),
    ]);

    for (job, annotations) in [("inflated-pod", &inflated), ("garbled-pod", &garbled)] {
        install.runs(job, 1);
        let pod = install.pods_of(job)[0]["metadata"]["name"].as_str().unwrap().to_owned();
        let patch = json!({"metadata": {"annotations": annotations}}).to_string();
        install.kubectl(&["patch", "pod", &pod, "--patch", &patch]);
        install.try_kubectl(&["exec", &pod, "--", "touch", "go"]).finish();
    }
    for job in ["inflated-pod", "garbled-pod"] {
        assert_eq!(install.ends(job, "Complete")["succeeded"], 1);
        let pods = install.pods_of(job);
        assert!(memory_of(&pods).iter().all(|it| ["100Mi", "200Mi"].contains(it)), "{job}: {:?}", memory_of(&pods));
    }
    for job in ["inflated-template", "garbled-template"] {
        assert_holds(&install.ends(job, "Failed"), json!({"succeeded": null, "failed": 1}));
        assert_eq!(memory_of(&install.pods_of(job)), ["100Mi"], "{job}");
    }
    install.tells("other-namespace", "WaitingForStrategy", "");
    install.wait_for_no_finalizers();
}

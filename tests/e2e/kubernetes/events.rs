//! What only a pod's Events tell.

use serde_json::{Value, json};

use super::task;
use crate::{
    harness::{FILLS_ITS_DISK, GATE, Namespace, SimulatedNode, wait_for, wait_until},
    proxy::{Fault, Kind, Proxy},
};

/// Plays the kubelet for the one pod of a simulated node.
struct Kubelet<'a> {
    namespace: &'a Namespace,
    pod: Value,
}

impl<'a> Kubelet<'a> {
    fn of(namespace: &'a Namespace) -> Self {
        Self { namespace, pod: wait_for("the pod", || namespace.pods().pop())["metadata"].take() }
    }

    fn tell(&self, kind: &str, reason: &str, message: &str) {
        let Self { namespace, pod } = self;
        let about = json!({"kind": "Pod", "namespace": namespace.name, "name": pod["name"], "uid": pod["uid"]});
        namespace.create_object(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": reason.to_lowercase()}, "involvedObject": about,
            "type": kind, "reason": reason, "message": message,
        }));
    }

    fn succeed(&self) {
        let (name, patch) = (self.pod["name"].as_str().unwrap(), r#"{"status": {"phase": "Succeeded"}}"#);
        self.namespace.kubectl(&["patch", "pod", name, "--subresource=status", "--patch", patch]);
    }
}

fn wait_for_a_read(proxy: &Proxy) {
    let before = proxy.seen(Kind::Events).len();
    wait_until("the Events to be read", || proxy.seen(Kind::Events)[before..].iter().any(|it| it.status == Some(200)));
}

/// The pod's volume is missing. Then it pulls its image, which no request for Events shows until a grace of 8 s
/// is over. In the end it succeeds.
pub(crate) fn recover_while_events_fail(namespace: &Namespace, proxy: &Proxy) {
    let kubelet = Kubelet::of(namespace);
    kubelet.tell("Warning", "FailedMount", "MountVolume.SetUp failed for volume \"v\" : secret \"late\" not found");
    wait_for_a_read(proxy);
    proxy.inject(|kind| (kind == Kind::Events).then_some(Fault::Status(500)));
    kubelet.tell("Normal", "Pulling", "Pulling image");
    wait_until("two requests for Events to fail", || proxy.fired(Kind::Events, Fault::Status(500)) >= 2);
    kubelet.succeed();
}

/// The pod succeeds. A request for its Events fails, and the next does not yet show that it was evicted.
pub(crate) fn tell_of_an_eviction_late(namespace: &Namespace, proxy: &Proxy) {
    let (kubelet, mut faults) = (Kubelet::of(namespace), [Fault::Status(500)].into_iter());
    kubelet.succeed();
    proxy.inject(move |kind| (kind == Kind::Events).then(|| faults.next()).flatten());
    wait_for_a_read(proxy);
    kubelet.tell(
        "Warning",
        "Evicted",
        "Pod ephemeral local storage usage exceeds the total limit of containers 10Mi. ",
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_success_waits_for_a_kubelet_that_is_behind_with_its_events() {
    let namespace = Namespace::new();
    let (proxy, node) = (Proxy::new(&namespace), SimulatedNode::new(&namespace, 1024));
    let run =
        proxy.run(&task(&["script: 'true'", "disk: 10Mi", &format!("pod: {{spec: {}}}", node.placement())])).start();
    tell_of_an_eviction_late(&namespace, &proxy);
    run.finish().exits(1).has_task("work", json!({"launches": [{"terminationReason": "DiskLimitExceeded"}]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_has_recovered_is_not_failed_because_its_events_cannot_be_read() {
    let namespace = Namespace::new();
    let (proxy, node) = (Proxy::new(&namespace), SimulatedNode::new(&namespace, 1024));
    let tasks = task(&["script: 'true'", "grace: 8s", &format!("pod: {{spec: {}}}", node.placement())]);
    let run = proxy.run(&tasks).start();
    recover_while_events_fail(&namespace, &proxy);
    run.finish().exits(0).has_task("work", json!({"launches": [{"outcome": "succeeded"}]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_task_that_passes_its_disk_limit_and_exits_with_0_has_failed() {
    let namespace = Namespace::new();
    let tasks =
        task(&[&format!("script: {FILLS_ITS_DISK}"), "disk: 10Mi"]) + "  - {name: next, script: 'true', needs: [work]}";
    // Now and then the kubelet removes the container before it has read the exit status.
    let failed = json!({"class": "application", "terminationReason": "DiskLimitExceeded"});
    let run = namespace.run(&tasks).finish();
    run.exits(1).has_task("work", json!({"launches": [failed]})).has_task("next", json!({"launches": []}));
}

#[test]
#[ignore = "needs a cluster"]
fn only_a_pod_with_a_disk_limit_has_its_success_checked() {
    let requests_after_the_start = |keys: &[&str]| {
        let namespace = Namespace::new();
        let proxy = Proxy::new(&namespace);
        let mut run = proxy.run(&task(&[&[format!("script: {GATE}").as_str()], keys].concat())).start();
        let pod = namespace.pod_at_gate(&mut run);
        let before = proxy.seen(Kind::Events).len();
        namespace.open_gate_of(&pod);
        run.finish().exits(0);
        proxy.seen(Kind::Events).len() - before
    };
    assert_eq!(requests_after_the_start(&[]), 0);
    assert_ne!(requests_after_the_start(&["disk: 1Gi"]), 0);
}

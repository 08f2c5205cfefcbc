//! Holds a task until the test lets it go, so that no test depends on how long something takes.

use super::{Running, Scratch};

/// A line of shell that prints `ready` and waits for [`Scratch::open_gate`]. It is a plain scalar in block YAML.
///
/// It gives up after five minutes, so a test that fails leaves nothing running for long.
pub(crate) const GATE: &str =
    "echo ready; n=0; until test -e gate; do test $((n += 1)) -lt 1500 || exit 99; sleep 0.2; done";

impl Scratch {
    /// Waits for a running pod of `run` whose task is at the gate, and gives its name.
    #[track_caller]
    pub(crate) fn pod_at_gate(&self, run: &mut Running) -> String {
        let running = ["get", "pods", "--selector=retrial.dev/run", "--field-selector=status.phase=Running", "-o=name"];
        let is_ready = |pod: &&str| self.is_at_gate(pod);
        run.wait_for("a pod at the gate", |_| {
            self.kubectl(&running).lines().find(is_ready).map(|pod| pod.trim_start_matches("pod/").to_owned())
        })
    }

    /// Lets a pod of `run` go on once it is at the gate, or locally every task from now on.
    #[track_caller]
    pub(crate) fn open_gate(&self, run: &mut Running) {
        if self.is_local() {
            self.write("gate", "");
        } else {
            self.open_gate_of(&self.pod_at_gate(run));
        }
    }

    /// Whether this pod's task has come to the gate.
    pub(crate) fn is_at_gate(&self, pod: &str) -> bool {
        self.try_kubectl(&["logs", pod]).finish().stdout.lines().any(|line| line == "ready")
    }

    /// Lets this pod, which is at the gate, go on.
    pub(crate) fn open_gate_of(&self, pod: &str) {
        // The container may end before `touch` has been seen to, so its status says nothing.
        self.try_kubectl(&["exec", pod, "--container=main", "--", "touch", "gate"]).finish();
    }
}

//! What bounds the size of a namespace's pods: LimitRanges, quotas and the node.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Namespace, wait_for, wait_until};

/// Writes 15Mi. On its first attempt it then waits to be evicted, and exits with 0 when it is.
pub(crate) const FILLS_ITS_DISK: &str = "trap 'exit 0' TERM; dd if=/dev/zero of=data bs=1M count=15; if test $RETRIAL_ATTEMPT = 1; then sleep 900 & wait; fi";

impl Namespace {
    /// Sets these bounds for containers, and waits until they hold.
    #[track_caller]
    pub(crate) fn limit_range(&self, mut bounds: Value) {
        bounds["type"] = json!("Container");
        let (metadata, spec) = (json!({"name": "bounds"}), json!({"limits": [bounds]}));
        self.create_object(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec}));
        let trial = ["run", "trial", "--image=busybox:1.36", "--dry-run=server", "--output=json"];
        wait_until("the LimitRange to take effect", || self.kubectl(&trial).contains("LimitRanger"));
    }

    /// Sets the quota `places`, as in `pods=2`, and waits until it has counted what there is.
    #[track_caller]
    pub(crate) fn set_quota(&self, hard: &str) {
        self.kubectl(&["create", "quota", "places", &format!("--hard={hard}")]);
        wait_until("the quota to count", || self.find("quota/places").unwrap()["status"]["used"].is_object());
    }

    /// So many tenths of the memory of the node that runs the tests' pods.
    pub(crate) fn share_of_the_node(&self, tenths: u64) -> String {
        let nodes = self.list(&["nodes", "--selector=!simulated"]);
        let kibibytes = nodes[0]["status"]["allocatable"]["memory"].as_str().unwrap().trim_end_matches("Ki");
        // An odd tenth, so that no share is a whole number of Gi and written otherwise.
        format!("{}Mi", (((kibibytes.parse::<u64>().unwrap() >> 10) / 10) | 1) * tenths)
    }

    /// Waits until the scheduler says `words` of a pod with this label, and dates that back. The wait is simulated.
    #[track_caller]
    pub(crate) fn pass_time_without_a_node(&self, selector: &str, words: &str, minutes: i64) {
        let is_told = |pod: &Value| {
            let message = pod["status"]["conditions"][0]["message"].as_str().unwrap_or_default();
            // Other tests may keep the node busy for a while, also from a pod that has not grown.
            pod["metadata"]["annotations"]["retrial.dev/attempt"] != "1"
                && message.contains(words)
                && (words.contains("victims") || !message.contains("victims"))
        };
        let pod =
            wait_for("a pod with no node", || self.list(&["pods", "--selector", selector]).into_iter().find(is_told));
        let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_mins(minutes));
        let patch = json!({"status": {"conditions": [{"type": "PodScheduled", "lastTransitionTime": since}]}});
        let name = pod["metadata"]["name"].as_str().unwrap();
        self.kubectl(&["patch", "pod", name, "--subresource=status", "--patch", &patch.to_string()]);
    }
}

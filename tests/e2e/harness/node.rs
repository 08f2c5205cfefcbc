//! A node with no kubelet, for the pods of one namespace. The real scheduler binds them, and the test writes their status.

use serde_json::{Value, json};

use super::Namespace;

pub(crate) struct SimulatedNode<'a>(&'a Namespace);

impl<'a> SimulatedNode<'a> {
    /// It has the namespace's name, and so many Mi of memory.
    pub(crate) fn new(namespace: &'a Namespace, memory: u64) -> Self {
        let name = &namespace.name;
        let room = json!({"cpu": "64", "memory": format!("{memory}Mi"), "ephemeral-storage": "1Ti", "pods": "500"});
        namespace.create_object(json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"simulated": name}},
            "spec": {"taints": [{"key": "simulated", "effect": "NoSchedule"}]},
            "status": {"capacity": room, "allocatable": room},
        }));
        Self(namespace)
    }

    /// The fields that put a pod here. It tolerates every taint, since the node sends no heartbeat.
    pub(crate) fn placement(&self) -> Value {
        json!({"nodeSelector": {"simulated": self.0.name}, "tolerations": [{"operator": "Exists"}]})
    }
}

impl Drop for SimulatedNode<'_> {
    fn drop(&mut self) {
        // No kubelet will confirm a deletion.
        let now = ["delete", "jobs,pods", "--all", "--force", "--grace-period=0", "--wait=false"];
        self.0.try_kubectl(&now).finish();
        self.0.try_kubectl(&["delete", "node", &self.0.name]).finish();
    }
}

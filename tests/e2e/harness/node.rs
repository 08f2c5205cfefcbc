//! Nodes with no kubelet, for the pods of one namespace. The real scheduler binds them, and the test writes their status.

use serde_json::{Value, json};

use super::Namespace;

pub(crate) struct SimulatedNode<'a>(&'a Namespace);

impl<'a> SimulatedNode<'a> {
    /// It has the namespace's name, and so many Mi of memory.
    pub(crate) fn new(namespace: &'a Namespace, memory: u64) -> Self {
        Self::several(namespace, 1, memory)
    }

    /// So many that are alike. The first has the namespace's name.
    pub(crate) fn several(namespace: &'a Namespace, count: usize, memory: u64) -> Self {
        let first = &namespace.name;
        let room = json!({"cpu": "64", "memory": format!("{memory}Mi"), "ephemeral-storage": "1Ti", "pods": "500"});
        let node = |number| {
            let name = if number == 1 { first.clone() } else { format!("{first}-{number}") };
            json!({
                "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"simulated": first}},
                "spec": {"taints": [{"key": "simulated", "effect": "NoSchedule"}]},
                "status": {"capacity": room, "allocatable": room},
            })
        };
        let nodes: Vec<_> = (1..=count).map(node).collect();
        namespace.create_object(json!({"apiVersion": "v1", "kind": "List", "items": nodes}));
        Self(namespace)
    }

    /// The fields that put a pod here. It tolerates every taint, since the node sends no heartbeat.
    pub(crate) fn placement(&self) -> Value {
        json!({"nodeSelector": {"simulated": self.0.name}, "tolerations": [{"operator": "Exists"}]})
    }
}

impl Drop for SimulatedNode<'_> {
    fn drop(&mut self) {
        let name = &self.0.name;
        for all in [
            format!("/apis/batch/v1/namespaces/{name}/jobs?propagationPolicy=Background"),
            // No kubelet will confirm a deletion.
            format!("/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0"),
            format!("/api/v1/nodes?labelSelector=simulated%3D{name}"),
        ] {
            self.0.try_kubectl(&["delete", "--raw", &all]).finish();
        }
    }
}

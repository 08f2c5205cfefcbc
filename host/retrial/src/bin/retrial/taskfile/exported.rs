//! Takes out of a pod what a cluster put there, so that `kubectl get -o yaml` can be run again.

use serde_json::Value;

use crate::document::Node;

/// Metadata that belongs to one object, and never to its copy.
#[rustfmt::skip]
const IDENTITY: &[&str] = &[
    "name", "generateName", "namespace", "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp",
    "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields",
];

/// How the labels, annotations and finalizers begin that controllers, kubectl and network plugins add.
#[rustfmt::skip]
const ADDED: &[&str] = &[
    "controller-uid", "job-name", "batch.kubernetes.io/", "pod-template-hash", "controller-revision-hash",
    "kubectl.kubernetes.io/last-applied-configuration", "cni.projectcalico.org/containerID",
    "cni.projectcalico.org/podIP", "k8s.v1.cni.cncf.io/network-status", "k8s.ovn.org/", "retrial.dev/",
];

/// What the scheduler, admission and `kubectl debug` write, and a new pod may not have or must have afresh.
const PLACEMENT: &[&str] = &["nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers"];

pub(super) const TOKEN_VOLUME: &str = "kube-api-access-";

/// Whether the object has been in a cluster.
pub(super) fn is_exported(object: &Node) -> bool {
    let has_status = object.get("status").and_then(Node::as_map).is_some_and(|status| !status.is_empty());
    has_status || ["uid", "resourceVersion"].iter().any(|key| object.at(&["metadata", key]).is_some())
}

/// A template's spec is kept whole: a cluster adds only labels to a template, so a `nodeName` there is the user's.
pub(super) fn restore(pod: &mut Value, is_exported: bool, is_template: bool) {
    let metadata = &mut pod["metadata"];
    remove(metadata, |key| IDENTITY.contains(&key));
    if !is_exported {
        return;
    }
    let is_added = |key: &str| ADDED.iter().any(|start| key.starts_with(start));
    for part in ["labels", "annotations"] {
        metadata.get_mut(part).into_iter().for_each(|map| remove(map, is_added));
    }
    drop_items(metadata, "finalizers", |finalizer| finalizer.as_str().is_some_and(is_added));
    remove(metadata, |key| key == "ownerReferences");
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    if is_template {
        return;
    }
    let spec = &mut pod["spec"];
    remove(spec, |key| PLACEMENT.contains(&key));
    let is_token = |volume: &Value| volume["name"].as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME));
    drop_items(spec, "volumes", is_token);
    for list in ["containers", "initContainers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|container| drop_items(container, "volumeMounts", is_token));
    }
}

fn remove(map: &mut Value, is_unwanted: impl Fn(&str) -> bool) {
    if let Some(map) = map.as_object_mut() {
        map.retain(|key, _| !is_unwanted(key));
    }
}

/// Drops the list too, if nothing is left in it.
fn drop_items(parent: &mut Value, list: &str, is_unwanted: impl Fn(&Value) -> bool) {
    let Some(items) = parent.get_mut(list).and_then(Value::as_array_mut) else { return };
    items.retain(|item| !is_unwanted(item));
    if items.is_empty() {
        remove(parent, |key| key == list);
    }
}

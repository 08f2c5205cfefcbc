//! All that the controller and its tenants may do. The manifests grant this, and the start checks it.

pub(super) use retrial_kubernetes::cluster::rights::Right;
use retrial_kubernetes::cluster::rights::right;

/// In each namespace that is served.
pub(super) const SERVED: &[Right] = &[
    right("batch", "jobs", &["get", "list", "watch"]),
    right("batch", "jobs/status", &["update", "patch"]),
    right("batch", "jobs/finalizers", &["update"]),
    right("", "pods", &["get", "list", "watch", "create", "patch", "delete"]),
    right("", "pods/log", &["get"]),
    right("", "events", &["list"]),
    right("events.k8s.io", "events", &["create", "patch"]),
    right("retrial.dev", "errorstrategies", &["list", "watch"]),
    right("retrial.dev", "errorstrategies/status", &["patch"]),
    right("", "configmaps", &["get", "list", "watch"]),
    right("", "secrets", &["get"]),
];

/// Likewise, but the controller starts without them, and then keeps what it learns in memory.
pub(super) const LESSONS: &[Right] =
    &[right("retrial.dev", "lessons", &["list", "watch", "create", "patch", "delete"])];

/// In the namespace of the Lease. A create cannot be granted by name.
pub(super) const ELECTION: &[Right] = &[
    right("coordination.k8s.io", "leases", &["create"]),
    Right { name: Some(super::NAME), ..right("coordination.k8s.io", "leases", &["get", "patch"]) },
];

/// Added to Kubernetes' role `view`.
pub(super) const VIEW: &[Right] = &[
    right("retrial.dev", "errorstrategies", &["get", "list", "watch"]),
    right("retrial.dev", "lessons", &["get", "list", "watch"]),
];

/// Added to its role `edit`. A tenant may have a lesson forgotten, but only the controller writes one.
pub(super) const EDIT: &[Right] = &[
    right("retrial.dev", "errorstrategies", &["create", "update", "patch", "delete", "deletecollection"]),
    right("retrial.dev", "lessons", &["delete", "deletecollection"]),
];

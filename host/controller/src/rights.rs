//! All that the controller may do. The manifests grant this, and the start checks it.

/// Verbs on a resource.
pub(super) struct Right {
    pub(super) group: &'static str,
    pub(super) resource: &'static str,
    pub(super) verbs: &'static [&'static str],
    /// The one object that it is for, if not all.
    pub(super) name: Option<&'static str>,
}

const fn right(group: &'static str, resource: &'static str, verbs: &'static [&'static str]) -> Right {
    Right { group, resource, verbs, name: None }
}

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

/// In the namespace of the Lease. A create cannot be granted by name.
pub(super) const ELECTION: &[Right] = &[
    right("coordination.k8s.io", "leases", &["create"]),
    Right { name: Some(super::NAME), ..right("coordination.k8s.io", "leases", &["get", "patch"]) },
];

//! What the kubelet says when it cannot admit a pod, mount a volume or put a container's settings together.

use super::{Family, Fault, fault};

/// Judges a `CreateContainerConfigError`. The kubelet also gives this reason while its caches fill, and for any
/// error of the API server or of a volume.
pub(in crate::observe) fn of_config(message: &str) -> Fault {
    fault(CONFIG, message)
}

/// Judges a `FailedMount` Event.
pub(in crate::observe) fn of_mount(message: &str) -> Fault {
    fault(MOUNT, message)
}

/// Whether the kubelet refused a pod for asking more than the whole node has. Such a pod named its node itself.
pub(in crate::observe) fn exceeds_the_node(message: &str) -> bool {
    let figure = |name| message.split_once(name)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    figure(", requested: ").zip(figure(", capacity: ")).is_some_and(|(requested, capacity)| requested > capacity)
}

pub(in crate::observe) const CONFIG: &[Family] = &[ROOT, SPEC, VARIABLE];

pub(in crate::observe) const MOUNT: &[Family] = &[NODE_OBJECT, VOLUME_SOURCE];

const ROOT: Family = Family(Fault::Hopeless, &["runasnonroot", "non-root policy"]);

const SPEC: Family = Family(
    Fault::Hopeless,
    &[
        "is not a valid dns",
        "failed to construct fqdn*too long",
        "localhostprofile must be set",
        "devicepath*must be an absolute path",
    ],
);

/// The value of a variable is missing, or makes a `subPathExpr` invalid.
const VARIABLE: Family = Family(
    Fault::Mendable,
    &[
        "secret \"*\" not found",
        "secrets \"*\" not found",
        "configmap \"*\" not found",
        "configmaps \"*\" not found",
        "couldn't find key",
        "couldn't parse env file",
        "environment variable key*not found in file",
        "missing value for",
        "subpath*must not be an absolute path",
        "unable to provision subpath",
    ],
);

/// An object that the cluster makes for itself is missing.
const NODE_OBJECT: Family = Family(
    Fault::Platform,
    &[
        "volumeattachments.storage.k8s.io \"",
        "csinodes.storage.k8s.io \"",
        "node \"*\" not found",
        "nodes \"*\" not found",
        // A controller writes it into each new namespace.
        "configmap \"kube-root-ca.crt\" not found",
    ],
);

/// A storage driver that is "not found" on the node has no quotes around its name.
const VOLUME_SOURCE: Family = Family(Fault::Mendable, &["\" not found", "references non-existent"]);

//! Termination reasons. The set is open, since Kubernetes and its add-ons keep adding to it.

use crate::text;

/// The container was killed for memory.
pub const OOM_KILLED: &str = "OOMKilled";
/// Exit status 137 with nothing else to explain it.
pub const OOM_INFERRED: &str = "OOMKilled(exit137)";
/// Exit status 143 with nothing else to explain it.
pub const SIGTERM_INFERRED: &str = "SignalTerm(exit143)";
/// The task ran past the `time` that it declared.
pub const TIME_LIMIT_EXCEEDED: &str = "TimeLimitExceeded";
/// The task wrote past a storage limit of its own.
pub const DISK_LIMIT_EXCEEDED: &str = "DiskLimitExceeded";
/// The task's process could not be started.
pub const START_ERROR: &str = "StartError";
/// The API server will never accept the pod.
pub const CREATE_REFUSED: &str = "CreateRefused";
/// Someone else deleted the pod.
pub const DELETED: &str = "Deleted";
/// The API server accepted the pod, but it never appeared.
pub const CREATION_TIMEOUT: &str = "CreationTimeout";
/// The pod found no node within `maxSubmitAwait`.
pub const UNSCHEDULABLE: &str = "Unschedulable";
/// A retry was given more than the cluster has room for.
pub const TOO_LARGE: &str = "TooLarge";
/// The pod had a node, but did not start within `startTimeout`.
pub const START_TIMEOUT: &str = "StartTimeout";
/// An init container that the platform added to the pod failed.
pub const INJECTED_INIT_FAILED: &str = "InjectedInitFailed";
/// The launch was lost, and nothing says how.
pub const UNKNOWN: &str = "Unknown";

/// The kubelet refuses what the spec asks for, and not for lack of room. Another node may take the pod.
pub const REFUSALS_OF_THE_SPEC: &[&str] = &[
    "SysctlForbidden",
    "AppArmor",
    "PodOSNotSupported",
    "PodOSSelectorNodeLabelDoesNotMatch",
    "InitContainerRestartPolicyForbidden",
    "SupplementalGroupsPolicyNotSupported",
    "PodLevelResourcesNotSupported",
    "PodFeatureUnsupported",
    "SMTAlignmentError",
];

/// The rest of the reasons that retrial has heard of.
const OTHERS: &[&str] = &[
    OOM_KILLED,
    OOM_INFERRED,
    SIGTERM_INFERRED,
    TIME_LIMIT_EXCEEDED,
    DISK_LIMIT_EXCEEDED,
    START_ERROR,
    CREATE_REFUSED,
    DELETED,
    CREATION_TIMEOUT,
    UNSCHEDULABLE,
    TOO_LARGE,
    START_TIMEOUT,
    INJECTED_INIT_FAILED,
    UNKNOWN,
    // The kubelet stops or loses a pod.
    "Evicted",
    "Preempting",
    "DeadlineExceeded",
    "Shutdown",
    "NodeLost",
    "ContainerStatusUnknown",
    // Reasons of the `DisruptionTarget` condition.
    "PreemptionByScheduler",
    "PreemptionByKubeScheduler",
    "EvictionByEvictionAPI",
    "DeletionByTaintManager",
    "DeletionByDeviceTaintManager",
    "DeletionByPodGC",
    "TerminationByKubelet",
    // The kubelet refuses a pod.
    "OutOfcpu",
    "OutOfmemory",
    "OutOfephemeral-storage",
    "OutOfpods",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "TaintToleration",
    "UnexpectedAdmissionError",
    "TopologyAffinityError",
    "InvalidNodeInfo",
    "UnknownReason",
    "UnexpectedPredicateFailureType",
    "VolumeAttachmentLimitExceeded",
    // A container cannot start.
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "SignatureValidationFailed",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "ContainerCannotRun",
    "FailedMount",
    "FailedCreatePodSandBox",
];

/// Every reason that retrial has heard of.
pub fn all() -> impl Iterator<Item = &'static str> {
    OTHERS.iter().chain(REFUSALS_OF_THE_SPEC).copied()
}

/// The known reason of this name, in any letter case.
pub fn known(name: &str) -> Option<&'static str> {
    all().find(|known| known.eq_ignore_ascii_case(name))
}

/// A warning for a name in `retryOn` that no failure is likely to have.
pub fn doubt(name: &str) -> Option<String> {
    if known(name).is_some() {
        return None;
    }
    let meant = match name.to_ascii_lowercase().as_str() {
        "137" => Some(OOM_INFERRED),
        "143" => Some(SIGTERM_INFERRED),
        "terminated" | "nodeshutdown" => Some("Shutdown"),
        "imagepullbackoff" | "imageinspecterror" => Some("ErrImagePull"),
        _ => text::nearest(name, all()),
    };
    let cure = meant.map_or_else(
        || "to retry on an exit status, use the `rules` strategy".to_owned(),
        |meant| format!("did you mean `{meant}`?"),
    );
    Some(format!("`{name}` is not a termination reason that retrial knows; {cure}"))
}

/// Whether two reasons are the same but for a remark in brackets.
pub(crate) fn are_akin(a: &str, b: &str) -> bool {
    fn stem(name: &str) -> &str {
        name.split_once('(').map_or(name, |(stem, _)| stem)
    }
    stem(a).eq_ignore_ascii_case(stem(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_is_doubted_with_the_nearest_known_one() {
        assert_eq!(doubt("oomkilled"), None);
        assert!(doubt("OOMKill").unwrap().contains("`OOMKilled`"));
        assert!(doubt("ImagePullBackOff").unwrap().contains("`ErrImagePull`"));
        assert!(doubt("104").unwrap().contains("`rules`"));
    }
}

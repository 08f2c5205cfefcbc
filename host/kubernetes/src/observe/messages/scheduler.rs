//! What schedulers say of a pod that has no node.

use super::{Family, Fault, fault};

/// Judges the message of a false `PodScheduled` condition.
pub(in crate::observe) fn of_unscheduled(message: &str) -> Fault {
    if claim_is_missing(message) { Fault::Mendable } else { fault(UNSCHEDULED, message) }
}

/// Whether the pod is larger than any node that the platform can make.
pub(in crate::observe) fn exceeds_the_platform(message: &str) -> bool {
    FARGATE_SIZE.has(&message.to_lowercase())
}

/// Whether the scheduler says that no node would take the pod even if it were empty.
/// It tells such nodes from busy ones since Kubernetes 1.34, and only for a pod that may preempt others.
pub(in crate::observe) fn no_node_could_hold(message: &str) -> bool {
    let nodes = message.split_once("preemption: ").and_then(|(_, rest)| rest.split_once("are available: "));
    let mut reasons = nodes.map(|(_, reasons)| reasons.split(", ").map(str::to_lowercase));
    reasons.as_mut().is_some_and(|reasons| reasons.all(|reason| reason.contains("preemption is not helpful")))
        || message.contains("no nodes available to schedule pods")
}

/// Not a pattern, since `*` could reach from one claim's name to another object that is not found.
fn claim_is_missing(message: &str) -> bool {
    let after_name = |rest: &str| rest.split_once('"').is_some_and(|(_, rest)| rest.starts_with(" not found"));
    message.split("persistentvolumeclaim \"").skip(1).any(after_name)
}

pub(in crate::observe) const UNSCHEDULED: &[Family] = &[FARGATE_SIZE, FARGATE_CLAIM, FARGATE_SPEC];

const FARGATE_SIZE: Family = Family(Fault::Hopeless, &["exceed the max fargate configuration"]);

/// Fargate calls a pod unsupported while its claim is still being provisioned.
const FARGATE_CLAIM: Family = Family(Fault::Platform, &["not supported on fargate*pvc * not bound"]);

const FARGATE_SPEC: Family =
    Family(Fault::Hopeless, &["pod not supported on fargate", "fargate profile*cannot satisfy pod's node"]);

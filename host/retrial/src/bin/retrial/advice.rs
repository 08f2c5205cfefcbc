//! What a user might try against a failure.

use retrial_core::{
    cause::Cause,
    decision::Rule,
    failure::{Class, Failure, Limit},
    reason,
};

/// What the user might try against a failure of this kind, which this rule has decided.
pub(crate) fn of(failure: &Failure, rule: Rule) -> &'static str {
    if rule == Rule::OnFault {
        return "Mend the strategy or its `params`, or choose another answer for its faults with `onFault`.";
    }
    // A limit that was passed is surer than a log, unless the limit is only a guess from exit status 137.
    let is_sure = failure.limit.is_some() && failure.reason.as_deref() != Some(reason::OOM_INFERRED);
    failure.cause.filter(|_| !is_sure).and_then(for_cause).unwrap_or_else(|| for_reason(failure))
}

fn for_cause(cause: Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::Heap => {
            "Raise `memory` and the heap with it: `-XX:MaxRAMPercentage=75` in place of `-Xmx`, or a heap flag \
             computed from RETRIAL_MEMORY_MB. `strategy: adaptive` then grows both."
        }
        Cause::Memory => "Raise `memory`, or let `strategy: adaptive` double it on each retry.",
        Cause::GpuMemory => "Use a smaller batch or a larger GPU. More `memory` does not help.",
        Cause::Shm => {
            "Mount an emptyDir with `medium: Memory` at /dev/shm, or a larger one. More `memory` does not help."
        }
        Cause::Disk => "Raise `disk` or the size of the volume that is full, or write less.",
        Cause::Time => "A time limit inside the task stopped it, and not `time`: raise that limit.",
        Cause::Transient => "The error is likely to pass. `strategy: adaptive` retries it after a growing wait.",
        Cause::Hardware => "The node is at fault: tell its operator. `strategy: adaptive` retries on another.",
        _ => return None,
    })
}

fn for_reason(failure: &Failure) -> &'static str {
    match (failure.reason.as_deref(), failure.limit, failure.class) {
        (Some(reason::OOM_INFERRED), ..) => {
            "Status 137 is SIGKILL, most often for memory. Raise `memory`, or write `memory: 2 GB * attempt` \
             with `retryOn: [OOMKilled, OOMKilled(exit137)]`."
        }
        (_, Some(Limit::Memory), Class::Application) if failure.container.is_some() => {
            "Raise the memory limit of that container in `pod`."
        }
        (_, Some(Limit::Memory), Class::Application) => {
            "Raise `memory`, or let `strategy: adaptive` double it on each retry."
        }
        (_, Some(Limit::Disk), Class::Application) => "Raise `disk` or the volume's `sizeLimit`, or write less.",
        (_, Some(Limit::Time), Class::Application) => {
            "Raise `time`, or let `strategy: adaptive` double it on each retry."
        }
        (Some(reason::UNSCHEDULABLE), _, Class::Infrastructure) => {
            "Ask for less, loosen the node selector, or raise `maxSubmitAwait`."
        }
        (_, _, Class::Infrastructure) => "The task is not at fault. See to the cluster, or raise `maxAborts`.",
        (Some("ErrImagePull" | "InvalidImageName" | "ErrImageNeverPull"), ..) => {
            "Check the name and tag in `image`, and the pull secret if the registry is private."
        }
        (Some("CreateContainerConfigError" | "FailedMount"), ..) => {
            "Create the Secret or ConfigMap that the message names, or mend `pod`."
        }
        (Some(reason::START_ERROR), ..) => {
            "Check that the program in `command`, or on the `#!` line, exists and may be run. If the message names \
             a user, a folder, a mount or a variable, mend that."
        }
        (_, _, Class::Configuration) => "The task cannot start as it is written: mend what the message names.",
        _ => "Read the log. If the error is a passing one, `strategy: retry` or `strategy: rules` retries it.",
    }
}

//! Reads the messages of runtimes, registries and the kubelet, where the reason alone does not say whose fault it is.

use retrial_core::failure::{Class, Failure, Limit};

fn has_any(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// The failure of a process that could not be started, if the message shows the task to be at fault.
pub(super) fn start_error(reason: &str, message: &str) -> Option<Failure> {
    let has = |phrases| has_any(message, phrases);
    if has(&["oom-killed", "memory limit too low", "memory limit could be too low"]) {
        return Some(Failure::over(Limit::Memory));
    }
    // A hook or a shim that is missing from the node fails in much the same words as a command.
    if has(&["error running hook", "error running prestart hook", "nvidia-container-cli", "failed to start shim"]) {
        return None;
    }
    let is_written_wrong = has(&["executable file not found", "not a directory", "no command specified"])
        || (has(&["executable file `"]) && has(&["not found"]))
        || (has(&["exec:"]) && has(&["no such file or directory", "permission denied", "is a directory"]));
    is_written_wrong.then(|| Failure::new(Class::Configuration, reason))
}

/// Whether a pull failed because the image is missing or closed to us, and not for trouble that passes.
pub(super) fn image_is_out_of_reach(message: &str, image: &str) -> bool {
    // An image may be called anything, so its name is no evidence. Nor are digits: digests have them.
    let names_the_image = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word.contains('/') || word.strip_prefix(image).is_some_and(|tag| tag.is_empty() || tag.starts_with(':'))
    };
    let message = message.split_whitespace().filter(|word| !names_the_image(word)).collect::<Vec<_>>().join(" ");
    let passing = [
        "qps exceeded",
        "toomanyrequests",
        "too many requests",
        "rate limit",
        "internal server error",
        "bad gateway",
        "service unavailable",
        "timeout",
        "timed out",
        "deadline exceeded",
        "no such host",
        "server misbehaving",
        "connection refused",
        "connection reset",
        // containerd's own store, when a layer is collected during the pull.
        "failed to extract layer",
    ];
    let missing = ["not found", "manifest unknown", "name unknown", "no match for platform", "no matching manifest"];
    let closed = ["access denied", "denied:", "unauthorized", "forbidden", "authentication required", "no basic auth"];
    !has_any(&message, &passing) && (has_any(&message, &missing) || has_any(&message, &closed))
}

/// Whether an `ImagePullBackOff` message goes on to say why, as it does from Kubernetes 1.32.
pub(super) fn back_off_has_cause(message: &str) -> bool {
    message.contains("\": ")
}

/// Whether a `CreateContainerConfigError` is the node's trouble, and passes.
pub(super) fn config_error_passes(message: &str) -> bool {
    has_any(message, &["failed to sync", "context deadline exceeded", "timed out", "subpath"])
}

/// Whether a `FailedMount` is for an object or a key that does not exist. A storage driver that
/// is "not found" on the node has no quotes around its name.
pub(super) fn volume_source_is_missing(message: &str) -> bool {
    has_any(message, &["\" not found", "references non-existent"])
}

/// Whether the scheduler waits for a claim that does not exist.
pub(super) fn claim_is_missing(message: &str) -> bool {
    let after_name = |rest: &str| rest.split_once('"').is_some_and(|(_, rest)| rest.starts_with(" not found"));
    message.split("persistentvolumeclaim \"").skip(1).any(after_name)
}

/// Whether the scheduler says that no node would take the pod even if it were empty.
/// It tells such nodes from busy ones since Kubernetes 1.34, and only for a pod that may preempt others.
pub(super) fn no_node_could_hold(message: &str) -> bool {
    let nodes = message.split_once("preemption: ").and_then(|(_, rest)| rest.split_once("are available: "));
    let mut reasons = nodes.map(|(_, reasons)| reasons.split(", ").map(str::to_lowercase));
    reasons.as_mut().is_some_and(|reasons| reasons.all(|reason| reason.contains("preemption is not helpful")))
        || message.contains("no nodes available to schedule pods")
}

/// Whether the kubelet refused a pod for asking more than the whole node has. Such a pod named its node itself.
pub(super) fn exceeds_the_node(message: &str) -> bool {
    let figure = |name| message.split_once(name)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    figure(", requested: ").zip(figure(", capacity: ")).is_some_and(|(requested, capacity)| requested > capacity)
}

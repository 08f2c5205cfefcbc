//! What runtimes and registries say of an image that cannot be pulled.
//!
//! Nothing here is hopeless, since the tag can be pushed again. No pattern is a bare status code: digests have digits.

use super::{Family, Fault, fault};

/// Judges an `ErrImagePull`.
pub(in crate::observe) fn of_pull(message: &str, image: &str) -> Fault {
    fault(PULL, &without_names(message, image))
}

/// Judges an `ImageInspectError`. The runtime has only looked in its own store, so "not found" is the node's trouble.
pub(in crate::observe) fn of_inspection(message: &str, image: &str) -> Fault {
    fault(&[NAME], &without_names(message, image))
}

/// Whether an `ImagePullBackOff` message goes on to say why, as it does from Kubernetes 1.32.
pub(in crate::observe) fn back_off_has_cause(message: &str) -> bool {
    message.contains("\": ")
}

/// An image may be called anything, so its name is no evidence. This drops every word that has a slash.
fn without_names(message: &str, image: &str) -> String {
    let names_the_image = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word.contains('/') || word.strip_prefix(image).is_some_and(|tag| tag.is_empty() || tag.starts_with(':'))
    };
    message.split_whitespace().filter(|word| !names_the_image(word)).collect::<Vec<_>>().join(" ")
}

/// The platform's families come first: one message can list a mirror that lacks the image and a registry that is down.
pub(in crate::observe) const PULL: &[Family] = &[REGISTRY, NETWORK, STORE, MISSING, CLOSED, FORMAT, NAME, POLICY];

const REGISTRY: Family = Family(
    Fault::Platform,
    &[
        // The kubelet
        "qps exceeded",
        "registry is unavailable",
        // Registries
        "toomanyrequests",
        "too many requests",
        "rate limit",
        "rate exceeded",
        "quota exceeded",
        "internal server error",
        "bad gateway",
        "service unavailable",
    ],
);

const NETWORK: Family = Family(
    Fault::Platform,
    &[
        // Go
        "timeout",
        "timed out",
        "deadline exceeded",
        "context canceled",
        "no such host",
        "server misbehaving",
        "temporary failure in name resolution",
        "connection refused",
        "connection reset",
        "network is unreachable",
        "no route to host",
        "unexpected eof",
    ],
);

/// The node's own store. containerd says "not found" of whatever was collected during the pull.
const STORE: Family = Family(
    Fault::Platform,
    &[
        // containerd
        "failed to extract layer",
        "extraction snapshot",
        "failed to commit snapshot",
        "failed to stat snapshot",
        "unable to resolve snapshotter",
        "failed commit on ref",
        "content digest*not found",
        "lease does not exist",
        // Go, for a helper that the node lacks
        "executable file not found",
        // Linux
        "no space left on device",
    ],
);

const MISSING: Family = Family(
    Fault::Mendable,
    &[
        // Registries
        "not found",
        "manifest unknown",
        "name unknown",
        "was deleted or has expired",
        // containerd
        "no match for platform",
        // CRI-O
        "no image found in",
        // Docker
        "no matching manifest",
        "cannot be used on this platform",
        "cannot download image with operating system",
        "-based image is incompatible with",
    ],
);

const CLOSED: Family = Family(
    Fault::Mendable,
    &[
        // Registries
        "denied:",
        "unauthorized",
        "forbidden",
        "authentication required",
        "requested access to the resource is denied",
        // containerd and Docker
        "access denied",
        "no basic auth",
        "insufficient_scope",
    ],
);

/// The name leads to something that the runtime cannot run: an old format, a chart or another artifact.
const FORMAT: Family = Family(
    Fault::Mendable,
    &[
        // containerd and Docker
        "schema 1",
        // containerd
        "is no longer supported since containerd",
        "number of layers and diffids don't match",
        "mismatched image rootfs and manifest layers",
        // CRI-O
        "unsupported image-specific operation on artifact",
        // Docker
        "encountered remote*when fetching",
        "max depth exceeded",
    ],
);

const NAME: Family = Family(
    Fault::Mendable,
    &[
        // CRI-O, for a name without a registry
        "short name mode is enforcing",
        "short-name resolution enforced",
        "did not resolve to an alias",
        // Every runtime
        "invalid reference format",
    ],
);

const POLICY: Family = Family(
    Fault::Mendable,
    &[
        // CRI-O
        "is rejected by policy",
        "a signature was required",
        "registry*is blocked in",
        // The kubelet, in the back-off that follows `SignatureValidationFailed`
        "signature validation failed",
    ],
);

use std::time::Duration;

use retrial_core::{
    text::{printable, shortened},
    units::Bytes,
};

/// The variable that lists the hosts for which plain HTTP will do.
pub(super) const INSECURE: &str = "RETRIAL_INSECURE_REGISTRIES";

/// Why a pull or a push failed, and what to do. The message follows the reference and a colon, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error(
        "`{host}` is not among the hosts that may be contacted: use another registry, or have the operator list it"
    )]
    HostNotAllowed { host: String },
    #[error("the registry points to `{host}` without HTTPS: if that is meant, add the host to {INSECURE}")]
    PlainHttp { host: String },
    #[error("cannot reach `{host}` ({cause}): check the host and port, the network, and HTTPS_PROXY")]
    Unreachable { host: String, cause: String },
    #[error("`{host}` does not speak HTTPS: if plain HTTP is meant, add the host to {INSECURE}")]
    NoTls { host: String },
    #[error(
        "the certificate of `{host}` is not trusted ({cause}): if its authority is your own, name it in SSL_CERT_FILE"
    )]
    Certificate { host: String, cause: String },
    #[error("the registry took more than {} minutes: check the network, and try again", .0.as_secs() / 60)]
    TooSlow(Duration),
    #[error("the registry wants credentials, or has no such repository, and {missing}: {cure}")]
    NoCredentials { missing: String, cure: String },
    #[error(
        "the registry refused the credentials, which are wrong, have expired or give no right to {action} \
         this repository: {cure}"
    )]
    WrongCredentials { action: &'static str, cure: String },
    #[error(
        "the registry has no such repository, or no tag `{tag}` in it: check the spelling, \
         or publish it with `retrial strategy push`"
    )]
    NoSuchTag { tag: String },
    #[error("the repository has no manifest with that digest: pin the one that `retrial strategy push` printed")]
    NoSuchDigest,
    #[error(
        "that is the digest of the component, and a pin is the digest of its manifest: use {}",
        manifest.as_deref().unwrap_or("the one that `retrial strategy push` printed")
    )]
    PinnedComponent { manifest: Option<String> },
    #[error("it is {found}, not a WebAssembly component: publish the `.wasm` file with `retrial strategy push`")]
    OtherArtifact { found: String },
    #[error(
        "at {size} it is larger than the {most} that a strategy may be: build it for release, \
         without debug information"
    )]
    TooLarge { size: Bytes, most: Bytes },
    #[error(
        "the {what} that the registry sent does not match its digest {digest}: it is damaged or altered; push it again"
    )]
    Altered { what: &'static str, digest: String },
    #[error("a digest follows from what is pushed, and cannot be chosen: give only a tag")]
    PushToDigest,
    #[error("only a WebAssembly component can be pushed: build the strategy, and name its `.wasm` file")]
    NotComponent,
    #[error("`{host}` answered {answer}: try again later, or ask who runs the registry")]
    Refused { host: String, answer: String },
    #[error("the host does not answer as an OCI registry does ({0}): check its name and port")]
    Protocol(String),
}

/// Shortens and escapes a registry's text for a message.
pub(super) fn shown(text: &str) -> String {
    printable(&shortened(text, 200)).replace('\n', " ")
}

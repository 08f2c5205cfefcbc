//! The name of a component in a registry.

use std::{fmt, str::FromStr};

use reqwest::Url;

const SCHEME: &str = "oci://";
pub(super) const DOCKER_HUB: &str = "docker.io";

/// `oci://registry/repository[:tag][@sha256:…]`. The digest is the manifest's, and outranks the tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    pin: Option<String>,
}

/// Why some text is no [`Reference`]. It never quotes the text, which may hold a password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReferenceError {
    /// The scheme, the registry or the repository is missing.
    #[error("write it as oci://REGISTRY/REPOSITORY:TAG, such as oci://ghcr.io/lab/triage:1.0")]
    Shape,
    /// It has a user's name before the registry.
    #[error("a reference cannot hold credentials: leave them out, and use `docker login`")]
    Credentials,
    /// The first part is no host.
    #[error(
        "it must start with a registry's host, and its port if any, such as oci://ghcr.io/ or oci://localhost:5000/"
    )]
    Registry,
    /// The repository has characters that registries refuse.
    #[error("a repository's name is lower-case letters and digits, joined by `.`, `_`, `-` or `/`")]
    Repository,
    /// The tag has characters that registries refuse.
    #[error("a tag is 1 to 128 letters, digits, `_`, `.` and `-`, and does not start with `.` or `-`")]
    Tag,
    /// What follows `@` is no digest.
    #[error("a digest is `@sha256:` and 64 lower-case hexadecimal digits: copy it from `retrial strategy push`")]
    Digest,
}

impl Reference {
    /// The registry's host in lower case, with its port if one was written.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// Whether it has a digest, and so names the same bytes for ever.
    pub fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    /// The repository as the registry knows it.
    pub(super) fn repository(&self) -> String {
        let is_official = self.registry == DOCKER_HUB && !self.repository.contains('/');
        format!("{}{}", if is_official { "library/" } else { "" }, self.repository)
    }

    pub(super) fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    pub(super) fn pin(&self) -> Option<&str> {
        self.pin.as_deref()
    }

    pub(super) fn pinned_to(&self, digest: String) -> Self {
        Self { pin: Some(digest), ..self.clone() }
    }
}

impl FromStr for Reference {
    type Err = ReferenceError;

    fn from_str(text: &str) -> Result<Self, ReferenceError> {
        let parts = text.strip_prefix(SCHEME).and_then(|rest| rest.split_once('/'));
        let (registry, rest) = parts.ok_or(ReferenceError::Shape)?;
        let (rest, pin) = split(rest, '@');
        let (repository, tag) = split(rest, ':');
        let require = |holds: bool, error| if holds { Ok(()) } else { Err(error) };
        require(!registry.contains('@'), ReferenceError::Credentials)?;
        require(is_registry(registry), ReferenceError::Registry)?;
        require(repository.len() <= 255 && repository.split('/').all(is_path_part), ReferenceError::Repository)?;
        require(tag.is_none_or(is_tag), ReferenceError::Tag)?;
        require(pin.is_none_or(is_digest), ReferenceError::Digest)?;
        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            pin: pin.map(str::to_owned),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.pin.iter().try_for_each(|pin| write!(f, "@{pin}"))
    }
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// A bare word is refused: Docker would read it as an account on Docker Hub, and we as a host.
fn is_registry(text: &str) -> bool {
    (text.contains(['.', ':']) || text.eq_ignore_ascii_case("localhost"))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        && Url::parse(&format!("https://{text}")).is_ok()
}

fn is_path_part(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.chars().all(|c| c == '-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_joint)
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}

#[cfg(test)]
mod tests {
    use super::{ReferenceError::*, *};

    #[test]
    fn a_reference_prints_as_it_was_written() {
        let pin = format!("@sha256:{}", "0a".repeat(32));
        for (registry, rest) in [("ghcr.io", "a/b-c__d.e:V1.0"), ("localhost:5000", "a"), ("[::1]:5000", "a:_")] {
            for pin in ["", &pin] {
                let text = format!("oci://{registry}/{rest}{pin}");
                let reference: Reference = text.parse().unwrap();
                assert_eq!(reference.to_string(), text);
                assert_eq!((reference.registry(), reference.is_pinned()), (registry, !pin.is_empty()));
            }
        }
    }

    #[test]
    fn docker_s_defaults_apply() {
        let reference: Reference = "oci://Docker.io/triage".parse().unwrap();
        assert_eq!((reference.repository().as_str(), reference.tag()), ("library/triage", "latest"));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, error) in [
            ("ghcr.io/a", Shape),
            ("oci://triage:1", Shape),
            ("oci://me:secret@ghcr.io/a", Credentials),
            ("oci://lab/triage", Registry),
            ("oci://ghcr.io:99999/a", Registry),
            ("oci://a.test#b.test/a", Registry),
            ("oci://ghcr.io/", Repository),
            ("oci://ghcr.io/Lab/a", Repository),
            ("oci://ghcr.io/a/../b", Repository),
            ("oci://ghcr.io/a?b", Repository),
            ("oci://ghcr.io/a:", Tag),
            ("oci://ghcr.io/a:..", Tag),
            ("oci://ghcr.io/a:1/2", Tag),
            ("oci://ghcr.io/a@sha256:abc", Digest),
        ] {
            assert_eq!(text.parse::<Reference>(), Err(error), "{text}");
        }
    }
}

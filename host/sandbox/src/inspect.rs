//! What a component is, for a person who is about to use it.

use retrial_core::units::Bytes;

/// The facts about a component that loads.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// The digest of its bytes, as `sha256:…`.
    pub digest: String,
    /// Its size.
    pub size: Bytes,
    /// The version of `retrial:strategy` that it was built against.
    pub interface_version: String,
    /// The interfaces that it imports, such as `wasi:cli/stdout@0.2.3`, sorted.
    pub imports: Vec<String>,
}

//! What `retrial strategy inspect` shows of a component.

use retrial_core::units::Bytes;

use crate::{error::shown, strategy::Strategy};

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

impl Inspection {
    pub(crate) fn of(strategy: &Strategy, size: usize) -> Self {
        let (shape, engine) = (strategy.component().component_type(), strategy.component().engine());
        let mut imports: Vec<_> = shape.imports(engine).map(|(name, _)| shown(name)).collect();
        imports.sort();
        let version = shape.exports(engine).find_map(|(name, _)| name.strip_prefix("retrial:strategy/strategy@"));
        let interface_version = version.map(shown).unwrap_or_default();
        Self { digest: strategy.digest().to_owned(), size: Bytes(size as u64), interface_version, imports }
    }
}

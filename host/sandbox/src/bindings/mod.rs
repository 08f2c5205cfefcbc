//! The types of the WIT interface, and their translation from and to those of the core.

pub(crate) mod inputs;
pub(crate) mod outputs;

mod generated {
    wasmtime::component::bindgen!({ path: "wit", world: "error-strategy" });
}

pub(crate) use generated::{ErrorStrategyPre, retrial::strategy::types};

/// The latest version of the WIT package `retrial:strategy` that this release knows.
pub const INTERFACE_VERSION: &str = "1.1.0";

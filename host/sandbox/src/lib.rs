//! Runs error strategies as WebAssembly components: each decision in a fresh instance, under limits.
//!
//! Knows nothing of tasks, pods or what becomes of an answer.
//!
//! ```
//! use std::sync::Arc;
//!
//! use retrial_core::{answer::Action, case::Case, failure::Failure};
//! use retrial_sandbox::{Limits, Sandbox};
//!
//! let sandbox = Sandbox::new(Limits::default())?;
//! let strategy = sandbox.load_bytes(retrial_sandbox::shipped("nf-core").unwrap())?;
//! let reply = strategy.ask(&Arc::new(Case::new("align", Failure::from_exit(104))));
//! assert_eq!(reply.answer?.action, Action::Retry);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bindings;
mod call;
mod code;
mod compile;
mod error;
mod fault;
mod host;
mod inspect;
mod limits;
mod load;
mod log;
pub mod oci;
mod runtime;
mod shipped;
mod strategy;
mod ticker;
mod wasi;
pub mod watch;

pub use bindings::INTERFACE_VERSION;
pub use compile::{Compiler, compile_helper};
pub use error::LoadError;
pub use inspect::Inspection;
pub use limits::Limits;
pub use load::{Options, Sandbox};
pub use runtime::Error;
pub use shipped::{SHIPPED_NAMES, shipped};
pub use strategy::{Strategy, Usage};

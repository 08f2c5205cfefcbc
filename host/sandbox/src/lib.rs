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
mod compile;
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
mod warm;
mod wasi;
pub mod watch;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use compile::{Compiler, compile_helper};
pub use inspect::Inspection;
pub use limits::Limits;
pub use load::{INTERFACE_VERSION, LoadError};
pub use runtime::Error;
pub use shipped::{SHIPPED_NAMES, shipped};
pub use strategy::{Strategy, Usage};

/// How a [`Sandbox`] is set up. By default it compiles in this process, and keeps nothing on disk.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What its strategies may use.
    pub limits: Limits,
    /// Where they are compiled.
    pub compiler: Compiler,
    /// A folder for compiled code, which is made if need be. It is skipped if others can write to it, or we cannot.
    pub cache: Option<PathBuf>,
}

/// Compiles strategies, and holds them to one set of limits. A process needs only one; clones share it.
#[derive(Clone)]
pub struct Sandbox {
    loader: Arc<load::Loader>,
}

impl Sandbox {
    /// A sandbox whose strategies all run under `limits`.
    pub fn new(limits: Limits) -> Result<Self, Error> {
        Self::with(Options { limits, ..Options::default() })
    }

    /// A sandbox with a choice of compiler and cache.
    pub fn with(Options { limits, compiler, cache }: Options) -> Result<Self, Error> {
        let loader = load::Loader::new(runtime::Runtime::new(limits)?, compile::Pipeline::new(compiler, cache));
        Ok(Self { loader: Arc::new(loader) })
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.loader.runtime.limits
    }

    /// Reads and compiles a component. This blocks, for seconds if the component is large.
    ///
    /// The error does not name the path: the caller knows how the user wrote it, and where.
    pub fn load_path(&self, path: &Path) -> Result<Strategy, LoadError> {
        self.load_bytes(&self.read(path)?)
    }

    /// Reads a component's file, but no more of it than it takes to see that it is too large.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, LoadError> {
        load::read(path, self.limits().component_size)
    }

    /// Compiles a component. This blocks, for seconds if the component is large. None of its code runs.
    ///
    /// Loads of the same bytes share one compile, and one copy while any of them lives. A refusal is remembered.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Strategy, LoadError> {
        self.loader.load(bytes)
    }

    /// Describes a component. It is loaded to that end, so the errors are those of [`load_bytes`](Self::load_bytes).
    pub fn inspect(&self, bytes: &[u8]) -> Result<Inspection, LoadError> {
        self.loader.inspect(bytes)
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("limits", self.limits()).finish_non_exhaustive()
    }
}

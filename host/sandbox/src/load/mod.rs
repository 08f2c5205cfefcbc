//! From a path to a component that is ready to instantiate, in three steps: read, compile, link.

mod descriptors;
mod format;
mod link;
mod outcomes;

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use sha2::{Digest, Sha256};

use self::outcomes::Outcomes;
use crate::{
    compile::{self, Compiler},
    error::{LoadError, quoted},
    inspect::Inspection,
    limits::{Limits, length},
    runtime::{Error, Runtime},
    strategy::Strategy,
};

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
pub struct Sandbox(Arc<Shared>);

struct Shared {
    runtime: Arc<Runtime>,
    compiler: Compiler,
    cache: Option<PathBuf>,
    outcomes: Outcomes,
}

impl Sandbox {
    /// A sandbox whose strategies all run under `limits`.
    pub fn new(limits: Limits) -> Result<Self, Error> {
        Self::with(Options { limits, ..Options::default() })
    }

    /// A sandbox with a choice of compiler and cache.
    pub fn with(Options { limits, compiler, cache }: Options) -> Result<Self, Error> {
        let runtime = Arc::new(Runtime::new(limits)?);
        Ok(Self(Arc::new(Shared { runtime, compiler, cache, outcomes: Outcomes::default() })))
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.0.runtime.limits
    }

    /// Reads and compiles a component. This blocks, for seconds if the component is large.
    ///
    /// The error does not name the path: the caller knows how the user wrote it, and where.
    pub fn load_path(&self, path: &Path) -> Result<Strategy, LoadError> {
        self.load_bytes(&self.read(path)?)
    }

    /// Reads a component's file. It stops one byte past the size limit, which is enough for a load to refuse it.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, LoadError> {
        let (most, mut bytes) = (self.limits().component_size.0.saturating_add(1), Vec::new());
        match File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(LoadError::NotFound),
            Err(_) if path.is_dir() => Err(LoadError::Folder),
            Err(error) => Err(LoadError::Unreadable(error.into())),
        }
    }

    /// Compiles a component. This blocks, for seconds if the component is large. None of its code runs.
    ///
    /// Loads of the same bytes share one compile, and one copy while any of them lives. A refusal is remembered.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Strategy, LoadError> {
        let Shared { runtime, compiler, cache, outcomes } = &*self.0;
        if bytes.len() > length(runtime.limits.component_size) {
            return Err(LoadError::TooLarge(runtime.limits.component_size));
        }
        format::check(bytes)?;
        let digest = digest(bytes);
        outcomes.get_or_load(&digest, || {
            // Each loaded strategy holds a reference to the runtime, so this counts them.
            descriptors::raise_limit(Arc::strong_count(runtime));
            let code = compile::compile(runtime, compiler, cache.as_deref(), &digest, bytes)?;
            let prepared = link::link(runtime, &code.component)?;
            // Otherwise the first decision does this, and blames the strategy for a lack of memory or descriptors.
            code.component.initialize_copy_on_write_image().map_err(|error| LoadError::Host(quoted(&error)))?;
            Ok(Strategy::new(runtime.clone(), prepared, code, digest.clone()))
        })
    }

    /// Describes a component. It loads it, so the errors are those of [`load_bytes`](Self::load_bytes).
    pub fn inspect(&self, bytes: &[u8]) -> Result<Inspection, LoadError> {
        Ok(Inspection::of(&self.load_bytes(bytes)?, bytes.len()))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("limits", self.limits()).finish_non_exhaustive()
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

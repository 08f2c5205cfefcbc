//! From a path to a component that is ready to instantiate, in three steps: read, compile, link.

mod descriptors;
mod error;
mod format;
mod shared;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

pub use error::LoadError;
use retrial_core::{
    text::{printable, shortened},
    units::Bytes,
};
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre, types::ComponentItem};

use crate::{
    bindings::{ErrorStrategyPre, types},
    call::Call,
    compile::Pipeline,
    inspect::Inspection,
    limits::length,
    runtime::Runtime,
    strategy::Strategy,
    wasi,
};

/// The latest version of the WIT package `retrial:strategy` that this release knows.
pub const INTERFACE_VERSION: &str = "1.0.0";
const PACKAGE: &str = "retrial:strategy/";

pub(crate) fn read(path: &Path, most: Bytes) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    // One byte more than is allowed shows that the file is too large, without reading it all.
    match File::open(path).and_then(|file| file.take(most.0.saturating_add(1)).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(LoadError::NotFound),
        Err(_) if path.is_dir() => Err(LoadError::Folder),
        Err(error) => Err(LoadError::Unreadable(error.into())),
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

pub(crate) struct Loader {
    pub(crate) runtime: Arc<Runtime>,
    pipeline: Pipeline,
    outcomes: shared::Outcomes,
}

impl Loader {
    pub(crate) fn new(runtime: Runtime, pipeline: Pipeline) -> Self {
        Self { runtime: Arc::new(runtime), pipeline, outcomes: shared::Outcomes::default() }
    }

    pub(crate) fn load(&self, bytes: &[u8]) -> Result<Strategy, LoadError> {
        let most = self.runtime.limits.component_size;
        if bytes.len() > length(most) {
            return Err(LoadError::TooLarge(most));
        }
        format::check(bytes)?;
        let digest = digest(bytes);
        self.outcomes.get_or_load(&digest, || {
            // Each loaded strategy holds the runtime.
            descriptors::make_room(Arc::strong_count(&self.runtime));
            let code = self.pipeline.code(&self.runtime, &digest, bytes)?;
            let prepared = link(&self.runtime, &code.component)?;
            // Left to the first decision, a want of memory or descriptors would look like the strategy's fault.
            code.component.initialize_copy_on_write_image().map_err(|error| LoadError::Host(quoted(&error)))?;
            Ok(Strategy::new(self.runtime.clone(), prepared, code, digest.clone()))
        })
    }

    pub(crate) fn inspect(&self, bytes: &[u8]) -> Result<Inspection, LoadError> {
        let (strategy, engine) = (self.load(bytes)?, &self.runtime.engine);
        let shape = strategy.component().component_type();
        let mut imports: Vec<_> = shape.imports(engine).map(|(name, _)| shown(name)).collect();
        imports.sort();
        let prefix = format!("{PACKAGE}strategy@");
        let version = shape.exports(engine).find_map(|(name, _)| name.strip_prefix(&prefix).map(shown));
        Ok(Inspection {
            digest: strategy.digest().to_owned(),
            size: Bytes(bytes.len() as u64),
            interface_version: version.unwrap_or_default(),
            imports,
        })
    }
}

fn link(runtime: &Runtime, component: &Component) -> Result<ErrorStrategyPre<Call>, LoadError> {
    let shape = component.component_type();
    let imports: Vec<_> = shape.imports(&runtime.engine).map(|(name, _)| name).collect();
    let exports: Vec<_> = shape.exports(&runtime.engine).map(|(name, _)| name).collect();
    if let Some(version) = exports.iter().chain(&imports).find_map(|name| later_version(name)) {
        return Err(LoadError::LaterInterface(shown(version)));
    }
    let Some(interface) = component.get_export_index(None, format!("{PACKAGE}strategy@{INTERFACE_VERSION}")) else {
        return Err(LoadError::OtherWorld { exports: exports.into_iter().map(shown).collect() });
    };
    let altered = |error| LoadError::AlteredInterface(quoted(&error));
    let mut linker = runtime.linker.clone();
    wasi::add_to_linker(&mut linker, &runtime.engine, component).map_err(altered)?;
    let linked = linker.instantiate_pre(component).map_err(|error| {
        let offered = |name: &str| name.starts_with(PACKAGE) || wasi::interface(name).is_some();
        let unknown: Vec<_> = imports.into_iter().filter(|name| !offered(name)).map(shown).collect();
        if unknown.is_empty() { altered(error) } else { LoadError::UnknownImports(unknown) }
    })?;
    check_decide(&linked, component.get_export(Some(&interface), "decide").map(|(item, _)| item)).map_err(altered)?;
    ErrorStrategyPre::new(linked).map_err(altered)
}

/// The bindings check this type only in an instance, which would be at the first failure of a long run.
fn check_decide(linked: &InstancePre<Call>, export: Option<ComponentItem>) -> wasmtime::Result<()> {
    let Some(ComponentItem::ComponentFunc(decide)) = export else { wasmtime::bail!("it has no function `decide`") };
    decide.typecheck::<(&types::Failure,), (Result<types::Answer, String>,)>(&linked.instance_type())
}

/// The version in the name of one of our interfaces, if it is later than ours.
fn later_version(name: &str) -> Option<&str> {
    let numbers = |version: &str| version.split(['.', '-', '+']).map_while(|n| n.parse().ok()).take(3).collect();
    let (_, version) = name.strip_prefix(PACKAGE)?.split_once('@')?;
    let (theirs, ours): (Vec<u64>, Vec<u64>) = (numbers(version), numbers(INTERFACE_VERSION));
    (theirs > ours).then_some(version)
}

pub(crate) fn quoted(error: &wasmtime::Error) -> String {
    shown(&format!("{error:#}"))
}

/// Names in a component are its author's text, of any length.
pub(crate) fn shown(text: &str) -> String {
    printable(&shortened(text, 400)).into_owned()
}

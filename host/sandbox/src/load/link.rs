//! Checks that a compiled component is a strategy, and gives it its imports.

use wasmtime::component::{Component, InstancePre, types::ComponentItem};

use crate::{
    bindings::{ErrorStrategyPre, INTERFACE_VERSION, types},
    call::Call,
    error::{LoadError, quoted, shown},
    runtime::Runtime,
    wasi,
};

const PACKAGE: &str = "retrial:strategy/";

pub(super) fn link(runtime: &Runtime, component: &Component) -> Result<ErrorStrategyPre<Call>, LoadError> {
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

/// The bindings check the type of `decide` only when they instantiate, which is not until the first task fails.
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

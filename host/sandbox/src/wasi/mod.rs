//! A WASI 0.2 that gives access to nothing. Toolchains add WASI imports, so their components need one to load.
//!
//! The imports are defined from each component's own list, so every version 0.2.x works.

mod clock;
mod random;
mod stdio;
mod stubs;

use wasmtime::{
    Engine,
    component::{Component, Linker, LinkerInstance, Resource, ResourceType, Val, types::ComponentItem},
};

use crate::{call::Call, fault::Exit};

const PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

/// Stands for every WASI resource. Wasmtime keeps a guest's handles apart by the types that it imported.
struct Object;
type Handle = Resource<Object>;

/// The object with nothing behind it: a stream that is closed or leads nowhere, a pollable that is ready.
const INERT: u32 = 0;

/// `io/poll` for `wasi:io/poll@0.2.3`; none for an import that is not provided here.
pub(crate) fn interface(import: &str) -> Option<&str> {
    let (interface, patch) = import.strip_prefix("wasi:")?.split_once("@0.2.")?;
    let (package, _) = interface.split_once('/')?;
    (PACKAGES.contains(&package) && patch.parse::<u32>().is_ok()).then_some(interface)
}

/// Defines all that the component imports of WASI.
pub(crate) fn add_to_linker(linker: &mut Linker<Call>, engine: &Engine, component: &Component) -> wasmtime::Result<()> {
    for (import, item) in component.component_type().imports(engine) {
        let (Some(interface), ComponentItem::ComponentInstance(wanted)) = (interface(import), item.ty) else {
            continue;
        };
        let mut instance = linker.instance(import)?;
        for (name, item) in wanted.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => define_resource(&mut instance, name)?,
                ComponentItem::ComponentFunc(_) => define_function(&mut instance, interface, name)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn define_resource(instance: &mut LinkerInstance<'_, Call>, name: &str) -> wasmtime::Result<()> {
    let is_pollable = name == "pollable";
    instance.resource(name, ResourceType::host::<Object>(), move |mut store, object| {
        if is_pollable {
            store.data_mut().clock.cancel(object);
        }
        Ok(())
    })
}

fn define_function(instance: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> wasmtime::Result<()> {
    if interface == "cli/exit" {
        return instance.func_new(name, |_, _, status, _| {
            Err(match status {
                [Val::U8(code)] => Exit(*code).into(),
                [Val::Result(Ok(_))] => Exit(0).into(),
                _ => Exit(1).into(),
            })
        });
    }
    clock::define(instance, interface, name)
        .or_else(|| random::define(instance, interface, name))
        .or_else(|| stdio::define(instance, interface, name))
        .unwrap_or_else(|| stubs::define(instance, interface, name))
}

//! From a component's bytes to machine code: from the cache, or compiled by a helper process or by this one.

mod cache;
mod helper;
mod own_program;
mod process;
mod protocol;

use std::{ffi::OsString, path::Path};

pub use helper::compile_helper;
use wasmtime::component::Component;

use self::cache::Cache;
use crate::{
    SHIPPED_NAMES,
    code::Code,
    error::{LoadError, quoted},
    runtime::Runtime,
    shipped,
};

/// Where components are compiled.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiler {
    /// In a second process of this same program, under the limits on compile time and memory. Its `main` does not run.
    ///
    /// That takes Linux, and a program that has retrial linked into it. Elsewhere only the shipped strategies load.
    #[default]
    OwnProgram,
    /// In this process, under the limit on a component's size alone. This is for authors whom you trust.
    InProcess,
    /// In a process of its own, under the limits on compile time and memory.
    ///
    /// These are the program and its arguments. It must call [`compile_helper`] of this same release.
    Helper(Vec<OsString>),
}

pub(crate) fn compile(
    runtime: &Runtime,
    compiler: &Compiler,
    cache: Option<&Path>,
    digest: &str,
    bytes: &[u8],
) -> Result<Code, LoadError> {
    // Opened for each compile, since the folder may be deleted, or its permissions fixed, while this process runs.
    let cache = cache.and_then(|folder| Cache::open(folder, runtime));
    if let Some(cached) = cache.as_ref().and_then(|cache| cache.get(digest)) {
        return Ok(cached);
    }
    let invalid = |error| LoadError::Invalid(quoted(&error));
    let is_shipped = || SHIPPED_NAMES.iter().any(|name| shipped(name) == Some(bytes));
    let code = match compiler {
        Compiler::Helper(words) => process::compile(process::command(words)?, runtime, bytes)?,
        Compiler::OwnProgram if !is_shipped() => process::compile(own_program::command()?, runtime, bytes)?,
        Compiler::OwnProgram | Compiler::InProcess => runtime.engine.precompile_component(bytes).map_err(invalid)?,
    };
    // Read back from the cache, because the kernel can reclaim the pages of code that is mapped from a file.
    if let Some(cached) = cache.and_then(|cache| cache.put(digest, &code).and_then(|()| cache.get(digest))) {
        return Ok(cached);
    }
    #[expect(unsafe_code)]
    // SAFETY: Wasmtime has just made this code, here or in the helper that the embedder named.
    let component = unsafe { Component::deserialize(&runtime.engine, &code) }.map_err(invalid)?;
    Ok(Code::in_memory(component))
}

//! Why a component does not load.

use std::{io, sync::Arc, time::Duration};

use retrial_core::{
    text::{printable, shortened},
    units::{Bytes, duration},
};

use crate::bindings::INTERFACE_VERSION;

/// Why a strategy does not load, and what to do. The message is worded to follow the strategy's name and a colon.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Nothing is at the path.
    #[error("there is no such file: check the path, or build the strategy first")]
    NotFound,
    /// A folder is at the path.
    #[error("it is a folder: build the strategy, and name its `.wasm` file")]
    Folder,
    /// The file could not be read.
    #[error("it cannot be read: {0}")]
    Unreadable(Arc<io::Error>),
    /// It is over the limit on a component's size.
    #[error("it is larger than the {0} that a strategy may be: build it for release, without debug information")]
    TooLarge(Bytes),
    /// It has no bytes at all.
    #[error("it is empty: build or copy it again")]
    Empty,
    /// It is a Git LFS pointer to the file.
    #[error("it is a Git LFS pointer, not the component itself: run `git lfs pull`")]
    LfsPointer,
    /// It is text, such as source code.
    #[error("it is text, not a WebAssembly component: compile it, and name the `.wasm` file")]
    Text,
    /// It is some other kind of binary file.
    #[error("it is not WebAssembly: build the strategy for a Wasm target, and name the `.wasm` file")]
    NotWasm,
    /// It is WebAssembly, but no component.
    #[error(
        "it is a core WebAssembly module, not a component: link it with `wasm-component-ld`, \
         or convert it with `wasm-tools component new`"
    )]
    CoreModule,
    /// It ends in the middle of a section.
    #[error("it is cut off after {0} bytes: build or copy it again")]
    CutOff(usize),
    /// Wasmtime refused it.
    #[error("it is damaged, or needs more than the sandbox allows ({0}): build it again, with default Wasm features")]
    Invalid(String),
    /// Compiling it passed the limit on time.
    #[error("compiling it takes longer than the {} allowed: make it smaller, or split its largest functions", duration::show(*.0))]
    CompileTime(Duration),
    /// Compiling it passed the limit on memory.
    #[error("compiling it takes more than the {0} of memory allowed: make it smaller, or split its largest functions")]
    CompileMemory(Bytes),
    /// The helper crashed on it, or was killed.
    #[error("the compiler died on it ({0}): give retrial more memory, or build the strategy with other settings")]
    CompilerCrashed(String),
    /// The host is at fault, not the component: the same bytes may load later.
    #[error("it cannot be loaded, through no fault of its own: {0}")]
    Host(String),
    /// It does not export the strategy interface.
    #[error(
        "it is a component, but no strategy, as it exports {}: build it for the world \
         `retrial:strategy/error-strategy@{INTERFACE_VERSION}`",
        listed(exports)
    )]
    OtherWorld {
        /// What it exports.
        exports: Vec<String>,
    },
    /// It was built for a version of the interface that came after this release.
    #[error(
        "it was built for version {0} of the strategy interface, and this retrial knows {INTERFACE_VERSION}: \
         upgrade retrial, or build it against {INTERFACE_VERSION}"
    )]
    LaterInterface(String),
    /// It imports what the sandbox does not offer.
    #[error(
        "it imports {}, but a strategy is offered only `retrial:strategy/host` and WASI 0.2: build it without them",
        listed(.0)
    )]
    UnknownImports(Vec<String>),
    /// It has the interface's names, but not its functions or types.
    #[error("it was built from an altered `strategy.wit` or WASI ({0}): build it against the original")]
    AlteredInterface(String),
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 4;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "nothing".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}

/// A Wasmtime error and its causes, as part of a message.
pub(crate) fn quoted(error: &wasmtime::Error) -> String {
    shown(&format!("{error:#}"))
}

/// Shortens and escapes text for a message, since a component's author chooses the names in it.
pub(crate) fn shown(text: &str) -> String {
    printable(&shortened(text, 400)).into_owned()
}

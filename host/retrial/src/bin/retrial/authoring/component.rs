//! Makes a component of the core module that Go or clang writes, so that their users need no further tool.

use std::{fs, path::Path};

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::{Build, Error, WIT};

/// Writes the build's component from a module that implements the strategy interface and may use WASI preview 1.
pub(super) fn wrap(build: &Build, module: &Path) -> Result<(), Error> {
    let module = fs::read(module).map_err(Error::io("read", module))?;
    // The project's copy of the SDK is for the version of the interface that lies beside it, which may be an earlier one.
    let own_wit = fs::read_to_string(build.project().join("wit/strategy.wit")).ok();
    let component = encode(module, own_wit.as_deref().unwrap_or(WIT)).map_err(|cause| {
        Error::Project(format!(
            "what was built is no strategy: it must include the SDK, and may import only retrial's interface and \
             WASI ({cause})"
        ))
    })?;
    fs::write(build.output(), component).map_err(Error::io("write", build.output()))
}

fn encode(mut module: Vec<u8>, wit: &str) -> Result<Vec<u8>, String> {
    let mut resolve = Resolve::default();
    resolve
        .push_str("strategy.wit", wit)
        .and_then(|package| resolve.select_world(&[package], None))
        .and_then(|world| embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8))
        .and_then(|()| ComponentEncoder::default().validate(true).module(&module))
        .and_then(|encoder| encoder.adapter(PREVIEW_1, ADAPTER)?.encode())
        .map_err(|cause| cause.root_cause().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_without_the_sdk_is_told_which_export_it_lacks() {
        let cause = encode(b"\0asm\x01\0\0\0".to_vec(), WIT).unwrap_err();
        assert!(cause.contains("decide"), "{cause}");
    }
}

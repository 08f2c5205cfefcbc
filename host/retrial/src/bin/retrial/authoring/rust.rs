//! Rust, built by Cargo.

use std::{fs, path::Path};

use serde_json::Value;

use super::{Build, Error, Language, Tool, WIT};

pub(super) const LANGUAGE: Language = Language {
    name: "rust",
    marker: "Cargo.toml",
    source: "src/lib.rs",
    files: &[
        (".cargo/config.toml", include_str!("../../../../templates/rust/config.toml")),
        (".gitignore", include_str!("../../../../templates/rust/gitignore")),
        ("Cargo.lock", include_str!("../../../../templates/rust/manifest.lock")),
        ("Cargo.toml", include_str!("../../../../templates/rust/manifest.toml")),
        ("README.md", include_str!("../../../../templates/rust/README.md")),
        ("rustfmt.toml", include_str!("../../../../templates/rust/format.toml")),
        ("src/lib.rs", include_str!("../../../../templates/rust/lib.rs")),
        ("sdk/Cargo.toml", include_str!("../../../../templates/rust/sdk-manifest.toml")),
        ("sdk/src/answer.rs", include_str!("../../../../templates/rust/sdk/answer.rs")),
        ("sdk/src/context.rs", include_str!("../../../../templates/rust/sdk/context.rs")),
        ("sdk/src/failure.rs", include_str!("../../../../templates/rust/sdk/failure.rs")),
        ("sdk/src/lib.rs", include_str!("../../../../templates/rust/sdk/lib.rs")),
        ("sdk/src/resources.rs", include_str!("../../../../templates/rust/sdk/resources.rs")),
        ("sdk/src/wasm/heap.rs", include_str!("../../../../templates/rust/sdk/wasm/heap.rs")),
        ("sdk/src/wasm/host.rs", include_str!("../../../../templates/rust/sdk/wasm/host.rs")),
        ("sdk/src/wasm/inputs.rs", include_str!("../../../../templates/rust/sdk/wasm/inputs.rs")),
        ("sdk/src/wasm/mod.rs", include_str!("../../../../templates/rust/sdk/wasm/mod.rs")),
        ("sdk/src/wasm/outputs.rs", include_str!("../../../../templates/rust/sdk/wasm/outputs.rs")),
        ("sdk/wit/strategy.wit", WIT),
    ],
    named: &["Cargo.lock", "Cargo.toml", "README.md"],
    build,
};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL: &str = "install Rust from https://rustup.rs";
const CARGO: Tool = Tool { program: "cargo", install: INSTALL };
const RUSTC: Tool = Tool { program: "rustc", install: INSTALL };

fn build(build: &Build) -> Result<(), Error> {
    let library = build.read(&RUSTC, |rustc| rustc.args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(library.trim_end()).is_dir() {
        let (what, cure) = (format!("Rust's target {TARGET}"), format!("run `rustup target add {TARGET}`"));
        return Err(Error::Missing { what, cure });
    }
    // Only Cargo knows where the result is, since both its name and its folder can be configured.
    let flags = ["build", "--release", "--target", TARGET, "--message-format", "json-render-diagnostics"];
    let messages = build.read(&CARGO, |cargo| cargo.args(flags))?;
    let built = messages.lines().rev().find_map(wasm_file).ok_or_else(|| {
        Error::Project("Cargo built no Wasm: put `crate-type = [\"cdylib\"]` under `[lib]` in Cargo.toml".into())
    })?;
    fs::copy(&built, build.output()).map(drop).map_err(Error::io("copy", built))
}

/// The Wasm file that one of Cargo's messages announces.
fn wasm_file(message: &str) -> Option<String> {
    let message: Value = serde_json::from_str(message).ok()?;
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    files.find(|file| file.ends_with(".wasm")).map(str::to_owned)
}

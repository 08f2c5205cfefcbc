//! Rust, built by Cargo.

use std::{fs, path::Path};

use serde_json::Value;

use super::{Build, Error, Language, Tool, WIT};

pub(super) const LANGUAGE: Language = Language {
    name: "rust",
    marker: "Cargo.toml",
    source: "src/lib.rs",
    files: &[
        embed!("starters/rust/" => "": ".cargo/config.toml", ".gitignore", "README.md", "rustfmt.toml", "src/lib.rs"),
        embed!("rust-sdk-src/" => "sdk/src/": "answer.rs", "cause.rs", "context.rs", "failure.rs", "lib.rs", "resources.rs"),
        embed!("rust-sdk-src/wasm/" => "sdk/src/wasm/": "heap.rs", "host.rs", "inputs.rs", "mod.rs", "outputs.rs"),
        &[
            // Stored under other names, as `cargo package` leaves out any folder that has a Cargo.toml.
            ("Cargo.lock", embed!("starters/rust/Cargo.lock.in")),
            ("Cargo.toml", embed!("starters/rust/Cargo.toml.in")),
            ("sdk/Cargo.toml", embed!("rust-sdk-manifest.toml")),
            ("sdk/wit/strategy.wit", WIT),
        ],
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

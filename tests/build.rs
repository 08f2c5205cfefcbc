//! Lists the task files in `cases/`, so that each becomes a test with a name of its own.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    let mut calls = String::new();
    for entry in fs::read_dir("cases")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if let Some(stem) = file.strip_suffix(".yaml") {
            calls += &format!("case!({}, {file:?});\n", stem.replace('-', "_"));
        }
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("cases.rs"), calls)
}

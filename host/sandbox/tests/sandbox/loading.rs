//! What is no strategy is refused when it is loaded, with the cure.

use std::fs;

use retrial_core::units::Bytes;
use retrial_sandbox::{INTERFACE_VERSION, LoadError, shipped};

use crate::{
    SANDBOX, case_of,
    guest::{self, WIT},
    sandbox_with,
};

#[track_caller]
fn refused(bytes: &[u8], says: &[&str]) {
    let message = SANDBOX.load_bytes(bytes).unwrap_err().to_string();
    assert!(says.iter().all(|words| message.contains(words)), "{message}");
}

#[test]
fn a_file_loads_and_its_replies_carry_its_digest() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/shipped/nf-core.wasm");
    let strategy = SANDBOX.load_path(path.as_ref()).unwrap();
    let hex = strategy.digest().strip_prefix("sha256:").unwrap();
    assert!(include_str!("../../../../plugins/components.txt").contains(&format!("nf-core.wasm {hex}\n")));
    assert_eq!(strategy.ask(&case_of("task")).digest.as_deref(), Some(strategy.digest()));
}

#[test]
fn a_missing_file_a_folder_and_a_huge_file_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("strategy.wasm");
    assert!(matches!(SANDBOX.load_path(&path), Err(LoadError::NotFound)));
    assert!(matches!(SANDBOX.load_path(folder.path()), Err(LoadError::Folder)));
    let component = guest::strategy("", "");
    fs::write(&path, &component).unwrap();
    let under = |most: usize| sandbox_with(|limits| limits.component_size = Bytes(most as u64)).load_path(&path);
    assert!(under(component.len()).is_ok());
    assert!(matches!(under(component.len() - 1), Err(LoadError::TooLarge(_))));
}

#[test]
fn other_kinds_of_file_are_named() {
    refused(b"", &["empty"]);
    refused(b"def decide(failure): ...", &["it is text", "compile it"]);
    refused(b"\xff\xfed\0e\0f\0", &["it is text"]);
    refused(b"version https://git-lfs.github.com/spec/v1\n", &["git lfs pull"]);
    refused(b"\x7fELF\x02\x01\x01\0", &["not WebAssembly"]);
    refused(&wat::parse_str(guest::module("1.1.0", "", "")).unwrap(), &["core WebAssembly module", "component new"]);
}

#[test]
fn a_component_that_is_cut_off_says_so() {
    let whole = shipped("nf-core").unwrap();
    for length in [1, 6, 9, 10, whole.len() / 2, whole.len() - 1] {
        refused(&whole[..length], &[&format!("cut off after {length} bytes")]);
    }
}

#[test]
fn instructions_whose_result_depends_on_the_machine_are_refused() {
    let body = "(drop (i32x4.relaxed_trunc_f32x4_s (v128.const i64x2 0 0)))";
    refused(&guest::strategy("", body), &["relaxed SIMD", "default Wasm features"]);
}

#[test]
fn another_world_is_named_by_its_exports() {
    let greeter =
        guest::component("package a:b; world w { export greet: func(); }", r#"(module (func (export "greet")))"#);
    refused(&greeter, &["exports `greet`", "retrial:strategy/error-strategy@1.1.0"]);
}

#[test]
fn a_later_interface_asks_for_an_upgrade() {
    assert!(WIT.contains(&format!("package retrial:strategy@{INTERFACE_VERSION};")));
    for version in ["1.1.1", "1.2.0", "2.0.0"] {
        let component = guest::component(&WIT.replace("1.1.0", version), &guest::module(version, "", ""));
        refused(&component, &[&format!("version {version}"), "knows 1.1.0", "upgrade retrial"]);
    }
}

#[test]
fn imports_that_are_not_on_offer_are_listed() {
    let wit = WIT.replace("import host;", "import host; import fetch: func(); import roll: func();");
    let imports = r#"(import "$root" "fetch" (func)) (import "$root" "roll" (func))"#;
    refused(&guest::component(&wit, &guest::module("1.1.0", imports, "")), &["imports `fetch`, `roll`, but"]);
}

#[test]
fn an_altered_interface_is_refused_before_it_is_ever_asked() {
    let module = guest::module("1.1.0", "", "");
    for (from, to) in [("result<answer, string>", "result<answer, u32>"), ("log: func(message", "log: func(a: u32, b")]
    {
        let wit = WIT.replace(from, to).replace("a: u32, b: string", "a: u32, b: u32");
        refused(&guest::component(&wit, &module), &["altered `strategy.wit`"]);
    }
}

//! Makes components from Wasm's text format, for what no compiler would write.

use std::collections::BTreeSet;

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

pub(crate) const WIT: &str = include_str!("../../wit/strategy.wit");

/// A strategy with `fields` in its module, whose `decide` runs `body`.
///
/// It then answers with what lies at address 0, where all zeros mean a plain retry.
pub(crate) fn strategy(fields: &str, body: &str) -> Vec<u8> {
    component(WIT, &module("1.1.0", fields, body))
}

pub(crate) fn module(version: &str, fields: &str, body: &str) -> String {
    format!(
        r#"(module
            (import "retrial:strategy/host@{version}" "log" (func $log (param i32 i32)))
            {fields}
            (memory $main (export "memory") 16)
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))
            (func (export "retrial:strategy/strategy@{version}#decide") (param i32) (result i32)
                {body}
                (i32.const 0)))"#
    )
}

/// Wraps a module as a component of the only world in `wit`.
pub(crate) fn component(wit: &str, module: &str) -> Vec<u8> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("test.wit", wit).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = wat::parse_str(module).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().validate(true).encode().unwrap()
}

/// As [`strategy`], with the functions of `wasi.wat` at hand.
pub(crate) fn with_wasi(fields: &str, body: &str) -> Vec<u8> {
    with_wasi_of("0.2.3", fields, body)
}

pub(crate) fn with_wasi_of(version: &str, fields: &str, body: &str) -> Vec<u8> {
    const WAT: &str = include_str!("wasi.wat");
    let interfaces: BTreeSet<_> = WAT.split('"').filter(|word| word.starts_with("wasi:")).collect();
    let imports: String = interfaces.iter().map(|interface| format!("import {interface};")).collect();
    let wit = WIT.replace("import host;", &format!("import host; {imports}")) + include_str!("wasi.wit");
    let module = module("1.1.0", &format!("{WAT} {fields}"), body);
    component(&wit.replace("0.2.3", version), &module.replace("0.2.3", version))
}

/// A field that puts the text at address 8192.
pub(crate) fn data(text: &str) -> String {
    let escaped: String = text.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    format!(r#"(data (i32.const 8192) "{escaped}")"#)
}

/// Some kilobytes in which each of many loops carries each of many variables.
pub(crate) fn slow_to_compile() -> Vec<u8> {
    const COUNT: usize = 1500;
    let mix: String =
        (1..=COUNT).map(|n| format!("local.get {n} local.get {} i32.add local.set {n} ", n - 1)).collect();
    let ends = format!("local.get {COUNT} br_if 0 end ").repeat(COUNT);
    strategy("", &format!("(local {}) {} {mix} {ends}", "i32 ".repeat(COUNT), "loop ".repeat(COUNT)))
}

/// Some kilobytes in which the compiler tracks each of many variables through each of many blocks.
pub(crate) fn hungry_to_compile() -> Vec<u8> {
    const COUNT: usize = 20_000;
    let uses: String = (1..=COUNT).map(|n| format!("local.get {n} drop ")).collect();
    strategy("", &format!("(local {}) {} {uses}", "i32 ".repeat(COUNT), "block end ".repeat(COUNT)))
}

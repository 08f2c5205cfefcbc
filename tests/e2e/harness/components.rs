//! Real components for tests of loading, and their digests.

use std::fs;

use sha2::{Digest, Sha256};

use super::repository;

/// The bytes of a shipped strategy. After exit status 104, `nf-core` retries and `adaptive` does not.
pub(crate) fn shipped(name: &str) -> Vec<u8> {
    fs::read(repository(&format!("host/sandbox/shipped/{name}.wasm"))).unwrap()
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

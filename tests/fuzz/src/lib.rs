//! Feeds mutations of real inputs to a check, which panics at a finding and otherwise says whether the input was accepted.
//!
//! In a test run the search is short and seeded. When `tests/fuzz/run` builds the tests, libFuzzer searches instead.

#![allow(unexpected_cfgs, reason = "`tests/fuzz/rustc` sets `fuzzing`")]

mod bytes;
#[cfg(any(fuzzing, clippy))]
mod guided;
mod seeded;
mod tree;

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use serde_json::Value;

/// Makes one change to an input, for which it may take parts from a second one.
type Mutate = fn(&mut Rng, &mut Vec<u8>, &[u8]);

/// Mutates text, byte by byte and word by word.
pub fn texts(samples: &[impl AsRef<[u8]>], check: impl Fn(&[u8]) -> bool) {
    search(samples.iter().map(|sample| sample.as_ref().to_vec()).collect(), bytes::mutate, &check);
}

/// Mutates JSON, value by value.
pub fn trees(samples: &[Value], check: impl Fn(&Value) -> bool) {
    let samples = samples.iter().map(|sample| sample.to_string().into_bytes()).collect();
    search(samples, tree::mutate, &|input| serde_json::from_slice(input).is_ok_and(|tree| check(&tree)));
}

fn search(samples: Vec<Vec<u8>>, mutate: Mutate, check: &dyn Fn(&[u8]) -> bool) {
    let check = |input: &[u8]| {
        panic::catch_unwind(AssertUnwindSafe(|| check(input)))
            .unwrap_or_else(|_| panic!("a finding, to keep as a test:\n{}", input.escape_ascii()))
    };
    #[cfg(any(fuzzing, clippy))]
    if let Some(folder) = std::env::var_os("RETRIAL_FUZZ_FOLDER") {
        return guided::search(folder.as_ref(), samples, mutate, &check);
    }
    seeded::search(&samples, mutate, &check);
}

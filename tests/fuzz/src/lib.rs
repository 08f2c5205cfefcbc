//! Feeds mutations of real inputs to a check, which panics at a finding and otherwise says whether the input was accepted.
//!
//! An accepted input is mutated further, which is how the search gets past a parser's first refusals. There is no
//! feedback from coverage. A run is seeded and short, unless `RETRIAL_FUZZ_SECONDS` asks for a new seed and that long.

mod bytes;
mod tree;

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::Value;

const SEEDED_INPUTS: u64 = 1000;
const MOST_KEPT: usize = 200;

/// Mutates text, byte by byte and word by word.
pub fn texts(samples: &[&str], mut check: impl FnMut(&[u8]) -> bool) {
    let samples = samples.iter().map(|sample| sample.as_bytes().to_vec()).collect();
    search(samples, bytes::mutate, |input| check(input), |input| input.escape_ascii().to_string());
}

/// Mutates JSON, value by value.
pub fn trees(samples: Vec<Value>, check: impl FnMut(&Value) -> bool) {
    search(samples, tree::mutate, check, Value::to_string);
}

/// `mutate` is given a second input to take parts from.
fn search<T: Clone>(
    samples: Vec<T>,
    mutate: fn(&mut Rng, &mut T, &T),
    mut check: impl FnMut(&T) -> bool,
    show: fn(&T) -> String,
) {
    let seconds = env::var("RETRIAL_FUZZ_SECONDS").ok().map(|text| text.parse().expect("seconds are a number"));
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut random = if end.is_some() { Rng::new() } else { Rng::with_seed(1) };
    let (mut kept, mut tried, mut accepted) = (samples.clone(), 0, 0);
    while end.map_or(tried < SEEDED_INPUTS, |end| Instant::now() < end) {
        let from = if random.bool() { &samples } else { &kept };
        let mut input = from[random.usize(..from.len())].clone();
        for _ in 0..random.u8(1..=3) {
            let donor = &samples[random.usize(..samples.len())];
            mutate(&mut random, &mut input, donor);
        }
        let checked = panic::catch_unwind(AssertUnwindSafe(|| check(&input)));
        tried += 1;
        if checked.unwrap_or_else(|_| panic!("a finding, to keep as a test:\n{}", show(&input))) {
            accepted += 1;
            kept.push(input);
            if kept.len() > MOST_KEPT {
                kept.swap_remove(random.usize(..MOST_KEPT));
            }
        }
    }
    println!("{tried} inputs, of which {accepted} were accepted");
    assert!(accepted > 0, "no input got past the parser, so little was tested");
}

//! The search of every test run. It has no feedback from coverage, and tries the same inputs each time.

use fastrand::Rng;

use crate::Mutate;

const INPUTS: usize = 1000;

/// An accepted input is mutated further, which is how the search gets past a parser's first refusals.
pub(crate) fn search(samples: &[Vec<u8>], mutate: Mutate, check: &dyn Fn(&[u8]) -> bool) {
    let mut random = Rng::with_seed(1);
    let mut kept = samples.to_vec();
    for _ in 0..INPUTS {
        let from = if random.bool() { samples } else { &kept };
        let mut input = from[random.usize(..from.len())].clone();
        for _ in 0..random.u8(1..=3) {
            let donor = &samples[random.usize(..samples.len())];
            mutate(&mut random, &mut input, donor);
        }
        if check(&input) {
            kept.push(input);
        }
    }
    assert!(kept.len() > samples.len(), "no input got past the parser, so little was tested");
}

//! The promise, on Jobs that are drawn from seeds: one that completes under the built-in controller completes
//! under ours, and one that ends there ends here.
//!
//! The API server, admission, the scheduler and both controllers are real. The nodes are simulated.

mod comparison;
mod draw;
mod lessons;
mod side;

use std::{env, sync::Mutex, thread};

use self::comparison::{Comparison, Outcome};
use crate::faults::seed;

const JOBS_PER_SEED: usize = 5;
const SEEDS_AT_ONCE: usize = 15;

#[test]
#[ignore = "needs a cluster"]
fn no_drawn_job_is_worse_off() {
    report(&for_each_seed(compare));
}

fn compare(seed: u64) -> Vec<Outcome> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut comparison, mut drawn) = (Comparison::new(seed, draw::surroundings(&mut random)), Vec::new());
    while drawn.len() < JOBS_PER_SEED {
        let (job, script) = draw::job(&mut random, &format!("job-{}", drawn.len()));
        if comparison.dry_run(job.pod_spec()).is_some() {
            drawn.push((job, script));
        }
    }
    comparison.compare(draw::NODE_MEMORY, drawn)
}

fn for_each_seed(compare: fn(u64) -> Vec<Outcome>) -> Vec<Outcome> {
    let count =
        env::var("RETRIAL_TEST_SEEDS").map_or(4, |count| count.parse().expect("RETRIAL_TEST_SEEDS is a number"));
    let (seeds, outcomes) = (Mutex::new((seed()..).take(count)), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..SEEDS_AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let compared = compare(seed);
                    outcomes.lock().unwrap().extend(compared);
                }
            });
        }
    });
    outcomes.into_inner().unwrap()
}

/// Prints the counts, and fails if any Job is worse off.
fn report(outcomes: &[Outcome]) {
    let completed = |side: usize| outcomes.iter().filter(|outcome| outcome.completes[side]).count();
    let harms: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.harm.as_deref()).collect();
    let (drawn, harmed) = (outcomes.len(), harms.len());
    eprintln!(
        "{drawn} Jobs: {} complete built in, {} under retrial; {harmed} are worse off",
        completed(0),
        completed(1)
    );
    assert!(harms.is_empty(), "{}", harms.join("\n\n"));
}

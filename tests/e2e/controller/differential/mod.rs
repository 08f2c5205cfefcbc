//! The promise, on Jobs that are drawn from seeds: one that completes under the built-in controller completes
//! under ours, and one that ends there ends here.
//!
//! The API server, admission, the scheduler and both controllers are real. The nodes are simulated.

mod draw;
mod kubelet;
mod side;

use std::{
    env,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use self::{
    draw::Surroundings,
    side::{Play, Side},
};
use super::fixture::{ACCOUNT, Install, Tenant};
use crate::{
    faults::seed,
    harness::{Namespace, wait_until},
};

const JOBS_PER_SEED: usize = 5;
const SEEDS_AT_ONCE: usize = 15;
/// A failure may wait 2 minutes for a broken strategy, after 15 s for the Lease of a controller that was killed.
const STALL: Duration = Duration::from_secs(200);
/// The built-in controller's delays are cut short too, by the times that the simulated kubelet writes.
const FLAGS: [&str; 2] = ["--default-retry-delay", "100ms"];

#[test]
#[ignore = "needs a cluster"]
fn no_drawn_job_is_worse_off() {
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
    let outcomes = outcomes.into_inner().unwrap();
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

struct Outcome {
    /// Under the built-in controller, and under ours.
    completes: [bool; 2],
    harm: Option<String>,
}

fn compare(seed: u64) -> Vec<Outcome> {
    let (mut random, install) = (fastrand::Rng::with_seed(seed), Install::namespaced());
    let (other, surroundings) = (Tenant::new(Namespace::beside(&install)), draw::surroundings(&mut random));
    let mut controller = install.controller(&FLAGS);
    surround(&install, &other, &surroundings);

    let (mut sides, mut drawn) = ([Side::new(&other, true), Side::new(&install, false)], Vec::new());
    while drawn.len() < JOBS_PER_SEED {
        let name = format!("job-{}", drawn.len());
        let (job, script) = draw::job(&mut random, &name);
        if sides[0].admits(&job) {
            drawn.push((name, job, script));
        }
    }
    for (_, job, script) in &drawn {
        sides.iter_mut().for_each(|side| side.submit(job.clone(), script.clone()));
    }

    let mut moved_at = Instant::now();
    while !sides.iter().all(Side::is_over) && moved_at.elapsed() < STALL {
        for side in sides.iter_mut().filter(|side| !side.is_over()) {
            if side.advance() {
                moved_at = Instant::now();
            }
        }
        if let Some(is_killed) = sides[1].restart.take() {
            controller.stop(if is_killed { Signal::KILL } else { Signal::TERM });
            controller = install.replica(ACCOUNT, &FLAGS);
        }
        thread::sleep(Duration::from_millis(500));
    }

    let judge = |(name, job, script): (String, super::fixture::Job, _)| {
        let [built_in, ours] = sides.each_ref().map(|side| &side.plays[&name]);
        let harm = harm(built_in, ours).map(|harm| {
            let (spec, events) = (&job.manifest()["spec"], install.kubectl(&["events", &format!("--for=job/{name}")]));
            format!("Seed {seed}, {name}: {harm}\n{surroundings:?}\n{script:?}\n{spec}\n{events}")
        });
        Outcome { completes: [built_in, ours].map(completes), harm }
    };
    drawn.into_iter().map(judge).collect()
}

fn surround(ours: &Tenant, other: &Tenant, Surroundings { objects, strategy }: &Surroundings) {
    for tenant in [ours, other] {
        objects.iter().for_each(|object| tenant.create_object(object.clone()));
        wait_until("the quota to count", || tenant.list(&["quota"]).iter().all(|it| it["status"]["used"].is_object()));
    }
    let junk = json!({"strategy.wasm": "no component"});
    ours.create_object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "junk"}, "data": junk}));
    if let Some(spec) = strategy {
        ours.strategy("default", spec.clone());
    }
}

fn completes(play: &Play) -> bool {
    play.end.as_ref().is_some_and(|end| end.starts_with("Complete"))
}

fn harm(built_in: &Play, ours: &Play) -> Option<String> {
    let limits: Vec<_> = ours.pods.iter().map(kubelet::memory_limit).collect();
    let first = built_in.pods.first().and_then(|pod: &Value| kubelet::memory_limit(pod));
    let has_less = |limit: &Option<u64>| limit.unwrap_or(u64::MAX) < first.unwrap_or(u64::MAX);
    let what = match (&built_in.end, &ours.end) {
        (None, _) => "the draw is of no use, since it does not end under the built-in controller".to_owned(),
        (Some(end), None) => format!("it never ends, and built in it is {end}"),
        (_, Some(end)) if completes(built_in) && !completes(ours) => format!("it is {end}, and built in it completes"),
        _ if limits.iter().any(has_less) => format!("a pod has a lower limit than the built-in controller's {first:?}"),
        _ => return None,
    };
    Some(format!("{what}. Its pods' limits in Mi: {limits:?}"))
}

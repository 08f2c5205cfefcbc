//! The promise, on Jobs that run after others have taught them a size.
//!
//! A seed has three rounds: Jobs that teach, Jobs that share their lessons, and more of those in a tighter namespace.

use std::env;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Comparison, Outcome,
    draw::{self, Mishap, NODE_MEMORY, Script, Surroundings, memory, pick},
    for_each_seed, report,
};
use crate::controller::fixture::{Job, kubelet, remembered};

const CRON_JOB: &str = "nightly";
/// Of each family, in each round after the first.
const JOBS_PER_ROUND: usize = 2;
/// So many successes make the next launch a probe.
const TAUGHT: usize = 4;

/// Jobs that have the same pod, and share a lesson.
struct Family {
    /// Of the CronJob, or else of the key.
    name: &'static str,
    pod: Value,
}

impl Family {
    fn adopt(&self, job: Job) -> Job {
        if self.name == CRON_JOB { job.of_cron_job(self.name) } else { job.annotated("remember-as", self.name) }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn no_drawn_job_is_worse_off_for_a_lesson() {
    let outcomes = for_each_seed(compare);
    let said: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.pods).filter_map(remembered).collect();
    let (sized, probes) = (said.len(), said.iter().filter(|said| said.contains("probe")).count());
    let went_back = outcomes.iter().filter(|outcome| outcome.went_back).count();
    eprintln!("{sized} pods had a remembered size, and {probes} of them probed; {went_back} Jobs had to give one up");
    report(&outcomes);
    if ["RETRIAL_TEST_SEED", "RETRIAL_TEST_SEEDS"].iter().all(|name| env::var_os(name).is_none()) {
        assert!(sized > probes && probes > 0 && went_back > 0, "the default seeds should exercise each of these");
    }
}

fn compare(seed: u64) -> Vec<Outcome> {
    let random = &mut Rng::with_seed(seed);
    let declared = pick(random, &[64, 100, 256]);
    let mut comparison = Comparison::new(seed, surroundings(random, declared));
    let mut families =
        Vec::from(["keyed", CRON_JOB].map(|name| Family { name, pod: pod(random, declared, &comparison) }));
    let taught = declared * pick(random, &[3, 5, 7]) / 2;
    comparison.add_cron_job(CRON_JOB);

    let teacher = |family: &Family| {
        let job = Job::new(&format!("{}-teacher", family.name), "").pod(family.pod.clone()).indexed(TAUGHT);
        (family.adopt(job.spec(json!({"parallelism": 1}))), Script::needing(taught))
    };
    comparison.prepare(families.iter().map(teacher).collect());

    let needs = [1, 1, declared, declared, declared + 1, taught, 3 * taught];
    let mut outcomes = comparison.compare(NODE_MEMORY, pupils(random, "before", &families, &needs));
    let node = tighten(random, declared, &families, &mut comparison);
    families.retain(|family| comparison.dry_run(&family.pod).is_some());
    outcomes.extend(comparison.compare(node, pupils(random, "after", &families, &needs)));
    outcomes
}

/// Only strategies that work, since each failure would wait minutes for one that does not.
fn surroundings(random: &mut Rng, declared: u64) -> Surroundings {
    let default = json!({"limits": [{"type": "Container", "default": memory(declared)}]});
    let adaptive = json!({"shipped": "adaptive"});
    let strategies = [
        None,
        None,
        Some(json!({"source": adaptive, "resourceLimits": memory(3 * declared)})),
        Some(json!({"source": adaptive, "params": {"factor": 1.5}})),
        Some(json!({"maxAborts": 1})),
    ];
    let objects = random.bool().then(|| draw::object("LimitRange", default)).into_iter().collect();
    Surroundings { objects, strategy: pick(random, &strategies) }
}

/// A pod whose task has the declared limit: its own, the pod's, or a LimitRange's default.
fn pod(random: &mut Rng, declared: u64, comparison: &Comparison) -> Value {
    loop {
        let pod = draw::pod(random, &[declared]);
        if comparison.dry_run(&pod).is_some_and(|admitted| kubelet::memory_limit(&admitted) == Some(declared)) {
            return pod;
        }
    }
}

fn pupils(random: &mut Rng, round: &str, families: &[Family], needs: &[u64]) -> Vec<(Job, Script)> {
    let mut pupils = Vec::new();
    for family in families {
        for number in 0..JOBS_PER_ROUND {
            let (job, indexes) =
                draw::job_of(random, &format!("{}-{round}-{number}", family.name), |_| family.pod.clone());
            let mut script = Script { needs: pick(random, needs), ..draw::script(random, indexes) };
            // It takes long, and has nothing to do with sizes.
            script.mishaps.values_mut().for_each(|mishaps| mishaps.retain(|mishap| *mishap != Mishap::LateSecret));
            pupils.push((family.adopt(job), script));
        }
    }
    pupils
}

/// Changes the namespace or the node, mostly to leave room for the declared pods alone. Gives the node's memory.
fn tighten(random: &mut Rng, declared: u64, families: &[Family], comparison: &mut Comparison) -> u64 {
    let largest = |kind| families.iter().map(|it| total(&comparison.dry_run(&it.pod).unwrap(), kind)).max().unwrap();
    let (requests, limits) = (largest("requests"), largest("limits"));
    let range = |limit| draw::object("LimitRange", json!({"limits": [limit]}));
    let quota = |name: &str, size| draw::object("ResourceQuota", json!({"hard": {name: format!("{size}Mi")}}));
    let choices = [
        range(json!({"type": "Container", "max": memory(declared * 5 / 4), "default": memory(declared)})),
        range(json!({"type": "Pod", "max": memory(limits)})),
        // The default is raised, which a remembered size must not undercut.
        range(json!({"type": "Container", "default": memory(5 * declared)})),
        quota("limits.memory", limits),
        quota("requests.memory", requests),
    ];
    if random.u8(..3) == 0 {
        return requests;
    }
    comparison.add_object(pick(random, &choices));
    NODE_MEMORY
}

/// A pod's `requests` or `limits` of memory, in Mi.
fn total(pod: &Value, kind: &str) -> u64 {
    let of = |part: &Value| part["resources"][kind]["memory"].as_str().map(kubelet::mebibytes);
    let containers = ["containers", "initContainers"].map(|list| pod["spec"][list].as_array());
    of(&pod["spec"]).unwrap_or_else(|| containers.into_iter().flatten().flatten().filter_map(of).sum())
}

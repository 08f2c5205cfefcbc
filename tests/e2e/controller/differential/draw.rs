//! What a seed stands for: a namespace's surroundings, Jobs, and what their pods meet.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::controller::fixture::Job;

/// In Mi, as all sizes here. The largest limit that is drawn fits once, and does not fit when it has doubled.
pub(super) const NODE_MEMORY: u64 = 4096;
const LIMITS: [u64; 3] = [64, 1024, 3072];

/// What a pod meets in place of doing its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mishap {
    Exit(i32),
    /// It exits with 1 and this termination message, which shows a cause.
    Says(&'static str),
    /// The node runs short, and the kubelet evicts the pod.
    Pressure,
    /// The kubelet refuses the pod, as another node would not.
    Refusal,
    Drain,
    Deletion,
    Suspension,
    /// Our controller is stopped with SIGTERM or killed, and started again. The pod goes on to the next mishap.
    Restart {
        is_killed: bool,
    },
    /// A Secret is missing for 40 s. The pod goes on to the next mishap.
    LateSecret,
}

#[derive(Debug, Clone)]
pub(super) struct Script {
    /// By index, or under `None` for a Job without. They come before any success, so that the order in which a
    /// controller makes pods cannot change how the Job ends.
    pub(super) mishaps: BTreeMap<Option<u64>, Vec<Mishap>>,
    /// Under a lower memory limit the task is killed.
    pub(super) needs: u64,
    /// Whether it succeeds though one of its processes is killed for memory.
    pub(super) outlives_a_kill: bool,
}

impl Script {
    /// Nothing happens to the pods, unless they have less than this.
    pub(super) fn needing(needs: u64) -> Self {
        Self { mishaps: BTreeMap::new(), needs, outlives_a_kill: false }
    }
}

#[derive(Debug)]
pub(super) struct Surroundings {
    /// LimitRanges and quotas, which hold under both controllers.
    pub(super) objects: Vec<Value>,
    /// The spec of the ErrorStrategy `default`. None of them asks for anything that could fail a Job.
    pub(super) strategy: Option<Value>,
}

pub(super) fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    random.choice(choices).unwrap().clone()
}

pub(super) fn memory(size: u64) -> Value {
    json!({"memory": format!("{size}Mi")})
}

pub(super) fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "drawn"}, "spec": spec})
}

pub(super) fn surroundings(random: &mut Rng) -> Surroundings {
    let ranges = [
        json!({"type": "Container", "max": memory(90), "defaultRequest": memory(16)}),
        json!({"type": "Container", "max": memory(1500), "default": memory(128), "defaultRequest": memory(16)}),
        json!({"type": "Container", "default": memory(128)}),
        json!({"type": "Container", "maxLimitRequestRatio": {"memory": "4"}}),
        json!({"type": "Pod", "max": memory(1500)}),
    ];
    let quotas = [json!({"pods": 2}), json!({"limits.memory": "1500Mi"}), json!({"requests.memory": "100Mi"})];
    let range = object("LimitRange", json!({"limits": [pick(random, &ranges)]}));
    let quota = object("ResourceQuota", json!({"hard": pick(random, &quotas)}));
    let adaptive = json!({"shipped": "adaptive"});
    let strategies = [
        None,
        None,
        None,
        Some(json!({"source": adaptive, "resourceLimits": memory(100)})),
        Some(json!({"source": adaptive, "params": {"factor": 1.5}})),
        Some(json!({"maxAborts": 1})),
        Some(json!({"source": {"configMap": {"name": "junk", "key": "strategy.wasm"}}})),
        Some(json!({"retryDelay": "soon"})),
    ];
    Surroundings {
        objects: [range, quota].into_iter().filter(|_| random.u8(..5) < 2).collect(),
        strategy: pick(random, &strategies),
    }
}

/// The cluster may refuse its pod, which the caller finds out.
pub(super) fn job(random: &mut Rng, name: &str) -> (Job, Script) {
    let (mut job, indexes) = job_of(random, name, |random| pod(random, &LIMITS));
    if random.u8(..25) == 0 {
        job = job.strategy("missing");
    }
    (job, script(random, indexes))
}

/// A Job of the pod spec that `pod` gives, and the number of its indexes.
pub(super) fn job_of(random: &mut Rng, name: &str, pod: impl FnOnce(&mut Rng) -> Value) -> (Job, Option<u64>) {
    let (completions, is_indexed) = (random.u64(1..=3), random.bool());
    let mut spec = json!({"parallelism": random.u8(1..=3), "backoffLimit": pick(random, &[0, 1, 2, 3, 6])});
    if is_indexed || random.u8(..4) > 0 {
        spec["completions"] = json!(completions);
    }
    if is_indexed {
        spec["completionMode"] = json!("Indexed");
    }
    let mut pod = pod(random);
    match random.u8(..6) {
        // Without indexes, which pod meets which mishap would decide whether one of them restarts too often.
        0 if is_indexed => pod["restartPolicy"] = json!("OnFailure"),
        1 if is_indexed => (spec["backoffLimitPerIndex"], spec["backoffLimit"]) = (json!(random.u8(..3)), Value::Null),
        _ => {}
    }
    if pod["restartPolicy"] == "Never" && random.u8(..3) == 0 {
        spec["podFailurePolicy"] = failure_policy(random, spec["backoffLimitPerIndex"].is_number());
    } else if random.u8(..4) == 0 {
        spec["podReplacementPolicy"] = json!("Failed");
    }
    (Job::new(name, "").spec(spec).pod(pod), is_indexed.then_some(completions))
}

pub(super) fn pod(random: &mut Rng, limits: &[u64]) -> Value {
    let container = |name, resources| json!({"name": name, "image": "simulated", "resources": resources});
    let mut pod = json!({"restartPolicy": "Never", "containers": [container("main", resources(random, limits))]});
    let mut sidecar =
        container("sidecar", pick(random, &[json!({}), json!({"requests": memory(16), "limits": memory(32)})]));
    match random.u8(..4) {
        0 => pod["containers"].as_array_mut().unwrap().push(sidecar),
        1 => {
            sidecar["restartPolicy"] = json!("Always");
            pod["initContainers"] = json!([sidecar]);
        }
        _ => {}
    }
    if random.u8(..5) == 0 {
        pod["resources"] = resources(random, limits);
    }
    pod["volumes"] = pick(random, &[json!([]), json!([{"name": "scratch", "emptyDir": {"sizeLimit": "1Gi"}}])]);
    pod
}

fn resources(random: &mut Rng, limits: &[u64]) -> Value {
    let limit = pick(random, limits);
    let request = pick(random, &[16, limit / 2, limit]);
    let (requests, limits) = (json!({"requests": memory(request)}), json!({"limits": memory(limit)}));
    let both = json!({"requests": memory(request), "limits": memory(limit)});
    pick(random, &[json!({}), requests, limits, both.clone(), both])
}

fn failure_policy(random: &mut Rng, limits_each_index: bool) -> Value {
    let actions = &["Ignore", "Count", "FailJob", "FailIndex"][..3 + usize::from(limits_each_index)];
    let on_exit = json!({"operator": "In", "values": [pick(random, &[42, 137])]});
    let by_exit = json!({"action": pick(random, actions), "onExitCodes": on_exit});
    let by_condition = json!({"action": pick(random, actions), "onPodConditions": [{"type": "DisruptionTarget"}]});
    // A task that is always killed would be retried for ever.
    let is_endless = by_exit["action"] == "Ignore" && on_exit["values"][0] == 137;
    let rules = if is_endless { vec![by_condition] } else { vec![by_exit, by_condition] };
    json!({"rules": rules[..random.usize(1..=rules.len())]})
}

pub(super) fn script(random: &mut Rng, indexes: Option<u64>) -> Script {
    use Mishap::*;
    let kinds = [Exit(1), Exit(42), Exit(137), Exit(137), Exit(137), Pressure, Refusal, Drain, Deletion, Suspension];
    let causes = [
        "MemoryError",
        "java.lang.OutOfMemoryError: Java heap space",
        "CUDA out of memory",
        "No space left on device",
        "503 Service Unavailable",
        "uncorrectable ECC error encountered",
    ];
    let mut mishaps = BTreeMap::<_, Vec<_>>::new();
    for _ in 0..random.u8(..=3) {
        let mishap = match random.u8(..12) {
            0 => Restart { is_killed: random.bool() },
            1 => LateSecret,
            2 | 3 => Says(pick(random, &causes)),
            _ => pick(random, &kinds),
        };
        mishaps.entry(indexes.map(|count| random.u64(..count))).or_default().push(mishap);
    }
    Script { mishaps, needs: pick(random, &[1, 1, 1, 60, 85, 150, 3500]), outlives_a_kill: random.u8(..12) == 0 }
}

//! Two namespaces with the same surroundings: one for the built-in controller, and one for ours.

use std::{
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    draw::{NODE_MEMORY, Script, Surroundings},
    side::{Play, Side},
};
use crate::{
    controller::fixture::{ACCOUNT, Api, Controller, Install, Job, Tenant, kubelet},
    harness::{Namespace, wait_until},
};

/// A failure may wait 2 minutes for a broken strategy, after 15 s for the Lease of a controller that was killed.
const STALL: Duration = Duration::from_secs(200);
/// The built-in controller's delays are cut short too, by the times that the simulated kubelet writes.
const FLAGS: [&str; 2] = ["--default-retry-delay", "100ms"];

pub(super) struct Comparison {
    seed: u64,
    surroundings: Surroundings,
    /// None only during a restart.
    controller: Option<Controller>,
    /// Of the built-in controller's namespace.
    api: Api,
    other: Tenant,
    install: Install,
}

/// How one Job fared.
pub(super) struct Outcome {
    /// Under the built-in controller, and under ours.
    pub(super) completes: [bool; 2],
    pub(super) harm: Option<String>,
    /// Under ours.
    pub(super) pods: Vec<Value>,
    /// Whether the cluster had no room for a size that retrial chose.
    pub(super) went_back: bool,
}

impl Comparison {
    pub(super) fn new(seed: u64, Surroundings { objects, strategy }: Surroundings) -> Self {
        let install = Install::namespaced();
        let other = Tenant::new(Namespace::beside(&install));
        let (controller, api) = (Some(install.controller(&FLAGS)), Api::new(&other));
        let junk = json!({"metadata": {"name": "junk"}, "data": {"strategy.wasm": "no component"}});
        Api::new(&install).create("configmaps", &junk);
        if let Some(spec) = &strategy {
            install.strategy("default", spec.clone());
        }
        let surroundings = Surroundings { objects: Vec::new(), strategy };
        let mut comparison = Self { seed, surroundings, controller, api, other, install };
        objects.into_iter().for_each(|object| comparison.add_object(object));
        comparison
    }

    /// Applies a LimitRange or a quota in both namespaces.
    pub(super) fn add_object(&mut self, object: Value) {
        for tenant in [&self.install, &self.other] {
            tenant.apply_object(object.clone());
            let has_counted = |quota: &Value| quota["status"]["used"].is_object();
            wait_until("the quota to count", || tenant.list(&["quota"]).iter().all(has_counted));
        }
        self.surroundings.objects.push(object);
    }

    /// An owner for Jobs of our controller. The built-in one treats a CronJob's Jobs as any others.
    pub(super) fn add_cron_job(&self, name: &str) {
        self.install.create_cron_job(name, Job::new(name, ""));
    }

    /// The pod that this spec gives, if the namespaces would take it.
    pub(super) fn dry_run(&self, spec: &Value) -> Option<Value> {
        self.api.dry_run(spec)
    }

    /// Runs Jobs under our controller alone.
    pub(super) fn prepare(&mut self, jobs: Vec<(Job, Script)>) {
        let mut sides = [Side::new(&self.install, false, NODE_MEMORY)];
        play(&mut sides, &jobs, &self.install, &mut self.controller);
        assert!(sides[0].is_over(), "Seed {}: a Job never ends\n{:?}", self.seed, self.surroundings);
    }

    /// Runs Jobs under both controllers, each with a new node of so many Mi.
    pub(super) fn compare(&mut self, node: u64, jobs: Vec<(Job, Script)>) -> Vec<Outcome> {
        let mut sides = [Side::new(&self.other, true, node), Side::new(&self.install, false, node)];
        play(&mut sides, &jobs, &self.install, &mut self.controller);

        let Self { seed, surroundings, install, .. } = &*self;
        let events = install.list(&["events", "--field-selector=involvedObject.kind=Job"]);
        let judge = |(job, script): (Job, Script)| {
            let [built_in, ours] = sides.each_ref().map(|side| &side.plays[job.name()]);
            let (name, spec) = (job.name(), &job.clone().manifest()["spec"]);
            let own = events.iter().filter(|event| event["involvedObject"]["name"] == name);
            let told: String = own.map(|event| format!("\n{} {}", event["reason"], event["message"])).collect();
            let drawn = format!("{surroundings:?}\nA node of {node}Mi\n{script:?}\n{spec}");
            Outcome {
                completes: [built_in, ours].map(completes),
                harm: harm(built_in, ours).map(|harm| format!("Seed {seed}, {name}: {harm}\n{drawn}{told}")),
                pods: ours.pods.clone(),
                went_back: told.contains("ChangesRefused") || told.contains("TooLarge"),
            }
        };
        jobs.into_iter().map(judge).collect()
    }
}

/// Ours is the last of the sides.
fn play(sides: &mut [Side], jobs: &[(Job, Script)], install: &Install, controller: &mut Option<Controller>) {
    for (job, script) in jobs {
        sides.iter_mut().for_each(|side| side.submit(job.clone(), script.clone()));
    }
    let mut moved_at = Instant::now();
    while !sides.iter().all(Side::is_over) && moved_at.elapsed() < STALL {
        for side in sides.iter_mut().filter(|side| !side.is_over()) {
            if side.advance() {
                moved_at = Instant::now();
            }
        }
        if let Some(is_killed) = sides.last_mut().unwrap().restart.take() {
            controller.take().unwrap().stop(if is_killed { Signal::KILL } else { Signal::TERM });
            *controller = Some(install.replica(ACCOUNT, &FLAGS));
        }
        thread::sleep(Duration::from_millis(500));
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

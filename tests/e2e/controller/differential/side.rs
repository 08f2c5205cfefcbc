//! One controller's half of a comparison: a namespace, a simulated node of its own, and the Jobs as they play out.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::draw::{Mishap, Script};
use crate::{
    controller::fixture::{
        Api, Job, Tenant, conditions, end_of,
        kubelet::{self, has_ended},
    },
    harness::SimulatedNode,
};

/// Longer than the grace that a task of `retrial run` has.
const SECRET_DELAY: Duration = Duration::from_secs(40);

pub(super) struct Side<'a> {
    is_built_in: bool,
    node: SimulatedNode<'a>,
    api: Api,
    pub(super) plays: BTreeMap<String, Play>,
    /// Whether a script has asked for a restart of the controller, and by a kill.
    pub(super) restart: Option<bool>,
}

/// One Job on its way through its script.
pub(super) struct Play {
    script: Script,
    /// `Complete` or `Failed`, with the reason.
    pub(super) end: Option<String>,
    /// Each pod that was seen, as it was first seen.
    pub(super) pods: Vec<Value>,
    /// The pods that have met their mishap, and only wait to be deleted.
    doomed: HashSet<String>,
    secret_comes_at: Option<Instant>,
}

impl<'a> Side<'a> {
    /// Its node has so many Mi of memory.
    pub(super) fn new(tenant: &'a Tenant, is_built_in: bool, memory: u64) -> Self {
        let (node, api) = (SimulatedNode::new(tenant, memory), Api::new(tenant));
        Self { is_built_in, node, api, plays: BTreeMap::new(), restart: None }
    }

    pub(super) fn submit(&mut self, job: Job, script: Script) {
        let play = Play { script, end: None, pods: Vec::new(), doomed: HashSet::new(), secret_comes_at: None };
        self.plays.insert(job.name().to_owned(), play);
        let mut job = job.pod(self.node.placement()).manifest();
        if self.is_built_in {
            (job["spec"]["managedBy"], job["metadata"]["ownerReferences"]) = (Value::Null, Value::Null);
        }
        if let Some(owner) = job.pointer_mut("/metadata/ownerReferences/0") {
            let cron_job = self.api.get(&format!("cronjobs/{}", owner["name"].as_str().unwrap()));
            owner["uid"] = cron_job["metadata"]["uid"].clone();
        }
        self.api.create("jobs", &job);
    }

    pub(super) fn is_over(&self) -> bool {
        self.plays.values().all(|play| play.end.is_some())
    }

    /// Takes each Job one step on, and says whether any has moved.
    pub(super) fn advance(&mut self) -> bool {
        let (jobs, pods) = (self.api.list("jobs"), self.api.list("pods"));
        let mut has_moved = false;
        for job in &jobs {
            let name = job["metadata"]["name"].as_str().unwrap();
            let own: Vec<_> = pods.iter().filter(|it| it["metadata"]["labels"]["job"] == name).collect();
            let mut play = self.plays.remove(name).unwrap();
            for &pod in &own {
                if !play.pods.iter().any(|seen| seen["metadata"]["uid"] == pod["metadata"]["uid"]) {
                    play.pods.push(pod.clone());
                }
            }
            play.end = end_of(job);
            // One step at a time, so that a controller has seen each before the next.
            has_moved |= own.iter().any(|pod| self.api.tidy(pod))
                || self.resume(job, &own)
                || (job["spec"]["suspend"] != true && own.iter().any(|pod| self.run(job, pod, &mut play)));
            self.plays.insert(name.to_owned(), play);
        }
        has_moved
    }

    fn resume(&self, job: &Value, pods: &[&Value]) -> bool {
        let is_at_rest = pods.iter().all(|pod| has_ended(pod) || pod["metadata"]["deletionTimestamp"].is_string());
        let is_suspended = conditions(job).contains(&"Suspended: JobSuspended".to_owned());
        job["spec"]["suspend"] == true && is_suspended && is_at_rest && self.suspend(job, false)
    }

    /// Has a pod on the node meet the next thing in the script.
    fn run(&mut self, job: &Value, pod: &Value, play: &mut Play) -> bool {
        let uid = pod["metadata"]["uid"].as_str().unwrap();
        // The kubelet's back-off gives a controller the time to see that a container has restarted too often.
        let most_restarts = job["spec"]["backoffLimit"].as_u64().unwrap().saturating_sub(self.is_built_in.into());
        let is_idle = pod["spec"]["nodeName"].is_null() || has_ended(pod) || play.doomed.contains(uid);
        if is_idle || kubelet::restarts(pod) > most_restarts {
            return false;
        }
        let index = pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"].as_str();
        let mishaps = play.script.mishaps.entry(index.map(|index| index.parse().unwrap())).or_default();
        let exit = |code, reason| match code != 0 && pod["spec"]["restartPolicy"] == "OnFailure" {
            true => kubelet::restarted(pod, code, reason),
            false => kubelet::exited(pod, code, reason),
        };
        let Some(&mishap) = mishaps.first() else {
            let status = match kubelet::memory_limit(pod) {
                Some(limit) if limit < play.script.needs => exit(137, "OOMKilled"),
                _ => exit(0, if play.script.outlives_a_kill { "OOMKilled" } else { "Completed" }),
            };
            return self.api.write_status(pod, status);
        };
        let is_running = pod["status"]["phase"] == "Running";
        let is_met = match mishap {
            Mishap::LateSecret if is_running => true,
            Mishap::LateSecret => {
                let comes_at = *play.secret_comes_at.get_or_insert_with(|| Instant::now() + SECRET_DELAY);
                if pod["status"]["containerStatuses"].is_null() {
                    return self.api.write_status(pod, kubelet::lacks_a_secret(pod));
                }
                comes_at <= Instant::now()
            }
            Mishap::Restart { is_killed } => {
                self.restart = Some(is_killed);
                true
            }
            Mishap::Exit(code) => self.api.write_status(pod, exit(code, "Error")),
            Mishap::Says(message) => self.api.write_status(pod, kubelet::saying(exit(1, "Error"), message)),
            Mishap::Pressure => self.api.write_status(pod, kubelet::evicted(pod)),
            Mishap::Refusal if pod["status"]["containerStatuses"].is_null() => {
                self.api.write_status(pod, kubelet::refused())
            }
            Mishap::Refusal => true,
            _ if !is_running => return self.api.write_status(pod, kubelet::running(pod)),
            Mishap::Drain => self.api.evict(pod),
            Mishap::Deletion => self.api.delete(pod),
            Mishap::Suspension => self.suspend(job, true),
        };
        if is_met {
            mishaps.remove(0);
            play.doomed.extend(matches!(mishap, Mishap::Drain | Mishap::Deletion).then(|| uid.to_owned()));
        }
        is_met
    }

    fn suspend(&self, job: &Value, suspend: bool) -> bool {
        let path = format!("jobs/{}", job["metadata"]["name"].as_str().unwrap());
        self.api.patch(&path, &json!({"spec": {"suspend": suspend}}));
        true
    }
}

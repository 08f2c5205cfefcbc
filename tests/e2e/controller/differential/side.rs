//! One controller's half of a comparison: a namespace, a simulated node of its own, and the Jobs as they play out.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use axum::http::Request;
use kube::Client;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{
    draw::{Mishap, NODE_MEMORY, Script},
    kubelet,
};
use crate::{
    controller::fixture::{Job, Tenant, conditions},
    harness::SimulatedNode,
    proxy::connect,
};

/// Longer than the grace that a task of `retrial run` has.
const SECRET_DELAY: Duration = Duration::from_secs(40);

pub(super) struct Side<'a> {
    tenant: &'a Tenant,
    is_built_in: bool,
    node: SimulatedNode<'a>,
    runtime: Runtime,
    client: Client,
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
    pub(super) fn new(tenant: &'a Tenant, is_built_in: bool) -> Self {
        let (node, (runtime, client)) = (SimulatedNode::new(tenant, NODE_MEMORY), connect(tenant, "kubeconfig"));
        Self { tenant, is_built_in, node, runtime, client, plays: BTreeMap::new(), restart: None }
    }

    /// Whether the namespace would take the Job's first pod.
    pub(super) fn admits(&self, job: &Job) -> bool {
        let pod = json!({"metadata": {"name": "trial"}, "spec": job.clone().manifest()["spec"]["template"]["spec"]});
        self.request("POST", &self.path("api/v1", "pods?dryRun=All"), &pod).is_ok()
    }

    pub(super) fn submit(&mut self, job: Job, script: Script) {
        let job = job.pod(self.node.placement());
        let job = if self.is_built_in { job.spec(json!({"managedBy": null})) } else { job }.manifest();
        self.request("POST", &self.path("apis/batch/v1", "jobs"), &job).unwrap();
        let play = Play { script, end: None, pods: Vec::new(), doomed: HashSet::new(), secret_comes_at: None };
        self.plays.insert(job["metadata"]["name"].as_str().unwrap().to_owned(), play);
    }

    pub(super) fn is_over(&self) -> bool {
        self.plays.values().all(|play| play.end.is_some())
    }

    /// Takes each Job one step on, and says whether any has moved.
    pub(super) fn advance(&mut self) -> bool {
        let list = |group, kind| self.request("GET", &self.path(group, kind), &Value::Null).unwrap()["items"].take();
        let (jobs, pods) = (list("apis/batch/v1", "jobs"), list("api/v1", "pods"));
        let mut has_moved = false;
        for job in jobs.as_array().unwrap() {
            let name = job["metadata"]["name"].as_str().unwrap();
            let own: Vec<_> =
                pods.as_array().unwrap().iter().filter(|it| it["metadata"]["labels"]["job"] == name).collect();
            let mut play = self.plays.remove(name).unwrap();
            for &pod in &own {
                if !play.pods.iter().any(|seen| seen["metadata"]["uid"] == pod["metadata"]["uid"]) {
                    play.pods.push(pod.clone());
                }
            }
            play.end = conditions(job).into_iter().find(|it| it.starts_with("Complete:") || it.starts_with("Failed:"));
            // One step at a time, so that a controller has seen each before the next.
            has_moved |= own.iter().any(|pod| self.tidy(pod))
                || self.resume(job, &own)
                || (job["spec"]["suspend"] != true && own.iter().any(|pod| self.run(job, pod, &mut play)));
            self.plays.insert(name.to_owned(), play);
        }
        has_moved
    }

    /// Stops and removes a pod that is being deleted, and lets the time pass for one that has no node.
    fn tidy(&self, pod: &Value) -> bool {
        let metadata = &pod["metadata"];
        let (is_deleted, said) = (metadata["deletionTimestamp"].is_string(), &pod["status"]["conditions"][0]);
        if pod["spec"]["nodeName"].is_null() {
            let is_recent = said["lastTransitionTime"].as_str().is_some_and(|time| *time > *kubelet::ago(5));
            let earlier = json!({"conditions": [{"type": "PodScheduled", "lastTransitionTime": kubelet::ago(6)}]});
            return !is_deleted && is_recent && self.write_status(pod, earlier);
        }
        if is_deleted && !has_ended(pod) {
            return self.write_status(pod, kubelet::stopped(pod));
        }
        let now = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        is_deleted && metadata["deletionGracePeriodSeconds"] != 0 && self.on_pod("DELETE", pod, "", &now)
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
            return self.write_status(pod, status);
        };
        let is_running = pod["status"]["phase"] == "Running";
        let is_met = match mishap {
            Mishap::LateSecret if is_running => true,
            Mishap::LateSecret => {
                let comes_at = *play.secret_comes_at.get_or_insert_with(|| Instant::now() + SECRET_DELAY);
                if pod["status"]["containerStatuses"].is_null() {
                    return self.write_status(pod, kubelet::lacks_a_secret(pod));
                }
                comes_at <= Instant::now()
            }
            Mishap::Restart { is_killed } => {
                self.restart = Some(is_killed);
                true
            }
            Mishap::Exit(code) => self.write_status(pod, exit(code, "Error")),
            Mishap::Says(message) => self.write_status(pod, kubelet::saying(exit(1, "Error"), message)),
            Mishap::Pressure => self.write_status(pod, kubelet::evicted(pod)),
            Mishap::Refusal if pod["status"]["containerStatuses"].is_null() => {
                self.write_status(pod, kubelet::refused())
            }
            Mishap::Refusal => true,
            _ if !is_running => return self.write_status(pod, kubelet::running(pod)),
            Mishap::Drain => {
                let metadata = json!({"name": pod["metadata"]["name"]});
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
                self.on_pod("POST", pod, "/eviction", &eviction)
            }
            Mishap::Deletion => self.on_pod("DELETE", pod, "", &json!({})),
            Mishap::Suspension => self.suspend(job, true),
        };
        if is_met {
            mishaps.remove(0);
            play.doomed.extend(matches!(mishap, Mishap::Drain | Mishap::Deletion).then(|| uid.to_owned()));
        }
        is_met
    }

    fn suspend(&self, job: &Value, suspend: bool) -> bool {
        let path = self.path("apis/batch/v1", &format!("jobs/{}", job["metadata"]["name"].as_str().unwrap()));
        self.request("PATCH", &path, &json!({"spec": {"suspend": suspend}})).unwrap();
        true
    }

    /// False if the pod has changed meanwhile.
    fn write_status(&self, pod: &Value, status: Value) -> bool {
        let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status});
        self.on_pod("PATCH", pod, "/status", &patch)
    }

    fn on_pod(&self, method: &str, pod: &Value, part: &str, body: &Value) -> bool {
        let path = self.path("api/v1", &format!("pods/{}{part}", pod["metadata"]["name"].as_str().unwrap()));
        match self.request(method, &path, body) {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => false,
            reply => reply.map(|_| true).unwrap(),
        }
    }

    fn path(&self, group: &str, rest: &str) -> String {
        format!("/{group}/namespaces/{}/{rest}", self.tenant.name)
    }

    fn request(&self, method: &str, path: &str, body: &Value) -> kube::Result<Value> {
        let kind = if method == "PATCH" { "application/strategic-merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = Request::builder().method(method).uri(path).header("content-type", kind).body(body).unwrap();
        self.runtime.block_on(self.client.request(request))
    }
}

fn has_ended(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed"
}

//! The requests that a plan asks for, but for creates and decisions.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{batch::v1::JobStatus, core::v1::Pod};
use kube::runtime::events::EventType;
use retrial_kubernetes::{
    cluster::Retries,
    fault::Fault,
    observe::{Rules, observe},
};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    job::{COMPLETE, FAILED, Job, Restarts, SUSPENDED},
    job_state::{JobReconciler, JobState},
    member::HALT_SECONDS,
    plan::{Step, changed_conditions},
    pods::{Entry, SeenVia},
    record::{COUNTED, LABEL, VERDICT, Verdict, release},
    throttle::{Alarm, Throttle},
};
use crate::shard::bucket;

/// Counts are written no more often than by the built-in controller. No pod waits for them.
const BATCH: Duration = Duration::from_secs(1);
/// By then the pods that a change calls for mostly exist, so they do not compete with the write, and it counts them too.
const GATHERING: Duration = Duration::from_millis(250);
const RESTART_POLICY_CHANGED: &str = "The template's restartPolicy OnFailure runs as Never, so that the strategy \
    hears of each failure: a failed pod is replaced, and counts in status.failed";

impl JobReconciler {
    pub(super) fn read_job(self: &Arc<Self>, job: &Arc<Job>, job_state: &mut JobState, alarm: &mut Alarm) {
        if !job_state.reading.enter(alarm) {
            return;
        }
        job_state.is_outdated = false;
        let (reconciler, path) = (self.clone(), job.path());
        self.leadership.spawn(async move {
            let read = reconciler.tenant.request(reconciler.tenant.cluster.get::<Job>(&path)).await;
            reconciler.update(|job_state| {
                job_state.reading.leave(read.as_ref().err());
                job_state.is_outdated |= read.map(|job| job_state.see_job(Arc::new(job))).is_err();
            });
        });
    }

    pub(super) fn write_status(
        self: &Arc<Self>,
        job: &Arc<Job>,
        status: JobStatus,
        is_urgent: bool,
        job_state: &mut JobState,
        alarm: &mut Alarm,
    ) {
        let (soonest, rested) = (Instant::now() + GATHERING, job_state.written_at.map(|at| at + BATCH));
        let batch_at = *job_state.batch_at.get_or_insert(rested.map_or(soonest, |rested| rested.max(soonest)));
        if !((is_urgent || alarm.has_come(batch_at)) && job_state.writing.enter(alarm)) {
            return;
        }
        (job_state.batch_at, job_state.written_at) = (None, Some(Instant::now()));
        let version = &job.metadata.resource_version;
        let patch =
            json!({"metadata": {"resourceVersion": version}, "status": difference(&json!(job.status), json!(status))});
        let (reconciler, job) = (self.clone(), job.clone());
        self.leadership.spawn(async move {
            let path = format!("{}/status", job.path());
            let written = reconciler.tenant.request(reconciler.tenant.cluster.patch::<Job>(&path, &patch)).await;
            reconciler.update(|job_state| {
                job_state.writing.leave(written.as_ref().err());
                match written {
                    Ok(written) => {
                        reconciler.announce(&job, &status);
                        job_state.see_job(Arc::new(written));
                    }
                    Err(fault) if fault.code() == Some(409) => job_state.is_outdated = true,
                    Err(fault) => reconciler.complain(&job, job_state, "the Job's status", &fault),
                }
            });
        });
    }

    /// Tells what a write has changed, in the words of the built-in controller.
    fn announce(&self, job: &Job, written: &JobStatus) {
        if job.restarts == Restarts::AsNewPods && job.status.uncounted_terminated_pods.is_none() {
            self.tell(job, EventType::Normal, "RestartPolicyChanged", RESTART_POLICY_CHANGED, None);
        }
        for condition in changed_conditions(&job.status, written) {
            let [reason, message] = [&condition.reason, &condition.message].map(|text| text.as_deref().unwrap_or(""));
            match condition.type_.as_str() {
                SUSPENDED => self.tell(job, EventType::Normal, reason.trim_start_matches("Job"), message, None),
                COMPLETE => self.tell(job, EventType::Normal, "Completed", "Job completed", None),
                FAILED => self.tell(job, EventType::Warning, reason, message, None),
                _ => {}
            }
        }
    }

    fn complain(&self, job: &Job, job_state: &mut JobState, what: &str, fault: &Fault) {
        if !matches!(fault.code(), Some(404 | 409)) {
            let note = format!("Error updating {what}: {fault}");
            tracing::warn!(namespace = job.namespace(), job = job.name(), "{note}");
            self.tell_trouble(job, &mut job_state.told, "FailedUpdate", &note, &mut Alarm::default());
        }
    }

    pub(super) fn take_step(self: &Arc<Self>, job: &Arc<Job>, entry: &mut Entry, step: Step, alarm: &mut Alarm) {
        if !entry.writing.enter(alarm) {
            return;
        }
        let (reconciler, job, pod, uid) = (self.clone(), job.clone(), entry.pod.clone(), entry.member.uid.clone());
        self.leadership.spawn(async move {
            let result = reconciler.write_pod(&job, &pod, step).await;
            reconciler.settle(&job, &uid, result.err(), |entry| &mut entry.writing);
        });
    }

    async fn write_pod(&self, job: &Job, pod: &Pod, step: Step) -> Result<(), Fault> {
        match step {
            Step::Decide => unreachable!("decisions are taken together, since they are numbered"),
            Step::Halt => self.record_verdict(pod, &Verdict::Succeeded, true).await,
            Step::MarkCounted => {
                self.patch_pod(pod, json!({"metadata": {"annotations": {COUNTED: "true"}}}), SeenVia::Reply).await
            }
            Step::Release => self.patch_pod(pod, release(), SeenVia::Released).await,
            Step::Withdraw | Step::SetAside => {
                let (mut patch, source) =
                    if step == Step::Withdraw { (release(), SeenVia::Released) } else { (json!({}), SeenVia::Reply) };
                // A pod that has just succeeded must be counted, not taken back.
                patch["metadata"]["resourceVersion"] = json!(pod.metadata.resource_version);
                patch["metadata"]["annotations"] = json!({VERDICT: json!(Verdict::Withdrawn).to_string()});
                self.patch_pod(pod, patch, source).await
            }
            Step::Delete => {
                let options = json!({"preconditions": {"uid": pod.metadata.uid}});
                let reply = self.tenant.request(self.tenant.cluster.delete(&self.path_of(pod), &options)).await?;
                let note = format!("Deleted pod: {}", pod.metadata.name.as_deref().unwrap_or_default());
                self.update(|job_state| {
                    self.tell_routine(job, &mut job_state.told, "SuccessfulDelete", &note);
                    let mut pod: Pod = serde_json::from_value(reply).unwrap_or_else(|_| pod.clone());
                    pod.metadata.deletion_timestamp.get_or_insert(Timestamp::now().into());
                    self.see(job_state, pod, SeenVia::Reply);
                });
                Ok(())
            }
        }
    }

    /// Writes the verdict on the pod. If it `halts`, the same write has the kubelet stop the pod.
    pub(super) async fn record_verdict(&self, pod: &Pod, verdict: &Verdict, halts: bool) -> Result<(), Fault> {
        let plain = json!({"metadata": {"annotations": {VERDICT: json!(verdict).to_string()}}});
        if halts {
            let mut halting = plain.clone();
            halting["spec"] = json!({"activeDeadlineSeconds": HALT_SECONDS});
            match Retries::briefly(|| self.patch_pod(pod, halting.clone(), SeenVia::Reply)).await {
                // Where a policy forbids that, the pod is deleted instead.
                Err(fault) if !fault.is_passing() => {}
                result => return result,
            }
        }
        Retries::briefly(|| self.patch_pod(pod, plain.clone(), SeenVia::Reply)).await
    }

    async fn patch_pod(&self, pod: &Pod, mut patch: Value, source: SeenVia) -> Result<(), Fault> {
        // A UID cannot change, so a namesake refuses the patch.
        patch["metadata"]["uid"] = json!(pod.metadata.uid);
        let patched = self.tenant.request(self.tenant.cluster.patch(&self.path_of(pod), &patch)).await?;
        self.update(|job_state| self.see(job_state, patched, source));
        Ok(())
    }

    /// Ends a request about a pod.
    pub(super) fn settle(&self, job: &Job, uid: &str, fault: Option<Fault>, throttle: fn(&mut Entry) -> &mut Throttle) {
        self.update(|job_state| {
            let Some(entry) = job_state.pods.open.get_mut(uid) else { return };
            throttle(entry).leave(fault.as_ref());
            let Some(fault) = fault else { return };
            // The pod may have gone, or changed in a way that the watch has missed.
            if !fault.is_passing() && !entry.reading.is_busy() {
                entry.missed_at = Some(Instant::now());
            }
            let what = format!("pod {}", entry.name());
            self.complain(job, job_state, &what, &fault);
        });
    }

    /// Reads a pod and its Events afresh. Only by such a reading does a timer run out.
    pub(super) fn read_pod(self: &Arc<Self>, entry: &mut Entry, rules: &Rules, alarm: &mut Alarm) {
        if !entry.reading.enter(alarm) {
            return;
        }
        let (reconciler, rules, uid, name) =
            (self.clone(), entry.rules(rules), entry.member.uid.clone(), entry.name().to_owned());
        let mut events = entry.events.clone();
        self.leadership.spawn(async move {
            let (tenant, now) = (&reconciler.tenant, Timestamp::now());
            let found = reconciler.find_pod(&name, &uid).await;
            let heard = match (&found, events.due()) {
                (Ok(Some(pod)), Some(_)) => Some(tenant.request(events.read(&tenant.cluster, pod)).await),
                _ => None,
            };
            reconciler.update(|job_state| {
                let Some(entry) = job_state.pods.open.get_mut(&uid) else { return };
                entry.reading.leave(found.as_ref().err());
                match found {
                    Ok(Some(pod)) => {
                        let before = heard.map(|heard| heard.added_to(&entry.observation, &pod, now, &rules));
                        let before = before.unwrap_or_else(|| entry.observation.clone());
                        let is_late = super::is_older(&pod.metadata, &entry.pod.metadata);
                        entry.observation = observe(&before, if is_late { &entry.pod } else { &pod }, now, &rules);
                        (entry.events, entry.missed_at, entry.has_news) = (events, None, true);
                        reconciler.see(job_state, pod, SeenVia::Reply);
                    }
                    Ok(None) => {
                        job_state.is_outdated |= entry.member.tracked;
                        reconciler.let_go(job_state.pods.close(&uid));
                    }
                    Err(_) => {}
                }
            });
        });
    }

    /// Also puts our label back on a pod that has lost it, or the watch would never show it again.
    async fn find_pod(&self, name: &str, uid: &str) -> Result<Option<Pod>, Fault> {
        let found = self.tenant.request(self.tenant.cluster.find_pod(name)).await?;
        let Some(pod) = found.filter(|pod| pod.metadata.uid.as_deref() == Some(uid)) else { return Ok(None) };
        let bucket = bucket(self.tenant.cluster.namespace()).to_string();
        if pod.metadata.labels.as_ref().and_then(|labels| labels.get(LABEL)) != Some(&bucket) {
            self.patch_pod(&pod, json!({"metadata": {"labels": {LABEL: bucket}}}), SeenVia::Reply).await?;
        }
        Ok(Some(pod))
    }

    fn path_of(&self, pod: &Pod) -> String {
        self.tenant.cluster.path(&format!("pods/{}", pod.metadata.name.as_deref().unwrap_or_default()))
    }
}

/// The merge patch from one state to another. It leaves alone the fields of a newer Kubernetes.
fn difference(before: &Value, after: Value) -> Value {
    let (Value::Object(before), Value::Object(mut after)) = (before, after.clone()) else { return after };
    for (field, old) in before {
        match after.remove(field).unwrap_or_default() {
            new if new == *old => {}
            new => _ = after.insert(field.clone(), difference(old, new)),
        }
    }
    after.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_what_changed_and_a_null_for_what_went() {
        let before = json!({"active": 1, "ready": 0, "lists": {"failed": ["a"], "succeeded": ["b"]}});
        let after = json!({"ready": 0, "failed": 1, "lists": {"succeeded": ["c"]}});
        let patch = json!({"active": null, "failed": 1, "lists": {"failed": null, "succeeded": ["c"]}});
        assert_eq!(difference(&before, after), patch);
    }
}

//! The reads and writes that a reconcile starts, other than creates and decisions.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{batch::v1::JobStatus, core::v1::Pod};
use kube::{ResourceExt, runtime::events::EventType};
use retrial_kubernetes::{cluster::Retries, read::read, request_error::RequestError};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    events,
    handle::{JobHandle, JobState, Reconciliation},
    job::{COMPLETE, FAILED, Job, Restarts, SUSPENDED},
    marks::{COUNTED, LABEL, StoredOutcome, VERDICT, release},
    plan::{PodStep, changed_conditions},
    pods::{JobPod, SeenVia},
    summary::HALT_SECONDS,
    throttle::{Alarm, Throttle},
};
use crate::shard::bucket;

/// Counts are written no more often than by the built-in controller. No pod waits for them.
const BATCH: Duration = Duration::from_secs(1);
/// A write waits this long for the pods that are being created, so that it does not slow them down and can count them.
const GATHERING: Duration = Duration::from_millis(250);
const RESTART_POLICY_CHANGED: &str = "The template's restartPolicy OnFailure runs as Never, so that the strategy \
    hears of each failure: a failed pod is replaced, and counts in status.failed";

pub(super) fn read_job(Reconciliation { handle, job, state, alarm, .. }: &mut Reconciliation) {
    if !state.reading.enter(alarm) {
        return;
    }
    state.is_outdated = false;
    let path = job.path();
    handle.spawn(|handle| async move {
        let read = handle.tenant.request(handle.tenant.cluster.get::<Job>(&path)).await;
        handle.update(|state| {
            state.reading.leave(read.as_ref().err());
            state.is_outdated |= read.map(|job| handle.see_job(state, Arc::new(job))).is_err();
        });
    });
}

pub(super) fn write_status(cx: &mut Reconciliation, status: JobStatus, is_urgent: bool) {
    let Reconciliation { handle, job, state, alarm, .. } = cx;
    let (soonest, rested) = (Instant::now() + GATHERING, state.written_at.map(|at| at + BATCH));
    let batch_at = *state.batch_at.get_or_insert(rested.map_or(soonest, |rested| rested.max(soonest)));
    if !((is_urgent || alarm.is_due_else_wake(batch_at)) && state.writing.enter(alarm)) {
        return;
    }
    let (job, changed) = (job.clone(), difference(&json!(job.status), json!(status)));
    let patch = json!({"metadata": {"resourceVersion": job.metadata.resource_version}, "status": changed});
    handle.spawn(|handle| async move {
        let path = format!("{}/status", job.path());
        let written = handle.tenant.request(handle.tenant.cluster.patch::<Job>(&path, &patch)).await;
        handle.update(|state| {
            state.writing.leave(written.as_ref().err());
            (state.batch_at, state.written_at) = (None, Some(Instant::now()));
            match written {
                Ok(written) => {
                    announce(&handle, &job, &status);
                    handle.see_job(state, Arc::new(written));
                }
                Err(error) if error.code() == Some(409) => state.is_outdated = true,
                Err(error) => warn_of_failed_write(&handle, state, &job, "the Job's status", &error),
            }
        });
    });
}

/// Says in Events what a write of the status has changed, in the words of the built-in controller.
fn announce(handle: &JobHandle, job: &Job, written: &JobStatus) {
    let publish = |kind, reason: &str, note: &str| events::publish(&handle.tenant, job, kind, reason, note, None);
    if job.restarts == Restarts::AsNewPods && job.status.uncounted_terminated_pods.is_none() {
        publish(EventType::Normal, "RestartPolicyChanged", RESTART_POLICY_CHANGED);
    }
    for condition in changed_conditions(&job.status, written) {
        let [reason, message] = [&condition.reason, &condition.message].map(|text| text.as_deref().unwrap_or(""));
        match condition.type_.as_str() {
            SUSPENDED => publish(EventType::Normal, reason.trim_start_matches("Job"), message),
            COMPLETE => publish(EventType::Normal, "Completed", "Job completed"),
            FAILED => publish(EventType::Warning, reason, message),
            _ => {}
        }
    }
}

fn warn_of_failed_write(handle: &JobHandle, state: &mut JobState, job: &Job, what: &str, error: &RequestError) {
    if !matches!(error.code(), Some(404 | 409)) {
        let note = format!("Error updating {what}: {error}");
        tracing::warn!(namespace = job.namespace(), job = job.name(), "{note}");
        state.events.warn(&handle.tenant, job, "FailedUpdate", &note, &mut Alarm::default());
    }
}

/// Makes the write that the plan has for one pod.
pub(super) fn take_step(
    Reconciliation { handle, job, state, alarm, .. }: &mut Reconciliation,
    uid: String,
    step: PodStep,
) {
    let Some(pod) = state.pods.open.get_mut(&uid) else { return };
    if pod.writing.enter(alarm) {
        let (job, pod) = (job.clone(), pod.last().clone());
        handle.spawn(|handle| async move {
            let result = write_pod(&handle, &job, &pod, step).await;
            finish(&handle, &job, &uid, result.err(), |pod| &mut pod.writing);
        });
    }
}

async fn write_pod(handle: &JobHandle, job: &Job, pod: &Pod, step: PodStep) -> Result<(), RequestError> {
    match step {
        PodStep::Decide => unreachable!("decisions are taken together, since they are numbered"),
        PodStep::Halt => record_outcome(handle, pod, &StoredOutcome::Succeeded, true).await,
        PodStep::MarkCounted => patch_pod(handle, pod, json!({"metadata": {"annotations": {COUNTED: "true"}}})).await,
        PodStep::Release => release_pod(handle, pod).await,
        PodStep::Withdraw | PodStep::SetAside => {
            let mut patch = if step == PodStep::Withdraw { release() } else { json!({}) };
            // A pod that has just succeeded must be counted, not taken back.
            patch["metadata"]["resourceVersion"] = json!(pod.metadata.resource_version);
            patch["metadata"]["annotations"] = json!({VERDICT: json!(StoredOutcome::Withdrawn).to_string()});
            patch_pod(handle, pod, patch).await?;
            if step == PodStep::Withdraw {
                on_released(handle, pod);
            }
            Ok(())
        }
        PodStep::Delete => {
            let (tenant, options) = (&handle.tenant, json!({"preconditions": {"uid": pod.metadata.uid}}));
            let reply =
                tenant.request(tenant.cluster.delete(&tenant.cluster.pod_path(&pod.name_any()), &options)).await?;
            handle.update(|state| {
                state.events.routine(tenant, job, "SuccessfulDelete", &format!("Deleted pod: {}", pod.name_any()));
                let mut pod: Pod = serde_json::from_value(reply).unwrap_or_else(|_| pod.clone());
                pod.metadata.deletion_timestamp.get_or_insert(Timestamp::now().into());
                handle.see_pod(state, pod, SeenVia::Reply);
            });
            Ok(())
        }
    }
}

/// Writes the verdict on the pod. If it `halts`, the same write has the kubelet stop the pod.
pub(super) async fn record_outcome(
    handle: &JobHandle,
    pod: &Pod,
    verdict: &StoredOutcome,
    halts: bool,
) -> Result<(), RequestError> {
    let plain = json!({"metadata": {"annotations": {VERDICT: json!(verdict).to_string()}}});
    if halts {
        let mut halting = plain.clone();
        halting["spec"] = json!({"activeDeadlineSeconds": HALT_SECONDS});
        match Retries::briefly(|| patch_pod(handle, pod, halting.clone())).await {
            // Where a policy forbids that, a later plan deletes the pod instead.
            Err(error) if !error.is_transient() => {}
            result => return result,
        }
    }
    Retries::briefly(|| patch_pod(handle, pod, plain.clone())).await
}

async fn patch_pod(handle: &JobHandle, pod: &Pod, patch: Value) -> Result<(), RequestError> {
    let (cluster, patch) = (&handle.tenant.cluster, only_for(pod, patch));
    let patched = handle.tenant.request(cluster.patch(&cluster.pod_path(&pod.name_any()), &patch)).await?;
    handle.update(|state| handle.see_pod(state, patched, SeenVia::Reply));
    Ok(())
}

/// Every pod has this write, and nothing in its reply is needed.
async fn release_pod(handle: &JobHandle, pod: &Pod) -> Result<(), RequestError> {
    let (cluster, patch) = (&handle.tenant.cluster, only_for(pod, release()));
    handle.tenant.request(cluster.patch_unread(&cluster.pod_path(&pod.name_any()), &patch)).await?;
    on_released(handle, pod);
    Ok(())
}

/// A UID cannot change, so another pod of the same name refuses the patch.
fn only_for(pod: &Pod, mut patch: Value) -> Value {
    patch["metadata"]["uid"] = json!(pod.metadata.uid);
    patch
}

/// The reply cannot say this: if the write let the pod go, the reply may still show the finalizer.
fn on_released(handle: &JobHandle, pod: &Pod) {
    handle.update(|state| handle.drop_pod(state.pods.on_released(&pod.uid().unwrap_or_default())));
}

/// Takes in the end of a write to a pod, which has held this throttle.
pub(super) fn finish(
    handle: &JobHandle,
    job: &Job,
    uid: &str,
    error: Option<RequestError>,
    throttle: fn(&mut JobPod) -> &mut Throttle,
) {
    handle.update(|state| {
        let Some(pod) = state.pods.open.get_mut(uid) else { return };
        throttle(pod).leave(error.as_ref());
        let Some(error) = error else { return };
        // The pod may have gone, or changed in a way that the watch has missed.
        if !error.is_transient() && !pod.reading.is_busy() {
            pod.tracker.suspect_gone();
        }
        let what = format!("pod {}", pod.name());
        warn_of_failed_write(handle, state, job, &what, &error);
    });
}

/// Makes the read that the pod's tracker asks for.
pub(super) fn read_pod(handle: &Arc<JobHandle>, pod: &mut JobPod, alarm: &mut Alarm) {
    if !pod.reading.enter(alarm) {
        return;
    }
    let (uid, name, request) = (pod.summary.uid.clone(), pod.name().to_owned(), pod.tracker.request(Timestamp::now()));
    handle.spawn(|handle| async move {
        let reading = async {
            let (tenant, is_ours) = (&handle.tenant, |pod: &Pod| pod.metadata.uid.as_ref() == Some(&uid));
            let reading = tenant.request(read(&tenant.cluster, &name, request, is_ours)).await?;
            if let Some(pod) = &reading.pod {
                restore_label(&handle, pod).await?;
            }
            Ok(reading)
        };
        let reading = reading.await;
        handle.update(|state| {
            let Some(pod) = state.pods.open.get_mut(&uid) else { return };
            pod.reading.leave(reading.as_ref().err());
            let Ok(reading) = reading else { return };
            let found = reading.pod.clone();
            pod.tracker.take_reading(reading, Timestamp::now());
            if let Some(found) = found {
                handle.see_pod(state, found, SeenVia::Reply);
            } else if pod.tracker.present().is_none() {
                state.is_outdated |= pod.summary.has_finalizer;
                handle.drop_pod(state.pods.close(&uid));
            }
        });
    });
}

/// Puts our label back on a pod that has lost it, or the watch would never show the pod again.
async fn restore_label(handle: &JobHandle, pod: &Pod) -> Result<(), RequestError> {
    let bucket = bucket(handle.tenant.cluster.namespace()).to_string();
    if pod.labels().get(LABEL) == Some(&bucket) {
        return Ok(());
    }
    patch_pod(handle, pod, json!({"metadata": {"labels": {LABEL: bucket}}})).await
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

//! From a launch that is planned to a pod that exists.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::events::EventType;
use retrial_core::{backoff::Obstacle, policy::Policy, room, units::duration};
use retrial_engine::backend::Refusal;
use retrial_kubernetes::{fault::Fault, refusal::Sorted};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    job::Job,
    job_state::{JobReconciler, JobState},
    judge::task_name,
    plan::NewPod,
    pods::{Entry, SeenVia},
    record::Carried,
    template::{self, PodId},
    tenant::{HeldPass, Refused},
    throttle::Alarm,
    watch::job_of,
};
use crate::catalog::Resolved;

const IN_BACKOFF: &str = "Pods in this namespace keep failing to start, so they are created one at a time until one \
    starts. The Job waits for its turn, and spends no retries";

enum Outcome {
    Exists(Box<Pod>),
    /// A pod of the name exists, and is not the Job's.
    NameTaken,
    Refused(Refused),
}

impl JobReconciler {
    /// Creates as many of the pods as the gate allows, and keeps the Job in line for the rest.
    pub(super) fn launch(
        self: &Arc<Self>,
        job: &Arc<Job>,
        strategy: &Arc<Resolved>,
        launches: Vec<NewPod>,
        job_state: &mut JobState,
        alarm: &mut Alarm,
    ) {
        let turn = self.tenant.take_turn(job, launches.len());
        if turn.passes.len() < launches.len() {
            if let Some(quota) = turn.full_quota {
                // Its figures change with each refusal, and are those of whichever pod met it.
                let quota = quota.split(", requested: ").next().unwrap_or(&quota);
                let note = format!("The Job waits for room, and spends no retries: {quota}");
                self.tell_trouble(job, &mut job_state.told, "WaitingForQuota", &note, alarm);
            }
            if turn.is_in_backoff {
                self.tell_trouble(job, &mut job_state.told, "Backoff", IN_BACKOFF, alarm);
            }
        }
        for (pass, NewPod { pod_id, replaces }) in turn.passes.into_iter().zip(launches) {
            let setbacks = job_state.setbacks.get(&pod_id.slot).copied().unwrap_or_default();
            let pod_id = PodId { launch: pod_id.launch.saturating_add(setbacks.names_taken), ..pod_id };
            let replaced = replaces.and_then(|uid| job_state.pods.open.get(&uid)).map(Box::as_ref);
            let choices = job_state.crowded.get(&pod_id.slot).cloned().unwrap_or_else(|| choices(replaced));
            let is_overdue = setbacks.refused_at.is_some_and(|at| at.elapsed() > room::BUSY_WAIT);
            job_state.creating.insert(pod_id.slot);
            let (reconciler, job, strategy) = (self.clone(), job.clone(), strategy.clone());
            self.leadership.spawn(async move {
                let outcome = reconciler.create_one_of(&job, pod_id, &choices, &strategy.policy, is_overdue).await;
                reconciler.update(|job_state| {
                    if matches!(&outcome, Outcome::Refused(refusal) if refusal.message.contains("count/pods=")) {
                        job_state.crowded.insert(pod_id.slot, choices);
                    }
                    reconciler.on_reply(&job, pod_id, pass, outcome, job_state);
                });
            });
        }
    }

    /// Creates the first of the pods that is not refused for good. A quota that `is_overdue` counts as full for good.
    async fn create_one_of(
        &self,
        job: &Job,
        pod_id: PodId,
        choices: &[Carried],
        policy: &Policy,
        is_overdue: bool,
    ) -> Outcome {
        let is_final = |cause| cause == Obstacle::Denied || (cause == Obstacle::Quota && is_overdue);
        let mut first_refusal: Option<Refused> = None;
        for carried in choices {
            let outcome = match template::build(job, pod_id, carried, policy) {
                Ok(pod) => self.create(job, pod_id, &pod).await,
                Err(why) => denied(why.to_string()),
            };
            match outcome {
                Outcome::Refused(refusal) if is_final(refusal.cause) => _ = first_refusal.get_or_insert(refusal),
                outcome => {
                    if let (Outcome::Exists(pod), Some(refusal)) = (&outcome, &first_refusal) {
                        let (name, has) = (pod_id.name(job), retrial_kubernetes::pod::setup_of(pod, None).resources);
                        let has = if has.is_empty() { String::new() } else { format!(", and has {has}") };
                        let note = format!("Pod {name} goes without the strategy's changes{has}: {}", refusal.message);
                        self.tell(job, EventType::Warning, "ChangesRefused", &note, Some(pod));
                    }
                    return outcome;
                }
            }
        }
        Outcome::Refused(first_refusal.expect("there is always a choice"))
    }

    async fn create(&self, job: &Job, pod_id: PodId, pod: &Value) -> Outcome {
        let (cluster, _permit) = (&self.tenant.cluster, self.leadership.creates.acquire().await);
        let read = |pod| serde_json::from_value(pod).map_err(|why| Fault::NoReply(why.to_string()));
        let fault = match cluster.post(&cluster.path("pods"), pod).await.and_then(read) {
            Ok(pod) => return Outcome::Exists(pod),
            Err(fault) => fault,
        };
        let in_doubt = |message| Outcome::Refused(Refused { cause: Obstacle::NoReply, message, retry_after: None });
        match self.tenant.sort(&fault) {
            Sorted::Exists => match cluster.find_pod(&pod_id.name(job)).await {
                Ok(Some(pod)) if job_of(&pod) == Some(job.uid()) => Outcome::Exists(Box::new(pod)),
                Ok(Some(_)) => Outcome::NameTaken,
                Ok(None) => in_doubt(fault.to_string()),
                Err(fault) => in_doubt(format!("the pod exists, but cannot be read: {fault}")),
            },
            Sorted::Refused(Refusal::Passing { cause, message, retry_after }) => {
                Outcome::Refused(Refused { cause, message, retry_after })
            }
            // As under the built-in controller, the Job waits: the policy, quota or right may be mended.
            Sorted::Refused(Refusal::Failed(failure)) => denied(failure.message.unwrap_or_default()),
            Sorted::Refused(Refusal::Fatal(_)) => denied(fault.to_string()),
        }
    }

    fn on_reply(&self, job: &Job, pod_id: PodId, mut pass: HeldPass, outcome: Outcome, job_state: &mut JobState) {
        // Otherwise the watch has shown the pod already, and knows better.
        let is_unseen = job_state.creating.remove(&pod_id.slot);
        match outcome {
            Outcome::Exists(pod) => {
                self.tenant.on_created(&mut pass);
                job_state.creates.leave(None);
                self.tell_routine(
                    job,
                    &mut job_state.told,
                    "SuccessfulCreate",
                    &format!("Created pod: {}", pod_id.name(job)),
                );
                let uid = pod.metadata.uid.clone().unwrap_or_default();
                if is_unseen && !job_state.is_closed {
                    let patience = self.leadership.context.settings.backoff.creation_timeout.min(duration::LONGEST);
                    self.see(job_state, *pod, SeenVia::Created(Instant::now() + patience));
                }
                if let Some(entry) = job_state.pods.open.get_mut(&uid) {
                    entry.pass.get_or_insert(pass);
                }
            }
            Outcome::NameTaken => job_state.setbacks.entry(pod_id.slot).or_default().names_taken += 1,
            Outcome::Refused(refusal) => {
                job_state.tried.extend(is_unseen.then_some(pod_id.slot));
                let (note, alarm) = (format!("Error creating: {}", refusal.message), &mut Alarm::default());
                if refusal.cause == Obstacle::Denied && job_state.creates.is_free(alarm) {
                    job_state.creates.fail(None);
                }
                if refusal.cause == Obstacle::Quota {
                    job_state.setbacks.entry(pod_id.slot).or_default().refused_at.get_or_insert_with(Instant::now);
                }
                self.tell_trouble(job, &mut job_state.told, "FailedCreate", &note, alarm);
                self.tenant.on_refused(pass, task_name(job, pod_id.slot), refusal);
            }
        }
    }
}

/// What the pod is to carry, best first. A strategy's changes may be what is refused, and would be for ever:
/// so next come the changes of the pod that it replaces, and then none.
fn choices(replaced: Option<&Entry>) -> Vec<Carried> {
    let Some(Entry { pod, member, .. }) = replaced else { return vec![Carried::default()] };
    let had = Carried::of(pod);
    let next = member.decided().and_then(|decided| decided.next.clone()).map_or_else(|| had.clone(), Carried::bounded);
    let with_changes_of = |other: Carried| Carried { changes: other.changes, volumes: other.volumes, ..next.clone() };
    let mut choices = vec![next.clone(), with_changes_of(had), with_changes_of(Carried::default())];
    choices.dedup();
    choices
}

fn denied(message: String) -> Outcome {
    Outcome::Refused(Refused { cause: Obstacle::Denied, message, retry_after: None })
}

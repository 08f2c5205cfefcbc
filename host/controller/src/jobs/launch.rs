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
    dossier::{Alarm, Desk, Dossier},
    job::Job,
    judge::task_name,
    plan::Launch,
    pods::{Entry, Source},
    record::Carried,
    template::{self, Seat},
    tenant::{HeldPass, Refused},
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

impl Desk {
    /// Creates as many of the pods as the gate allows, and keeps the Job in line for the rest.
    pub(super) fn launch(
        self: &Arc<Self>,
        job: &Arc<Job>,
        strategy: &Arc<Resolved>,
        launches: Vec<Launch>,
        dossier: &mut Dossier,
        alarm: &mut Alarm,
    ) {
        let turn = self.tenant.take_turn(job, launches.len());
        if turn.passes.len() < launches.len() {
            if let Some(quota) = turn.full_quota {
                // Its figures change with each refusal, and are those of whichever pod met it.
                let quota = quota.split(", requested: ").next().unwrap_or(&quota);
                let note = format!("The Job waits for room, and spends no retries: {quota}");
                self.tell_trouble(job, &mut dossier.told, "WaitingForQuota", &note, alarm);
            }
            if turn.is_in_backoff {
                self.tell_trouble(job, &mut dossier.told, "Backoff", IN_BACKOFF, alarm);
            }
        }
        for (pass, Launch { seat, replaces }) in turn.passes.into_iter().zip(launches) {
            let setbacks = dossier.setbacks.get(&seat.slot).copied().unwrap_or_default();
            let seat = Seat { launch: seat.launch.saturating_add(setbacks.names_taken), ..seat };
            let replaced = replaces.and_then(|uid| dossier.pods.open.get(&uid)).map(Box::as_ref);
            let choices = dossier.crowded.get(&seat.slot).cloned().unwrap_or_else(|| choices(replaced));
            let is_overdue = setbacks.refused_at.is_some_and(|at| at.elapsed() > room::BUSY_WAIT);
            dossier.creating.insert(seat.slot);
            let (desk, job, strategy) = (self.clone(), job.clone(), strategy.clone());
            self.term.spawn(async move {
                let outcome = desk.create_one_of(&job, seat, &choices, &strategy.policy, is_overdue).await;
                desk.update(|dossier| {
                    if matches!(&outcome, Outcome::Refused(refusal) if refusal.message.contains("count/pods=")) {
                        dossier.crowded.insert(seat.slot, choices);
                    }
                    desk.on_reply(&job, seat, pass, outcome, dossier);
                });
            });
        }
    }

    /// Creates the first of the pods that is not refused for good. A quota that `is_overdue` counts as full for good.
    async fn create_one_of(
        &self,
        job: &Job,
        seat: Seat,
        choices: &[Carried],
        policy: &Policy,
        is_overdue: bool,
    ) -> Outcome {
        let is_final = |cause| cause == Obstacle::Denied || (cause == Obstacle::Quota && is_overdue);
        let mut first_refusal: Option<Refused> = None;
        for carried in choices {
            let outcome = match template::build(job, seat, carried, policy) {
                Ok(pod) => self.create(job, seat, &pod).await,
                Err(why) => denied(why.to_string()),
            };
            match outcome {
                Outcome::Refused(refusal) if is_final(refusal.cause) => _ = first_refusal.get_or_insert(refusal),
                outcome => {
                    if let (Outcome::Exists(pod), Some(refusal)) = (&outcome, &first_refusal) {
                        let (name, has) = (seat.name(job), retrial_kubernetes::pod::setup_of(pod, None).resources);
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

    async fn create(&self, job: &Job, seat: Seat, pod: &Value) -> Outcome {
        let (cluster, _permit) = (&self.tenant.cluster, self.term.creates.acquire().await);
        let read = |pod| serde_json::from_value(pod).map_err(|why| Fault::NoReply(why.to_string()));
        let fault = match cluster.post(&cluster.path("pods"), pod).await.and_then(read) {
            Ok(pod) => return Outcome::Exists(pod),
            Err(fault) => fault,
        };
        let in_doubt = |message| Outcome::Refused(Refused { cause: Obstacle::NoReply, message, retry_after: None });
        match self.tenant.sort(&fault) {
            Sorted::Exists => match cluster.find_pod(&seat.name(job)).await {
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

    fn on_reply(&self, job: &Job, seat: Seat, mut pass: HeldPass, outcome: Outcome, dossier: &mut Dossier) {
        // Otherwise the watch has shown the pod already, and knows better.
        let is_unseen = dossier.creating.remove(&seat.slot);
        match outcome {
            Outcome::Exists(pod) => {
                self.tenant.on_created(&mut pass);
                dossier.creates.leave(None);
                self.tell_routine(
                    job,
                    &mut dossier.told,
                    "SuccessfulCreate",
                    &format!("Created pod: {}", seat.name(job)),
                );
                let uid = pod.metadata.uid.clone().unwrap_or_default();
                if is_unseen && !dossier.is_closed {
                    let patience = self.term.context.settings.backoff.creation_timeout.min(duration::LONGEST);
                    self.see(dossier, *pod, Source::Created(Instant::now() + patience));
                }
                if let Some(entry) = dossier.pods.open.get_mut(&uid) {
                    entry.pass.get_or_insert(pass);
                }
            }
            Outcome::NameTaken => dossier.setbacks.entry(seat.slot).or_default().names_taken += 1,
            Outcome::Refused(refusal) => {
                dossier.tried.extend(is_unseen.then_some(seat.slot));
                let (note, alarm) = (format!("Error creating: {}", refusal.message), &mut Alarm::default());
                if refusal.cause == Obstacle::Denied && dossier.creates.is_free(alarm) {
                    dossier.creates.fail(None);
                }
                if refusal.cause == Obstacle::Quota {
                    dossier.setbacks.entry(seat.slot).or_default().refused_at.get_or_insert_with(Instant::now);
                }
                self.tell_trouble(job, &mut dossier.told, "FailedCreate", &note, alarm);
                self.tenant.on_refused(pass, task_name(job, seat.slot), refusal);
            }
        }
    }
}

/// What the pod is to carry, best first. A strategy's changes may be what is refused, and would be for ever:
/// so next come the changes of the pod that it replaces, and then none.
fn choices(replaced: Option<&Entry>) -> Vec<Carried> {
    let Some(Entry { pod, member, .. }) = replaced else { return vec![Carried::default()] };
    let had = Carried::of(pod);
    let next = member.ruling().and_then(|ruling| ruling.next.clone()).map_or_else(|| had.clone(), Carried::bounded);
    let with_changes_of = |other: Carried| Carried { changes: other.changes, volumes: other.volumes, ..next.clone() };
    let mut choices = vec![next.clone(), with_changes_of(had), with_changes_of(Carried::default())];
    choices.dedup();
    choices
}

fn denied(message: String) -> Outcome {
    Outcome::Refused(Refused { cause: Obstacle::Denied, message, retry_after: None })
}

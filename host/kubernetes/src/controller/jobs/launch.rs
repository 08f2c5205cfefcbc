//! From a launch that is planned to a pod that exists.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use retrial_core::{
    backoff::{Obstacle, Pass},
    setup::Changes,
    units::duration,
};
use retrial_engine::backend::Refusal;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    dossier::{Alarm, Desk, Dossier},
    job::Job,
    judge::task_name,
    plan::Launch,
    pods::Source,
    record::Carried,
    template::{self, Seat},
    tenant::Refused,
    watch::job_of,
};
use crate::{controller::catalog::Resolved, fault::Fault, refusal::Sorted};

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
        strategy: Option<&Resolved>,
        launches: Vec<Launch>,
        dossier: &mut Dossier,
        alarm: &mut Alarm,
    ) {
        let turn = self.tenant.take_turn(job, launches.len());
        let Some(strategy) = strategy else { return };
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
            let failed = replaces.and_then(|uid| dossier.pods.open.get(&uid));
            let carried = failed.and_then(|failed| {
                let mut next = failed.member.ruling()?.next.clone()?.bounded();
                // What the strategy changed may be what is denied, and would be for ever.
                match setbacks.denials % 3 {
                    0 => {}
                    1 => next.changes = Carried::of(&failed.pod).changes,
                    _ => next.changes = Changes::default(),
                }
                Some(next)
            });
            let pod = template::build(job, seat, &carried.unwrap_or_default(), &strategy.policy);
            dossier.creating.insert(seat.slot);
            let (desk, job) = (self.clone(), job.clone());
            self.term.spawn(async move {
                let outcome = match pod {
                    Ok(pod) => desk.create(&job, seat, &pod).await,
                    Err(why) => denied(why.to_string()),
                };
                desk.update(|dossier| desk.on_reply(&job, seat, pass, outcome, dossier));
            });
        }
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

    fn on_reply(&self, job: &Job, seat: Seat, mut pass: Pass, outcome: Outcome, dossier: &mut Dossier) {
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
                match dossier.pods.open.get_mut(&uid) {
                    Some(entry) if entry.pass.is_none() => entry.pass = Some(pass),
                    _ => self.tenant.on_withdrawn(pass),
                }
            }
            Outcome::NameTaken => {
                dossier.setbacks.entry(seat.slot).or_default().names_taken += 1;
                self.tenant.on_withdrawn(pass);
            }
            Outcome::Refused(refusal) => {
                dossier.tried.extend(is_unseen.then_some(seat.slot));
                let (mut note, alarm) = (format!("Error creating: {}", refusal.message), &mut Alarm::default());
                if refusal.cause == Obstacle::Denied {
                    dossier.setbacks.entry(seat.slot).or_default().denials += 1;
                    if dossier.creates.is_free(alarm) {
                        dossier.creates.fail(None);
                    }
                    note.extend((seat.launch > 1).then_some(". The pod is also tried without the strategy's changes"));
                }
                self.tell_trouble(job, &mut dossier.told, "FailedCreate", &note, alarm);
                self.tenant.on_refused(pass, task_name(job, seat.slot), refusal);
            }
        }
    }
}

fn denied(message: String) -> Outcome {
    Outcome::Refused(Refused { cause: Obstacle::Denied, message, retry_after: None })
}

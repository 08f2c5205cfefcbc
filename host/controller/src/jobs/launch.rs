//! From a launch that is planned to a pod that exists.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::events::EventType;
use retrial_core::{backoff::Obstacle, room, units::duration};
use retrial_engine::backend::{Refusal, TransientRefusal};
use retrial_kubernetes::{
    create::Creation,
    pod::{REMEMBERED_ANNOTATION, setup_of},
};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    events,
    handle::{JobHandle, JobState, Reconciliation},
    job::{Job, job_of},
    learn::{self, Learner, ProbeTurn},
    marks::{self, StoredStanding},
    plan::NewPod,
    pods::{JobPod, SeenVia},
    template::{self, PodId},
    tenant::{HeldPass, Tenant},
    throttle::Alarm,
};
use crate::catalog::Resolved;

const IN_BACKOFF: &str = "Pods in this namespace keep failing to start, so they are created one at a time until one \
    starts. The Job waits for its turn, and spends no retries";

/// Why there is no pod.
enum NotCreated {
    /// A pod of the name exists, and is not the Job's.
    NameTaken,
    Refused(TransientRefusal),
}

/// Creates as many of the pods as the namespace's gate allows, and keeps the Job in line for the rest.
pub(super) fn create_pods(cx: &mut Reconciliation, launches: Vec<NewPod>) {
    let turn = cx.handle.tenant.take_turn(cx.job, launches.len());
    if turn.passes.len() < launches.len() {
        if let Some(quota) = turn.full_quota {
            // Its figures change with each refusal, and are those of whichever pod met it.
            let quota = quota.split(", requested: ").next().unwrap_or(&quota);
            cx.warn("WaitingForQuota", &format!("The Job waits for room, and spends no retries: {quota}"));
        }
        if turn.is_in_backoff {
            cx.warn("Backoff", IN_BACKOFF);
        }
    }
    for (pass, NewPod { pod_id, replaces }) in turn.passes.into_iter().zip(launches) {
        let setbacks = cx.state.setbacks.get(&pod_id.slot).cloned().unwrap_or_default();
        let pod_id = PodId { launch: pod_id.launch.saturating_add(setbacks.names_taken), ..pod_id };
        let replaced = replaces.and_then(|uid| cx.state.pods.open.get(&uid)).map(Box::as_ref);
        let is_first = replaced.is_none() && setbacks.over_pod_count.is_none();
        let mut choices = setbacks.over_pod_count.unwrap_or_else(|| choices(replaced));
        let waited = setbacks.refused_at.map(|at| at.elapsed()).unwrap_or_default();
        cx.state.creating.insert(pod_id.slot);
        let (job, strategy) = (cx.job.clone(), cx.strategy.clone());
        cx.handle.spawn(|handle| async move {
            let mut probe = None;
            if let Some(learner) = Learner::of(&handle.tenant, &job, &strategy).filter(|_| is_first)
                && let Some((remembered, turn)) = learner.first_standing(pod_id).await
            {
                choices.insert(0, remembered);
                probe = turn;
            }
            let shorter = learn::wait_for_room(&job).filter(|_| choices[0].is_sized_by_others());
            let is_overdue = waited > room::BUSY_WAIT || shorter.is_some_and(|wait| waited > wait);
            let result = create_one_of(&handle.tenant, &job, pod_id, &choices, &strategy, is_overdue).await;
            handle.update(|state| match result {
                Ok(pod) => on_created(&handle, state, &job, pod_id, pass, probe, *pod),
                Err(why) => on_not_created(&handle, state, &job, pod_id.slot, pass, why, choices),
            });
        });
    }
}

/// What the pod is to carry, best first. The cluster may refuse a strategy's changes for ever, so next come the
/// changes of the pod that it replaces, and then none.
fn choices(replaced: Option<&JobPod>) -> Vec<StoredStanding> {
    let Some(replaced) = replaced else { return vec![StoredStanding::default()] };
    let had = StoredStanding::of(replaced.last());
    let decided = replaced.summary.decided().and_then(|decided| decided.next.clone());
    let next = decided.map_or_else(|| had.clone(), StoredStanding::bounded);
    let with_changes_of = |StoredStanding { changes, volumes, remembered, .. }| StoredStanding {
        changes,
        volumes,
        remembered,
        ..next.clone()
    };
    let mut choices = vec![next.clone(), with_changes_of(had), with_changes_of(StoredStanding::default())];
    choices.dedup();
    choices
}

/// Creates the first of the pods that is not refused for good. A quota that `is_overdue` counts as full for good.
async fn create_one_of(
    tenant: &Arc<Tenant>,
    job: &Job,
    pod_id: PodId,
    choices: &[StoredStanding],
    strategy: &Resolved,
    is_overdue: bool,
) -> Result<Box<Pod>, NotCreated> {
    let is_final = |cause| cause == Obstacle::Denied || (cause == Obstacle::Quota && is_overdue);
    let (mut first_refusal, bad_nodes) = (None, learn::bad_nodes(tenant, job, strategy));
    for stored in choices {
        let result = match template::build(job, pod_id, stored, &strategy.policy, &bad_nodes) {
            Ok(pod) => create(tenant, job, &pod).await,
            Err(why) => Err(refused(Obstacle::Denied, why.to_string())),
        };
        match result {
            Err(NotCreated::Refused(refusal)) if is_final(refusal.cause) => _ = first_refusal.get_or_insert(refusal),
            result => {
                if let (Ok(pod), Some(refusal)) = (&result, &first_refusal) {
                    let (name, has) = (pod_id.name(job), setup_of(pod, None).resources);
                    let has = if has.is_empty() { String::new() } else { format!(", and has {has}") };
                    let lost = choices[0].remembered.as_ref().filter(|_| stored.remembered.is_none());
                    if let Some((lost, learner)) = lost.zip(Learner::of(tenant, job, strategy)) {
                        learner.change(|lesson| lesson.forget(&lost.sizes));
                    }
                    let what = if lost.is_some() { "the remembered size" } else { "the strategy's changes" };
                    let note = format!("Pod {name} goes without {what}{has}: {}", refusal.message);
                    events::publish(tenant, job, EventType::Warning, "ChangesRefused", &note, Some(pod));
                }
                return result;
            }
        }
    }
    Err(NotCreated::Refused(first_refusal.expect("there is always a choice")))
}

async fn create(tenant: &Tenant, job: &Job, pod: &Value) -> Result<Box<Pod>, NotCreated> {
    let _permit = tenant.leadership.creates.acquire().await;
    Err(match tenant.creator.create(pod, |pod| job_of(pod) == Some(job.uid())).await {
        Creation::Created(pod) | Creation::Adopted(pod) => return Ok(pod),
        Creation::NameTaken => NotCreated::NameTaken,
        Creation::Gone => refused(Obstacle::NoReply, "a pod of its name existed, and has just gone".into()),
        Creation::Unreadable(fault) => {
            refused(Obstacle::NoReply, format!("the pod exists, but cannot be read: {fault}"))
        }
        Creation::Refused(Refusal::Transient(refusal), _) => NotCreated::Refused(refusal),
        // As under the built-in controller, the Job waits: the policy, quota or right may be mended.
        Creation::Refused(Refusal::Failed(failure), _) => {
            refused(Obstacle::Denied, failure.message.unwrap_or_default())
        }
        Creation::Refused(Refusal::Fatal(_), fault) => refused(Obstacle::Denied, fault.to_string()),
    })
}

fn refused(cause: Obstacle, message: String) -> NotCreated {
    NotCreated::Refused(TransientRefusal { cause, message, retry_after: None })
}

fn on_created(
    handle: &JobHandle,
    state: &mut JobState,
    job: &Job,
    pod_id: PodId,
    mut pass: HeldPass,
    probe: Option<ProbeTurn>,
    pod: Pod,
) {
    let tenant = &handle.tenant;
    tenant.on_created(&mut pass);
    state.creates.leave(None);
    state.events.routine(tenant, job, "SuccessfulCreate", &format!("Created pod: {}", pod_id.name(job)));
    // Each size is told once. The words after it hold a count, which changes from pod to pod.
    if let Some(words) = marks::annotation(&pod, REMEMBERED_ANNOTATION)
        && state.events.is_news(words.split(", remembered").next().unwrap_or(words))
    {
        let note = format!("Pod {} has {words}", pod_id.name(job));
        events::publish(tenant, job, EventType::Normal, "RememberedSize", &note, Some(&pod));
    }
    let uid = pod.metadata.uid.clone().unwrap_or_default();
    // If the slot is no longer in `creating`, the watch has shown the pod already, in a state that is at least as new.
    if state.creating.remove(&pod_id.slot) && !state.is_closed {
        let timeout = tenant.leadership.context.settings.backoff.creation_timeout.min(duration::LONGEST);
        handle.see_pod(state, pod, SeenVia::Create(Timestamp::now(), timeout));
    }
    // A rest must not limit the rate of creates.
    if state.creating.is_empty() {
        state.rests_until = None;
    }
    if let Some(pod) = state.pods.open.get_mut(&uid) {
        pod.pass.get_or_insert(pass);
        pod.probe = probe.filter(|_| !pod.is_in_streak);
    }
}

fn on_not_created(
    JobHandle { tenant, .. }: &JobHandle,
    state: &mut JobState,
    job: &Job,
    slot: u32,
    pass: HeldPass,
    why: NotCreated,
    choices: Vec<StoredStanding>,
) {
    let (is_unseen, alarm) = (state.creating.remove(&slot), &mut Alarm::default());
    let setbacks = state.setbacks.entry(slot).or_default();
    let NotCreated::Refused(refusal) = why else {
        setbacks.names_taken += 1;
        return;
    };
    setbacks.is_denied = refusal.cause == Obstacle::Denied;
    if refusal.message.contains("count/pods=") {
        setbacks.over_pod_count = Some(choices);
    }
    match refusal.cause {
        Obstacle::Quota => _ = setbacks.refused_at.get_or_insert_with(Instant::now),
        Obstacle::Denied if state.creates.is_free(alarm) => state.creates.fail(None),
        _ => {}
    }
    state.tried.extend(is_unseen.then_some(slot));
    state.events.warn(tenant, job, "FailedCreate", &format!("Error creating: {}", refusal.message), alarm);
    tenant.on_refused(pass, job.task_name(slot), refusal);
}

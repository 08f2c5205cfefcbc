//! One look at one Job: observe its pods, plan, and start what the plan asks for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::runtime::controller::Action;
use retrial_core::{failure::Limit, units::duration};
use retrial_kubernetes::{locked, observe::Verdict, pod::status::phase, read::instant_of};
use tokio::time::Instant;

use super::{
    handle::{JobHandle, Reconciliation},
    job::{Job, Restarts},
    judge, launch,
    learn::{self, Learner},
    marks::StoredStanding,
    namespace,
    plan::{JobPlan, PlanInput, PodStep, plan},
    pods::JobPod,
    requests,
    summary::{PodState, ends_by_itself},
    throttle::Alarm,
    waiting::{self, NextPod},
};
use crate::catalog::Resolved;

/// How long a failure waits for a strategy that has not loaded.
const STRATEGY_WAIT: Duration = Duration::from_secs(120);
/// A reconcile looks at every open pod. So a large Job rests between two, and takes in many changes at once.
const REST_PER_POD: Duration = Duration::from_micros(50);

/// Reconciles the Job, and says when to do so again if nothing happens first.
pub(super) fn reconcile(handle: &Arc<JobHandle>) -> Action {
    let (state, alarm) = (&mut *locked(&handle.state), &mut Alarm::default());
    if let Some(job) = &state.job.clone()
        && state.rests_until.is_none_or(|at| alarm.is_due_else_wake(at))
    {
        state.rests_until = Some(Instant::now() + REST_PER_POD * state.pods.open.len() as u32);
        let strategy = &handle.tenant.leadership.context.catalog.resolve(job.namespace(), job.strategy());
        let is_outdated = (state.is_outdated || state.reading.is_busy()) && !job.is_finished();
        let cx = &mut Reconciliation { handle, job, strategy, state, alarm };
        if is_outdated {
            handle.tenant.leave_queue(job);
            requests::read_job(cx);
        } else {
            observe_pods(cx);
            namespace::ask_if_going(cx);
            learn::warn_of_bad_annotation(cx);
            plan_and_act(cx);
        }
    }
    alarm.0.map_or_else(Action::await_change, |at| Action::requeue(at.saturating_duration_since(Instant::now())))
}

/// Has each pod's tracker classify it, and makes the reads that the trackers ask for.
fn observe_pods(cx: &mut Reconciliation) {
    let Reconciliation { handle, job, strategy, state, alarm } = cx;
    let now = Timestamp::now();
    for pod in state.pods.open.values_mut() {
        if pod.summary.state == PodState::Live && pod.observe(job, &strategy.rules, now) {
            pod.summary.state = state_of(job, strategy, pod);
        }
        if !pod.is_in_streak && state.streak.count(&pod.summary.state, pod.failed_at.map_or(now, |at| at.min(now))) {
            // A task that outlived the kill of one of its processes does not show that its size will do.
            if pod.summary.state == PodState::Succeeded
                && !matches!(pod.tracker.verdict(), Some(Verdict::Failed(_)))
                && let Some(learner) = Learner::of(&handle.tenant, job, strategy)
            {
                learner.on_success(pod.last(), &mut state.events);
            }
            (pod.is_in_streak, pod.probe) = (true, None);
        }
        let seen = pod.tracker.observation();
        if let Some(pass) = pod.pass.take_if(|_| seen.started() || seen.verdict().is_some()) {
            handle.tenant.on_start_settled(pass, seen.started());
        }
        if pod.next_read().is_some_and(|at| alarm.is_due_else_wake(instant_of(at))) {
            requests::read_pod(handle, pod, alarm);
        }
    }
    let active = state.pods.open.values().filter(|pod| pod.summary.is_active());
    let waiting = active.filter_map(|pod| Some((pod.summary.pod_id, pod.name(), pod.tracker.observation().waiting()?)));
    if let Some(note) = waiting.min().map(|(_, pod, why)| format!("Pod {pod} waits: {why}")) {
        cx.warn("PodWaiting", &note);
    }
}

/// Where a pod stands that has no verdict recorded on it.
fn state_of(job: &Job, strategy: &Resolved, pod: &JobPod) -> PodState {
    let (summary, last) = (&pod.summary, pod.last());
    let must_end_first = |verdict| match (summary.has_ended(), summary.deleted) {
        (true, _) => false,
        (false, true) => job.replaces_only_ended_pods(),
        (false, false) => ends_by_itself(last, verdict),
    };
    match pod.tracker.verdict() {
        None => PodState::Live,
        // Someone has taken the finalizer off a running pod, so it cannot be counted.
        Some(_) if !summary.has_finalizer => PodState::Live,
        Some(verdict) if must_end_first(verdict) => PodState::Live,
        // The task outlived the kill of one of its processes. The built-in controller would complete the Job.
        // A probe is run again all the same, since its result may lack what the killed process was to add.
        Some(Verdict::Failed(failure))
            if failure.limit == Some(Limit::Memory)
                && phase(last) == "Succeeded"
                && !StoredStanding::of(last).remembered.is_some_and(|it| it.is_probe()) =>
        {
            PodState::Succeeded
        }
        Some(Verdict::Succeeded { .. }) if summary.has_ended() || summary.deleted => PodState::Succeeded,
        Some(Verdict::Succeeded { .. }) => PodState::Lingering,
        Some(Verdict::Failed(failure)) => {
            PodState::Undecided(judge::provisional_decision(job, strategy, last, summary.pod_id, failure.clone()))
        }
    }
}

fn plan_and_act(cx: &mut Reconciliation) {
    let (handle, job, state) = (cx.handle, cx.job, &*cx.state);
    // As under the built-in controller, pods that have limits of their own do not wait for each other.
    let shares_limit = !job.limits_each_index() && job.restarts != Restarts::AsNewPods;
    let delay = state
        .streak
        .delay(&cx.strategy.policy)
        .filter(|(_, until)| shares_limit && !cx.alarm.is_due_else_wake(instant_of(*until)));
    let may_create = delay.is_none() && state.creates.is_free(cx.alarm);
    let over_pod_count = state.setbacks.iter().filter(|(_, setbacks)| setbacks.over_pod_count.is_some());
    let JobPlan { status, is_urgent, steps, mut launches, errors, wake_at } = plan(&PlanInput {
        job,
        pods: state.pods.open.values().map(|pod| &pod.summary).collect(),
        pod_ids: &state.pods.pod_ids,
        creating: &state.creating,
        tried: &state.tried,
        over_pod_count: over_pod_count.map(|(slot, _)| *slot).collect(),
        is_held_up: !may_create || !state.tried.is_empty(),
        is_namespace_going: state.is_namespace_going,
        last_failure: state.pods.last_failure.as_ref().map(|last| last.words.as_str()),
        now: Timestamp::now(),
    });
    if wake_at.is_some_and(|at| cx.alarm.is_due_else_wake(instant_of(at))) {
        handle.tenant.leadership.wake(job.namespace(), job.name());
    }

    let (undecided, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| *step == PodStep::Decide);
    if let Some((wait, _)) = delay.filter(|_| !launches.is_empty() && undecided.is_empty()) {
        let (failures, wait) = (state.streak.failures, duration::show(wait));
        let note = format!("Failures since a pod last succeeded: {failures}. The Job creates no pod for {wait}");
        cx.warn("RetryDelay", &note);
    }
    let next_pod = match delay {
        _ if launches.is_empty() => NextPod::NotPlanned,
        Some(_) => NextPod::Delayed,
        None => NextPod::Due,
    };
    launches.retain(|_| may_create);
    launch::create_pods(cx, launches);
    waiting::count(cx, next_pod);
    if may_ask(cx, !undecided.is_empty()) {
        for decision in judge::decisions(cx, undecided.into_iter().map(|(uid, _)| uid).collect(), errors) {
            handle.spawn(|handle| async move {
                decision.await;
                // The queue adds a millisecond or two, which the replacement should not wait.
                reconcile(&handle);
            });
        }
    }
    for (uid, step) in steps {
        requests::take_step(cx, uid, step);
    }
    if status == job.status {
        cx.state.batch_at = None;
    } else {
        requests::write_status(cx, status, is_urgent);
    }
}

/// Whether failures are to be decided now. They wait a while for a strategy that has not loaded, once for each Job.
fn may_ask(cx: &mut Reconciliation, has_failure: bool) -> bool {
    let Some(why) = cx.strategy.unready.as_ref().filter(|_| !cx.job.is_finished()) else {
        cx.state.unready_since = None;
        return true;
    };
    if has_failure || !why.is_transient() {
        let wait = duration::show(STRATEGY_WAIT);
        let note = format!("The Job runs, but has no strategy, which a failure waits for up to {wait}: {why}");
        cx.warn("WaitingForStrategy", &note);
    }
    has_failure && cx.alarm.is_due_else_wake(*cx.state.unready_since.get_or_insert_with(Instant::now) + STRATEGY_WAIT)
}

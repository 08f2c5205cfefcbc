//! One look at one Job: observe, plan, and start what the plan asks for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::runtime::controller::Action;
use retrial_core::{failure::Limit, units::duration};
use retrial_kubernetes::observe::Verdict;
use tokio::time::Instant;

use super::{
    job::{Job, Restarts},
    job_state::{JobReconciler, JobState},
    judge, locked,
    member::{State, ends_by_itself, has_succeeded},
    plan::{Plan, Scene, Step, plan},
    pods::Entry,
    throttle::{Alarm, instant_of},
};
use crate::catalog::Resolved;

/// How long a failure waits for a strategy that has not loaded.
const STRATEGY_WAIT: Duration = Duration::from_secs(120);

impl JobReconciler {
    pub(super) fn reconcile(self: &Arc<Self>) -> Action {
        let (mut job_state, mut alarm) = (locked(&self.job_state), Alarm::default());
        if let Some(job) = job_state.job.clone() {
            self.work_on(&job, &mut job_state, &mut alarm);
        }
        alarm.0.map_or_else(Action::await_change, |at| Action::requeue(at.saturating_duration_since(Instant::now())))
    }

    /// Plans the Job now. Its turn in the queue, which still follows and sets the alarm, waits a millisecond or two for a timer.
    pub(super) fn hurry(self: &Arc<Self>) {
        self.reconcile();
    }

    fn work_on(self: &Arc<Self>, job: &Arc<Job>, job_state: &mut JobState, alarm: &mut Alarm) {
        if (job_state.is_outdated || job_state.reading.is_busy()) && !job.is_finished() {
            self.tenant.take_turn(job, 0);
            return self.read_job(job, job_state, alarm);
        }
        let strategy = &self.leadership.context.catalog.resolve(job.namespace(), job.strategy());
        self.observe(job, strategy, job_state, alarm);
        self.mind_namespace(job_state, alarm);

        // As under the built-in controller, pods that have limits of their own do not wait for each other.
        let shares_limit = !job.limits_each_index() && job.restarts != Restarts::AsNewPods;
        let hold = job_state.streak.hold(&strategy.policy).filter(|(_, until)| shares_limit && !alarm.has_come(*until));
        let may_create = hold.is_none() && job_state.creates.is_free(alarm);
        let Plan { status, is_urgent, steps, mut launches, errors, wake_at } = plan(&Scene {
            job,
            pods: job_state.pods.open.values().map(|entry| &entry.member).collect(),
            pod_ids: &job_state.pods.pod_ids,
            creating: &job_state.creating,
            tried: &job_state.tried,
            crowded: job_state.crowded.keys().copied().collect(),
            is_held_up: !may_create || !job_state.tried.is_empty(),
            is_namespace_going: job_state.is_namespace_going,
            now: Timestamp::now(),
        });
        if wake_at.is_some_and(|at| alarm.has_come(instant_of(at))) {
            self.leadership.wake(job.namespace(), job.name());
        }

        let (undecided, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| *step == Step::Decide);
        if let Some((wait, _)) = hold.filter(|_| !launches.is_empty() && undecided.is_empty()) {
            let (failures, wait) = (job_state.streak.failures, duration::show(wait));
            let note = format!("Failures since a pod last succeeded: {failures}. The Job creates no pod for {wait}");
            self.tell_trouble(job, &mut job_state.told, "RetryDelay", &note, alarm);
        }
        launches.retain(|_| may_create);
        self.launch(job, strategy, launches, job_state, alarm);
        if self.may_ask(job, strategy, !undecided.is_empty(), job_state, alarm) {
            self.decide(job, strategy, undecided.into_iter().map(|(uid, _)| uid).collect(), errors, job_state, alarm);
        }
        for (uid, step) in steps {
            job_state.pods.open.get_mut(&uid).into_iter().for_each(|entry| self.take_step(job, entry, step, alarm));
        }
        if status == job.status {
            job_state.batch_at = None;
        } else {
            self.write_status(job, status, is_urgent, job_state, alarm);
        }
    }

    /// Whether failures are to be decided now. They wait a while for a strategy that has not loaded, once for each Job.
    fn may_ask(
        &self,
        job: &Job,
        strategy: &Resolved,
        has_failure: bool,
        job_state: &mut JobState,
        alarm: &mut Alarm,
    ) -> bool {
        let Some(why) = strategy.unready.as_ref().filter(|_| !job.is_finished()) else {
            job_state.unready_since = None;
            return true;
        };
        if has_failure || !why.is_passing() {
            let wait = duration::show(STRATEGY_WAIT);
            let note = format!("The Job runs, but has no strategy, which a failure waits for up to {wait}: {why}");
            self.tell_trouble(job, &mut job_state.told, "WaitingForStrategy", &note, alarm);
        }
        has_failure && alarm.has_come(*job_state.unready_since.get_or_insert_with(Instant::now) + STRATEGY_WAIT)
    }

    fn observe(self: &Arc<Self>, job: &Job, strategy: &Resolved, job_state: &mut JobState, alarm: &mut Alarm) {
        let rules = strategy.rules.clone();
        let are_new = job_state.rules.replace(rules.clone()).as_ref() != Some(&rules);
        for entry in job_state.pods.open.values_mut() {
            if (std::mem::take(&mut entry.has_news) || are_new) && entry.member.state == State::Live {
                entry.observe(job, &rules, Timestamp::now());
                entry.member.state = state_of(job, strategy, entry);
            }
            entry.is_in_streak = entry.is_in_streak || job_state.streak.hear(&entry.member.state, Instant::now());
            let (started, has_ended) = (entry.observation.started(), entry.observation.verdict().is_some());
            if let Some(pass) = entry.pass.take_if(|_| started || has_ended) {
                self.tenant.on_start_settled(pass, started);
            }
            if entry.read_due().is_some_and(|at| alarm.has_come(at)) {
                self.read_pod(entry, &rules, alarm);
            }
        }
        let waits = job_state.pods.open.values().filter(|entry| entry.member.is_active());
        let first =
            waits.filter_map(|entry| Some((entry.member.pod_id, entry.name(), entry.observation.waiting()?))).min();
        if let Some((_, pod, why)) = first {
            self.tell_trouble(job, &mut job_state.told, "PodWaiting", &format!("Pod {pod} waits: {why}"), alarm);
        }
    }
}

/// Where a pod stands that has no verdict recorded on it.
fn state_of(job: &Job, strategy: &Resolved, entry: &Entry) -> State {
    let Entry { pod, member, observation, .. } = entry;
    let is_early = |verdict| match (member.has_ended(), member.deleted) {
        (true, _) => false,
        (false, true) => job.replaces_only_ended_pods(),
        (false, false) => ends_by_itself(pod, verdict),
    };
    match observation.verdict() {
        None => State::Live,
        // Someone has taken the finalizer off a running pod, so nothing of it can be counted.
        Some(_) if !member.tracked => State::Live,
        Some(verdict) if is_early(verdict) || entry.events.doubt_the_success() => State::Live,
        // The task outlived the kill of one of its processes. The built-in controller would complete the Job.
        Some(Verdict::Failed(failure)) if failure.limit == Some(Limit::Memory) && has_succeeded(pod) => {
            State::Succeeded
        }
        Some(Verdict::Succeeded { .. }) if member.has_ended() || member.deleted => State::Succeeded,
        Some(Verdict::Succeeded { .. }) => State::Lingering,
        Some(Verdict::Failed(failure)) => {
            State::Undecided(judge::by_the_job_alone(job, strategy, pod, member.pod_id, failure.clone()))
        }
    }
}

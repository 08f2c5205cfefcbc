//! One look at one Job: observe, plan, and start what the plan asks for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::runtime::controller::Action;
use retrial_core::units::duration::{self, LONGEST};
use tokio::time::Instant;

use super::{
    dossier::{Alarm, Desk, Dossier, instant_of},
    job::Job,
    judge, locked,
    member::{State, ends_by_itself},
    plan::{Plan, Scene, Step, plan},
    pods::Entry,
};
use crate::{
    controller::catalog::Resolved,
    observe::{Rules, Verdict},
};

impl Desk {
    pub(super) fn reconcile(self: &Arc<Self>, watched: &Arc<Job>) -> Action {
        let (mut dossier, mut alarm) = (locked(&self.dossier), Alarm::default());
        if dossier.is_closed {
            // If the Job exists after all, it gets a new desk then.
            return Action::requeue(Duration::from_secs(1));
        }
        dossier.see_job(watched.clone());
        let job = dossier.job.clone().unwrap_or_else(|| watched.clone());
        self.work_on(&job, &mut dossier, &mut alarm);
        alarm.0.map_or_else(Action::await_change, |at| Action::requeue(at.saturating_duration_since(Instant::now())))
    }

    /// Plans the Job now. Its turn in the queue, which still follows and sets the alarm, waits a millisecond or two for a timer.
    pub(super) fn hurry(self: &Arc<Self>) {
        let mut dossier = locked(&self.dossier);
        if let Some(job) = dossier.job.clone() {
            self.work_on(&job, &mut dossier, &mut Alarm::default());
        }
    }

    fn work_on(self: &Arc<Self>, job: &Arc<Job>, dossier: &mut Dossier, alarm: &mut Alarm) {
        if (dossier.is_outdated || dossier.reading.is_busy()) && !job.is_finished() {
            self.tenant.take_turn(job, 0);
            return self.read_job(job, dossier, alarm);
        }
        let resolved = self.term.context.catalog.resolve(job.namespace(), job.strategy());
        let strategy = resolved.as_ref().ok();
        self.observe(job, strategy.map(Arc::as_ref), dossier, alarm);

        // As under the built-in controller, indexes that have limits of their own do not wait for each other.
        let hold = strategy.filter(|_| !job.limits_each_index()).and_then(|it| dossier.streak.hold(&it.policy));
        let hold = hold.filter(|(_, until)| !alarm.has_come(*until));
        let may_create = strategy.is_some() && hold.is_none() && dossier.creates.is_free(alarm);
        let Plan { status, is_urgent, steps, mut launches, errors, wake_at } = plan(&Scene {
            job,
            pods: dossier.pods.open.values().map(|entry| &entry.member).collect(),
            seats: &dossier.pods.seats,
            creating: &dossier.creating,
            tried: &dossier.tried,
            is_held_up: !may_create || !dossier.tried.is_empty(),
            now: Timestamp::now(),
        });
        if wake_at.is_some_and(|at| alarm.has_come(instant_of(at))) {
            self.term.wake(job.namespace(), job.name());
        }

        let (undecided, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| *step == Step::Decide);
        if let Err(why) = &resolved
            && !(launches.is_empty() && undecided.is_empty())
        {
            self.tell_trouble(job, &mut dossier.told, "WaitingForStrategy", &format!("The Job waits: {why}"), alarm);
        }
        if let Some((wait, _)) = hold.filter(|_| !launches.is_empty() && undecided.is_empty()) {
            let (failures, wait) = (dossier.streak.failures, duration::show(wait));
            let note = format!("Failures since a pod last succeeded: {failures}. The Job creates no pod for {wait}");
            self.tell_trouble(job, &mut dossier.told, "RetryDelay", &note, alarm);
        }
        launches.retain(|_| may_create);
        self.launch(job, strategy.map(Arc::as_ref), launches, dossier, alarm);
        if let Some(strategy) = strategy {
            self.decide(job, strategy, undecided.into_iter().map(|(uid, _)| uid).collect(), errors, dossier, alarm);
        }
        for (uid, step) in steps {
            dossier.pods.open.get_mut(&uid).into_iter().for_each(|entry| self.take_step(job, entry, step, alarm));
        }
        if status == job.status {
            dossier.batch_at = None;
        } else {
            self.write_status(job, status, is_urgent, dossier, alarm);
        }
    }

    fn observe(self: &Arc<Self>, job: &Job, strategy: Option<&Resolved>, dossier: &mut Dossier, alarm: &mut Alarm) {
        // No pod is given up on by timers that the Job's strategy may have set otherwise.
        let patient = || Rules { grace: LONGEST, start_timeout: LONGEST, ..Rules::default() };
        let rules = strategy.map_or_else(patient, |strategy| strategy.rules.clone());
        let are_new = dossier.rules.replace(rules.clone()).as_ref() != Some(&rules);
        for entry in dossier.pods.open.values_mut() {
            if (std::mem::take(&mut entry.has_news) || are_new) && entry.member.state == State::Live {
                entry.observe(job, &rules, Timestamp::now());
                entry.member.state = state_of(job, strategy, entry);
            }
            entry.is_in_streak = entry.is_in_streak || dossier.streak.hear(&entry.member.state, Instant::now());
            let (started, has_ended) = (entry.observation.started(), entry.observation.verdict().is_some());
            if let Some(pass) = entry.pass.take_if(|_| started || has_ended) {
                self.tenant.on_start_settled(pass, started);
            }
            if entry.read_due().is_some_and(|at| alarm.has_come(at)) {
                self.read_pod(entry, &rules, alarm);
            }
        }
        let waits = dossier.pods.open.values().filter(|entry| entry.member.is_active());
        let first =
            waits.filter_map(|entry| Some((entry.member.seat, entry.name(), entry.observation.waiting()?))).min();
        if let Some((_, pod, why)) = first {
            self.tell_trouble(job, &mut dossier.told, "PodWaiting", &format!("Pod {pod} waits: {why}"), alarm);
        }
    }
}

/// Where a pod stands that has no verdict recorded on it.
fn state_of(job: &Job, strategy: Option<&Resolved>, entry: &Entry) -> State {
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
        Some(verdict) if is_early(verdict) => State::Live,
        Some(Verdict::Succeeded { .. }) if member.has_ended() || member.deleted => State::Succeeded,
        Some(Verdict::Succeeded { .. }) => State::Lingering,
        Some(Verdict::Failed(failure)) => {
            State::Undecided(judge::by_the_job_alone(job, strategy, pod, member.seat, failure.clone()))
        }
    }
}

//! The planner against a simulated cluster that takes one write of each plan, as if the leader died after each.

use std::collections::BTreeMap;

use retrial_core::decision::Rule;
use serde_json::{Value, json};

use super::*;
use crate::jobs::{
    job::{COMPLETE, FAILED},
    marks::StoredDecision,
};

struct World {
    job: Job,
    pods: Vec<PodSummary>,
    /// How often each slot's pods fail before one succeeds.
    failures: fn(u32) -> u32,
    /// What the strategy answers.
    action: Action,
    /// How each pod has ended by itself: whether it succeeded.
    outcomes: BTreeMap<PodId, bool>,
    random: fastrand::Rng,
}

impl World {
    fn plan(&self) -> JobPlan {
        let pod_ids = self.pods.iter().map(|pod| pod.pod_id).collect();
        let pods = self.pods.iter().filter(|pod| pod.has_finalizer || !pod.has_ended()).collect();
        let (none, now) = (BTreeSet::new(), Timestamp::UNIX_EPOCH);
        let (job, pod_ids, creating, tried) = (&self.job, &pod_ids, &none, &none);
        plan(&PlanInput {
            job,
            pods,
            pod_ids,
            creating,
            tried,
            over_pod_count: Vec::new(),
            is_held_up: false,
            is_namespace_going: false,
            last_failure: Some("pod p (exit status 1)"),
            now,
        })
    }

    fn run(mut self) -> Self {
        for _ in 0..20_000 {
            if self.job.is_finished() {
                return self;
            }
            let JobPlan { status, steps, launches, .. } = self.plan();
            match self.random.u8(..4) {
                0 => self.write(status),
                1 => self.random.choice(steps).into_iter().for_each(|(uid, step)| self.take(&uid, step)),
                // In their order, so that a plain Job's slots have no gaps, and `failures` can name them.
                2 => launches.first().into_iter().for_each(|launch| self.create(launch.pod_id)),
                _ => self.end_a_pod(),
            }
        }
        panic!("the Job never ends: {:#?}\n{:#?}", self.job.status, self.pods);
    }

    /// Holds the status to what the API server would take.
    fn write(&mut self, status: JobStatus) {
        let before = std::mem::replace(&mut self.job.status, status);
        let now = &self.job.status;
        assert!(now.failed >= before.failed && now.succeeded >= before.succeeded, "{before:?} became {now:?}");
        if self.job.is_finished() {
            assert!(self.job.target().is_some() && now.start_time.is_some(), "{now:?}");
            assert_eq!((now.active, now.terminating), (None, Some(0)));
            assert_eq!(now.completion_time.is_some(), self.job.condition(COMPLETE).is_some());
            assert!(self.pods.iter().all(|pod| !pod.has_finalizer), "a finalizer is left: {:#?}", self.pods);
        }
    }

    fn create(&mut self, pod_id: PodId) {
        assert!(self.pods.iter().all(|pod| pod.pod_id != pod_id), "{pod_id:?} is taken");
        self.pods.push(PodSummary {
            uid: format!("{}-{}", pod_id.slot, pod_id.launch),
            pod_id,
            state: PodState::Live,
            has_finalizer: true,
            counted: false,
            progress: PodProgress::Ready,
            deleted: false,
            halted: false,
            has_standing: pod_id.launch > 1,
            restarts: 0,
        });
        assert!(self.pods.iter().filter(|pod| pod.is_active()).count() <= self.job.parallelism() as usize);
    }

    fn take(&mut self, uid: &str, step: PodStep) {
        let pod = self.pods.iter_mut().find(|pod| pod.uid == uid).unwrap();
        match (step, pod.state.clone()) {
            (PodStep::Decide, PodState::Undecided(provisional)) => {
                pod.state = PodState::Failed(Box::new(StoredDecision { action: self.action, ..*provisional }));
            }
            (PodStep::MarkCounted, _) => pod.counted = true,
            (PodStep::Release, _) => pod.has_finalizer = false,
            (PodStep::Withdraw, _) => (pod.state, pod.has_finalizer) = (PodState::Withdrawn, false),
            (PodStep::Delete, _) => pod.deleted = true,
            other => panic!("{other:?} makes no sense for {pod:?}"),
        }
    }

    fn end_a_pod(&mut self) {
        let running: Vec<_> = self.pods.iter_mut().filter(|pod| !pod.has_ended()).collect();
        let Some(pod) = self.random.choice(running) else { return };
        pod.progress = PodProgress::Ended;
        if pod.state == PodState::Live {
            let succeeds = pod.pod_id.launch > (self.failures)(pod.pod_id.slot);
            let (action, rule, message) = (Action::Retry, Rule::Strategy, String::new());
            let failed = Box::new(StoredDecision {
                action,
                rule,
                counts: true,
                message,
                retry_at: None,
                next: None,
                failure: None,
            });
            pod.state = if succeeds { PodState::Succeeded } else { PodState::Undecided(failed) };
            self.outcomes.insert(pod.pod_id, succeeds);
        }
    }
}

/// Runs the Job in many orders of events. Each must end for this reason, with these fields in its status.
#[track_caller]
fn check(spec: Value, failures: fn(u32) -> u32, action: Action, reason: &str, fields: Value) {
    for seed in 0..200 {
        let (job, random) = (Job::with(spec.clone(), json!({})), fastrand::Rng::with_seed(seed));
        let World { job, outcomes, .. } =
            World { job, pods: Vec::new(), failures, action, outcomes: BTreeMap::new(), random }.run();
        let last = job.condition(COMPLETE).or(job.condition(FAILED)).unwrap();
        assert_eq!(last.reason.as_deref(), Some(reason), "seed {seed}");
        let names_the_failure = last.message.as_ref().unwrap().ends_with(". Last failure: pod p (exit status 1)");
        assert_eq!(names_the_failure, reason.starts_with("Failed") || reason.ends_with("Exceeded"), "{last:?}");
        for (field, value) in fields.as_object().unwrap() {
            assert_eq!(json!(job.status)[field], *value, "{field}, seed {seed}");
        }
        let successes: Vec<_> = outcomes.iter().filter(|(_, ok)| **ok).map(|(pod_id, _)| pod_id.slot).collect();
        assert!(successes.is_sorted_by(|a, b| a < b), "a slot succeeded twice with seed {seed}: {successes:?}");
    }
}

fn indexed(mut spec: Value) -> Value {
    (spec["completionMode"], spec["completions"], spec["parallelism"]) = ("Indexed".into(), 9.into(), 4.into());
    spec
}

#[test]
fn every_pod_is_counted_once_whichever_write_is_the_last() {
    let (counts, reached) = (json!({"succeeded": 9, "failed": 9}), "CompletionsReached");
    let plain = json!({"completions": 9, "parallelism": 4, "backoffLimit": 9});
    for spec in [plain, indexed(json!({"backoffLimit": 9})), indexed(json!({"backoffLimitPerIndex": 2}))] {
        check(spec, |slot| slot % 3, Action::Retry, reached, counts.clone());
    }
}

#[test]
fn one_failure_beyond_the_backoff_limit_ends_the_job() {
    check(
        json!({"completions": 1, "backoffLimit": 2}),
        |_| 9,
        Action::Retry,
        "BackoffLimitExceeded",
        json!({"failed": 3}),
    );
    check(indexed(json!({"backoffLimit": 8})), |slot| slot % 3, Action::Retry, "BackoffLimitExceeded", json!({}));
}

#[test]
fn an_ignored_slot_is_given_up_once_and_the_rest_run() {
    let fails = |slot| u32::from(slot == 2);
    let counts = json!({"succeeded": 8, "failed": 1});
    check(json!({"completions": 9, "parallelism": 4}), fails, Action::Ignore, "FailedCompletions", counts.clone());
    check(indexed(json!({})), fails, Action::Ignore, "FailedIndexes", counts);
    let indexes = json!({"completedIndexes": "0,1,3-8", "failedIndexes": "2", "failed": 1});
    check(indexed(json!({"backoffLimitPerIndex": 5})), fails, Action::Ignore, "FailedIndexes", indexes);
}

#[test]
fn finish_counts_no_pod_but_the_failed_one_and_terminate_ends_the_job_too() {
    let fails = |slot| u32::from(slot == 2);
    check(indexed(json!({})), fails, Action::Finish, "StrategyFinish", json!({"failed": 1}));
    check(indexed(json!({})), fails, Action::Terminate, "StrategyTerminate", json!({}));
}

#[test]
fn a_field_that_is_not_honoured_fails_the_job_before_any_pod() {
    let nothing = json!({"succeeded": null, "failed": null});
    check(json!({"scheduling": {}}), |_| 0, Action::Retry, "UnsupportedScheduling", nothing);
}

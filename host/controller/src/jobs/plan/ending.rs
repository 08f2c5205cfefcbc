//! Whether a Job ends and why, and its conditions and times.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    api::batch::v1::{JobCondition, JobStatus, UncountedTerminatedPods},
    apimachinery::pkg::apis::meta::v1::Time,
};
use retrial_core::{answer::Action, decision::Rule, text::shortened};

use super::{PlanInput, Tally};
use crate::jobs::{
    indexes::Indexes,
    job::{COMPLETE, FAILED, FAILURE_TARGET, Job, Restarts, SUCCESS_CRITERIA_MET, SUSPENDED},
    marks::StoredDecision,
    summary::{PodProgress, PodState, PodSummary},
};

const STRATEGY_FINISH: &str = "StrategyFinish";
/// Leaves room for the last failure in a message of 1 KiB, however many indexes it lists.
const LONGEST_START: usize = 700;

/// How a Job is going to end.
pub(super) struct JobEnding {
    succeeds: bool,
    reason: String,
    message: String,
    /// Whether pods that have a node may run to their end.
    is_patient: bool,
}

impl JobEnding {
    pub(super) fn of(input: &PlanInput, tally: &Tally) -> Option<Self> {
        let mut ending = match input.job.target() {
            Some(target) => {
                let [reason, message] = [&target.reason, &target.message].map(|text| text.as_deref().unwrap_or(""));
                Self::new(target.type_ == SUCCESS_CRITERIA_MET, reason, message)
            }
            None => failure(input, tally).or_else(|| success(input, tally))?,
        };
        ending.is_patient = ending.reason == STRATEGY_FINISH
            && !input.job.is_suspended()
            && !is_overdue(input)
            && !is_over_backoff_limit(input, tally)
            && decided(input, |decided| decided.action == Action::Terminate).is_none();
        Some(ending)
    }

    fn new(succeeds: bool, reason: &str, message: &str) -> Self {
        Self { succeeds, reason: reason.into(), message: shortened(message, 1024).into(), is_patient: false }
    }

    /// Whether the pod is stopped, or if it has failed, counted without asking the strategy.
    pub(super) fn stops(&self, pod: &PodSummary) -> bool {
        !self.is_patient || (pod.state == PodState::Live && pod.progress == PodProgress::Unplaced)
    }

    /// Whether a live pod that is stopped counts as failed.
    pub(super) fn counts(&self, pod: &PodSummary) -> bool {
        !self.succeeds && !self.is_patient && pod.is_active() && pod.has_finalizer
    }
}

/// Why the Job fails. The built-in controller's reasons come first and in its order, and then the strategy's.
fn failure(input: &PlanInput, tally: &Tally) -> Option<JobEnding> {
    let job = input.job;
    let fail_saying = |reason: &str, message: &str| Some(JobEnding::new(false, reason, message));
    // Programs match the start of the built-in controller's messages, so the failure comes after it.
    let fail = |reason: &str, message: &str| match input.last_failure {
        Some(last) => fail_saying(reason, &format!("{}. Last failure: {last}", shortened(message, LONGEST_START))),
        None => fail_saying(reason, message),
    };
    let lost = tally.failed_indexes.len() + tally.given_up.len();
    if let Some(path) = &job.unsupported {
        let mut field = path.rsplit('.').next().unwrap_or(path).chars().filter(char::is_ascii_alphanumeric);
        let field: String = field.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(field).collect();
        let cure = "take it out, or take out spec.managedBy to leave the Job to the built-in controller";
        fail_saying(
            &format!("Unsupported{field}"),
            &format!("retrial does not honour {path} as this Job has it: {cure}"),
        )
    } else if let Some(decided) =
        decided(input, |it| it.action == Action::Terminate && it.rule == Rule::PodFailurePolicy)
    {
        fail("PodFailurePolicy", &decided.message)
    } else if is_over_backoff_limit(input, tally) || decided(input, |it| it.rule == Rule::BackoffLimit).is_some() {
        fail("BackoffLimitExceeded", "Job has reached the specified backoff limit")
    } else if is_overdue(input) {
        fail("DeadlineExceeded", "Job was active longer than specified deadline")
    } else if job.spec.max_failed_indexes.is_some_and(|most| tally.failed_indexes.len() > most.unsigned_abs()) {
        fail("MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes")
    } else if let Some(decided) = decided(input, |it| it.action == Action::Terminate) {
        fail_saying("StrategyTerminate", &decided.message)
    } else if let Some(decided) = decided(input, |it| it.action == Action::Finish) {
        fail_saying(STRATEGY_FINISH, &decided.message)
    } else if lost == 0 {
        None
    } else if job.is_indexed() && Some(lost + tally.succeeded) >= job.completions() {
        let which = if job.limits_each_index() { String::new() } else { format!(": {}", tally.given_up) };
        fail("FailedIndexes", &format!("Job has failed indexes{which}"))
    } else {
        let is_spent = match job.completions() {
            Some(completions) => tally.succeeded < completions && lost + tally.succeeded >= completions,
            None => tally.succeeded == 0 && job.parallelism() > 0 && lost >= job.parallelism() && is_quiet(input),
        };
        fail("FailedCompletions", &format!("Job has failed completions: {lost} given up")).filter(|_| is_spent)
    }
}

fn success(input: &PlanInput, tally: &Tally) -> Option<JobEnding> {
    let completions = input.job.completions();
    let mut rules = input.job.spec.success_policy.iter().flat_map(|policy| &policy.rules);
    let matched = rules.position(|rule| {
        let wanted = rule.succeeded_count.map(i32::unsigned_abs);
        let Some(among) = &rule.succeeded_indexes else { return wanted.is_some_and(|count| tally.succeeded >= count) };
        let among = Indexes::parse(Some(among), completions.unwrap_or(0));
        among.len() > 0 && among.shared_with(&tally.completed_indexes) >= wanted.unwrap_or(u32::MAX).min(among.len())
    });
    match matched {
        Some(index) => Some(JobEnding::new(true, "SuccessPolicy", &format!("Matched rules at index {index}"))),
        None => (tally.succeeded >= completions.unwrap_or(1) && is_quiet(input))
            .then(|| JobEnding::new(true, "CompletionsReached", "Reached expected number of succeeded pods")),
    }
}

/// Whether no pod's outcome is still to come.
fn is_quiet(input: &PlanInput) -> bool {
    let is_open =
        |pod: &PodSummary| pod.is_active() || (pod.has_finalizer && matches!(pod.state, PodState::Undecided(_)));
    input.creating.is_empty() && input.count(is_open) == 0
}

fn decided<'a>(input: &PlanInput<'a>, is_wanted: impl Fn(&StoredDecision) -> bool) -> Option<&'a StoredDecision> {
    input.pods.iter().filter_map(|pod| pod.decided()).find(|decided| is_wanted(decided))
}

fn is_over_backoff_limit(input: &PlanInput, tally: &Tally) -> bool {
    let restarted = input.pods.iter().filter(|pod| input.job.restarts == Restarts::InPlace && pod.is_active());
    let restarts = restarted.map(|pod| pod.restarts).fold(0, u32::saturating_add);
    input.job.is_over_backoff_limit(tally.failed.max(restarts))
}

fn is_overdue(input: &PlanInput) -> bool {
    deadline(input.job).is_some_and(|deadline| deadline <= input.now)
}

pub(super) fn deadline(job: &Job) -> Option<Timestamp> {
    let start = job.status.start_time.as_ref().filter(|_| !job.is_suspended())?;
    start.0.checked_add(SignedDuration::from_secs(job.spec.active_deadline_seconds?)).ok()
}

/// Brings the conditions and times of a status up to date, once its counts are.
pub(super) fn write_conditions(input: &PlanInput, ending: Option<&JobEnding>, status: &mut JobStatus) {
    let now = Time(Timestamp::from_second(input.now.as_second()).unwrap_or(input.now));
    let Some(JobEnding { succeeds, reason, message, .. }) = ending else {
        if input.job.is_suspended() {
            // Some API servers refuse a new start time in the write that resumes, so it is cleared beforehand.
            status.start_time = None;
            set(status, SUSPENDED, "True", "JobSuspended", "Job suspended", &now);
        } else {
            status.start_time.get_or_insert(now.clone());
            if input.job.condition(SUSPENDED).is_some() {
                set(status, SUSPENDED, "False", "JobResumed", "Job resumed", &now);
            }
        }
        return;
    };
    // Another replica's clock may have been ahead of ours.
    let end = status.start_time.get_or_insert(now.clone()).clone().max(now.clone());
    let (target, last) = if *succeeds { (SUCCESS_CRITERIA_MET, COMPLETE) } else { (FAILURE_TARGET, FAILED) };
    set(status, target, "True", reason, message, &now);
    let is_counted = status.uncounted_terminated_pods == Some(UncountedTerminatedPods::default());
    if is_counted && input.pods.is_empty() && input.creating.is_empty() {
        set(status, last, "True", reason, message, &end);
        status.completion_time = succeeds.then_some(end);
    }
}

fn set(status: &mut JobStatus, kind: &str, value: &str, reason: &str, message: &str, now: &Time) {
    let new = JobCondition {
        type_: kind.into(),
        status: value.into(),
        reason: Some(reason.into()),
        message: Some(message.into()),
        last_probe_time: Some(now.clone()),
        last_transition_time: Some(now.clone()),
    };
    let conditions = status.conditions.get_or_insert_default();
    match conditions.iter_mut().find(|old| old.type_ == kind) {
        Some(old) if old.status == value => {}
        Some(old) => *old = new,
        None => conditions.push(new),
    }
}

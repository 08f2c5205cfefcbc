//! From a pod's failure to the decision that is recorded on it.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::events::EventType;
use retrial_core::{
    answer::Action,
    case::Case,
    decision::{Decision, Rule, decide},
    failure::Failure,
    job::Terms,
    units::duration,
};
use retrial_engine::journal::{Decided, Fact};
use retrial_kubernetes::{
    locked,
    observe::{Verdict, task_container},
    request_error::RequestError,
};

use super::{
    events, failure_policy,
    handle::{JobHandle, Reconciliation},
    job::{Job, Restarts},
    last_failure,
    learn::{self, Learner},
    marks::{StoredDecision, StoredOutcome, StoredStanding},
    requests,
    summary::PodState,
    template::{self, PodId},
};
use crate::catalog::Resolved;

/// The decisions on the failed pods of these UIDs, to be run as tasks. `errors` counts the Job's decided failures.
pub(super) fn decisions(
    Reconciliation { handle, job, strategy, state, alarm }: &mut Reconciliation,
    mut uids: Vec<String>,
    mut errors: u32,
) -> Vec<impl Future<Output = ()> + use<>> {
    // Each failure is numbered for the Job's budget. Those that are being decided have the first numbers already.
    uids.sort_by_key(|uid| state.pods.open.get(uid).map(|pod| (!pod.deciding.is_busy(), pod.summary.pod_id)));
    let mut decisions = Vec::new();
    for uid in uids {
        let Some(pod) = state.pods.open.get_mut(&uid) else { continue };
        let (Some(Verdict::Failed(failure)), PodState::Undecided(provisional)) =
            (pod.tracker.verdict(), &pod.summary.state)
        else {
            continue;
        };
        if pod.deciding.enter(alarm) {
            let mut case = case_of(job, strategy, pod.last(), pod.summary.pod_id, failure.clone());
            case.group_errors = errors;
            let halts = failure.started && !pod.summary.has_ended() && !pod.summary.deleted;
            let (handle, job, strategy, pod) = (handle.clone(), job.clone(), strategy.clone(), pod.last().clone());
            decisions.push(async move {
                let result = ask_and_record(&handle, &job, &strategy, &pod, case, halts).await;
                requests::finish(&handle, &job, &uid, result.err(), |pod| &mut pod.deciding);
            });
        }
        errors = errors.saturating_add(provisional.counts.into());
    }
    decisions
}

/// Reads the log, asks the strategy, and writes the decision on the pod. If it `halts`, the pod is stopped too.
async fn ask_and_record(
    handle: &JobHandle,
    job: &Job,
    strategy: &Resolved,
    pod: &Pod,
    mut case: Case,
    halts: bool,
) -> Result<(), RequestError> {
    let tenant = &handle.tenant;
    let name = pod.metadata.name.as_deref().unwrap_or_default();
    let turn = tenant.decisions.acquire().await;
    let at_fault = case.failure.container.as_deref();
    let log = match at_fault.or_else(|| task_container(pod, None).filter(|_| case.failure.started)) {
        Some(container) => tenant.cluster.log_tail(name, container).await,
        None => None,
    };
    case.diagnose(log.as_deref());
    drop(log);
    let (had, pod_id) = (case.standing.setup.clone(), PodId::of(name).expect("the name of a Job's pod holds its id"));
    learn::note_node(tenant, job, pod_id, &case);
    if let Some(learner) = Learner::of(tenant, job, strategy) {
        learner.change(|lesson| lesson.on_failure(&case));
        case.remembered = learner.recall(&had.defaults).map(Box::new);
    }
    let admits = |setup| {
        let next = template::build(job, pod_id, &StoredStanding::of(pod).changed(&had, setup), &strategy.policy, &[]);
        async move {
            let Ok(next) = next else { return false };
            tenant.request(tenant.cluster.admits(&next)).await
        }
    };
    let decided = strategy.ask_and_decide(name, case, admits).await;
    drop(turn);

    let (account, action) = (account(&decided), decided.decision.action);
    let mut stored = to_store(pod, &decided.case, &decided.decision);
    if stored.rule != Rule::PodFailurePolicy {
        stored.message.clone_from(&account);
    }
    requests::record_outcome(handle, pod, &StoredOutcome::Failed(stored), halts).await?;
    let (kind, reason) = match action {
        Action::Retry => (EventType::Normal, "Retry"),
        Action::Ignore => (EventType::Warning, "Ignore"),
        Action::Finish => (EventType::Warning, "Finish"),
        Action::Terminate => (EventType::Warning, "Terminate"),
    };
    if action != Action::Retry || locked(&handle.state).events.tells_retry() {
        events::publish(tenant, job, kind, reason, &account, Some(pod));
    }
    tenant.record(Fact::Failed(Box::new(decided)));
    Ok(())
}

/// The decision if the strategy were to answer `retry`. It is used if the Job ends before the strategy is asked.
pub(super) fn provisional_decision(
    job: &Job,
    strategy: &Resolved,
    pod: &Pod,
    pod_id: PodId,
    failure: Failure,
) -> Box<StoredDecision> {
    let mut case = case_of(job, strategy, pod, pod_id, failure);
    (case.policy.max_retries, case.policy.max_errors) = (None, None);
    to_store(pod, &case, &decide(&case, &Ok(Action::Retry.into())))
}

fn case_of(job: &Job, strategy: &Resolved, pod: &Pod, pod_id: PodId, failure: Failure) -> Case {
    let mut case = Case::new(job.task_name(pod_id.slot), failure);
    case.group = job.name().to_owned();
    case.item = job.is_indexed().then(|| pod_id.slot.to_string());
    case.labels = job.metadata.labels.clone().unwrap_or_default();
    case.job = Some(terms(job, strategy, pod));
    let stored = StoredStanding::of(pod);
    let template = template::setup_of(job, &stored);
    case.params = strategy.params.clone();
    case.policy = strategy.policy.clone();
    case.policy.per_attempt = strategy.per_attempt(&template.resources);
    let setup = template::admitted_setup(job, pod, &stored);
    case.policy.resource_limits = case.policy.resource_limits.admitting(&template.resources.or(&setup.resources));
    case.policy.remember = learn::remembers(job, strategy);
    case.standing = stored.standing(setup);
    case
}

/// What the Job's own spec says of the pod's failure.
pub(super) fn terms(job: &Job, strategy: &Resolved, pod: &Pod) -> Terms {
    Terms {
        backoff_limit: job.backoff_limit(),
        backoff_limit_per_index: job.spec.backoff_limit_per_index.map(i32::unsigned_abs),
        matched: failure_policy::matched(job, pod),
        limits_each_task: job.restarts == Restarts::AsNewPods,
        has_default_delay: strategy.has_default_delay,
        cron_job: job.cron_job().map(|owner| owner.name.clone()),
    }
}

fn to_store(pod: &Pod, case: &Case, decision: &Decision) -> Box<StoredDecision> {
    let settled_by = decision.trail.iter().rfind(|step| step.rule == decision.rule);
    let delay = decision.next.as_ref().map(|next| next.delay).filter(|delay| !delay.is_zero());
    let mut failure = case.failure.clone();
    failure.message = None;
    Box::new(StoredDecision {
        action: decision.action,
        rule: decision.rule,
        counts: case.is_own(),
        message: settled_by.map(|step| step.detail.clone()).unwrap_or_default(),
        retry_at: delay.and_then(|delay| Timestamp::now().checked_add(delay).ok()),
        next: StoredStanding::of(pod).after(case, decision),
        failure: Some(failure),
    })
}

/// As `Pod a-0-1b2c3d-1 failed on attempt 1 (OOMKilled, exit status 137): retry as attempt 2 with memory 200Mi. …`
fn account(Decided { launch, case, strategy, decision, .. }: &Decided) -> String {
    let Case { failure, standing, .. } = &**case;
    let signs = last_failure::signs(failure);
    let verb = if failure.aborted() { "was aborted" } else { "failed" };
    let mut text = format!("Pod {launch} {verb} on attempt {} ({signs}): {}", standing.attempt, decision.action);
    if let Some(next) = &decision.next {
        text += &format!(" as attempt {}", next.attempt);
        text.extend(next.setup.sizes_changed_from(&standing.setup).map(|sizes| format!(" with {sizes}")));
        text.extend((!next.delay.is_zero()).then(|| format!(" after {}", duration::show(next.delay))));
    }
    let trail = decision.trail.iter().map(|step| &step.detail);
    let reasons: Vec<_> = trail.chain(&decision.note).chain(&decision.hint).map(String::as_str).collect();
    text += &format!(". Under `{strategy}`, {}", reasons.join("; "));
    text.extend(failure.message.as_ref().map(|message| format!(". Kubernetes says: {message}")));
    retrial_core::text::shortened(&text, 1024).into_owned()
}

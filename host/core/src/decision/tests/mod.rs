mod growth;

use proptest::prelude::*;

use super::*;
use crate::{
    answer::{Action::*, FaultKind},
    failure::{Class, Failure, Limit},
    job::{Match, PolicyAction, Terms},
    policy::Policy,
    setup::{ChangeKind, Changes, Resources, Toleration},
    units::{Bytes, Cpus},
};

fn exit_1() -> Failure {
    Failure::from_exit(1)
}

fn oom() -> Failure {
    Failure::over(Limit::Memory)
}

fn evicted() -> Failure {
    Failure::new(Class::Infrastructure, "Evicted")
}

fn memory(text: &str) -> Resources {
    Resources { memory: Some(text.parse().unwrap()), ..Resources::default() }
}

fn retry_on_oom() -> Policy {
    Policy { retry_on: vec!["OOMKilled".into()], ..Policy::default() }
}

/// One task under one policy, from failure to failure.
struct Task(Case);

impl Task {
    fn under(policy: Policy) -> Self {
        let mut case = Case::new("task", exit_1());
        case.standing.setup.resources = policy.per_attempt.at_most(&policy.resource_limits);
        case.policy = policy;
        Self(case)
    }

    fn fails_with(&mut self, failure: Failure, answer: Result<Answer, Fault>) -> Decision {
        self.0.failure = failure;
        let decision = decide(&self.0, &answer);
        self.0.group_errors += u32::from(self.0.is_own());
        if let Some(standing) = self.0.standing_after(&decision) {
            self.0.standing = standing;
        }
        decision
    }

    /// Fails once, and checks the decision, written as `retry as 2 with memory 1Gi, by retryOn`.
    #[track_caller]
    fn check(&mut self, failure: Failure, answer: impl Into<Answer>, expected: &str) -> Decision {
        let decision = self.fails_with(failure, Ok(answer.into()));
        let next = decision.next.as_ref().map_or(String::new(), |Next { attempt, setup, .. }| {
            if setup.resources.is_empty() {
                format!(" as {attempt}")
            } else {
                format!(" as {attempt} with {}", setup.resources)
            }
        });
        assert_eq!(format!("{}{next}, by {}", decision.action, decision.rule.name()), expected);
        decision
    }
}

#[track_caller]
fn assert_names(decision: &Decision, setting: &str) {
    assert!(decision.trail.last().unwrap().detail.contains(setting), "{:?}", decision.trail);
}

#[test]
fn an_answer_that_no_rule_touches_stands() {
    Task::under(Policy::default()).check(exit_1(), Terminate, "terminate, by strategy");
}

#[test]
fn three_retries_are_allowed_by_default() {
    let mut task = Task::under(Policy::default());
    task.0.standing.attempt = 3;
    task.check(exit_1(), Retry, "retry as 4, by strategy");
    assert_names(&task.check(exit_1(), Retry, "terminate, by maxRetries"), "maxRetries");
}

#[test]
fn a_refused_retry_becomes_on_exhausted() {
    let policy = Policy { max_retries: Some(0), on_exhausted: Ignore, ..Policy::default() };
    Task::under(policy).check(exit_1(), Retry, "ignore, by maxRetries");
}

#[test]
fn max_errors_counts_the_failures_of_the_whole_group() {
    let mut task = Task::under(Policy { max_errors: Some(2), ..Policy::default() });
    task.0.group_errors = 1;
    task.check(exit_1(), Retry, "retry as 2, by strategy");
    assert_names(&task.check(exit_1(), Retry, "terminate, by maxErrors"), "maxErrors");
}

#[test]
fn retry_on_overrides_the_strategy_after_it_has_answered() {
    let mut task = Task::under(Policy { per_attempt: memory("1500 MB"), ..retry_on_oom() });
    let decision = task.check(oom(), Terminate, "retry as 2 with memory 3000Mi, by retryOn");
    let trail: Vec<_> = decision.trail.iter().map(|step| (step.rule, step.action)).collect();
    assert_eq!(trail, [(Rule::Strategy, Terminate), (Rule::RetryOn, Retry)]);
}

#[test]
fn the_answer_stands_once_a_budget_refuses_retry_on() {
    let mut task = Task::under(Policy { max_retries: Some(1), ..retry_on_oom() });
    task.check(oom(), Ignore, "retry as 2, by retryOn");
    task.check(oom(), Ignore, "ignore, by maxRetries");
}

#[test]
fn retry_on_matches_whole_names_and_hints_at_a_near_miss() {
    let decision = Task::under(retry_on_oom()).check(Failure::from_exit(137), Terminate, "terminate, by strategy");
    assert!(decision.hint.unwrap().contains("OOMKilled(exit137)"));
}

#[test]
fn retry_on_matches_in_any_letter_case() {
    let policy = Policy { retry_on: vec!["oomkilled".into()], ..Policy::default() };
    Task::under(policy).check(oom(), Terminate, "retry as 2, by retryOn");
}

#[test]
fn retry_on_leaves_an_error_exit_alone() {
    assert_eq!(Task::under(retry_on_oom()).check(exit_1(), Finish, "finish, by strategy").hint, None);
}

#[test]
fn the_rules_still_apply_after_a_fault_and_it_is_reported() {
    let decision = Task::under(retry_on_oom()).fails_with(oom(), Err(Fault::new(FaultKind::Trap, "unreachable")));
    assert_eq!((decision.action, decision.rule), (Retry, Rule::RetryOn));
    assert_eq!((decision.trail[0].rule, decision.trail[0].action), (Rule::OnFault, Terminate));
    assert!(decision.trail[0].detail.contains("unreachable"));
}

#[test]
fn an_aborted_launch_is_retried_as_it_was_outside_the_budgets() {
    let policy = Policy { max_retries: Some(0), max_errors: Some(0), per_attempt: memory("1Gi"), ..Policy::default() };
    Task::under(policy).check(evicted(), Terminate, "retry as 1 with memory 1Gi, by aborted");
}

#[test]
fn an_abort_leaves_the_retries_for_the_task() {
    let mut task = Task::under(Policy { max_retries: Some(1), ..Policy::default() });
    task.check(evicted(), Retry, "retry as 1, by aborted");
    task.check(oom(), Retry, "retry as 2, by strategy");
}

#[test]
fn the_eleventh_abort_is_a_failure_of_the_task() {
    let mut task = Task::under(Policy::default());
    for _ in 0..10 {
        task.check(evicted(), Terminate, "retry as 1, by aborted");
    }
    assert_names(&task.check(evicted(), Terminate, "terminate, by maxAborts"), "maxAborts");
    task.check(evicted(), Retry, "retry as 2, by maxAborts");
}

#[test]
fn resource_limits_cap_growth_and_say_so() {
    let policy = Policy { per_attempt: memory("8Gi"), resource_limits: memory("12Gi"), ..Policy::default() };
    let decision = Task::under(policy).check(oom(), Retry, "retry as 2 with memory 12Gi, by strategy");
    assert_names(&decision, "resourceLimits caps memory 16Gi at memory 12Gi");
}

#[test]
fn an_amount_in_the_answer_beats_the_formula_and_then_the_greater_holds() {
    let with = |amount| Answer::retry(Changes { resources: memory(amount), ..Changes::default() });
    let mut task = Task::under(Policy { per_attempt: memory("2Gi"), max_retries: None, ..Policy::default() });
    task.check(oom(), with("1Gi"), "retry as 2 with memory 1Gi, by strategy");
    task.check(oom(), Retry, "retry as 3 with memory 6Gi, by strategy");
    task.check(oom(), with("20Gi"), "retry as 4 with memory 20Gi, by strategy");
    task.check(oom(), Retry, "retry as 5 with memory 20Gi, by strategy");
}

#[test]
fn changes_last_for_all_later_launches_but_the_delay_does_not() {
    let toleration = Toleration { key: "gpu".into(), value: None, effect: None, seconds: None };
    let changes = Changes {
        delay: Some(Duration::from_secs(7)),
        node_selector: [("spot".into(), None), ("pool".into(), Some("big".into()))].into(),
        tolerations: vec![toleration.clone()],
        env: [("MODE".into(), "safe".into())].into(),
        avoid_nodes: vec!["node-1".into(), "node-1".into()],
        ..Changes::default()
    };
    let mut task = Task::under(Policy::default());
    task.0.standing.setup.node_selector = [("spot".into(), "true".into())].into();
    assert_eq!(task.fails_with(evicted(), Ok(Answer::retry(changes))).next.unwrap().delay.as_secs(), 7);
    let next = task.fails_with(exit_1(), Ok(Retry.into())).next.unwrap();
    let expected = Setup {
        resources: Resources::default(),
        node_selector: [("pool".into(), "big".into())].into(),
        tolerations: vec![toleration],
        env: [("MODE".into(), "safe".into())].into(),
        avoid_nodes: vec!["node-1".into()],
        ..Setup::default()
    };
    assert_eq!((next.setup, next.delay), (expected, Duration::ZERO));
}

#[test]
fn retry_delay_doubles_with_each_attempt_up_to_its_cap() {
    let (retry_delay, max_retry_delay) = (Duration::from_secs(10), Duration::from_secs(60));
    let mut task = Task::under(Policy { retry_delay, max_retry_delay, max_retries: None, ..Policy::default() });
    let delays = [(); 5].map(|()| task.fails_with(exit_1(), Ok(Retry.into())).next.unwrap().delay.as_secs());
    assert_eq!(delays, [10, 20, 40, 60, 60]);
}

#[test]
fn a_fallback_answers_for_a_fault_and_for_nothing_else() {
    let mut task = Task::under(Policy::default());
    task.0.fallback = Some(Answer::retry(Changes { resources: memory("2Gi"), ..Changes::default() }));
    task.check(oom(), Ignore, "ignore, by strategy");
    let decision = task.fails_with(oom(), Err(Fault::new(FaultKind::Fuel, "spent")));
    assert_eq!((decision.rule, decision.next.unwrap().setup.resources), (Rule::OnFault, memory("2Gi")));
}

#[test]
fn a_forbidden_change_is_dropped_and_named_and_the_rest_stands() {
    let changes = Changes { resources: memory("2Gi"), env: [("A".into(), "1".into())].into(), ..Changes::default() };
    let mut task =
        Task::under(Policy { forbidden_changes: vec![ChangeKind::Env, ChangeKind::Cpus], ..Policy::default() });
    let decision = task.check(oom(), Answer::retry(changes), "retry as 2 with memory 2Gi, by strategy");
    assert_eq!(decision.trail[1].detail, "the operator allows no change of env");
    assert!(decision.next.unwrap().setup.env.is_empty());
}

fn any_action() -> impl Strategy<Value = Action> {
    prop::sample::select(&Action::ALL[..])
}

fn any_resources() -> impl Strategy<Value = Resources> {
    let amount = || prop::option::of(prop_oneof![1..100u64, any::<u64>()]);
    (amount(), amount(), amount(), amount(), amount()).prop_map(|(memory, cpus, disk, time, gpus)| Resources {
        memory: memory.map(Bytes),
        cpus: cpus.map(Cpus),
        disk: disk.map(Bytes),
        time: time.map(Duration::from_millis),
        other: gpus.map(|gpus| ("nvidia.com/gpu".to_owned(), gpus)).into_iter().collect(),
    })
}

prop_compose! {
    fn any_policy()(
        retry_on in prop::sample::subsequence(vec!["OOMKilled".to_owned(), "Evicted".to_owned()], 0..=2),
        (max_retries, max_errors, max_aborts) in (0..5u32, prop::option::of(0..5u32), 0..4u32),
        (on_exhausted, on_fault) in (any_action(), any_action()),
        (resource_limits, per_attempt) in (any_resources(), any_resources()),
        retry_delay in (0..5000u64).prop_map(Duration::from_secs),
    ) -> Policy {
        let max_retries = Some(max_retries);
        Policy { retry_on, max_retries, max_errors, max_aborts, on_exhausted, on_fault, resource_limits, per_attempt, retry_delay, ..Policy::default() }
    }
}

fn any_answer() -> impl Strategy<Value = Result<Answer, Fault>> {
    let delay = prop::option::of(any::<u64>().prop_map(Duration::from_millis));
    prop_oneof![
        6 => (any_resources(), delay).prop_map(|(resources, delay)| Ok(Answer::retry(Changes { resources, delay, ..Changes::default() }))),
        1 => any_action().prop_map(|action| Ok(action.into())),
        1 => Just(Err(Fault::new(FaultKind::Fuel, "spent"))),
    ]
}

/// Plays failures and answers until the task is given up, and returns each retry with whether its launch was aborted.
fn retries(policy: &Policy, turns: Vec<(Failure, Result<Answer, Fault>)>) -> Vec<(bool, Next)> {
    let mut task = Task::under(policy.clone());
    turns
        .into_iter()
        .map_while(|(failure, answer)| Some((failure.aborted(), task.fails_with(failure, answer).next?)))
        .collect()
}

fn any_turns() -> impl Strategy<Value = Vec<(Failure, Result<Answer, Fault>)>> {
    prop::collection::vec((prop::sample::select(vec![exit_1(), oom(), evicted()]), any_answer()), 20)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn no_answer_passes_a_budget(policy in any_policy(), turns in any_turns()) {
        let retries = retries(&policy, turns);
        let free = retries.iter().filter(|(aborted, _)| *aborted).count().min(policy.max_aborts as usize);
        let paid = (retries.len() - free) as u32;
        prop_assert!(Some(paid) <= policy.max_retries);
        prop_assert!(policy.max_errors.is_none_or(|most| paid <= most));
        prop_assert_eq!(retries.last().map_or(1, |(_, next)| next.attempt), paid + 1);
    }

    #[test]
    fn no_answer_passes_a_ceiling(policy in any_policy(), turns in any_turns()) {
        fn within<T: PartialOrd>(amount: Option<T>, ceiling: Option<T>) -> bool {
            ceiling.is_none() || amount <= ceiling
        }
        for (_, Next { setup: Setup { resources: given, .. }, delay, .. }) in retries(&policy, turns) {
            let most = &policy.resource_limits;
            prop_assert!(within(given.memory, most.memory) && within(given.cpus, most.cpus));
            prop_assert!(within(given.disk, most.disk) && within(given.time, most.time));
            prop_assert!(within(given.other.get("nvidia.com/gpu"), most.other.get("nvidia.com/gpu")));
            prop_assert!(delay <= policy.max_retry_delay);
        }
    }
}

fn in_job(backoff_limit: u32, backoff_limit_per_index: Option<u32>, rule: Option<PolicyAction>) -> Task {
    let mut task = Task::under(Policy { max_retries: None, ..retry_on_oom() });
    let matched = rule.map(|action| Match { action, detail: "a rule matches".into() });
    task.0.job =
        Some(Terms { backoff_limit: Some(backoff_limit), backoff_limit_per_index, matched, ..Terms::default() });
    task
}

#[test]
fn a_jobs_limits_bound_the_strategy_and_leave_out_aborted_launches() {
    let mut task = in_job(1, None, None);
    task.check(exit_1(), Retry, "retry as 2, by strategy");
    assert_eq!(task.0.retries_left(), Some(0));
    task.check(evicted(), Terminate, "retry as 2, by aborted");
    task.check(exit_1(), Ignore, "terminate, by backoffLimit");
    let mut index = in_job(9, Some(1), None);
    index.check(oom(), Terminate, "retry as 2, by retryOn");
    index.check(oom(), Retry, "ignore, by backoffLimitPerIndex");
}

#[test]
fn a_pod_failure_policy_outranks_the_strategy_retry_on_and_an_abort() {
    in_job(0, None, Some(PolicyAction::FailJob)).check(oom(), Retry, "terminate, by podFailurePolicy");
    in_job(9, Some(9), Some(PolicyAction::FailIndex)).check(evicted(), Retry, "ignore, by podFailurePolicy");
    in_job(0, None, Some(PolicyAction::Ignore)).check(exit_1(), Terminate, "retry as 1, by podFailurePolicy");
    let mut counted = in_job(1, None, Some(PolicyAction::Count));
    counted.check(evicted(), Terminate, "retry as 2, by podFailurePolicy");
    counted.check(evicted(), Retry, "terminate, by backoffLimit");
}

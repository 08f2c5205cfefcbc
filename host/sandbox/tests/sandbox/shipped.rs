//! The committed components, as users get them.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use retrial_core::{
    answer::{Action, FaultKind},
    case::{Case, LOG_TAIL},
    cause::Cause,
    decision::decide,
    failure::{Class, Failure, Limit},
    units::Bytes,
};
use retrial_sandbox::{SHIPPED_NAMES, Strategy, shipped};

use crate::SANDBOX;

static ADAPTIVE: LazyLock<Strategy> = LazyLock::new(|| load("adaptive"));
static RULES: LazyLock<Strategy> = LazyLock::new(|| load("rules"));

const HEAP_RULE: &str = r#"{"exitStatus": 1, "log": "java\\.lang\\.OutOfMemoryError", "action": "retry", "memoryFactor": 2, "delay": "5s"}"#;
const COSTLY_PATTERN: &str = r"(?i)(connection|socket) (reset|refused|timed out)|\w+Exception: .*quota";
const HEAP_ERROR: &str = "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n";

fn load(name: &str) -> Strategy {
    SANDBOX.load_bytes(shipped(name).unwrap()).unwrap()
}

/// A first failure of a task that has 100 MiB.
fn case(failure: Failure, params: &str) -> Case {
    let mut case = Case::new("align", failure);
    case.params = params.into();
    case.standing.setup.resources.memory = Some(Bytes::mebibytes(100));
    case
}

fn action(strategy: &Strategy, failure: Failure) -> Action {
    strategy.ask(&Arc::new(case(failure, "{}"))).answer.unwrap().action
}

#[test]
fn only_the_shipped_names_are_known() {
    assert_eq!(SHIPPED_NAMES, ["adaptive", "nf-core", "rules"]);
    assert_eq!(shipped("retry"), None);
}

#[test]
fn nf_core_retries_its_statuses_and_finishes_on_others() {
    let strategy = load("nf-core");
    let with = |wanted| (0..256).filter(|&status| action(&strategy, Failure::from_exit(status)) == wanted).collect();
    let (retried, finished): (Vec<_>, Vec<_>) = (with(Action::Retry), with(Action::Finish));
    assert_eq!(retried, [104].into_iter().chain(130..=145).chain([175]).collect::<Vec<_>>());
    assert_eq!(retried.len() + finished.len(), 256);
}

#[test]
fn adaptive_doubles_memory_up_to_the_ceiling_and_then_gives_up() {
    let mut case = case(Failure::over(Limit::Memory), "{}");
    (case.policy.max_retries, case.policy.resource_limits.memory) = (Some(10), Some(Bytes::mebibytes(500)));
    let mut mebibytes = Vec::new();
    while let Some(next) = case.standing_after(&decide(&case, &ADAPTIVE.ask(&Arc::new(case.clone())).answer)) {
        mebibytes.push(next.setup.resources.memory.unwrap().0 >> 20);
        case.standing = next;
    }
    assert_eq!(mebibytes, [200, 400, 500]);
}

fn caused_by(cause: Cause, params: &str) -> Case {
    let mut case = case(Failure::from_exit(1), params);
    case.failure.cause = Some(cause);
    case
}

/// The memory in MiB and the wait in seconds of each retry, if every launch fails in the same way.
fn retries(strategy: &Strategy, mut case: Case) -> Vec<(u64, u64)> {
    let mut retries = Vec::new();
    loop {
        let decision = decide(&case, &Ok(strategy.ask(&Arc::new(case.clone())).answer.unwrap()));
        let Some(next) = &decision.next else { return retries };
        retries.push((next.setup.resources.memory.unwrap().0 >> 20, next.delay.as_secs()));
        case.standing = case.standing_after(&decision).unwrap();
    }
}

#[test]
fn a_heap_that_stays_full_stops_growing_at_four_times_the_memory() {
    for (strategy, params) in [(&ADAPTIVE, "{}"), (&RULES, r#"{"rules": [], "otherwise": "adaptive"}"#)] {
        let mut case = caused_by(Cause::Heap, params);
        case.policy.max_retries = Some(10);
        assert_eq!(retries(strategy, case), [(200, 0), (400, 0)]);
    }
}

#[test]
fn adaptive_waits_out_a_transient_error_for_no_less_than_the_retry_delay() {
    for (retry_delay, waits) in [(0, [10, 20, 40]), (1, [10, 20, 40]), (60, [60, 120, 240])] {
        let mut case = caused_by(Cause::Transient, "{}");
        case.policy.retry_delay = Duration::from_secs(retry_delay);
        assert_eq!(retries(&ADAPTIVE, case), waits.map(|wait| (100, wait)));
    }
}

#[test]
fn with_a_jobs_settings_no_cause_changes_the_number_of_retries_or_their_waits() {
    for &cause in Cause::ALL {
        let mut case = caused_by(cause, r#"{"retryOtherErrors": true}"#);
        case.policy.max_retries = Some(8);
        (case.policy.retry_delay, case.policy.max_retry_delay) = (Duration::from_secs(10), Duration::from_secs(600));
        let waits: Vec<_> = retries(&ADAPTIVE, case).into_iter().map(|(_, wait)| wait).collect();
        assert_eq!(waits, [10, 20, 40, 80, 160, 320, 600, 600], "{cause:?}");
    }
}

#[test]
fn adaptive_leaves_the_delay_of_other_errors_to_the_host() {
    assert_eq!(action(&ADAPTIVE, Failure::from_exit(1)), Action::Terminate);
    let mut case = case(Failure::from_exit(1), r#"{"retryOtherErrors": true}"#);
    (case.policy.retry_delay, case.standing.attempt) = (Duration::from_secs(10), 2);
    let case = Arc::new(case);
    assert_eq!(decide(&case, &ADAPTIVE.ask(&case).answer).next.unwrap().delay, Duration::from_secs(20));
}

#[test]
fn adaptive_moves_an_aborted_task() {
    let mut failure = Failure::new(Class::Infrastructure, "Shutdown");
    failure.node = Some("spot-7".into());
    let params = r#"{"leaveSpot": {"afterAborts": 1, "setNodeSelector": {"pool": "on-demand"}}}"#;
    let changes = ADAPTIVE.ask(&Arc::new(case(failure, params))).answer.unwrap().changes;
    assert_eq!(changes.avoid_nodes, ["spot-7"]);
    assert_eq!(changes.node_selector, [("pool".into(), Some("on-demand".into()))].into());
}

#[test]
fn a_misspelt_param_is_a_fault_that_lists_the_right_ones() {
    let fault = ADAPTIVE.ask(&Arc::new(case(Failure::from_exit(1), r#"{"factr": 3}"#))).answer.unwrap_err();
    assert_eq!(fault.kind, FaultKind::Error);
    assert!(fault.message.starts_with("params.factr: unknown field `factr`, expected one of `factor`"), "{fault}");
}

/// Exit 1, after a stack trace that fills the log and ends in the heap error.
fn java_case(rules: &str) -> Arc<Case> {
    let mut case = case(Failure::from_exit(1), &format!(r#"{{"rules": [{rules}]}}"#));
    let frame = "\tat org.example.genomics.ConnectionPool.acquireSocket(ConnectionPool.java:1021)\n";
    case.log_tail = Some(frame.repeat(LOG_TAIL / frame.len() + 1) + HEAP_ERROR);
    Arc::new(case)
}

fn rule_for(pattern: &str) -> String {
    format!(r#"{{"log": {pattern:?}, "action": "ignore"}}"#)
}

#[test]
fn the_fuel_of_patterns_is_about_what_the_docs_say() {
    for (pattern, most) in
        [(r"java\.lang\.OutOfMemoryError", 150_000), ("(?i)quota exceeded", 11_000_000), (COSTLY_PATTERN, 36_000_000)]
    {
        let (reply, usage) = RULES.ask_metered(&java_case(&rule_for(pattern)));
        println!("{:>10} {pattern}", usage.fuel);
        assert!(reply.answer.is_ok() && usage.fuel < most, "{pattern}: {reply:?}, {usage:?}");
    }
}

#[test]
fn rules_finds_javas_heap_error_behind_twenty_costly_patterns_in_a_full_log() {
    let misses = vec![rule_for(COSTLY_PATTERN); 20].join(",");
    let reply = RULES.ask(&java_case(&format!("{misses}, {HEAP_RULE}")));
    let changes = reply.answer.unwrap().changes;
    assert_eq!((changes.resources.memory, changes.delay), (Some(Bytes::mebibytes(200)), Some(Duration::from_secs(5))));
}

#[test]
fn the_example_logs_an_oom_kill_and_is_overridden_by_retry_on() {
    let triage =
        SANDBOX.load_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/triage.wasm").as_ref()).unwrap();
    assert_eq!(action(&triage, Failure::from_exit(104)), Action::Retry);
    assert_eq!(action(&triage, Failure::from_exit(1)), Action::Finish);
    let mut case = case(Failure::over(Limit::Memory), "{}");
    case.policy.retry_on = vec!["OOMKilled".into()];
    let case = Arc::new(case);
    let reply = triage.ask(&case);
    assert_eq!(reply.log, ["align ran out of memory on attempt 1"]);
    assert_eq!(decide(&case, &reply.answer).action, Action::Retry);
    assert_eq!(reply.answer, Ok(Action::Terminate.into()));
}

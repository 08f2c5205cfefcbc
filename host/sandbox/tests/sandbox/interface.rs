//! Every field and import reaches a strategy made with the SDK, and every change comes back.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind, Reply},
    case::{Case, HISTORY, PastFailure},
    cause::Cause,
    failure::{Class, Failure, Limit},
    setup::{Changes, Resources, Toleration},
    units::{Bytes, Cpus},
};
use retrial_sandbox::Strategy;

use crate::{SANDBOX, case_of, reported};

/// Built from `plugins/probe`: as it is today, and as it was against each interface, which must load for ever.
static PROBES: LazyLock<[Strategy; 3]> = LazyLock::new(|| {
    let probes: [&[u8]; 3] = [
        include_bytes!("probe.wasm"),
        include_bytes!("../../../../tests/components/probe-1.0.0.wasm"),
        include_bytes!("../../../../tests/components/probe-1.1.0.wasm"),
    ];
    probes.map(|probe| SANDBOX.load_bytes(probe).unwrap())
});

/// The reply on which all probes agree.
fn ask(case: &Arc<Case>) -> Reply {
    let [today, kept @ ..] = PROBES.each_ref().map(|probe| probe.ask(case));
    let gist =
        |reply: &Reply| reply.answer.clone().map(|answer| (answer, reply.log.clone())).map_err(|fault| fault.kind);
    for reply in &kept {
        assert_eq!(gist(&today), gist(reply));
    }
    today
}

fn answer_to(task: &str) -> Result<Answer, Fault> {
    ask(&case_of(task)).answer
}

#[test]
fn the_kept_probes_were_never_rebuilt() {
    assert_eq!(PROBES[1].digest(), "sha256:1b5acd546ceb903c560d55c3cb7fcf73dcb46d4892b398f7188ac57c3ba1db23");
    assert_eq!(PROBES[2].digest(), "sha256:57deb213021382fbd601fadefb4a183d8c14046ae57632b6f75303d22f303b17");
}

/// The replies of the probes that know of causes.
fn ask_for_causes(change: impl FnOnce(&mut Case)) -> [Reply; 2] {
    let mut case = Case::new("cause", Failure::from_exit(1));
    change(&mut case);
    let case = Arc::new(case);
    [&PROBES[0], &PROBES[2]].map(|probe| probe.ask(&case))
}

fn past_failure_of(cause: Option<Cause>) -> PastFailure {
    let mut past = PastFailure::new(Failure::from_exit(1), 1);
    past.failure.cause = cause;
    past
}

#[test]
fn every_cause_arrives_by_its_name_in_the_sdk() {
    for &cause in Cause::ALL {
        for reply in ask_for_causes(|case| (case.failure.cause, case.cause_line) = (Some(cause), Some("é".into()))) {
            assert_eq!(reply.log, [format!(r#"Some({cause:?}) Some("é")"#), "[]".into()]);
        }
    }
    for reply in ask_for_causes(|_| ()) {
        assert_eq!(reply.log, ["None None", "[]"]);
    }
}

#[test]
fn past_causes_are_those_of_the_failures_that_history_gives() {
    let causes = [Some(Cause::Disk), Some(Cause::Heap)].into_iter().chain([None; HISTORY - 1]);
    for reply in ask_for_causes(|case| case.standing.history = causes.map(past_failure_of).collect()) {
        assert_eq!(reply.log[1], format!("[Some(Heap){}]", ", None".repeat(HISTORY - 1)));
    }
}

#[test]
fn the_retry_delay_is_what_the_host_would_wait() {
    for (attempt, millis) in [(1, 1500), (3, 6000), (u32::MAX, 3_600_000)] {
        let delay = Duration::from_millis(1500);
        for reply in ask_for_causes(|case| (case.policy.retry_delay, case.standing.attempt) = (delay, attempt)) {
            assert_eq!(reported(&reply), millis);
        }
    }
}

fn resources(first: u64) -> Resources {
    Resources {
        memory: Some(Bytes(first)),
        cpus: Some(Cpus(first + 1)),
        disk: Some(Bytes(first + 2)),
        time: Some(Duration::from_millis(first + 3)),
        other: [("a.io/gpu".into(), first + 4)].into(),
    }
}

fn full_case() -> Case {
    let mut failure = Failure::new(Class::Infrastructure, "Evicted").past(Limit::Disk).saying("low on disk");
    (failure.exit_status, failure.run_time) = (Some(-3), Some(Duration::from_millis(1500)));
    (failure.container, failure.node) = (Some("setup".into()), Some("node-1".into()));
    let mut case = Case::new("align[foie é]", failure);
    (case.group, case.item) = ("align".into(), Some("foie é".into()));
    case.labels = [("team".into(), "lab".into())].into();
    case.params = r#"{"patience":2}"#.into();
    case.log_tail = Some("first\nlast".into());
    (case.failure.cause, case.cause_line) = (Some(Cause::Disk), Some("first".into()));
    (case.standing.attempt, case.standing.aborts) = (3, 4);
    case.standing.setup.resources = resources(10);
    case.standing.setup.node_selector = [("pool".into(), "spot".into())].into();
    let mut past = PastFailure::new(Failure::from_exit(137), 2);
    (past.aborts, past.resources, past.note) = (1, resources(20), Some("again".into()));
    past.node_selector = [("pool".into(), "old".into())].into();
    case.standing.history.push(past);
    (case.policy.max_retries, case.policy.resource_limits) = (Some(9), resources(30));
    case
}

#[test]
fn every_field_and_import_arrives() {
    let expected = [
        concat!(
            r#"Failure { exit_status: Some(-3), termination_reason: Some("Evicted"), aborted: true, attempt: 3, "#,
            r#"class: Infrastructure, limit: Some(Disk), started: false, container: Some("setup"), aborts: 5, "#,
            r#"task: "align[foie é]", group: "align", item: Some("foie é"), node: Some("node-1"), "#,
            r#"message: Some("low on disk"), run_time: Some(1.5s), resources: Resources { memory: Some(10), "#,
            r#"millicpus: Some(11), disk: Some(12), time: Some(13ms), other: {"a.io/gpu": 14} }, "#,
            r#"node_selector: {"pool": "spot"} }"#,
        ),
        r#"{"patience":2}"#,
        r#"{"team": "lab"}"#,
        concat!(
            r#"[PastFailure { failure: Failure { exit_status: Some(137), "#,
            r#"termination_reason: Some("OOMKilled(exit137)"), aborted: false, attempt: 2, class: Application, "#,
            r#"limit: Some(Memory), started: true, container: None, aborts: 1, task: "align[foie é]", "#,
            r#"group: "align", item: Some("foie é"), node: None, message: None, run_time: None, "#,
            r#"resources: Resources { memory: Some(20), millicpus: Some(21), disk: Some(22), time: Some(23ms), "#,
            r#"other: {"a.io/gpu": 24} }, node_selector: {"pool": "old"} }, action: Retry, note: Some("again") }]"#,
        ),
        r#"Some((10, Some("last")))"#,
        "Some(7)",
        r#"Resources { memory: Some(30), millicpus: Some(31), disk: Some(32), time: Some(33ms), other: {"a.io/gpu": 34} }"#,
    ];
    assert_eq!(ask(&Arc::new(full_case())).log, expected);
}

#[test]
fn a_long_log_is_cut_to_its_end_between_characters() {
    let mut case = full_case();
    case.log_tail = Some("é".repeat(20_000) + "\nlast");
    assert_eq!(ask(&Arc::new(case)).log[4], r#"Some((16383, Some("last")))"#);
}

#[test]
fn every_action_comes_back() {
    for action in Action::ALL {
        assert_eq!(answer_to(action.name()), Ok(action.into()));
    }
}

#[test]
fn every_change_comes_back() {
    let (value, effect) = (Some("a100".into()), Some("NoExecute".into()));
    let mut changes = Changes::default();
    changes.delay = Some(Duration::from_millis(1500));
    changes.resources = Resources {
        memory: Some(Bytes(5 << 30)),
        cpus: Some(Cpus(2500)),
        disk: Some(Bytes(7 << 30)),
        time: Some(Duration::from_secs(90)),
        other: [("nvidia.com/gpu".into(), 2)].into(),
    };
    changes.node_selector = [("pool".into(), Some("big".into())), ("spot".into(), None)].into();
    changes.tolerations = vec![Toleration { key: "gpu".into(), value, effect, seconds: Some(9) }];
    changes.env = [("MODE".into(), "café".into())].into();
    changes.avoid_nodes = vec!["node-1".into()];
    let mut expected = Answer::retry(changes);
    expected.note = Some("all of it".into());
    assert_eq!(answer_to("change"), Ok(expected));
}

#[test]
fn what_is_no_answer_is_a_fault_in_the_strategys_own_words() {
    for (task, kind, says) in [
        ("error", FaultKind::Error, "no idea"),
        ("panic", FaultKind::Trap, "panicked at probe/src/lib.rs"),
        ("panic", FaultKind::Trap, "attempt 1 was not foreseen"),
        ("no-memory", FaultKind::InvalidAnswer, "0 memory"),
        ("extension", FaultKind::InvalidAnswer, "extension `colour`"),
    ] {
        let fault = answer_to(task).unwrap_err();
        assert!(fault.kind == kind && fault.message.contains(says), "{task}: {fault}");
    }
}

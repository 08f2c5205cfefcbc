use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind, Reply},
    failure::{Class, Failure, Limit},
    setup::Changes,
};
use serde_json::json;

use super::*;

fn parse(text: &str) -> Result<Vec<TestCase>, Error> {
    let pods = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/pods");
    from_source(&SourceFile::decode("cases.yaml", text.into())?, &pods)
}

fn case(keys: &str) -> Arc<Case> {
    parse(&format!("- {{expect: retry, {keys}}}")).unwrap().remove(0).case
}

/// Each difference, as `key: expected / got`.
fn differences(expect: &str, reply: &Reply) -> Vec<String> {
    let cases = parse(&format!("- {{failure: {{exitStatus: 1}}, expect: {expect}}}")).unwrap();
    let found = cases[0].expected.differences(reply);
    found.iter().map(|Difference { key, expected, got }| format!("{key}: {expected} / {got}")).collect()
}

#[test]
fn what_a_failure_leaves_out_is_as_the_classifier_has_it() {
    let failure = |keys| case(&format!("failure: {{{keys}}}")).failure.clone();
    assert_eq!(failure("exitStatus: 137"), Failure::from_exit(137));
    assert_eq!(failure("terminationReason: SignalTerm(exit143)"), Failure::from_exit(143));
    let killed = failure("terminationReason: oomkilled");
    assert_eq!(
        (killed.reason.as_deref(), killed.limit, killed.started),
        (Some("OOMKilled"), Some(Limit::Memory), true)
    );
    assert_eq!(failure("limit: memory"), killed);
    assert_eq!(
        failure("class: infrastructure, terminationReason: Evicted"),
        Failure::new(Class::Infrastructure, "Evicted")
    );
    let drained = failure("class: infrastructure, exitStatus: 137");
    assert_eq!((drained.reason, drained.limit, drained.started), (None, None, true));
}

#[test]
fn counts_follow_from_the_history_unless_they_are_given() {
    let counts = |case: Arc<Case>| (case.standing.attempt, case.aborts(), case.retries_left());
    let keys =
        "failure: {class: infrastructure}, history: [failure: {exitStatus: 1}, failure: {class: infrastructure}]";
    assert_eq!(counts(case(keys)), (2, 2, Some(2)));
    assert_eq!(counts(case(&format!("{keys}, attempt: 9, aborts: 5, retriesLeft: 1"))), (9, 5, Some(1)));
}

#[test]
fn a_pod_is_classified_and_the_keys_beside_it_win() {
    let case = case("pod: captured-oom.json, task: 'a[b]', attempt: 2");
    assert_eq!((case.failure.reason.as_deref(), case.failure.limit), (Some("OOMKilled"), Some(Limit::Memory)));
    assert_eq!((&*case.group, case.item.as_deref(), case.standing.attempt), ("a", Some("b"), 2));
    assert!(case.standing.setup.resources.memory.is_some());
}

#[test]
fn bad_input_is_refused_at_its_place_with_the_cure() {
    for (text, place, says) in [
        ("- {falure: {}, expect: retry}", 4, "did you mean `failure`?"),
        ("- {failure: {exitCode: 1}, expect: retry}", 14, "write `exitStatus`"),
        ("- {failure: {terminationReason: Evicted}, expect: retry}", 13, "add `class: infrastructure`"),
        ("- {failure: {}}", 3, "add `expect`"),
        ("- {expect: retry}", 3, "a `failure` or a `pod`"),
        ("- {failure: {}, expect: retri}", 25, "is not an action"),
        ("- {failure: {}, expect: {log: []}}", 25, "add `action`, or `fault`"),
        ("- {failure: {}, expect: {action: ignore, delay: 1s}}", 49, "only a `retry`"),
        ("- {failure: {}, expect: {action: retry, fault: trap}}", 34, "gives no answer"),
        ("- {failure: {}, expect: {fault: crash}}", 33, "one of error, trap"),
        ("- {failure: {}, attempt: 0, expect: retry}", 26, "from 1"),
        ("- {failure: {}, history: [{note: a}], expect: retry}", 27, "give it a `failure`"),
        ("- {pod: captured-success.json, expect: retry}", 9, "has not failed"),
        ("- {pod: nowhere.json, expect: retry}", 9, "nowhere.json"),
        ("[&a {name: a, failure: {}, expect: retry}, *a]", 5, "is named `a` too"),
        ("tasks: []", 1, "looks like a task file"),
    ] {
        let error = parse(text).err().unwrap_or_else(|| panic!("{text} should be refused"));
        assert!(error.message().contains(says) && error.position() == Some((1, place)), "{error}");
    }
    for text in ["", "cases: []", "cases:"] {
        assert!(parse(text).err().unwrap().message().contains("has no cases"), "{text}");
    }
}

#[test]
fn every_part_of_an_answer_is_compared() {
    let changes = json!({
        "delayMs": 1501, "resources": {"memoryBytes": 1025, "millicpus": 1, "diskBytes": 2, "timeMs": 3, "other": {"a.b/c": 0}},
        "nodeSelector": {"spot": null}, "tolerations": [{"key": "k", "value": ""}], "env": {"A": "none"}, "avoidNodes": ["n"],
    });
    let mut answer = Answer::retry(serde_json::from_value::<Changes>(changes).unwrap());
    answer.note = Some("why".into());
    let mut reply = Reply::from(Ok(answer));
    reply.log = vec!["one".into(), "two".into()];
    assert_eq!(differences("retry", &reply), [""; 0]);
    assert_eq!(differences("ignore", &reply), [r#"action: ignore / retry, with the note "why""#]);
    assert_eq!(
        differences("{action: retry, delay: 1.5s, resources: {memory: 1Ki}, note: null, log: [one]}", &reply),
        [
            "delay: 1.5s / 1501ms",
            "resources.memory: 1Ki / 1025",
            "avoidNodes: none / [n]",
            r#"env.A: none / "none""#,
            "nodeSelector.spot: none / removed",
            r#"note: none / "why""#,
            "resources.a.b/c: none / 0",
            "resources.cpus: none / 1m",
            "resources.disk: none / 2",
            "resources.time: none / 3ms",
            r#"tolerations: none / [{key: k, value: ""}]"#,
            r#"log, line 2: none / "two""#,
        ]
    );
}

#[test]
fn a_fault_is_compared_by_its_kind_and_a_part_of_its_message() {
    let reply = Reply::from(Err(Fault::new(FaultKind::Trap, "out of ideas")));
    assert_eq!(differences("{fault: [error, trap], message: ideas}", &reply), [""; 0]);
    assert_eq!(differences("{fault: trap, message: luck}", &reply), [r#"message: text with "luck" / "out of ideas""#]);
    assert_eq!(differences("{fault: fuel}", &reply), ["action: a fault (fuel) / a fault: out of ideas (trap)"]);
    assert_eq!(differences("retry", &reply), ["action: retry / a fault: out of ideas (trap)"]);
    assert_eq!(differences("{fault: trap}", &Action::Retry.into()), ["action: a fault (trap) / retry"]);
}

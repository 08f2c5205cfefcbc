use std::time::Duration;

use retrial_strategy::{Cause, GIB, Resources, finish, ignore, retry, terminate};

use super::*;

const HEAP_RULE: &str =
    r#"{"exitStatus": 1, "log": "OutOfMemoryError: Java heap", "action": "retry", "memoryFactor": 2}"#;
const HEAP_LOG: &str = "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n";

fn with_rules(rules: &str) -> Context {
    Context::default().with_params(format!(r#"{{"rules": [{rules}]}}"#))
}

fn ask(failure: &Failure, context: &Context) -> Answer {
    Rules::decide(failure, context).unwrap()
}

fn memory(bytes: u64) -> Resources {
    Resources { memory: Some(bytes), ..Resources::default() }
}

#[test]
fn the_first_rule_that_matches_answers() {
    let context = with_rules(r#"{"exitStatus": 3, "action": "ignore", "note": "no reads"}, {"action": "finish"}"#);
    assert_eq!(ask(&Failure::exit(3), &context), ignore().note("no reads"));
    assert_eq!(ask(&Failure::exit(4), &context), finish().note("rules[1] matched"));
}

#[test]
fn with_no_match_the_answer_is_otherwise() {
    assert_eq!(ask(&Failure::exit(1), &with_rules("")), terminate().note("no rule applies"));
    let context = Context::default().with_params(r#"{"rules": [], "otherwise": "finish"}"#);
    assert_eq!(ask(&Failure::exit(1), &context).action, Action::Finish);
}

#[test]
fn exit_statuses_are_numbers_and_ranges() {
    let context = with_rules(r#"{"exitStatus": [-1, 104, "130-132", "7..8"], "action": "retry"}"#);
    let retried = (-2..256).filter(|&status| ask(&Failure::exit(status), &context).action == Action::Retry);
    assert_eq!(retried.collect::<Vec<_>>(), [-1, 7, 8, 104, 130, 131, 132]);
}

#[test]
fn a_reason_matches_whole_and_in_any_case() {
    let context = with_rules(r#"{"reason": "oomkilled", "action": "retry"}"#);
    let inferred = Failure { termination_reason: Some("OOMKilled(exit137)".into()), ..Failure::exit(137) };
    assert_eq!(ask(&Failure::oom_killed(GIB), &context).action, Action::Retry);
    assert_eq!(ask(&inferred, &context).action, Action::Terminate);
}

#[test]
fn an_aborted_launch_matches_only_a_rule_that_names_its_reason() {
    let context = with_rules(r#"{"exitStatus": 137, "action": "ignore"}, {"reason": "Evicted", "action": "retry"}"#);
    assert_eq!(ask(&Failure::abort("Evicted"), &context), retry().note("rules[1] matched"));
    assert_eq!(ask(&Failure::abort("Shutdown"), &context), terminate());
}

#[test]
fn every_condition_of_a_rule_must_hold() {
    let failure = |status| Failure { resources: memory(GIB), ..Failure::exit(status) };
    let logged = |log| with_rules(HEAP_RULE).with_log_tail(log);
    assert_eq!(ask(&failure(1), &logged(HEAP_LOG)), retry().memory(2 * GIB).note("rules[0] matched"));
    assert_eq!(ask(&failure(2), &logged(HEAP_LOG)).action, Action::Terminate);
    assert_eq!(ask(&failure(1), &logged("NullPointerException")).action, Action::Terminate);
    assert_eq!(ask(&failure(1), &with_rules(HEAP_RULE)).action, Action::Terminate);
}

#[test]
fn anchors_match_at_each_line_however_it_ends() {
    for log in ["a\nbusy\nb", "a\r\nbusy\r\nb"] {
        let context = with_rules(r#"{"log": ["^locked$", "^busy$"], "action": "retry"}"#).with_log_tail(log);
        assert_eq!(ask(&Failure::exit(1), &context).action, Action::Retry);
    }
}

#[test]
fn a_rule_that_can_give_no_more_memory_is_passed_over() {
    let rules = format!(r#"{HEAP_RULE}, {{"action": "ignore"}}"#);
    let context = with_rules(&rules).with_log_tail(HEAP_LOG).with_ceilings(memory(GIB));
    assert_eq!(ask(&Failure { resources: memory(GIB), ..Failure::exit(1) }, &context).action, Action::Ignore);
    assert_eq!(context.logged(), ["rules[0] is passed over: memory is already at its ceiling in resourceLimits"]);
}

#[test]
fn a_cause_is_matched_by_its_name_and_its_absence_by_none() {
    let rules = r#"{"cause": ["gpu-memory", "shm"], "action": "ignore"}, {"cause": "none", "action": "finish"}"#;
    let action = |cause| ask(&Failure::exit(1), &with_rules(rules).with_cause(cause)).action;
    assert_eq!(
        [Cause::GpuMemory, Cause::Shm, Cause::Memory].map(action),
        [Action::Ignore, Action::Ignore, Action::Terminate]
    );
    assert_eq!(ask(&Failure::exit(1), &with_rules(rules)).action, Action::Finish);
}

#[test]
fn disk_and_time_grow_as_memory_does() {
    let context = with_rules(r#"{"action": "retry", "diskFactor": 3, "timeFactor": 1.5}"#);
    let resources = Resources { disk: Some(GIB), time: Some(Duration::from_secs(60)), ..memory(GIB) };
    let grown = retry().disk(3 * GIB).time(Duration::from_secs(90));
    assert_eq!(ask(&Failure { resources: resources.clone(), ..Failure::exit(1) }, &context).changes, grown.changes);
    let untimed = Failure { resources: Resources { time: None, ..resources }, ..Failure::exit(1) };
    assert_eq!(ask(&untimed, &context).action, Action::Terminate);
    assert_eq!(context.logged(), ["rules[0] is passed over: the task sets no time limit that could be raised"]);
}

#[test]
fn a_cause_in_another_container_is_not_grown() {
    let rules = r#"{"cause": "memory", "action": "retry", "memoryFactor": 2}, {"cause": "memory", "action": "ignore"}"#;
    let context = with_rules(rules).with_cause(Cause::Memory);
    let own = Failure { resources: memory(GIB), ..Failure::exit(1) };
    assert_eq!(ask(&own, &context).action, Action::Retry);
    assert_eq!(ask(&Failure { container: Some("fetch".into()), ..own }, &context).action, Action::Ignore);
}

#[test]
fn what_no_rule_answers_can_be_handed_to_adaptive() {
    let with = |more: &str| {
        let rules = r#""rules": [{"exitStatus": 3, "action": "ignore"}], "otherwise": "adaptive""#;
        Context::default().with_params(format!("{{{rules}{more}}}"))
    };
    assert_eq!(ask(&Failure::exit(3), &with("")).action, Action::Ignore);
    assert_eq!(ask(&Failure::exit(1), &with("")), terminate());
    assert_eq!(ask(&Failure::oom_killed(GIB), &with("")), retry().memory(2 * GIB).note("it passed its memory limit"));
    let tuned = with(r#", "adaptive": {"factor": 3}"#).with_cause(Cause::Memory);
    let failure = Failure { resources: memory(GIB), ..Failure::exit(1) };
    assert_eq!(ask(&failure, &tuned).changes, retry().memory(3 * GIB).changes);
}

#[test]
fn a_mistake_in_the_params_of_adaptive_is_named_even_if_a_rule_answers() {
    for (more, says) in [
        (r#""adaptive": {}"#, "params.adaptive: it needs `otherwise: adaptive`"),
        (r#""otherwise": "adaptive", "adaptive": {"factor": 1}"#, "params.adaptive.factor: it must be above 1"),
    ] {
        let context = Context::default().with_params(format!(r#"{{"rules": [{{"action": "retry"}}], {more}}}"#));
        let error = Rules::decide(&Failure::exit(1), &context).unwrap_err().to_string();
        assert!(error.starts_with(says), "{error}");
    }
}

#[track_caller]
fn delay(settings: &str, attempt: u32) -> Duration {
    let context = with_rules(&format!(r#"{{"action": "retry", {settings}}}"#));
    ask(&Failure { attempt, ..Failure::exit(1) }, &context).changes.delay.unwrap()
}

#[test]
fn the_delay_grows_with_each_attempt_up_to_its_cap() {
    let seconds = |settings| [1, 2, 3, u32::MAX].map(|attempt| delay(settings, attempt).as_secs());
    assert_eq!(seconds(r#""delay": "10s", "maxDelay": "1m""#), [10, 20, 40, 60]);
    assert_eq!(seconds(r#""delay": "10s", "delayFactor": 1"#), [10; 4]);
    assert_eq!(seconds(r#""delay": 0"#), [0; 4]);
}

#[test]
fn delays_read_as_in_a_task_file() {
    for text in ["5400s", "1h 30m", "1.5h", "90.min", "90M", "01:30:00"] {
        assert_eq!(delay(&format!(r#""delay": "{text}""#), 1).as_secs(), 5400, "{text}");
    }
}

#[test]
fn a_mistake_is_named_even_in_a_rule_that_is_not_reached() {
    for (rule, says) in [
        (r#"{"exitCode": 1}"#, ".exitCode: unknown field `exitCode`, expected one of `exitStatus`"),
        (r#"{"exitStatus": 1}"#, ": missing field `action`"),
        (r#"{"exitStatus": "9-1"}"#, ".exitStatus: `9-1` is no exit status"),
        (r#"{"reason": []}"#, ".reason: the list is empty"),
        (r#"{"log": "("}"#, ".log: `(` is no regular expression"),
        (r#"{"delay": 30}"#, ".delay: `30` is no duration"),
        (r#"{"action": "again"}"#, ".action: unknown variant `again`"),
        (r#"{"action": "ignore", "delay": "1s"}"#, ": `delay` and `memoryFactor` need `action: retry`"),
        (r#"{"action": "retry", "maxDelay": "1s"}"#, ": `delayFactor` and `maxDelay` need a `delay`"),
        (r#"{"action": "retry", "delay": "1s", "delayFactor": 0.5}"#, ": `delayFactor` must be at least 1"),
        (r#"{"action": "retry", "memoryFactor": 0.5}"#, ": `memoryFactor` must be above 1"),
        (r#"{"action": "retry", "diskFactor": 1}"#, ": `diskFactor` must be above 1"),
        (r#"{"action": "retry", "timeFactor": 1}"#, ": `timeFactor` must be above 1"),
        (r#"{"action": "ignore", "timeFactor": 2}"#, ": `diskFactor` and `timeFactor` need `action: retry`"),
        (r#"{"cause": "oom"}"#, ".cause: `oom` is no cause: write one of `heap`, `memory`, `gpu-memory`"),
    ] {
        let context = with_rules(&format!(r#"{{"action": "retry"}}, {rule}"#));
        let error = Rules::decide(&Failure::exit(1), &context).unwrap_err().to_string();
        assert!(error.starts_with(&format!("params.rules[1]{says}")), "{error}");
    }
}

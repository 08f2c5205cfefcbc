mod causes;

use std::time::Duration;

use retrial_strategy::{Action, Class, GIB, Limit, Resources, ignore, retry, terminate};

use super::*;

const RETRY_OTHERS: &str = r#"{"retryOtherErrors": true}"#;

fn ask(failure: &Failure, params: &str) -> Answer {
    let ceilings = Resources { memory: Some(12 * GIB), ..Resources::default() };
    Adaptive::decide(failure, &Context::default().with_params(params).with_ceilings(ceilings)).unwrap()
}

#[test]
fn the_limit_that_was_passed_is_doubled_and_no_other() {
    let hours = |count: u64| Duration::from_secs(count * 3600);
    let resources = Resources { memory: Some(GIB), disk: Some(5 * GIB), time: Some(hours(1)), ..Resources::default() };
    for (limit, expected) in [
        (Limit::Memory, retry().memory(2 * GIB).note("it passed its memory limit")),
        (Limit::Disk, retry().disk(10 * GIB).note("it passed its disk limit")),
        (Limit::Time, retry().time(hours(2)).note("it passed its time limit")),
    ] {
        let failure = Failure { limit: Some(limit), resources: resources.clone(), ..Failure::exit(137) };
        assert_eq!(ask(&failure, "{}"), expected);
    }
}

#[test]
fn the_factor_can_be_set() {
    assert_eq!(ask(&Failure::oom_killed(2 * GIB), r#"{"factor": 1.5}"#).changes, retry().memory(3 * GIB).changes);
}

#[test]
fn it_gives_up_when_more_cannot_be_had() {
    let unlimited = Failure { resources: Resources::default(), ..Failure::oom_killed(0) };
    for params in ["{}", RETRY_OTHERS] {
        assert_eq!(ask(&Failure::oom_killed(12 * GIB - 1), params).action, Action::Retry);
        assert_eq!(
            ask(&Failure::oom_killed(12 * GIB), params),
            terminate().note("memory is already at its ceiling in resourceLimits")
        );
        assert_eq!(ask(&unlimited, params), terminate().note("the task sets no memory limit that could be raised"));
    }
}

#[test]
fn a_limit_that_another_container_passed_is_not_doubled() {
    let failure = Failure { container: Some("proxy".into()), ..Failure::oom_killed(GIB) };
    let note = "container `proxy` passed its memory limit, which is not the task's";
    assert_eq!(ask(&failure, "{}"), terminate().note(note));
    assert_eq!(ask(&failure, RETRY_OTHERS), retry());
}

#[test]
fn other_errors_fail_fast_unless_params_say_otherwise() {
    assert_eq!(ask(&Failure::exit(1), "{}"), terminate());
    assert_eq!(ask(&Failure::exit(1), r#"{"otherwise": "ignore"}"#), ignore());
    // With no delay of its own, so that the host's retryDelay applies.
    assert_eq!(ask(&Failure::exit(1), RETRY_OTHERS), retry());
}

#[test]
fn a_task_that_cannot_start_is_not_retried_with_the_other_errors() {
    let failure = Failure { class: Class::Configuration, ..Failure::exit(128) };
    assert_eq!(ask(&failure, RETRY_OTHERS).action, Action::Terminate);
}

#[test]
fn an_abort_avoids_the_node_and_grows_nothing() {
    let failure = Failure { node: Some("n1".into()), limit: Some(Limit::Memory), ..Failure::abort("Evicted") };
    assert_eq!(ask(&failure, "{}"), retry().avoid_node("n1").note("avoiding node n1"));
    assert_eq!(ask(&Failure::abort("Unschedulable"), "{}"), retry());
}

#[test]
fn it_leaves_spot_nodes_after_enough_aborts() {
    let params = r#"{"leaveSpot": {"afterAborts": 2, "removeNodeSelector": ["pool"],
        "setNodeSelector": {"type": "on-demand", "spot": false, "tier": 1}}}"#;
    let after = |aborts| ask(&Failure { aborts, ..Failure::abort("Shutdown") }, params).changes;
    let moved = retry().remove_node_selector("pool").set_node_selector("type", "on-demand");
    assert_eq!(after(1), retry().changes);
    assert_eq!(after(2), moved.set_node_selector("spot", "false").set_node_selector("tier", "1").changes);
}

#[test]
fn bad_params_are_named() {
    for (params, says) in [
        (
            r#"{"retryOtherError": true}"#,
            "unknown field `retryOtherError`, expected one of `factor`, `retryOtherErrors`",
        ),
        (r#"{"factor": 1}"#, "params.factor: it must be above 1"),
        (r#"{"otherwise": "skip"}"#, "params.otherwise: unknown variant `skip`"),
        (r#"{"leaveSpot": {"afterAborts": 2}}"#, "`setNodeSelector` or `removeNodeSelector`"),
        (r#"{"largerGpu": {}}"#, "params.largerGpu: say where it is"),
        (r#"{"leaveSpot": {"after": 2}}"#, "params.leaveSpot.after: unknown field"),
    ] {
        let error = Adaptive::decide(&Failure::exit(1), &Context::default().with_params(params)).unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
    }
}

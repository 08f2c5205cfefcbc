//! The tables of messages, against `messages.tsv`.
//!
//! A row gives the reason that the message comes with, its fault, the project that words it, and the message. The
//! messages are shaped on those projects' own, with made-up names, and the faults are model-labelled.

use super::*;
use crate::observe::messages::{image, kubelet, matches, runtime, scheduler};

pub(super) fn samples() -> impl Iterator<Item = [&'static str; 4]> {
    include_str!("messages.tsv").lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

fn creating() -> Draft {
    pod("Pending").main(waiting("ContainerCreating", ""))
}

/// The pod that shows the message, and the verdicts on it at once and after the grace.
pub(super) fn seen(reason: &str, message: &str, rules: &PodRules) -> [Observation; 2] {
    let (pod, is_event) = match reason {
        "FailedMount" | "FailedCreatePodSandBox" => (creating(), true),
        "Unschedulable" => (pod("Pending").unscheduled(reason, message), false),
        _ => (pod("Pending").main(waiting(reason, message)), false),
    };
    let first = follow_by(rules, &[(0, &pod)]);
    let first = if is_event { first.with_event(reason, message, at(0)) } else { first };
    let later = observe(&first, &pod.built(), at(30), rules);
    [first, later]
}

#[test]
fn each_message_is_waited_out_or_fails_as_its_fault_says() {
    for [reason, fault, _, message] in samples() {
        println!("{reason}: {message}");
        let [first, later] = seen(reason, message, &PodRules::default());
        let expected = match (fault, reason) {
            ("platform", _) => "pending".to_owned(),
            ("memory", _) => "application OOMKilled memory".to_owned(),
            (_, "ImageInspectError") => "configuration ErrImagePull".to_owned(),
            _ => format!("configuration {reason}"),
        };
        later.is(&expected);
        let has_grace = fault == "mendable" || reason.starts_with("Failed");
        first.is(if has_grace { "pending" } else { &expected });
        assert!(later.verdict().is_none() || reason::known(later.failure().reason.as_deref().unwrap()).is_some());
    }
}

#[test]
fn a_start_error_is_read_like_a_create_error() {
    for [_, fault, _, message] in samples().filter(|[reason, ..]| *reason == "CreateContainerError") {
        println!("{message}");
        let state = json!({"terminated": {"reason": "StartError", "exitCode": 128, "message": message}});
        pod("Failed").main(state).explained().is(match fault {
            "platform" => "infrastructure StartError",
            "memory" => "application OOMKilled memory",
            _ => "configuration StartError",
        });
    }
}

#[test]
fn with_no_limit_on_the_grace_no_message_ends_a_wait() {
    let patient = PodRules { grace: retrial_core::units::duration::LONGEST, ..PodRules::default() };
    for [reason, _, _, message] in samples() {
        assert_eq!(seen(reason, message, &patient)[1].verdict(), None, "{message}");
    }
}

#[test]
fn each_family_decides_a_sample_and_each_pattern_is_in_lower_case() {
    for (reason, table) in [
        ("CreateContainerError", runtime::CONTAINER),
        ("FailedCreatePodSandBox", runtime::SANDBOX),
        ("ErrImagePull", image::PULL),
        ("CreateContainerConfigError", kubelet::CONFIG),
        ("FailedMount", kubelet::MOUNT),
        ("Unschedulable", scheduler::UNSCHEDULED),
    ] {
        let messages = samples().filter(|sample| sample[0] == reason).map(|sample| sample[3].to_lowercase());
        let deciders: Vec<_> = messages.filter_map(|said| table.iter().position(|family| family.has(&said))).collect();
        for (place, family) in table.iter().enumerate() {
            assert!(deciders.contains(&place), "no {reason} sample for {:?}", family.1);
            assert!(family.1.iter().all(|pattern| *pattern == pattern.to_lowercase()), "{:?}", family.1);
        }
    }
}

#[test]
fn the_parts_of_a_pattern_match_in_order() {
    assert!(matches("b*d", "abcde") && matches("b*c", "abc"));
    assert!(!matches("d*b", "abcde") && !matches("b*b", "abc"));
}

#[test]
fn a_sandbox_error_decides_nothing_once_the_sandbox_is_made() {
    let killed = "container init was OOM-killed (memory limit too low?)";
    let hear = |seen: Observation| seen.with_event("FailedCreatePodSandBox", killed, at(1));
    let made = creating().condition("PodReadyToStartContainers", "True", "", "", 9);
    hear(follow(&[(0, &creating())])).then(10, &made).then(100, &made).is("pending");
    hear(follow(&[(0, &made)])).then(100, &made).is("pending");
}

#[test]
fn a_pod_that_grew_past_fargates_largest_size_is_too_large_at_once() {
    let message = "Your pod's cpu/memory requirements exceed the max Fargate configuration";
    let refused = pod("Pending").unscheduled("POD_CPU_MEM_EXCEEDS_MAX_FARGATE_SIZE", message);
    follow(&[(0, &refused)]).is("configuration Unschedulable").says("Fargate");
    for grace in [Duration::from_secs(30), retrial_core::units::duration::LONGEST] {
        let grown = PodRules { is_grown: true, grace, ..PodRules::default() };
        follow_by(&grown, &[(0, &refused)]).is("infrastructure TooLarge").says("Fargate");
    }
}

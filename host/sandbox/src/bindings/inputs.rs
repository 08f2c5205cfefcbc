//! Converts the core's types to those that a strategy is given.

use std::collections::BTreeMap;

use retrial_core::{
    answer::Action,
    case::{Case, PastFailure},
    failure::{Class, Failure},
    setup::Resources,
    units::duration::millis,
};

use super::types;

/// The fields of the interface's `failure` that the core's `Failure` does not have.
struct LaunchFacts<'a> {
    attempt: u32,
    aborts: u32,
    resources: &'a Resources,
    node_selector: &'a BTreeMap<String, String>,
}

pub(crate) fn failure(case: &Case) -> types::Failure {
    let launch = LaunchFacts {
        attempt: case.standing.attempt,
        aborts: case.aborts(),
        resources: &case.resources(),
        node_selector: &case.standing.setup.node_selector,
    };
    failure_of(case, &case.failure, launch)
}

pub(crate) fn past_failure(case: &Case, past: &PastFailure) -> types::PastFailure {
    let PastFailure { failure, attempt, aborts, resources, node_selector, action, note, .. } = past;
    types::PastFailure {
        failure: failure_of(
            case,
            failure,
            LaunchFacts { attempt: *attempt, aborts: *aborts, resources, node_selector },
        ),
        action: match action {
            Action::Retry => types::ActionKind::Retry,
            Action::Ignore => types::ActionKind::Ignore,
            Action::Finish => types::ActionKind::Finish,
            Action::Terminate => types::ActionKind::Terminate,
        },
        note: note.clone(),
    }
}

fn failure_of(case: &Case, failure: &Failure, launch: LaunchFacts<'_>) -> types::Failure {
    types::Failure {
        exit_status: failure.exit_status,
        termination_reason: failure.reason.clone(),
        aborted: failure.aborted(),
        attempt: launch.attempt,
        class: match failure.class {
            Class::Application => types::FailureClass::Application,
            Class::Infrastructure => types::FailureClass::Infrastructure,
            Class::Configuration => types::FailureClass::Configuration,
        },
        limit: failure.limit.map(|limit| limit.name().to_owned()),
        started: failure.started,
        container: failure.container.clone(),
        aborts: launch.aborts,
        task: case.task.clone(),
        group: case.group.clone(),
        item: case.item.clone(),
        node: failure.node.clone(),
        message: failure.message.clone(),
        run_time_ms: failure.run_time.map(millis),
        resources: resources(launch.resources),
        node_selector: entries(launch.node_selector),
    }
}

pub(crate) fn resources(resources: &Resources) -> types::Resources {
    let named = |(name, &amount): (&String, &u64)| types::NamedResource { name: name.clone(), amount };
    types::Resources {
        memory_bytes: resources.memory.map(|bytes| bytes.0),
        millicpus: resources.cpus.map(|cpus| cpus.0),
        disk_bytes: resources.disk.map(|bytes| bytes.0),
        time_ms: resources.time.map(millis),
        other: resources.other.iter().map(named).collect(),
    }
}

pub(crate) fn entries(map: &BTreeMap<String, String>) -> Vec<types::Entry> {
    map.iter().map(|(key, value)| types::Entry { key: key.clone(), value: value.clone() }).collect()
}

//! From the interface's types to the SDK's.

use std::{collections::BTreeMap, time::Duration};

use super::types;
use crate::{Action, Class, Failure, Limit, PastFailure, Resources};

pub(super) fn failure(given: types::Failure) -> Failure {
    Failure {
        exit_status: given.exit_status,
        termination_reason: given.termination_reason,
        aborted: given.aborted,
        attempt: given.attempt,
        class: match given.class {
            types::FailureClass::Application => Class::Application,
            types::FailureClass::Infrastructure => Class::Infrastructure,
            types::FailureClass::Configuration => Class::Configuration,
        },
        limit: given.limit.map(|name| match name.as_str() {
            "memory" => Limit::Memory,
            "disk" => Limit::Disk,
            "time" => Limit::Time,
            _ => Limit::Other(name),
        }),
        started: given.started,
        container: given.container,
        aborts: given.aborts,
        task: given.task,
        group: given.group,
        item: given.item,
        node: given.node,
        message: given.message,
        run_time: given.run_time_ms.map(Duration::from_millis),
        resources: resources(given.resources),
        node_selector: map(given.node_selector),
    }
}

pub(super) fn past_failure(given: types::PastFailure) -> PastFailure {
    let action = match given.action {
        types::ActionKind::Retry => Action::Retry,
        types::ActionKind::Ignore => Action::Ignore,
        types::ActionKind::Finish => Action::Finish,
        types::ActionKind::Terminate => Action::Terminate,
    };
    PastFailure { failure: failure(given.failure), action, note: given.note }
}

pub(super) fn resources(given: types::Resources) -> Resources {
    Resources {
        memory: given.memory_bytes,
        millicpus: given.millicpus,
        disk: given.disk_bytes,
        time: given.time_ms.map(Duration::from_millis),
        other: inserted(given.other.into_iter().map(|resource| (resource.name, resource.amount))),
    }
}

pub(super) fn map(entries: Vec<types::Entry>) -> BTreeMap<String, String> {
    inserted(entries.into_iter().map(|entry| (entry.key, entry.value)))
}

/// `collect` would sort first, and so add a sorting routine to every component.
fn inserted<V>(pairs: impl Iterator<Item = (String, V)>) -> BTreeMap<String, V> {
    let mut map = BTreeMap::new();
    map.extend(pairs);
    map
}

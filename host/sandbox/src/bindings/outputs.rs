//! Converts a strategy's answer to the core's types, and validates it.

use std::time::Duration;

use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind},
    setup::{Changes, Resources, Toleration},
    text::shortened,
    units::{Bytes, Cpus},
};

use super::types;

pub(crate) fn answer(given: types::Answer) -> Result<Answer, Fault> {
    let mut answer = match given.action {
        types::Action::Retry(given) => Answer::retry(changes(given)?),
        types::Action::Ignore => Action::Ignore.into(),
        types::Action::Finish => Action::Finish.into(),
        types::Action::Terminate => Action::Terminate.into(),
    };
    answer.note = given.note;
    answer.checked()
}

fn changes(given: types::Changes) -> Result<Changes, Fault> {
    if let Some(extension) = given.extensions.first() {
        let key = shortened(&extension.key, 100);
        let message = format!("the answer has the extension `{key}`, which this release of retrial does not know");
        return Err(Fault::new(FaultKind::InvalidAnswer, message));
    }
    let removed = given.remove_node_selector.into_iter().map(|key| (key, None));
    let set = given.set_node_selector.into_iter().map(|entry| (entry.key, Some(entry.value)));
    let mut changes = Changes::default();
    changes.delay = given.delay_ms.map(Duration::from_millis);
    changes.resources = resources(given.resources);
    // The later entry for a key wins, so one that is both removed and set is set.
    changes.node_selector = removed.chain(set).collect();
    changes.tolerations = given.tolerations.into_iter().map(toleration).collect();
    changes.env = given.env.into_iter().map(|entry| (entry.key, entry.value)).collect();
    changes.avoid_nodes = given.avoid_nodes;
    Ok(changes)
}

fn resources(given: types::Resources) -> Resources {
    Resources {
        memory: given.memory_bytes.map(Bytes),
        cpus: given.millicpus.map(Cpus),
        disk: given.disk_bytes.map(Bytes),
        time: given.time_ms.map(Duration::from_millis),
        other: given.other.into_iter().map(|resource| (resource.name, resource.amount)).collect(),
    }
}

fn toleration(types::Toleration { key, value, effect, seconds }: types::Toleration) -> Toleration {
    Toleration { key, value, effect, seconds }
}

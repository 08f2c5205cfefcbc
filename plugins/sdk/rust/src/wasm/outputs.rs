//! From the SDK's types to the interface's.

use super::types;
use crate::{Action, Answer, Changes, Resources, Toleration, resources::millis};

pub(super) fn answer(given: Answer) -> types::Answer {
    let action = match given.action {
        Action::Retry => types::Action::Retry(changes(given.changes)),
        Action::Ignore => types::Action::Ignore,
        Action::Finish => types::Action::Finish,
        Action::Terminate => types::Action::Terminate,
    };
    types::Answer { action, note: given.note }
}

fn changes(given: Changes) -> types::Changes {
    let (mut set_node_selector, mut remove_node_selector) = (Vec::new(), Vec::new());
    for (key, value) in given.node_selector {
        match value {
            Some(value) => set_node_selector.push(entry((key, value))),
            None => remove_node_selector.push(key),
        }
    }
    types::Changes {
        delay_ms: given.delay.map(millis),
        resources: resources(given.resources),
        set_node_selector,
        remove_node_selector,
        tolerations: given.tolerations.into_iter().map(toleration).collect(),
        env: given.env.into_iter().map(entry).collect(),
        avoid_nodes: given.avoid_nodes,
        extensions: given.extensions.into_iter().map(entry).collect(),
    }
}

fn resources(given: Resources) -> types::Resources {
    types::Resources {
        memory_bytes: given.memory,
        millicpus: given.millicpus,
        disk_bytes: given.disk,
        time_ms: given.time.map(millis),
        other: given.other.into_iter().map(|(name, amount)| types::NamedResource { name, amount }).collect(),
    }
}

fn toleration(Toleration { key, value, effect, seconds }: Toleration) -> types::Toleration {
    types::Toleration { key, value, effect, seconds }
}

fn entry((key, value): (String, String)) -> types::Entry {
    types::Entry { key, value }
}

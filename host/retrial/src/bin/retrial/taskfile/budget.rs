//! Bounds what a file's tasks come to. Defaults, aliases and sheets let a small file ask for any amount of memory.

use retrial_engine::plan::Command;

use super::{Draft, Error, MOST_TASKS, too_many_tasks};
use crate::document::Node;

/// With the file's own tree, and the state of a run of the most tasks, this stays under 2 GB.
const MOST_BYTES: usize = 640 << 20;

#[derive(Default)]
pub(super) struct Budget {
    tasks: usize,
    bytes: usize,
}

impl Budget {
    /// `pod` is the draft's, as it is written.
    pub(super) fn spend(&mut self, Draft { group, place, .. }: &Draft, pod: Option<&Node>) -> Result<(), Error> {
        let text = |text: &str| text.len() + 64;
        let command = match &group.command {
            Command::Script(script) => text(script),
            Command::Program(words) | Command::Pod(words) => words.iter().map(|word| text(word)).sum(),
        };
        let pairs = group.env.iter().chain(&*group.labels).chain(&group.setup.node_selector);
        let words = pairs.flat_map(|(key, value)| [key, value]).chain(&group.policy.retry_on).chain(&group.image);
        let words: usize = words.chain([&group.strategy]).map(|word| text(word)).sum();
        let item = |item: &retrial_engine::plan::Item| {
            3 * (group.name.len() + item.name.len()) + item.variables.iter().map(|(_, cell)| text(cell)).sum::<usize>()
        };
        let items: usize = group.items.iter().flatten().map(item).sum();
        self.bytes += 2048 + command + words + items + group.params.len() + pod.map_or(0, Node::weight);
        self.tasks += group.items.as_ref().map_or(1, Vec::len);
        if self.tasks > MOST_TASKS {
            return Err(too_many_tasks(place));
        }
        if self.bytes > MOST_BYTES {
            let cure = "join entries with `each`, or split the file";
            return Err(place.error(format!(
                "up to here the tasks, each with its defaults, take more than {} MiB: {cure}",
                MOST_BYTES >> 20
            )));
        }
        Ok(())
    }
}

//! One entry of `tasks`.

mod tables;

use std::path::Path;

use retrial_core::{
    reason,
    settings::{HANDLING, Handling, Timeouts, parse},
    setup::Resources,
};
use retrial_engine::plan::{Command, Group};

use self::tables::TASK;
use super::{
    Draft, Error, Warnings, budget::Budget, container, items::Items, keys, local, merge, settings, shapes, values,
};
use crate::document::Node;

/// What the keys of a task say.
struct Task {
    draft: Draft,
    asked: Resources,
    items: Option<Items>,
    handling: Handling,
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> + Clone {
    TASK.names().chain(HANDLING.iter().map(|setting| setting.name))
}

/// The JSON Schema of a task.
pub(super) fn shape() -> serde_json::Value {
    shapes::object(TASK.properties().chain(HANDLING.iter().map(settings::property)), &[])
}

/// Reads the defaults by themselves, so that a fault shows even if every task overrides it.
pub(super) fn check_defaults(defaults: &Node) -> Result<(), Error> {
    match defaults.entry("name") {
        Some(name) => Err(name.key.error("each task needs a `name` of its own: move it out of `defaults`")),
        None => Task::read(defaults).map(drop),
    }
}

pub(super) fn read(
    own: &Node,
    defaults: Option<&Node>,
    folder: &Path,
    budget: &mut Budget,
    warnings: &mut Warnings,
) -> Result<Draft, Error> {
    if own.as_map().is_none() {
        return Err(own.error("a task is a map: give it a `name`, and a `script` or a `command`"));
    }
    let entry = defaults.map_or_else(|| own.clone(), |defaults| merge::with_defaults(own, defaults));
    let Task { mut draft, asked, items, handling } = Task::read(&entry)?;
    draft.place = entry.get("name").ok_or_else(|| own.error("this task has no `name`: give it one"))?.place().clone();
    let policy = draft.policy();
    *policy = handling.policy(std::mem::take(policy));
    let group = &mut *draft.group;
    group.timeouts = handling.timeouts(Timeouts::default());
    if let Some(params) = handling.params {
        group.params = params.to_string().into();
    }

    if own.entry("needs").is_none() {
        // The task that all others need by default does not wait for itself.
        draft.needs.retain(|need| need.task.split('[').next() != Some(&group.name));
    }
    for node in entry.get("retryOn").map_or(&[][..], values::one_or_more) {
        let doubts = parse::reasons(node.text()?).filter_map(|name| reason::doubt(&name));
        doubts.for_each(|doubt| warnings.at(node.place(), doubt));
    }
    group.items = items.map(|items| items.list(folder, warnings)).transpose()?;
    group.container = Some(container::MAIN.to_owned());
    let has_main = entry.get("pod").map(|pod| container::adopt_patch(pod, group)).transpose()?.unwrap_or(false);
    if !has_main && matches!(group.command, Command::Pod(_)) {
        return Err(draft
            .place
            .error(format!("`{}` has nothing to run: give it a `script` or a `command`", group.name)));
    }
    draft.not_local = entry.get("pod").and_then(|pod| local::obstacle(pod, container::MAIN, &mut draft.group, false));
    draft.set_up(&asked, entry.get("pod"), warnings)?;
    budget.spend(&draft, entry.get("pod"))?;
    Ok(draft)
}

impl Task {
    fn read(map: &Node) -> Result<Self, Error> {
        ["pod", "params", "env", "labels"].iter().filter_map(|key| map.get(key)).try_for_each(Node::check_size)?;
        let (asked, items, handling) = Default::default();
        let mut task = Self { draft: Draft::new(map.place()), asked, items, handling };
        for entry in map.map()? {
            if let Some(setting) = HANDLING.iter().find(|setting| setting.name == entry.name()) {
                settings::read(setting, &entry.value, &mut task.handling)?;
            } else if TASK.names().any(|name| name == entry.name()) {
                TASK.read_entry(entry, &mut task)?;
            } else {
                return Err(keys::unknown(entry, TASK.of, keys(), TASK.foreign));
            }
        }
        for [one, other] in merge::RIVALS {
            if let (Some(_), Some(second)) = (map.get(one), map.get(other)) {
                return Err(second.error(format!("a task has `{one}` or `{other}`, not both: remove one")));
            }
        }
        Ok(task)
    }

    fn group(&mut self) -> &mut Group {
        &mut self.draft.group
    }

    fn amount(&mut self, resource: &str, node: &Node) -> Result<(), Error> {
        let (amount, grows) = values::formula(node)?;
        let read = |amounts| parse::amount(resource, amount, amounts).map_err(|problem| node.error(problem));
        if grows {
            read(&mut self.draft.policy().per_attempt)?;
        }
        read(&mut self.asked)
    }

    fn strategy(&mut self, node: &Node) -> Result<(), Error> {
        self.group().strategy = values::word(node)?;
        self.draft.strategy = Some(node.place().clone());
        Ok(())
    }
}

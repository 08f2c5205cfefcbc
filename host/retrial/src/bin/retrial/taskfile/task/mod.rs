//! One entry of `tasks`.

mod tables;

use std::{path::Path, sync::Arc};

use retrial_core::{answer::Action, names, reason, setup::Resources, units::quantity};
use retrial_engine::plan::{Command, Group};

pub(crate) use self::tables::LIMITS;
pub(super) use self::tables::{NEED, TASK};
use super::{
    Draft, Error, Warnings,
    budget::Budget,
    container,
    draft::Need,
    items::Items,
    local, merge,
    values::{self, Resource},
};
use crate::document::Node;

/// What the keys of a task say.
pub(super) struct Task {
    draft: Draft,
    asked: Resources,
    items: Option<Items>,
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
    let Task { mut draft, asked, items } = Task::read(&entry)?;
    draft.place = entry.get("name").ok_or_else(|| own.error("this task has no `name`: give it one"))?.place().clone();
    let group = &mut *draft.group;

    if own.entry("needs").is_none() {
        // The task that all others need by default does not wait for itself.
        draft.needs.retain(|need| need.task.split('[').next() != Some(&group.name));
    }
    if entry.get("maxRetryDelay").is_none() {
        let policy = Arc::make_mut(&mut group.policy);
        policy.max_retry_delay = policy.max_retry_delay.max(policy.retry_delay);
    }
    for node in entry.get("retryOn").map_or(&[][..], values::one_or_more) {
        let doubts = values::reasons(node.text()?).filter_map(|name| reason::doubt(&name));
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
    fn read(entry: &Node) -> Result<Self, Error> {
        ["pod", "params", "env", "labels"].iter().filter_map(|key| entry.get(key)).try_for_each(Node::check_size)?;
        let mut task = Self { draft: Draft::new(entry.place()), asked: Resources::default(), items: None };
        TASK.read(entry, &mut task)?;
        for [one, other] in merge::RIVALS {
            if let (Some(_), Some(second)) = (entry.get(one), entry.get(other)) {
                return Err(second.error(format!("a task has `{one}` or `{other}`, not both: remove one")));
            }
        }
        match entry.get("onExhausted").filter(|_| task.draft.group.policy.on_exhausted == Action::Retry) {
            Some(node) => Err(node.error("no retry is left by then: write `ignore`, `finish` or `terminate`")),
            None => Ok(task),
        }
    }

    fn group(&mut self) -> &mut Group {
        &mut self.draft.group
    }

    fn labels(&mut self, node: &Node) -> Result<(), Error> {
        self.group().labels = values::pairs(node, values::check_label)?.into();
        Ok(())
    }

    fn needs(&mut self, node: &Node) -> Result<(), Error> {
        for node in values::one_or_more(node) {
            let mut need = Need { task: String::new(), partial: false, place: node.place().clone() };
            match node.as_map() {
                Some(_) => NEED.read(node, &mut need)?,
                None => need.task = values::word(node)?,
            }
            if need.task.is_empty() {
                return Err(node.error("this need names no task: add `task`"));
            }
            self.draft.needs.push(need);
        }
        Ok(())
    }

    fn amount(&mut self, resource: Resource, node: &Node) -> Result<(), Error> {
        let (amount, grows) = values::formula(node)?;
        if grows {
            resource.read(node, amount, &mut self.draft.policy().per_attempt)?;
        }
        resource.read(node, amount, &mut self.asked)
    }

    fn resource_limits(&mut self, node: &Node) -> Result<(), Error> {
        let limits = &mut self.draft.policy().resource_limits;
        for entry in node.map()? {
            if !names::is_named_resource(entry.name()) {
                LIMITS.read_entry(entry, limits)?;
            } else if !entry.value.is_null() {
                let amount = values::parsed(&entry.value, |text| {
                    quantity::whole(text).ok_or_else(|| format!("`{text}` is no amount: write it like `2` or `1Gi`"))
                })?;
                if amount == 0 {
                    return Err(values::zero(&entry.value));
                }
                limits.other.insert(entry.name().to_owned(), amount);
            }
        }
        Ok(())
    }

    fn strategy(&mut self, node: &Node) -> Result<(), Error> {
        self.group().strategy = values::word(node)?;
        self.draft.strategy = Some(node.place().clone());
        Ok(())
    }

    fn params(&mut self, node: &Node) -> Result<(), Error> {
        self.group().params = node.to_json().to_string().into();
        Ok(())
    }

    fn retry_on(&mut self, node: &Node) -> Result<(), Error> {
        for names in values::one_or_more(node) {
            self.draft.policy().retry_on.extend(values::reasons(values::text(names)?));
        }
        Ok(())
    }
}

//! Lays a task over the defaults. Every value keeps the place where it was written.

use std::collections::HashMap;

use super::container;
use crate::document::{Entry, Node};

/// Keys of which a task can have only one. Its own replaces either in the defaults.
pub(super) const RIVALS: [[&str; 2]; 2] = [["command", "script"], ["each", "count"]];

pub(super) fn with_defaults(task: &Node, defaults: &Node) -> Node {
    let main = task.get("pod").and_then(|pod| container::named(pod, container::MAIN));
    let has = |key: &str| {
        let in_pod = matches!(key, "command" | "image") && main.is_some_and(|main| main.get(key).is_some());
        in_pod || task.get(key).is_some()
    };
    let is_replaced = |key: &str| match RIVALS.iter().find(|pair| pair.contains(&key)) {
        Some(pair) => pair.iter().any(|rival| *rival != key && has(rival)) || (key == "command" && has(key)),
        None => key == "image" && has(key),
    };
    let kept = entries(defaults).iter().filter(|entry| !is_replaced(entry.name()));
    merge_maps(kept, task, |key| key == "pod")
}

fn entries(map: &Node) -> &[Entry] {
    map.as_map().unwrap_or_default()
}

/// A null takes out the entry that it is laid over.
fn merge_maps<'a>(base: impl Iterator<Item = &'a Entry>, over: &Node, in_pod: impl Fn(&str) -> bool) -> Node {
    let mut merged: Vec<_> = base.map(|entry| (entry.name(), Some(entry.clone()))).collect();
    let positions: HashMap<&str, usize> = merged.iter().map(|(name, _)| *name).zip(0..).collect();
    for entry in entries(over) {
        let name = entry.name();
        let Some(&position) = positions.get(name) else {
            merged.push((name, Some(entry.clone())));
            continue;
        };
        let base = merged[position].1.take().filter(|_| !entry.value.is_null());
        merged[position].1 = base
            .map(|base| Entry { key: entry.key.clone(), value: merge(&base.value, &entry.value, name, in_pod(name)) });
    }
    Node::new_map(over.place().clone(), merged.into_iter().filter_map(|(_, entry)| entry).collect())
}

fn merge(base: &Node, over: &Node, field: &str, in_pod: bool) -> Node {
    match (base.as_map(), over.as_map()) {
        (Some(base), Some(_)) => merge_maps(base.iter(), over, |_| in_pod),
        _ if in_pod => merge_lists(base, over, field).unwrap_or_else(|| over.clone()),
        _ => over.clone(),
    }
}

/// None unless both are lists whose items all have names. An empty list clears the default.
fn merge_lists(base: &Node, over: &Node, field: &str) -> Option<Node> {
    // One volume may be mounted at several paths.
    let key = if field == "volumeMounts" { "mountPath" } else { "name" };
    let (base, items) = (base.as_list()?, over.as_list().filter(|items| !items.is_empty())?);
    let positions: HashMap<&str, usize> = base
        .iter()
        .zip(0..)
        .map(|(item, position)| Some((item.get(key)?.as_text()?, position)))
        .collect::<Option<_>>()?;
    let mut merged = base.to_vec();
    for item in items {
        let Some(&position) = positions.get(item.get(key)?.as_text()?) else {
            merged.push(item.clone());
            continue;
        };
        // A variable or a volume has one source, so a source of another kind replaces the default's.
        let has_one_source = matches!(field, "env" | "volumes") && entries(item).len() > 1;
        let kept = entries(&merged[position]).iter().filter(|old| !has_one_source || item.entry(old.name()).is_some());
        merged[position] = merge_maps(kept, item, |_| true);
    }
    Some(Node::new_list(over.place().clone(), merged))
}

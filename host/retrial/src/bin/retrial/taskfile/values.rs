//! Single values of a task file.

use std::{collections::BTreeMap, fmt::Display};

use retrial_core::{names, settings::parse};

use super::{Error, MOST_TASKS, too_many_tasks};
use crate::document::Node;

/// A scalar's spelling, as it can be handed to a process.
pub(super) fn text(node: &Node) -> Result<&str, Error> {
    let text = node.text()?;
    if text.contains('\0') {
        return Err(node.error("this holds a NUL character, which no process can be given: take it out"));
    }
    Ok(text)
}

/// Text with something in it, and no space around it.
pub(crate) fn word(node: &Node) -> Result<String, Error> {
    let word = text(node)?.trim();
    if word.is_empty() { Err(node.error("this is empty: fill it in, or take it out")) } else { Ok(word.to_owned()) }
}

pub(super) fn task_name(node: &Node) -> Result<String, Error> {
    let name = word(node)?;
    if name.contains(['[', ']']) {
        return Err(node.error(format!("`{name}` has a bracket, which marks an item: rename the task, or use `each`")));
    }
    Ok(name)
}

pub(crate) fn parsed<T, E: Display>(node: &Node, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Error> {
    parse(node.text()?.trim()).map_err(|error| node.error(error))
}

pub(crate) fn flag(node: &Node) -> Result<bool, Error> {
    parsed(node, parse::flag)
}

pub(crate) fn whole(node: &Node) -> Result<u32, Error> {
    parsed(node, parse::whole)
}

/// A number of tasks, from 1 to the most that a run can have.
pub(super) fn task_count(node: &Node) -> Result<usize, Error> {
    match whole(node)? as usize {
        0 => Err(node.error(parse::ZERO)),
        count if count > MOST_TASKS => Err(too_many_tasks(node.place())),
        count => Ok(count),
    }
}

/// A list's items, or else the node itself.
pub(super) fn one_or_more(node: &Node) -> &[Node] {
    node.as_list().unwrap_or(std::slice::from_ref(node))
}

/// Reads each of [`one_or_more`].
pub(crate) fn each<'a, T>(node: &'a Node, read: fn(&'a Node) -> Result<T, Error>) -> Result<Vec<T>, Error> {
    one_or_more(node).iter().map(read).collect()
}

/// A map of texts without its null entries, each held to `check`.
pub(crate) fn pairs(
    node: &Node,
    check: fn(&str, &str) -> Result<(), String>,
) -> Result<BTreeMap<String, String>, Error> {
    if node.as_list().is_some() {
        return Err(node.error("a map belongs here, not a list: write `{NAME: value}`"));
    }
    let mut pairs = BTreeMap::new();
    for entry in node.map()? {
        let value = if entry.value.is_null() { None } else { Some(text(&entry.value)?) };
        check(entry.name(), value.unwrap_or_default()).map_err(|problem| entry.key.error(problem))?;
        pairs.extend(value.map(|value| (entry.name().to_owned(), value.to_owned())));
    }
    Ok(pairs)
}

pub(crate) fn labels(node: &Node) -> Result<BTreeMap<String, String>, Error> {
    pairs(node, check_label)
}

fn check_label(key: &str, value: &str) -> Result<(), String> {
    let cure = "use up to 63 letters and digits, with `-`, `_` or `.` between them";
    if !names::is_label_key(key) {
        Err(format!("`{key}` cannot name a label of a pod: {cure}"))
    } else if !names::is_label_value(value) {
        Err(format!("the label `{key}` of a pod cannot be `{value}`: {cure}"))
    } else {
        Ok(())
    }
}

/// Splits `2 GB * attempt` into the amount, and whether it grows.
pub(super) fn formula(node: &Node) -> Result<(&str, bool), Error> {
    let is_attempt = |word: &str| ["attempt", "task.attempt"].iter().any(|name| word.eq_ignore_ascii_case(name));
    let factors: Vec<_> = node.as_text().into_iter().flat_map(|text| text.split('*')).map(str::trim).collect();
    match factors[..] {
        [amount] => Ok((amount, false)),
        [amount, factor] | [factor, amount] if is_attempt(factor) => Ok((amount, true)),
        _ => Err(node.error(
            "write an amount, or one times the attempt, as in `2 GB * attempt` with no braces; \
             for any other growth use a strategy",
        )),
    }
}

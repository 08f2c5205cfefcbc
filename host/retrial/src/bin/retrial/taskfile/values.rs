//! Single values of a task file.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use retrial_core::{
    names,
    setup::Resources,
    units::{self, duration},
};

use super::Error;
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

pub(crate) fn parsed<T, E: Display>(node: &Node, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, Error> {
    parse(node.text()?.trim()).map_err(|error| node.error(error))
}

pub(super) fn flag(node: &Node) -> Result<bool, Error> {
    parsed(node, |word| match word.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{word}` is neither `true` nor `false`: write one of them")),
    })
}

pub(crate) fn whole(node: &Node) -> Result<u32, Error> {
    parsed(node, |word| {
        // Programs that know only floats write `3.0`.
        let number = word.strip_suffix(".0").unwrap_or(word).replace('_', "").parse();
        number.map_err(|_| format!("`{word}` will not do here: write a whole number from 0 to {}", u32::MAX))
    })
}

pub(super) fn wait(node: &Node) -> Result<Duration, Error> {
    parsed(node, duration::parse)
}

pub(super) fn period(node: &Node) -> Result<Duration, Error> {
    Some(wait(node)?).filter(|period| !period.is_zero()).ok_or_else(|| zero(node))
}

pub(super) fn zero(node: &Node) -> Error {
    node.error("this cannot be zero: give more, or leave the key out")
}

/// A list's items, or else the node itself.
pub(crate) fn one_or_more(node: &Node) -> &[Node] {
    node.as_list().unwrap_or(std::slice::from_ref(node))
}

/// The names in `Evicted, OOMKilled`.
pub(super) fn reasons(text: &str) -> impl Iterator<Item = String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned)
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

pub(crate) fn check_label(key: &str, value: &str) -> Result<(), String> {
    let cure = "use up to 63 letters and digits, with `-`, `_` or `.` between them";
    if !names::is_label_key(key) {
        Err(format!("`{key}` cannot name a label of a pod: {cure}"))
    } else if !names::is_label_value(value) {
        Err(format!("the label `{key}` of a pod cannot be `{value}`: {cure}"))
    } else {
        Ok(())
    }
}

/// A resource that has a key of its own.
#[derive(Clone, Copy)]
pub(super) enum Resource {
    Memory,
    Cpus,
    Disk,
    Time,
}

impl Resource {
    /// Reads `text`, which is `node` or a part of it, into `amounts`.
    pub(super) fn read(self, node: &Node, text: &str, amounts: &mut Resources) -> Result<(), Error> {
        match self.set(text, amounts) {
            Ok(0) => Err(zero(node)),
            Ok(_) => Ok(()),
            Err(error) => Err(node.error(error)),
        }
    }

    /// Returns the amount in its smallest unit.
    fn set(self, text: &str, amounts: &mut Resources) -> Result<u64, units::Error> {
        Ok(match self {
            Self::Memory => amounts.memory.insert(text.parse()?).0,
            Self::Cpus => amounts.cpus.insert(text.parse()?).0,
            Self::Disk => amounts.disk.insert(text.parse()?).0,
            Self::Time => duration::millis(*amounts.time.insert(duration::parse(text)?)),
        })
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

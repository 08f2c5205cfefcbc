//! Reads a file of test cases: what a strategy is told, and what it should answer.

use std::{collections::HashMap, path::Path, sync::Arc};

use retrial_core::{case::Case, names, settings::parse, setup::Resources};

pub(super) use self::expected::Difference;
use self::expected::Expected;
use crate::{
    document::{self, Error, Node, Place, SourceFile},
    taskfile::{
        keys::{Table, key},
        settings, values,
    },
};

mod expected;
pub(crate) mod failure;
mod given;
#[cfg(test)]
mod tests;
pub(super) mod write;

const CURE: &str = "write `cases:`, and under it a list of maps, each with a `failure` or a `pod`, and `expect`";

/// One question to a strategy, and the right answer.
pub(super) struct TestCase {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) case: Arc<Case>,
    pub(super) expected: Expected,
}

const FILE: Table<Vec<Node>> = Table {
    of: "a file of cases",
    keys: &[key("cases", |cases, node| node.list().map(|list| cases.extend_from_slice(list)))],
    foreign: &[(&["tasks", "defaults"], "this looks like a task file, where a list of `cases` belongs")],
};

/// The cases in a file, of which there is at least one.
pub(super) fn read(path: &Path) -> Result<Vec<TestCase>, Error> {
    let source = SourceFile::read(path)?;
    from_source(&source, path.parent().unwrap_or(Path::new("")))
}

fn from_source(source: &SourceFile, folder: &Path) -> Result<Vec<TestCase>, Error> {
    let mut nodes = Vec::new();
    for document in document::documents(source)? {
        match document.as_list() {
            Some(list) => nodes.extend_from_slice(list),
            None if document.as_map().is_none() => return Err(document.error(format!("these are no cases: {CURE}"))),
            None => FILE.read(&document, &mut nodes)?,
        }
    }
    if nodes.is_empty() {
        return Err(Error::new(format!("{} has no cases: {CURE}", source.name())));
    }
    let numbered = nodes.iter().zip(1..).map(|(node, number)| given::read(node, number, folder));
    let cases = numbered.collect::<Result<Vec<_>, _>>()?;
    let mut places = HashMap::new();
    for TestCase { name, place, .. } in &cases {
        if let Some((line, _)) = places.insert(name, place.position()) {
            return Err(place.error(format!("the case on line {line} is named `{name}` too: rename one of them")));
        }
    }
    Ok(cases)
}

/// Amounts in the words of a task file. Unlike a ceiling there, a named resource may be 0.
fn amounts(map: &Node) -> Result<Resources, Error> {
    let mut amounts = Resources::default();
    for entry in map.map()? {
        if names::is_named_resource(entry.name()) {
            amounts.other.insert(entry.name().to_owned(), values::parsed(&entry.value, parse::quantity)?);
        } else {
            settings::read_amount(entry, "a map of resources", &mut amounts)?;
        }
    }
    Ok(amounts)
}

/// A scalar's spelling, which may be empty.
fn text(node: &Node) -> Result<String, Error> {
    node.text().map(str::to_owned)
}

/// The one of `all` that a word names, in any letter case.
fn one_of<T: Copy>(node: &Node, all: &[T], name: fn(T) -> &'static str) -> Result<T, Error> {
    values::parsed(node, |word| {
        all.iter().copied().find(|one| name(*one).eq_ignore_ascii_case(word)).ok_or_else(|| {
            let names: Vec<_> = all.iter().copied().map(name).collect();
            format!("`{word}` will not do here: write one of {}", names.join(", "))
        })
    })
}

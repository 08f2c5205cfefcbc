//! Where YAML and JSON enter: bytes in, trees out, whose scalars keep their spelling and place.
//!
//! Knows nothing of tasks. What a scalar means is left to the reader, since only it knows whether
//! `007` is a number or a name.
//!
//! The tree is ours, and not serde's data model, for two reasons. A pod may have any field, and serde gives a scalar of
//! unknown type either its value or its spelling. And `defaults` are laid under a task with their places, before any type is known.

mod builder;
mod node;
mod place;
mod source;
#[cfg(test)]
mod tests;
mod typed;
mod yaml;

use std::ops::Range;

pub(crate) use node::{Entry, Node};
pub(crate) use place::{Error, Place};
use serde::de::IgnoredAny;
pub(crate) use source::SourceFile;

/// The documents in `bytes`, which messages call `name`. Empty documents are left out.
pub(crate) fn parse(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Vec<Node>, Error> {
    documents(&SourceFile::decode(name, bytes.into())?)
}

/// The documents of a text. Empty documents are left out.
pub(crate) fn documents(source: &SourceFile) -> Result<Vec<Node>, Error> {
    let mut builder = builder::Builder::default();
    match json_values(source.text()) {
        Some((json, values)) => {
            values.into_iter().try_for_each(|value| yaml::read(source, &json, value, &mut builder))?
        }
        None => yaml::read(source, source.text(), 0..source.text().len(), &mut builder)?,
    }
    Ok(builder.finish())
}

/// If the text is JSON: the same with what YAML would refuse blanked, and where each of its values stands.
/// One value is YAML too, but a row of them, as `jq` and `kubectl --watch` print it, is not.
fn json_values(text: &str) -> Option<(String, Vec<Range<usize>>)> {
    let mut json = Some(text).filter(|text| text.trim_start().starts_with(['{', '[', '/']))?.to_owned();
    json_strip_comments::strip(&mut json).ok()?;
    // JSON allows these within a string, as in a message with binary junk, and YAML does not.
    let json = json.replace('\x7f', "_").replace(|c| ('\u{80}'..='\u{9f}').contains(&c), "__");
    let json = json.replace(['\u{fffe}', '\u{ffff}'], "___");
    let (mut row, mut values) = (serde_json::Deserializer::from_str(&json).into_iter::<IgnoredAny>(), Vec::new());
    while let (start, Some(value)) = (row.byte_offset(), row.next()) {
        value.ok()?;
        values.push(row.byte_offset() - json[start..row.byte_offset()].trim_start().len()..row.byte_offset());
    }
    Some((json, values))
}

/// The Kubernetes objects in these documents, with each `List`, `PodList` or plain list opened.
pub(crate) fn objects(documents: &[Node]) -> Vec<Node> {
    let opened = documents.iter().flat_map(|document| {
        let kind = document.get("kind").and_then(Node::as_text);
        match (document.as_list(), document.get("items").and_then(Node::as_list)) {
            (Some(items), _) => objects(items),
            (_, Some(items)) if kind.is_none_or(|kind| kind.to_lowercase().ends_with("list")) => objects(items),
            _ => vec![document.clone()],
        }
    });
    opened.collect()
}

//! Where YAML and JSON enter: bytes in, trees out, whose scalars keep their spelling and place.
//!
//! Knows nothing of tasks. What a scalar means is left to the reader, since only it knows whether
//! `007` is a number or a name.

mod builder;
mod error;
mod json;
mod node;
mod source;
#[cfg(test)]
mod tests;
mod typed;
mod yaml;

pub(crate) use error::Error;
pub(crate) use node::{Entry, Node};
pub(crate) use source::{Place, Source};

/// The documents in `bytes`, which messages call `name`. Empty documents are left out.
pub(crate) fn parse(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Vec<Node>, Error> {
    documents(&Source::decode(name, bytes.into())?)
}

/// The documents of a text. Empty documents are left out.
pub(crate) fn documents(source: &Source) -> Result<Vec<Node>, Error> {
    let text = source.text().trim_start();
    if text.starts_with("//") {
        return json::read(source);
    }
    if !text.starts_with(['{', '[']) {
        return yaml::read(source);
    }
    // YAML may open with a bracket too. If the text is neither, the reader that got further knows best.
    json::read(source).or_else(|as_json| {
        yaml::read(source).map_err(|as_yaml| if as_yaml.position() > as_json.position() { as_yaml } else { as_json })
    })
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

//! The tree of one document.

use std::{fmt, sync::Arc};

use super::{Error, Place};

/// A scalar, a list or a map, and where it was written. It is cheap to clone.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    place: Place,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    /// A scalar that stands in the source as it is, like nearly all in a large file.
    Verbatim {
        plain: bool,
    },
    /// A scalar that had escapes or folded lines.
    Decoded {
        plain: bool,
        text: Arc<str>,
    },
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

/// A key of a map, and its value.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    /// Always a scalar.
    pub(crate) key: Node,
    /// Anything.
    pub(crate) value: Node,
}

impl Entry {
    /// The key's text.
    pub(crate) fn name(&self) -> &str {
        self.key.as_text().unwrap_or_default()
    }
}

impl Node {
    /// A plain scalar is one without quotes, which may stand for a number, a boolean or null.
    pub(super) fn new_scalar(place: Place, text: &str, plain: bool) -> Self {
        let content = if place.text() == text {
            Content::Verbatim { plain }
        } else {
            Content::Decoded { plain, text: text.into() }
        };
        Self { place, content }
    }

    /// A list of these items.
    pub(crate) fn new_list(place: Place, items: Vec<Self>) -> Self {
        Self { place, content: Content::List(items.into()) }
    }

    /// A map of these entries, whose keys are distinct.
    pub(crate) fn new_map(place: Place, entries: Vec<Entry>) -> Self {
        Self { place, content: Content::Map(entries.into()) }
    }

    /// Where it was written; for an alias, where its anchor was.
    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    /// An error that shows this node. The message says what is wrong, and the cure.
    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        self.place.error(message)
    }

    /// A scalar's spelling, even if it could be read as a number, a boolean or null.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Verbatim { .. } => Some(self.place.text()),
            Content::Decoded { text, .. } => Some(text),
            Content::List(_) | Content::Map(_) => None,
        }
    }

    /// A list's items.
    pub(crate) fn as_list(&self) -> Option<&[Self]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    /// A map's entries, in the order in which they were written.
    pub(crate) fn as_map(&self) -> Option<&[Entry]> {
        if let Content::Map(entries) = &self.content { Some(entries) } else { None }
    }

    /// The spelling of a scalar that has no quotes.
    pub(super) fn as_plain(&self) -> Option<&str> {
        let plain = matches!(self.content, Content::Verbatim { plain: true } | Content::Decoded { plain: true, .. });
        self.as_text().filter(|_| plain)
    }

    /// Whether it is `null`, `~` or nothing at all.
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.as_plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// A map's entry with this key, even if its value is null.
    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.as_map()?.iter().find(|entry| entry.name() == key)
    }

    /// A map's value for this key, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// The value that these keys lead to, unless it is null.
    pub(crate) fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// About how many bytes it takes as JSON values, with each alias written out.
    pub(crate) fn weight(&self) -> usize {
        match &self.content {
            Content::List(items) => items.iter().map(Self::weight).sum::<usize>() + 64,
            // A map of even one entry takes a whole node of a B-tree.
            Content::Map(entries) => entries.iter().map(|it| it.key.weight() + it.value.weight()).sum::<usize>() + 640,
            _ => self.as_text().map_or(0, str::len) + 64,
        }
    }

    /// Refuses one task, pod or set of parameters that would take too much memory. Kubernetes stores 1.5 MiB at most.
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        const MOST: usize = 128 << 20;
        if self.weight() > MOST {
            return Err(
                self.error(format!("this would take more than {} MiB of memory: put its data in a file", MOST >> 20))
            );
        }
        Ok(())
    }

    /// A scalar's spelling, or an error.
    pub(crate) fn text(&self) -> Result<&str, Error> {
        let cure = "if it is text with `: ` in it or a bracket first, put it in quotes";
        self.as_text().ok_or_else(|| self.unexpected("a single value", cure))
    }

    /// A list's items, or an error.
    pub(crate) fn list(&self) -> Result<&[Self], Error> {
        self.as_list().ok_or_else(|| self.unexpected("a list", "begin each item with `- `, or write `[one, two]`"))
    }

    /// A map's entries, or an error.
    pub(crate) fn map(&self) -> Result<&[Entry], Error> {
        self.as_map().ok_or_else(|| self.unexpected("a map", "write `key: value`, with a space after the colon"))
    }

    fn unexpected(&self, wanted: &str, cure: &str) -> Error {
        let found = match &self.content {
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
            _ if self.is_null() => "nothing",
            _ => "a single value",
        };
        self.error(format!("{wanted} belongs here, but there is {found}: {cure}"))
    }
}

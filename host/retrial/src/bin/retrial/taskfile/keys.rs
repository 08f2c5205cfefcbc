//! Reads a map by a table of its keys. The table is the only list of them, and the schema is made from it.

use retrial_core::text;
use serde_json::Value;

use super::{Error, shapes};
use crate::document::{Entry, Node};

/// The keys of one kind of map, and where in a `T` each value goes.
pub(crate) struct Table<T: 'static> {
    /// What the map is, as in "not a key of a task".
    pub(crate) of: &'static str,
    pub(crate) keys: &'static [Key<T>],
    pub(crate) foreign: Foreign,
}

/// Words that other tools use, and what to do here.
pub(crate) type Foreign = &'static [(&'static [&'static str], &'static str)];

type Reader<T> = fn(&mut T, &Node) -> Result<(), Error>;

pub(crate) struct Key<T> {
    name: &'static str,
    /// What an editor shows.
    help: &'static str,
    /// The JSON Schema of its value.
    shape: fn() -> Value,
    read: Reader<T>,
}

/// A key of a file that has no schema.
pub(crate) const fn key<T>(name: &'static str, read: Reader<T>) -> Key<T> {
    described(name, "", read)
}

/// A key whose value is a scalar.
pub(crate) const fn described<T>(name: &'static str, help: &'static str, read: Reader<T>) -> Key<T> {
    shaped(name, help, shapes::text, read)
}

pub(crate) const fn shaped<T>(name: &'static str, help: &'static str, shape: fn() -> Value, read: Reader<T>) -> Key<T> {
    Key { name, help, shape, read }
}

/// For a key that is read outside the table, since its meaning depends on others.
pub(crate) fn read_apart<T>(_: &mut T, _: &Node) -> Result<(), Error> {
    Ok(())
}

impl<T> Table<T> {
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.keys.iter().map(|key| key.name)
    }

    pub(crate) fn read(&self, map: &Node, into: &mut T) -> Result<(), Error> {
        map.map()?.iter().try_for_each(|entry| self.read_entry(entry, into))
    }

    /// A null value leaves `into` as it is.
    pub(crate) fn read_entry(&self, entry: &Entry, into: &mut T) -> Result<(), Error> {
        match self.keys.iter().find(|key| key.name == entry.name()) {
            None => Err(unknown(entry, self.of, self.names(), self.foreign)),
            Some(_) if entry.value.is_null() => Ok(()),
            Some(key) => (key.read)(into, &entry.value),
        }
    }

    /// Each key with its JSON Schema.
    pub(crate) fn properties(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.keys.iter().map(|key| (key.name, shapes::with_help((key.shape)(), key.help)))
    }
}

/// The error for a key that is none of `names`.
pub(crate) fn unknown<'a>(
    entry: &Entry,
    of: &str,
    names: impl Iterator<Item = &'a str> + Clone,
    foreign: Foreign,
) -> Error {
    let word = entry.name();
    let folded = word.to_lowercase().replace(['_', '-'], "");
    let foreign = foreign.iter().find(|(words, _)| words.contains(&folded.as_str()));
    // Keys of about the word's length come first: `maxRetry` means `maxRetries`, though `maxRetryDelay` begins so.
    let alike = names.clone().filter(|name| name.len().abs_diff(folded.len()) <= 2);
    let cure = match (foreign, text::did_you_mean(word, alike).or_else(|| text::did_you_mean(word, names.clone()))) {
        (Some((_, cure)), _) => (*cure).to_owned(),
        _ if word.contains(':') => "put a space after the colon".to_owned(),
        (_, Some(hint)) => hint,
        _ => format!("its keys are {}", names.collect::<Vec<_>>().join(", ")),
    };
    entry.key.error(format!("`{word}` is not a key of {of}: {cure}"))
}

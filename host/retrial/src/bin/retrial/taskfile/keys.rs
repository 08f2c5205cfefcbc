//! Reads a map by a table of its keys. The table is the only list of them, and the schema is made from it.

use std::time::Duration;

use retrial_core::{answer::Action, text};
use serde_json::Value;

use super::{Error, schema, values};
use crate::document::{Entry, Node};

/// The keys of one kind of map, and where in a `T` each value goes.
pub(crate) struct Table<T: 'static> {
    /// What the map is, as in "not a key of a task".
    pub(crate) of: &'static str,
    pub(crate) keys: &'static [Key<T>],
    /// Words that other tools use, and what to do here.
    pub(crate) foreign: &'static [(&'static [&'static str], &'static str)],
}

pub(crate) struct Key<T> {
    pub(super) name: &'static str,
    pub(super) field: Field<T>,
    /// What an editor shows.
    pub(super) about: &'static str,
    /// The JSON Schema of a value that has a reader of its own.
    pub(super) shape: fn() -> Value,
}

/// A key of a file that has no schema.
pub(crate) const fn key<T>(name: &'static str, field: Field<T>) -> Key<T> {
    described(name, "", field)
}

/// A key whose value is a scalar.
pub(super) const fn described<T>(name: &'static str, about: &'static str, field: Field<T>) -> Key<T> {
    shaped(name, about, schema::text, field)
}

pub(super) const fn shaped<T>(
    name: &'static str,
    about: &'static str,
    shape: fn() -> Value,
    field: Field<T>,
) -> Key<T> {
    Key { name, field, about, shape }
}

/// The kind of a key's value, and what to do with it.
pub(crate) enum Field<T> {
    Flag(fn(&mut T, bool)),
    Whole(fn(&mut T, u32)),
    /// A duration that may be zero.
    Wait(fn(&mut T, Duration)),
    /// A duration above zero.
    Period(fn(&mut T, Duration)),
    Action(fn(&mut T, Action)),
    /// A value with a reader of its own.
    Other(fn(&mut T, &Node) -> Result<(), Error>),
}

impl<T> Table<T> {
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|key| key.name)
    }

    pub(crate) fn read(&self, map: &Node, into: &mut T) -> Result<(), Error> {
        map.map()?.iter().try_for_each(|entry| self.read_entry(entry, into))
    }

    /// A null value leaves `into` as it is.
    pub(crate) fn read_entry(&self, entry: &Entry, into: &mut T) -> Result<(), Error> {
        let key = self.keys.iter().find(|key| key.name == entry.name()).ok_or_else(|| self.unknown(entry))?;
        let value = &entry.value;
        match key.field {
            _ if value.is_null() => {}
            Field::Flag(set) => set(into, values::flag(value)?),
            Field::Whole(set) => set(into, values::whole(value)?),
            Field::Wait(set) => set(into, values::wait(value)?),
            Field::Period(set) => set(into, values::period(value)?),
            Field::Action(set) => set(into, values::parsed(value, str::parse)?),
            Field::Other(read) => read(into, value)?,
        }
        Ok(())
    }

    pub(crate) fn unknown(&self, entry: &Entry) -> Error {
        let word = entry.name();
        let folded = word.to_lowercase().replace(['_', '-'], "");
        let foreign = self.foreign.iter().find(|(words, _)| words.contains(&folded.as_str()));
        // Keys of about the word's length come first: `maxRetry` means `maxRetries`, though `maxRetryDelay` begins so.
        let alike = self.names().filter(|name| name.len().abs_diff(folded.len()) <= 2);
        let cure = match (foreign, text::nearest(word, alike).or_else(|| text::nearest(word, self.names()))) {
            (Some((_, cure)), _) => (*cure).to_owned(),
            _ if word.contains(':') => "put a space after the colon".to_owned(),
            (_, Some(nearest)) => format!("did you mean `{nearest}`?"),
            _ => format!("its keys are {}", self.names().collect::<Vec<_>>().join(", ")),
        };
        entry.key.error(format!("`{word}` is not a key of {}: {cure}", self.of))
    }
}

//! The JSON Schemas of single values, lists and maps, from which the task file's schema is built.

use serde_json::{Value, json};

pub(crate) fn object(properties: impl Iterator<Item = (&'static str, Value)>, required: &[&str]) -> Value {
    let properties: Value = properties.collect();
    json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false})
}

pub(super) fn with_help(mut schema: Value, help: &str) -> Value {
    schema["description"] = help.into();
    schema
}

/// A scalar keeps its spelling, so `007` and `no` are text too. A null unsets a default.
pub(crate) fn text() -> Value {
    json!({"type": ["string", "number", "boolean", "null"]})
}

pub(super) fn suggesting<'a>(examples: impl Iterator<Item = &'a str>) -> Value {
    let mut schema = text();
    schema["examples"] = examples.collect();
    schema
}

pub(super) fn flag() -> Value {
    json!({"enum": [true, false, "yes", "no", "on", "off", null]})
}

pub(crate) fn whole() -> Value {
    json!({"type": ["integer", "string", "null"], "minimum": 0, "pattern": r"^[0-9_]+(\.0)?$"})
}

pub(super) fn words() -> Value {
    json!({"type": ["array", "null"], "minItems": 1, "items": text()})
}

pub(crate) fn pairs() -> Value {
    json!({"type": ["object", "null"], "additionalProperties": text()})
}

pub(super) fn one_or_more(item: Value) -> Value {
    json!({"anyOf": [item, {"type": "array", "items": item}]})
}

//! The JSON Schema of a task file, made from the tables that read one.
//!
//! It describes the outline for an editor. Units, names and needs are checked only by the reader.

use retrial_core::{answer::Action, reason};
use retrial_sandbox::SHIPPED_NAMES;
use serde_json::{Value, json};

use super::{
    file::{BACKOFF, FILE},
    items::SHEET,
    keys::{Field, Key, Table},
    task::{LIMITS, NEED, TASK},
};

/// The whole schema, in draft 7, which all editors know.
pub(crate) fn document() -> Value {
    let mut schema = object(&FILE, &["tasks"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("retrial task file");
    schema["type"] = json!("object");
    schema["patternProperties"] = json!({r"^(x-|\.|\$schema$)": {}});
    schema["definitions"] = json!({"task": object(&TASK, &[])});
    schema
}

fn object<T>(table: &Table<T>, required: &[&str]) -> Value {
    let properties: Value = table.keys.iter().map(|key| (key.name, property(key))).collect();
    json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false})
}

fn property<T>(key: &Key<T>) -> Value {
    let mut schema = match key.field {
        Field::Flag(_) => json!({"enum": [true, false, "yes", "no", "on", "off", null]}),
        Field::Whole(_) => whole(),
        Field::Wait(_) | Field::Period(_) => {
            json!({"type": ["string", "integer", "null"], "examples": ["90s", "1h 30m"]})
        }
        Field::Action(_) => json!({"enum": Action::ALL.map(Some).into_iter().chain([None]).collect::<Vec<_>>()}),
        Field::Other(_) => (key.shape)(),
    };
    schema["description"] = key.about.into();
    schema
}

/// A scalar keeps its spelling, so `007` and `no` are text too. A null unsets a default.
pub(super) fn text() -> Value {
    json!({"type": ["string", "number", "boolean", "null"]})
}

pub(super) fn whole() -> Value {
    json!({"type": ["integer", "string", "null"], "minimum": 0, "pattern": r"^[0-9_]+(\.0)?$"})
}

pub(super) fn anything() -> Value {
    json!({})
}

pub(super) fn words() -> Value {
    json!({"type": ["array", "null"], "minItems": 1, "items": text()})
}

pub(super) fn pairs() -> Value {
    json!({"type": ["object", "null"], "additionalProperties": text()})
}

pub(super) fn tasks() -> Value {
    json!({"type": "array", "minItems": 1, "items": {"allOf": [{"$ref": "#/definitions/task"}], "required": ["name"]}})
}

pub(super) fn defaults() -> Value {
    json!({"allOf": [{"$ref": "#/definitions/task"}], "properties": {"name": false}})
}

pub(super) fn backend() -> Value {
    json!({"enum": ["local", "kubernetes", null]})
}

pub(super) fn backoff() -> Value {
    object(&BACKOFF, &[])
}

pub(super) fn pod() -> Value {
    let part = json!({"type": ["object", "null"]});
    let properties = json!({"metadata": part, "spec": part, "apiVersion": text(), "kind": text()});
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

pub(super) fn needs() -> Value {
    one_or_more(json!({"anyOf": [text(), object(&NEED, &["task"])]}))
}

pub(super) fn each() -> Value {
    json!({"anyOf": [words(), object(&SHEET, &[])]})
}

pub(super) fn limits() -> Value {
    let mut schema = object(&LIMITS, &[]);
    schema["patternProperties"] = json!({"/|^hugepages-": text()});
    schema
}

pub(super) fn strategy() -> Value {
    suggesting(SHIPPED_NAMES.iter().copied().chain(Action::ALL.map(Action::name)))
}

pub(super) fn reasons() -> Value {
    one_or_more(suggesting(reason::KNOWN.iter().copied()))
}

fn suggesting<'a>(examples: impl Iterator<Item = &'a str>) -> Value {
    let mut schema = text();
    schema["examples"] = examples.collect();
    schema
}

fn one_or_more(item: Value) -> Value {
    json!({"anyOf": [item, {"type": "array", "items": item}]})
}

//! Steps into a pod's JSON, which a user wrote and which may have any shape.

use serde_json::{Map, Value};

use super::Error;

pub(crate) type Object = Map<String, Value>;

/// The pod as a map.
pub fn root(pod: &mut Value) -> Result<&mut Object, Error> {
    as_map(pod, "pod")
}

/// The map at `field`, made if it is missing.
pub fn map<'a>(parent: &'a mut Object, field: &str) -> Result<&'a mut Object, Error> {
    as_map(parent.entry(field).or_insert(Value::Null), field)
}

/// The list at `field`, made if it is missing.
pub fn list<'a>(parent: &'a mut Object, field: &str) -> Result<&'a mut Vec<Value>, Error> {
    let value = parent.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut().ok_or_else(|| Error::Shape { field: field.into(), expected: "a list" })
}

pub(super) fn container<'a>(pod: &'a mut Object, name: &str) -> Result<&'a mut Object, Error> {
    let found = list(map(pod, "spec")?, "containers")?.iter_mut().find(|container| container["name"] == name);
    found.and_then(Value::as_object_mut).ok_or_else(|| Error::NoContainer(name.into()))
}

/// A string, number or truth value as text.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn as_map<'a>(value: &'a mut Value, field: &str) -> Result<&'a mut Object, Error> {
    if value.is_null() {
        *value = Value::Object(Map::new());
    }
    value.as_object_mut().ok_or_else(|| Error::Shape { field: field.into(), expected: "a map" })
}

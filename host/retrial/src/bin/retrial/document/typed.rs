//! Turns a tree into JSON values, which means choosing a type for each scalar.

use serde_json::{Number, Value};

use super::Node;

/// Fields of Kubernetes objects that hold text, or a list of it.
#[rustfmt::skip]
const TEXT_FIELDS: &[&str] = &[
    "args", "audience", "command", "containerID", "directory", "divisor", "driver", "effect", "fsType", "group", "host",
    "hostname", "hostnames", "image", "imageID", "key", "kind", "level", "message", "name", "namespace", "namespaces",
    "operator", "path", "prefix", "reason", "reference", "request", "revision", "role", "searches", "server",
    "sizeLimit", "status", "subdomain", "subPathExpr", "type", "uid", "user", "value", "values", "volumeID",
];

/// Endings of the names of further such fields.
const TEXT_ENDINGS: &[&str] = &["At", "Dir", "Key", "Keys", "Name", "Path", "Policy", "Time", "Timestamp", "Version"];

/// Fields that map any key to text. Quantities are text too.
#[rustfmt::skip]
const TEXT_MAPS: &[&str] = &[
    "allocatedResources", "annotations", "labels", "limits", "matchLabels", "nodeSelector", "options", "overhead",
    "requests", "volumeAttributes",
];

impl Node {
    /// As plain data. `true`, `false`, `null` and numbers have their type; `no` and `007` stay text.
    pub(crate) fn to_json(&self) -> Value {
        if let Some(entries) = self.as_map() {
            entries.iter().map(|entry| (entry.name(), entry.value.to_json())).collect()
        } else if let Some(items) = self.as_list() {
            items.iter().map(Self::to_json).collect()
        } else {
            self.typed(plain_data)
        }
    }

    /// As a Kubernetes object. A scalar keeps its spelling where the object means text (labels,
    /// variables, commands, names, quantities); elsewhere `0755` and `yes` are what kubectl makes of them.
    pub(crate) fn to_kubernetes_json(&self) -> Value {
        self.as_field("", "")
    }

    fn as_field(&self, parent: &str, field: &str) -> Value {
        if let Some(entries) = self.as_map() {
            let is_text = TEXT_MAPS.contains(&field);
            let value = |name, node: &Self| match node.as_text() {
                Some(text) if is_text => if node.is_null() { "" } else { text }.into(),
                _ => node.as_field(field, name),
            };
            entries.iter().map(|entry| (entry.name(), value(entry.name(), &entry.value))).collect()
        } else if let Some(items) = self.as_list() {
            let item = |node: &Self| match node.as_text() {
                Some(text) if means_text(parent, field) => text.into(),
                _ => node.as_field(parent, field),
            };
            items.iter().map(item).collect()
        } else {
            self.typed(|word| if means_text(parent, field) { None } else { as_kubectl(word) })
        }
    }

    fn typed(&self, read: impl Fn(&str) -> Option<Value>) -> Value {
        if self.is_null() {
            Value::Null
        } else {
            self.as_plain().and_then(read).unwrap_or_else(|| self.as_text().into())
        }
    }
}

fn means_text(parent: &str, field: &str) -> bool {
    // The `uid` of a container's user is a number, and so are the `values` of exit codes.
    !["linux", "exitCodes", "onExitCodes"].contains(&parent)
        && (TEXT_FIELDS.contains(&field) || TEXT_ENDINGS.iter().any(|ending| field.ends_with(ending)))
}

/// YAML 1.2, except that a number with a leading zero is taken for a code.
fn plain_data(word: &str) -> Option<Value> {
    match word {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if has_leading_zero(word) => None,
        _ => number(word),
    }
}

/// YAML 1.1, as kubectl's parser has it.
fn as_kubectl(word: &str) -> Option<Value> {
    match word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if word.starts_with('_') => None,
        _ => {
            let digits = word.replace('_', "");
            let octal = i64::from_str_radix(&digits, 8).ok().filter(|_| has_leading_zero(&digits));
            let value = octal.map(Value::from).or_else(|| number(&digits))?;
            // Go writes `30.0` as `30`, which a field of whole numbers then accepts.
            let whole = value.as_f64().filter(|real| value.is_f64() && real.fract() == 0.0 && real.abs() < 1e15);
            Some(whole.map_or(value, |whole| (whole as i64).into()))
        }
    }
}

fn has_leading_zero(word: &str) -> bool {
    matches!(word.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// None for a whole number beyond 64 bits too, since a float would lose its last digits.
fn number(word: &str) -> Option<Value> {
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = word.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix).ok().map(Value::from);
        }
    }
    if word.contains(['.', 'e', 'E']) {
        Number::from_f64(word.parse().ok()?).map(Value::Number)
    } else {
        word.parse::<i64>().map(Value::from).or_else(|_| word.parse::<u64>().map(Value::from)).ok()
    }
}

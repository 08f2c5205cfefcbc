//! Reads the `spec` of an ErrorStrategy. Pure.

use retrial_core::{
    answer::Action,
    names,
    settings::{Field, HANDLING, Handling, parse},
    setup::ChangeKind,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// What a spec says. Where it is silent, the operator's default holds.
#[derive(Debug, Clone, Default)]
pub(super) struct Spec {
    pub(super) source: Origin,
    pub(super) grow_by_attempt: Vec<ChangeKind>,
    pub(super) handling: Handling,
}

/// Where the strategy is. No variant names a namespace, so a tenant reaches only its own.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub(super) enum Origin {
    /// None is given, so it is the operator's default.
    #[default]
    #[serde(skip)]
    Operator,
    Shipped(String),
    Action(Action),
    ConfigMap {
        name: String,
        key: String,
    },
    Oci {
        reference: String,
        pull_secret: Option<String>,
    },
}

/// The error names the field.
pub(super) fn read(written: &Value) -> Result<Spec, String> {
    let mut spec = Spec::default();
    for (name, value) in written.as_object().ok_or("spec: it must be a map")? {
        let path = format!("spec.{name}");
        match (name.as_str(), HANDLING.iter().find(|setting| setting.name == name)) {
            ("source", _) => spec.source = typed(&path, value)?,
            ("growByAttempt", _) => spec.grow_by_attempt = typed(&path, value)?,
            (_, Some(setting)) => read_setting(&setting.field, &path, value, &mut spec.handling)?,
            // To ignore a field of a later release would change what the tenant meant.
            (_, None) => return Err(format!("{path}: unknown field: take it out, or upgrade the controller")),
        }
    }
    spec.source.check()?;
    Ok(spec)
}

fn read_setting(field: &Field<Handling>, path: &str, value: &Value, into: &mut Handling) -> Result<(), String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match field {
        _ if value.is_null() => {}
        Field::One(scalar) => scalar.read(&text(value), into).map_err(|problem| format!("{path}: {problem}"))?,
        Field::Reasons(add) => typed::<Vec<String>>(path, value)?.iter().for_each(|item| add(into, item)),
        Field::Limits(limits) => {
            for (name, amount) in typed::<serde_json::Map<String, Value>>(path, value)? {
                parse::amount(&name, &text(&amount), limits(into))
                    .map_err(|problem| format!("{path}.{name}: {problem}"))?;
            }
        }
        Field::Data(set) => set(into, value.clone()),
    }
    Ok(())
}

fn typed<T: DeserializeOwned>(path: &str, value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| format!("{path}: {error}"))
}

impl Origin {
    /// The names go into the paths of requests, so one with `/` or `..` could reach another namespace.
    fn check(&self) -> Result<(), String> {
        let (field, name) = match self {
            Self::ConfigMap { name, .. } => ("configMap.name", name),
            Self::Oci { pull_secret: Some(name), .. } => ("oci.pullSecret", name),
            _ => return Ok(()),
        };
        let cure = "give the name of one in this namespace";
        names::is_subdomain(name).then_some(()).ok_or(format!("spec.source.{field}: `{name}` names no object: {cure}"))
    }
}

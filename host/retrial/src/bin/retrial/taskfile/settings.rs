//! Reads the core's settings from a document, and gives their JSON Schemas.

use retrial_core::{
    answer::Action,
    backoff, reason,
    settings::{BACKOFF, Field, Scalar, Setting, parse},
    setup::Resources,
};
use serde_json::{Value, json};

use super::{
    Error,
    keys::{self, Foreign},
    shapes, values,
};
use crate::document::{Entry, Node};

const LIMITS: [(&str, &str); 4] = [
    ("memory", "The most memory"),
    ("cpus", "The most cpus"),
    ("disk", "The most local disk"),
    ("time", "The longest time limit"),
];

const FOREIGN_RESOURCES: Foreign = &[
    (&["ephemeralstorage", "storage"], "write `disk`"),
    (&["gpu", "gpus", "accelerator"], "use its name in Kubernetes, like `nvidia.com/gpu`"),
];

/// A null value leaves `into` as it is.
pub(crate) fn read<T>(setting: &Setting<T>, node: &Node, into: &mut T) -> Result<(), Error> {
    match &setting.field {
        _ if node.is_null() => {}
        Field::One(scalar) => values::parsed(node, |text| scalar.read(text, into))?,
        Field::Reasons(add) => values::each(node, values::text)?.into_iter().for_each(|item| add(into, item)),
        Field::Limits(limits) => {
            node.map()?.iter().try_for_each(|entry| read_amount(entry, "`resourceLimits`", limits(into)))?;
        }
        Field::Data(set) => set(into, node.to_json()),
    }
    Ok(())
}

/// Reads one entry of a map of resources, which messages call `of`.
pub(crate) fn read_amount(entry: &Entry, of: &str, amounts: &mut Resources) -> Result<(), Error> {
    match entry.name() {
        name if !parse::is_resource(name) => {
            Err(keys::unknown(entry, of, LIMITS.iter().map(|(name, _)| *name), FOREIGN_RESOURCES))
        }
        _ if entry.value.is_null() => Ok(()),
        name => values::parsed(&entry.value, |text| parse::amount(name, text, amounts)),
    }
}

pub(crate) fn backoff(node: &Node) -> Result<backoff::Config, Error> {
    if node.as_text().is_some() {
        return Err(node.error("`backoff` is a map: write `{enabled: false}`, or `{threshold: 5, window: 1m}`"));
    }
    let mut config = backoff::Config::default();
    for entry in node.map()? {
        let unknown = || keys::unknown(entry, "`backoff`", BACKOFF.iter().map(|setting| setting.name), &[]);
        let setting = BACKOFF.iter().find(|setting| setting.name == entry.name()).ok_or_else(unknown)?;
        read(setting, &entry.value, &mut config)?;
    }
    // If only one of the two delays is written, the other's default is moved to fit it.
    match (node.get("initialDelay"), node.get("maxDelay")) {
        _ if config.initial_delay <= config.max_delay => {}
        (Some(_), Some(most)) => return Err(most.error("`maxDelay` is less than `initialDelay`: raise it")),
        (Some(_), None) => config.max_delay = config.initial_delay,
        (None, _) => config.initial_delay = config.max_delay,
    }
    Ok(config)
}

/// The setting's key and its JSON Schema.
pub(crate) fn property<T>(setting: &Setting<T>) -> (&'static str, Value) {
    let schema = match setting.field {
        Field::One(Scalar::Flag(_)) => shapes::flag(),
        Field::One(Scalar::Whole(_)) => shapes::whole(),
        Field::One(Scalar::Share(_)) => shapes::text(),
        Field::One(Scalar::Wait(_) | Scalar::Period(_)) => {
            json!({"type": ["string", "integer", "null"], "examples": ["90s", "1h 30m"]})
        }
        Field::One(Scalar::AnyAction(_) | Scalar::FinalAction(_)) => {
            json!({"enum": Action::ALL.map(Some).into_iter().chain([None]).collect::<Vec<_>>()})
        }
        Field::Reasons(_) => shapes::one_or_more(shapes::suggesting(reason::all())),
        Field::Limits(_) => {
            let limits = LIMITS.map(|(name, help)| (name, shapes::with_help(shapes::text(), help)));
            let mut schema = shapes::object(limits.into_iter(), &[]);
            schema["patternProperties"] = json!({"/|^hugepages-|^(cpu|ephemeral-storage)$": shapes::text()});
            schema
        }
        Field::Data(_) => json!({}),
    };
    (setting.name, shapes::with_help(schema, setting.help))
}

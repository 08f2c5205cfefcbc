//! Reads values from their text. Each error says what is wrong, and the cure.

use std::{fmt::Display, str::FromStr, time::Duration};

use crate::{
    answer::Action,
    names,
    setup::Resources,
    units::{duration, quantity},
};

/// The error for a zero where that would mean nothing.
pub const ZERO: &str = "it cannot be zero: give more, or leave it out";

/// A value of a type that reads itself, such as a size or an action.
pub fn value<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

/// A boolean of YAML 1.1 or 1.2.
pub fn flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{text}` is neither `true` nor `false`: write one of them")),
    }
}

/// A count. `3.0` is accepted, since programs that know only floats write it.
pub fn whole(text: &str) -> Result<u32, String> {
    let number = text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse();
    number.map_err(|_| format!("`{text}` will not do here: write a whole number from 0 to {}", u32::MAX))
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| format!("`{text}` is no share of a delay: write a number from 0 to 1, like `0.2`"))
}

/// A duration that may be zero.
pub fn wait(text: &str) -> Result<Duration, String> {
    duration::parse(text).map_err(|error| error.to_string())
}

/// A duration above zero.
pub fn period(text: &str) -> Result<Duration, String> {
    Some(wait(text)?).filter(|period| !period.is_zero()).ok_or_else(|| ZERO.into())
}

pub(super) fn final_action(text: &str) -> Result<Action, String> {
    match value(text)? {
        Action::Retry => Err("no retry is left by then: write `ignore`, `finish` or `terminate`".into()),
        action => Ok(action),
    }
}

/// The names in `Evicted, OOMKilled`.
pub fn reasons(text: &str) -> impl Iterator<Item = String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned)
}

/// The amount of a resource such as `nvidia.com/gpu`, which may be zero.
pub fn quantity(text: &str) -> Result<u64, String> {
    quantity::whole(text).ok_or_else(|| format!("`{text}` is no amount: write it like `2` or `1Gi`"))
}

/// Whether [`amount`] knows the resource.
pub fn is_resource(name: &str) -> bool {
    matches!(name, "memory" | "cpus" | "cpu" | "disk" | "ephemeral-storage" | "time") || names::is_named_resource(name)
}

/// Reads an amount above zero into `amounts`. The resource has retrial's name, or the one in Kubernetes.
pub fn amount(name: &str, text: &str, amounts: &mut Resources) -> Result<(), String> {
    let amount = match name {
        "memory" => amounts.memory.insert(value(text)?).0,
        "cpus" | "cpu" => amounts.cpus.insert(value(text)?).0,
        "disk" | "ephemeral-storage" => amounts.disk.insert(value(text)?).0,
        "time" => duration::millis(*amounts.time.insert(wait(text)?)),
        _ if names::is_named_resource(name) => {
            *amounts.other.entry(name.to_owned()).insert_entry(quantity(text)?).get()
        }
        _ => return Err("there is no such resource: name memory, cpus, disk, time, or one like nvidia.com/gpu".into()),
    };
    if amount == 0 { Err(ZERO.into()) } else { Ok(()) }
}

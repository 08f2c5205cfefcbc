//! Reads and writes the amounts in a pod.

use std::time::Duration;

use retrial_core::{
    names::is_named_resource,
    setup::Resources,
    units::{Bytes, Cpus, quantity},
};
use serde_json::Value;

use super::{
    Error,
    json::{self, Object, map},
};

const MEMORY: &str = "memory";
const CPU: &str = "cpu";
const DISK: &str = "ephemeral-storage";
const REQUESTS: &str = "requests";
const LIMITS: &str = "limits";
pub(super) const DEADLINE: &str = "activeDeadlineSeconds";

/// What the container of this name is given. What cannot be read counts as missing.
pub(super) fn read(pod: &Value, container: &str) -> Resources {
    let (own, shared) = blocks(pod, container);
    let given = |resource| amount(own, resource).or_else(|| amount(shared, resource));
    let named = entries(own).map(|(name, _)| name).filter(|name| is_named_resource(name));
    Resources {
        memory: given(MEMORY).map(Bytes),
        cpus: given(CPU).map(Cpus),
        disk: given(DISK).map(Bytes),
        time: pod["spec"][DEADLINE].as_u64().map(Duration::from_secs),
        other: named.filter_map(|name| Some((name.clone(), amount(own, name).filter(|count| *count > 0)?))).collect(),
    }
}

/// Names the first amount that `read` would pass over.
pub(super) fn check(pod: &Value, container: &str) -> Result<(), Error> {
    let (own, shared) = blocks(pod, container);
    let unreadable = |(name, value): &(&String, &Value)| !value.is_null() && parse(name, value).is_none();
    if let Some((name, value)) = entries(own).chain(entries(shared)).find(unreadable) {
        return Err(Error::Quantity { resource: name.clone(), amount: json::text(value) });
    }
    match &pod["spec"][DEADLINE] {
        deadline if deadline.is_null() || deadline.is_u64() => Ok(()),
        _ => Err(Error::Shape { field: DEADLINE.into(), expected: "a whole number of seconds" }),
    }
}

/// Writes the amounts that differ from the pod's, so that a request below its limit stays so until
/// the amount changes.
pub(super) fn write(pod: &mut Value, container: &str, wanted: &Resources) -> Result<(), Error> {
    let present = read(pod, container);
    let changed = wanted.changed_from(&present);
    let standard = [
        (MEMORY, changed.memory.map(|memory| memory.0)),
        (CPU, changed.cpus.map(|cpus| cpus.0)),
        (DISK, changed.disk.map(|disk| disk.0)),
    ];
    let standard = standard.into_iter().filter_map(|(resource, amount)| Some((resource, amount?)));
    for (resource, amount) in standard.chain(changed.other.iter().map(|(name, amount)| (name.as_str(), *amount))) {
        change(pod, container, resource, amount)?;
    }
    let pod = json::root(pod)?;
    for dropped in present.other.keys().filter(|name| !wanted.other.contains_key(*name)) {
        let block = map(json::container(pod, container)?, "resources")?;
        map(block, REQUESTS)?.remove(dropped);
        map(block, LIMITS)?.remove(dropped);
    }
    if let Some(time) = changed.time {
        let seconds = time.as_secs() + u64::from(time.subsec_nanos() > 0);
        map(pod, "spec")?.insert(DEADLINE.into(), seconds.max(1).into());
    }
    Ok(())
}

fn change(pod: &mut Value, container: &str, resource: &str, to: u64) -> Result<(), Error> {
    let (own, shared) = blocks(pod, container);
    let (own, shared) = (amount(own, resource), amount(shared, resource));
    let pod = json::root(pod)?;
    if let Some(shared) = shared {
        // The whole pod's amount bounds the container's, so it moves by as much.
        let moved = own.map_or(to, |own| shared.saturating_sub(own).saturating_add(to));
        set(map(map(pod, "spec")?, "resources")?, resource, moved)?;
    }
    if own.is_some() || shared.is_none() {
        set(map(json::container(pod, container)?, "resources")?, resource, to)?;
    }
    Ok(())
}

fn set(block: &mut Object, resource: &str, amount: u64) -> Result<(), Error> {
    let text = match resource {
        CPU => Cpus(amount).to_string(),
        _ if resource.contains('/') => amount.to_string(),
        _ => Bytes(amount).to_string(),
    };
    // A cpu limit throttles, so none is made; but one below the request would be refused.
    let limit = block.get(LIMITS).and_then(|limits| parse(resource, &limits[resource]));
    if resource != CPU || limit.is_some_and(|limit| limit < amount) {
        map(block, LIMITS)?.insert(resource.into(), text.as_str().into());
    }
    map(block, REQUESTS)?.insert(resource.into(), text.into());
    Ok(())
}

/// The `resources` of the container and of the whole pod.
fn blocks<'a>(pod: &'a Value, container: &str) -> (&'a Value, &'a Value) {
    let mut containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let own = containers.find(|candidate| candidate["name"] == container).unwrap_or(&Value::Null);
    (&own["resources"], &pod["spec"]["resources"])
}

fn entries(block: &Value) -> impl Iterator<Item = (&String, &Value)> {
    [LIMITS, REQUESTS].into_iter().filter_map(|side| block[side].as_object()).flatten()
}

fn amount(block: &Value, resource: &str) -> Option<u64> {
    let sides = if resource == CPU { [REQUESTS, LIMITS] } else { [LIMITS, REQUESTS] };
    sides.into_iter().find_map(|side| parse(resource, &block[side][resource]))
}

fn parse(resource: &str, value: &Value) -> Option<u64> {
    let text = json::text(value);
    if resource == CPU { quantity::millis(&text) } else { quantity::whole(&text) }
}

//! Reads and writes the amounts in a pod.

use std::{collections::BTreeMap, time::Duration};

use retrial_core::{
    names::is_named_resource,
    setup::{Bounds, Resources, Setup},
    units::{Bytes, Cpus, quantity},
};
use serde_json::Value;

use super::{
    Error,
    amounts::Amounts,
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
    read_with(pod, container, &BTreeMap::new())
}

/// The same for a template to which the cluster will add these defaults.
pub(super) fn read_with(pod: &Value, container: &str, defaults: &BTreeMap<String, Bounds>) -> Resources {
    let given =
        |resource: &str| amount(resource, amounts(pod, container, resource).with_default(defaults.get(resource)));
    let named = entries(blocks(pod, container).0).map(|(name, _)| name).filter(|name| is_named_resource(name));
    Resources {
        memory: given(MEMORY).map(Bytes),
        cpus: given(CPU).map(Cpus),
        disk: given(DISK).map(Bytes),
        time: pod["spec"][DEADLINE].as_u64().map(Duration::from_secs),
        other: named.filter_map(|name| Some((name.clone(), given(name).filter(|count| *count > 0)?))).collect(),
    }
}

/// What the cluster has added to the template in `admitted`, for the resources that `had` leaves as they are written.
pub(super) fn defaults(template: &Value, admitted: &Value, container: &str, had: &Resources) -> Vec<(String, Bounds)> {
    let added = standard(had).into_iter().filter_map(|(resource, had)| {
        let (written, given) = (amounts(template, container, resource), amounts(admitted, container, resource).own);
        let is_default = written.own.limit.is_none() && given != written.own && had == amount(resource, written);
        is_default.then(|| (resource.to_owned(), given))
    });
    added.collect()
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

/// Writes the amounts that a task file gives, where they differ from the pod's. Memory and disk are both request and limit.
pub(super) fn declare(pod: &mut Value, container: &str, declared: &Resources) -> Result<(), Error> {
    for (resource, to) in standard(&declared.changed_from(&read(pod, container))) {
        if let Some(to) = to {
            let present = amounts(pod, container, resource);
            set(pod, container, resource, if resource == CPU { present.requesting(to) } else { present.fixed_at(to) })?;
        }
    }
    Ok(())
}

/// Writes the amounts of `setup` that differ from those that the pod would get as it is.
pub(super) fn write(pod: &mut Value, container: &str, setup: &Setup) -> Result<(), Error> {
    let (wanted, before) = (&setup.resources, read(pod, container));
    for (resource, to) in standard(wanted) {
        let present = amounts(pod, container, resource).with_default(setup.defaults.get(resource));
        if let Some(to) = to.filter(|to| Some(*to) != amount(resource, present)) {
            set(
                pod,
                container,
                resource,
                if resource == CPU { present.requesting(to) } else { present.scaled_to(to) },
            )?;
        }
    }
    let changed = wanted.changed_from(&before);
    for (resource, to) in &changed.other {
        set(pod, container, resource, amounts(pod, container, resource).fixed_at(*to))?;
    }
    write_volumes(pod, setup);
    let pod = json::root(pod)?;
    for dropped in before.other.keys().filter(|name| !wanted.other.contains_key(*name)) {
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

/// A template that has been raised since the volume grew wins.
fn write_volumes(pod: &mut Value, setup: &Setup) {
    for volume in pod.pointer_mut("/spec/volumes").and_then(Value::as_array_mut).into_iter().flatten() {
        let size = volume["name"].as_str().and_then(|name| setup.volumes.get(name));
        if let Some((size, limit)) = size.zip(volume.pointer_mut("/emptyDir/sizeLimit"))
            && parse(DISK, limit).is_some_and(|limit| limit < size.0)
        {
            *limit = size.to_string().into();
        }
    }
}

/// Leaves the text of each amount that stays as it is.
fn set(pod: &mut Value, container: &str, resource: &str, after: Amounts) -> Result<(), Error> {
    let before = amounts(pod, container, resource);
    let write_to = |parent: &mut Object, before: Bounds, after: Bounds| {
        for (side, before, after) in [(REQUESTS, before.request, after.request), (LIMITS, before.limit, after.limit)] {
            if let Some(amount) = after.filter(|_| after != before) {
                map(map(parent, "resources")?, side)?.insert(resource.into(), show(resource, amount).into());
            }
        }
        Ok(())
    };
    let pod = json::root(pod)?;
    write_to(map(pod, "spec")?, before.shared, after.shared)?;
    write_to(json::container(pod, container)?, before.own, after.own)
}

fn standard(of: &Resources) -> [(&'static str, Option<u64>); 3] {
    [(MEMORY, of.memory.map(|it| it.0)), (CPU, of.cpus.map(|it| it.0)), (DISK, of.disk.map(|it| it.0))]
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

fn amounts(pod: &Value, container: &str, resource: &str) -> Amounts {
    let bounds = |block: &Value| Bounds {
        request: parse(resource, &block[REQUESTS][resource]),
        // To Kubernetes a limit of 0 is no limit.
        limit: parse(resource, &block[LIMITS][resource]).filter(|limit| *limit > 0),
    };
    let (own, shared) = blocks(pod, container);
    Amounts { own: bounds(own), shared: bounds(shared) }
}

/// The one figure that a strategy sees.
fn amount(resource: &str, amounts: Amounts) -> Option<u64> {
    if resource == CPU { amounts.request_or_limit() } else { amounts.limit_or_request() }
}

/// Whether a limit bounds the memory of the task, whose container may be named.
pub fn has_memory_limit(pod: &Value, container: Option<&str>) -> bool {
    let Amounts { own, shared } = amounts(pod, &super::container_name(pod, container), MEMORY);
    own.limit.or(shared.limit).is_some()
}

fn show(resource: &str, amount: u64) -> String {
    match resource {
        CPU => Cpus(amount).to_string(),
        _ if resource.contains('/') => amount.to_string(),
        _ => Bytes(amount).to_string(),
    }
}

fn parse(resource: &str, value: &Value) -> Option<u64> {
    let text = json::text(value);
    if resource == CPU { quantity::millis(&text) } else { quantity::whole(&text) }
}

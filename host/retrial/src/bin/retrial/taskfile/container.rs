//! What a pod says of the task's own container.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use retrial_core::text;
use retrial_engine::plan::{Command, Group};
use serde_json::{Value, json};

use super::{Error, values};
use crate::document::Node;

/// The task's container in a task file.
pub(super) const MAIN: &str = "main";

/// Bounds expansion, since a chain of variables that each use the last twice grows exponentially.
const MOST_EXPANDED_BYTES: usize = 16 << 20;

pub(super) fn all(pod: &Node) -> &[Node] {
    pod.at(&["spec", "containers"]).and_then(Node::as_list).unwrap_or_default()
}

pub(super) fn name(container: &Node) -> Option<&str> {
    container.get("name")?.as_text()
}

pub(super) fn named<'a>(pod: &'a Node, wanted: &str) -> Option<&'a Node> {
    all(pod).iter().find(|container| name(container) == Some(wanted))
}

/// Checks the outline of a task's `pod`. Kubernetes checks the rest, since it may know newer fields.
pub(super) fn check_patch(pod: &Node) -> Result<(), Error> {
    for entry in pod.map()? {
        let (key, parts) = (entry.name(), ["metadata", "spec"]);
        if parts.contains(&key) && !entry.value.is_null() {
            entry.value.map()?;
        } else if !parts.contains(&key) && !["apiVersion", "kind"].contains(&key) {
            let cure = text::did_you_mean(key, parts).unwrap_or("put it under `spec` or `metadata`".to_owned());
            return Err(entry.key.error(format!("`{key}` is not a key of `pod`: {cure}")));
        }
    }
    for (key, cure) in [("name", "take it out"), ("namespace", "write `namespace` at the top level of the file")] {
        if let Some(node) = pod.at(&["metadata", key]) {
            return Err(node.error(format!("retrial sets the {key} of each pod: {cure}")));
        }
    }
    let containers = pod.at(&["spec", "containers"]).map_or(Ok(&[][..]), Node::list)?;
    match containers.iter().find(|container| name(container).is_none()) {
        Some(container) => Err(container.error("this container has no `name`: the task's own is `main`")),
        None => Ok(()),
    }
}

/// Gives a task its `pod`, and says whether that has the container `main`.
pub(super) fn adopt_patch(pod: &Node, group: &mut Group) -> Result<bool, Error> {
    if let Some(other) = all(pod).iter().find(|other| name(other) != Some(MAIN) && other.get("image").is_none()) {
        return Err(other.error("this container has no `image`: give it one, or name it `main` if it is the task's"));
    }
    let main = named(pod, MAIN);
    let mut json = to_json(pod);
    if !matches!(group.command, Command::Pod(_)) {
        // The task's command replaces the container's, whose arguments would otherwise follow it.
        let containers = json["spec"].get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
        for fields in containers.filter(|container| container["name"] == MAIN).filter_map(Value::as_object_mut) {
            fields.remove("args");
        }
    }
    adopt(pod, main, json, group)?;
    Ok(main.is_some())
}

/// The pod's `metadata` and `spec`. To Kubernetes, a null field is a missing one.
pub(super) fn to_json(pod: &Node) -> Value {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(drop_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let part = |key| pod.get(key).map_or_else(|| json!({}), Node::to_kubernetes_json);
    let mut pod = json!({"metadata": part("metadata"), "spec": part("spec")});
    drop_nulls(&mut pod);
    pod
}

/// Sets the group's pod to `json`, and fills in from the pod what the group lacks: labels, image, variables, command.
pub(super) fn adopt(pod: &Node, container: Option<&Node>, json: Value, group: &mut Group) -> Result<(), Error> {
    pod.at(&["metadata", "labels"]).map(values::labels).transpose()?;
    for (key, value) in json["metadata"]["labels"].as_object().into_iter().flatten() {
        Arc::make_mut(&mut group.labels)
            .entry(key.clone())
            .or_insert_with(|| value.as_str().unwrap_or_default().to_owned());
    }
    group.pod = Some(json);
    let Some(container) = container else { return Ok(()) };
    if group.image.is_none() {
        group.image = container.get("image").map(values::word).transpose()?;
    }
    let mut variables = Variables::of(container, &group.env)?;
    if let Command::Pod(words) = &mut group.command {
        let (command, args) = (variables.words(container, "command")?, variables.words(container, "args")?);
        // Arguments alone follow the image's entry point, which is not known here.
        *words = if command.is_empty() { command } else { [command, args].concat() };
    }
    group.env = variables.known.into();
    Ok(())
}

/// A container's variables, as far as they can be known without a cluster.
struct Variables {
    known: BTreeMap<String, String>,
    /// Those from a Secret, a ConfigMap or a field, and those that refer to them.
    unknown: HashSet<String>,
    /// Whether `envFrom` may bring in any name at all.
    is_open: bool,
    room: usize,
}

impl Variables {
    /// The task's `own` variables outrank the container's.
    fn of(container: &Node, own: &BTreeMap<String, String>) -> Result<Self, Error> {
        let is_open = container.get("envFrom").is_some();
        let mut variables = Self { known: own.clone(), unknown: HashSet::new(), is_open, room: MOST_EXPANDED_BYTES };
        for entry in container.get("env").map_or(Ok(&[][..]), Node::list)? {
            let name =
                entry.get("name").ok_or_else(|| entry.error("write a variable as `{name: MODE, value: fast}`"))?;
            let name = values::word(name)?;
            if own.contains_key(&name) {
                continue;
            }
            let (value, is_whole) =
                entry.get("value").map_or(Ok((String::new(), true)), |value| variables.expand(value))?;
            if is_whole && entry.get("valueFrom").is_none() {
                variables.known.insert(name, value);
            } else {
                variables.known.remove(&name);
                variables.unknown.insert(name);
            }
        }
        Ok(variables)
    }

    fn words(&mut self, container: &Node, key: &str) -> Result<Vec<String>, Error> {
        let words = container.get(key).map_or(Ok(&[][..]), Node::list)?;
        words.iter().map(|word| Ok(self.expand(word)?.0)).collect()
    }

    /// Expands `$(NAME)` and `$$` as the kubelet does, and says whether the kubelet would get the same.
    fn expand(&mut self, node: &Node) -> Result<(String, bool), Error> {
        let (mut rest, mut expanded, mut is_whole) = (values::text(node)?, String::new(), true);
        let mut may_close = true;
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let opened = after.strip_prefix('(').filter(|_| may_close);
            let Some((name, beyond)) = opened.and_then(|opened| opened.split_once(')')) else {
                may_close &= opened.is_none();
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            if let Some(value) = self.known.get(name) {
                self.room = self.room.checked_sub(value.len()).ok_or_else(|| {
                    node.error(format!(
                        "the variables expand to more than {} MiB: shorten them",
                        MOST_EXPANDED_BYTES >> 20
                    ))
                })?;
                expanded += value;
            } else {
                is_whole &= !self.may_be_set(name);
                expanded += &format!("$({name})");
            }
            rest = beyond;
        }
        Ok((expanded + rest, is_whole))
    }

    /// Whether the pod may have a variable that is not known here, such as a Service's or one of retrial's.
    fn may_be_set(&self, name: &str) -> bool {
        let is_injected = name.starts_with("RETRIAL_") || name.contains("_SERVICE_") || name.contains("_PORT");
        self.is_open || is_injected || self.unknown.contains(name)
    }
}

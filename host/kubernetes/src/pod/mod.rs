//! Builds a launch's pod, and reads what a pod is given. Pure.
//!
//! Pods are JSON here, so that the fields of a newer Kubernetes survive.

mod amounts;
pub mod index;
pub mod json;
mod resources;
mod setup;
pub mod status;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use retrial_engine::{
    backend::Launch,
    plan::{Command, Group, script_command},
};
use serde_json::{Value, json};

use self::json::{Object, list, map};
pub use self::{
    index::{INDEX_VARIABLE, write_index},
    resources::has_memory_limit,
    setup::{apply, as_admitted, setup_of, setup_of_json, with_defaults},
};
use crate::observe::{CONTAINERS_ANNOTATION, DEFAULT_CONTAINER_ANNOTATION, INIT_CONTAINERS_ANNOTATION, task_container};

/// The label whose value is the run's id.
pub const RUN_LABEL: &str = "retrial.dev/run";
/// The annotation that holds the task's name.
pub const TASK_ANNOTATION: &str = "retrial.dev/task";
/// The annotation that holds the attempt.
pub const ATTEMPT_ANNOTATION: &str = "retrial.dev/attempt";
/// The annotation that says in words which of the pod's sizes were remembered, and from what.
pub const REMEMBERED_ANNOTATION: &str = "retrial.dev/remembered";

const MAIN: &str = "main";
const SCRIPT_ANNOTATION: &str = "retrial.dev/script";
const SCRIPT_VOLUME: &str = "retrial-script";
const SCRIPT_FOLDER: &str = "/retrial";
/// A pod's annotations may hold 256 KiB in all.
const LONGEST_SCRIPT: usize = 250 * 1024;

/// Fields of a manifest's metadata that belong to the pod it was taken from.
const NOT_INHERITED: [&str; 11] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Why a pod cannot be built or read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A field holds the wrong kind of value.
    #[error("`{field}` in the pod must be {expected}")]
    Shape {
        /// The field's name.
        field: String,
        /// What it should hold.
        expected: &'static str,
    },
    /// An amount cannot be read.
    #[error("`{resource}: {amount}` in the pod is no Kubernetes quantity: write it like `2`, `500m` or `512Mi`")]
    Quantity {
        /// The resource's name.
        resource: String,
        /// The amount as it was written.
        amount: String,
    },
    /// The task's container is not in the pod.
    #[error("the pod has no container `{0}`: name one of those in its `spec.containers`")]
    NoContainer(String),
    /// The task's container has no image.
    #[error("it has no image, which Kubernetes needs: give the task, or `defaults`, an `image`")]
    NoImage,
    /// The script does not fit into an annotation.
    #[error("its script is longer than the 250 KiB that a pod can carry: put it into the image or a volume")]
    ScriptTooLong,
}

/// The pod of `launch` in the run of this id.
pub fn build(launch: &Launch, run: &str) -> Result<Value, Error> {
    let (mut pod, mut setup) = (template(launch, run)?, launch.setup.clone());
    setup.env = launch.environment();
    setup.avoid(&launch.bad_nodes);
    apply(&mut pod, named_container(&launch.group), &setup)?;
    Ok(pod)
}

/// The pod as the task file has it, before any strategy's changes.
pub(crate) fn template(launch: &Launch, run: &str) -> Result<Value, Error> {
    let group = &launch.group;
    let mut pod = group.pod.clone().unwrap_or_default();
    let root = json::root(&mut pod)?;
    root.remove("status");
    root.insert("apiVersion".into(), "v1".into());
    root.insert("kind".into(), "Pod".into());
    write_metadata(map(root, "metadata")?, launch, run)?;

    let name = container_name(&pod, named_container(group));
    write_command(json::root(&mut pod)?, group, &name)?;
    resources::declare(&mut pod, &name, &group.setup.resources)?;
    if group.is_indexed {
        write_index(json::root(&mut pod)?, &group.name, launch.index.try_into().unwrap_or(u32::MAX))?;
    }
    Ok(pod)
}

/// The container that the group singles out as the task's; none leaves the choice to the pod.
pub(crate) fn named_container(group: &Group) -> Option<&str> {
    match group.command {
        Command::Program(_) | Command::Script(_) => Some(MAIN),
        Command::Pod(_) => group.container.as_deref(),
    }
}

fn write_metadata(metadata: &mut Object, launch: &Launch, run: &str) -> Result<(), Error> {
    metadata.retain(|field, _| !NOT_INHERITED.contains(&field.as_str()));
    metadata.insert("name".into(), launch.name.as_str().into());
    let labels = map(metadata, "labels")?;
    labels.extend(launch.group.labels.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
    labels.insert(RUN_LABEL.into(), run.into());
    let annotations = map(metadata, "annotations")?;
    annotations.insert(TASK_ANNOTATION.into(), launch.task().into());
    annotations.insert(ATTEMPT_ANNOTATION.into(), launch.attempt.to_string().into());
    annotations.remove(REMEMBERED_ANNOTATION);
    annotations.extend(launch.remembered.as_ref().map(|it| (REMEMBERED_ANNOTATION.into(), it.to_string().into())));
    Ok(())
}

fn write_command(pod: &mut Object, group: &Group, name: &str) -> Result<(), Error> {
    let containers = list(map(pod, "spec")?, "containers")?;
    if (name == MAIN || containers.is_empty()) && !containers.iter().any(|container| container["name"] == name) {
        containers.insert(0, json!({"name": name}));
    }
    let words = match &group.command {
        Command::Pod(_) => None,
        Command::Program(words) => Some(words.clone()),
        Command::Script(script) => Some(script_command(script, &mount_script(pod, name, script)?)),
    };
    let container = json::container(pod, name)?;
    if let Some(words) = words {
        container.insert("command".into(), words.iter().map(|word| literal(word)).collect());
    }
    if let Some(image) = &group.image {
        container.insert("image".into(), image.as_str().into());
    }
    container.get("image").filter(|image| !image.is_null() && *image != "").map(drop).ok_or(Error::NoImage)
}

/// Returns the script's path in the container. A file, unlike an argument, may pass 128 KiB, and
/// needs no second object in the cluster.
fn mount_script(pod: &mut Object, container: &str, script: &str) -> Result<String, Error> {
    if script.len() > LONGEST_SCRIPT {
        return Err(Error::ScriptTooLong);
    }
    map(map(pod, "metadata")?, "annotations")?.insert(SCRIPT_ANNOTATION.into(), script.into());
    let file =
        json!({"path": "script", "fieldRef": {"fieldPath": format!("metadata.annotations['{SCRIPT_ANNOTATION}']")}});
    list(map(pod, "spec")?, "volumes")?.push(json!({"name": SCRIPT_VOLUME, "downwardAPI": {"items": [file]}}));
    let mount = json!({"name": SCRIPT_VOLUME, "mountPath": SCRIPT_FOLDER, "readOnly": true});
    list(json::container(pod, container)?, "volumeMounts")?.push(mount);
    Ok(format!("{SCRIPT_FOLDER}/script"))
}

/// Notes which containers are the user's own, so that injected ones can be told from them.
fn note_containers(pod: &mut Value, named: Option<&str>) -> Result<(), Error> {
    let (task, own) = (container_name(pod, named), names(pod, "containers"));
    let init = names(pod, "initContainers").join(",");
    let annotations = map(map(json::root(pod)?, "metadata")?, "annotations")?;
    annotations.insert(INIT_CONTAINERS_ANNOTATION.into(), init.into());
    let by_default = annotations.get(DEFAULT_CONTAINER_ANNOTATION).is_some_and(|name| *name == task);
    if named.is_some() || by_default || task == MAIN || own.len() == 1 {
        annotations.remove(CONTAINERS_ANNOTATION);
        annotations.insert(DEFAULT_CONTAINER_ANNOTATION.into(), task.into());
    } else {
        annotations.insert(CONTAINERS_ANNOTATION.into(), own.join(",").into());
    }
    Ok(())
}

/// The names in a list of the pod's spec, such as `containers`.
pub fn names(pod: &Value, field: &str) -> Vec<String> {
    let containers = pod["spec"][field].as_array().into_iter().flatten();
    containers.filter_map(|container| Some(container["name"].as_str()?.to_owned())).collect()
}

/// The name of the task's container, by the classifier's rules. A named one need not exist yet.
pub fn container_name(pod: &Value, named: Option<&str>) -> String {
    let containers = names(pod, "containers").into_iter().map(|name| Container { name, ..Container::default() });
    let spec = PodSpec { containers: containers.collect(), ..PodSpec::default() };
    let mut outline = Pod { spec: Some(spec), ..Pod::default() };
    let default = pod["metadata"]["annotations"][DEFAULT_CONTAINER_ANNOTATION].as_str();
    outline.metadata.annotations = default.map(|name| [(DEFAULT_CONTAINER_ANNOTATION.into(), name.into())].into());
    named.or_else(|| task_container(&outline, None)).unwrap_or(MAIN).to_owned()
}

/// The kubelet expands `$(NAME)` and turns `$$` into `$`, in commands and in variables.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

#[cfg(test)]
mod tests;

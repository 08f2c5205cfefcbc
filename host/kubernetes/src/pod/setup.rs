//! Between a pod and the part of it that may change from launch to launch.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use retrial_core::setup::{Bounds, Resources, Setup, Toleration};
use serde_json::{Value, json};

use super::{
    Error, container_name,
    json::{self, Object, list, map},
    literal, note_containers, resources,
};
use crate::observe::TIME_ANNOTATION;

/// The resources and the node selector that a pod has. `container` names the task's.
pub fn setup_of(pod: &Pod, container: Option<&str>) -> Setup {
    read(&json!(pod), container)
}

/// As [`setup_of`], for a pod that a user wrote. A container that the pod lacks has no resources of its own.
pub fn setup_of_json(pod: &Value, container: Option<&str>) -> Result<Setup, Error> {
    resources::check(pod, &container_name(pod, container))?;
    match &pod["spec"]["nodeSelector"] {
        Value::Null | Value::Object(_) => Ok(read(pod, container)),
        _ => Err(Error::Shape { field: "nodeSelector".into(), expected: "a map" }),
    }
}

fn read(pod: &Value, container: Option<&str>) -> Setup {
    let selector = pod["spec"]["nodeSelector"].as_object().into_iter().flatten();
    let mut setup = Setup::default();
    setup.resources = resources::read(pod, &container_name(pod, container));
    setup.node_selector = selector.map(|(key, value)| (key.clone(), json::text(value))).collect();
    setup
}

/// The setup of a template to which the cluster will add these defaults.
pub fn with_defaults(template: &Value, defaults: &BTreeMap<String, Bounds>) -> Result<Setup, Error> {
    let mut setup = setup_of_json(template, None)?;
    setup.resources = resources::read_with(template, &container_name(template, None), defaults);
    setup.defaults.clone_from(defaults);
    Ok(setup)
}

/// What a pod that was made from `template` with `setup` really had: a LimitRange or a webhook may have changed it.
pub fn as_admitted(template: &Value, container: Option<&str>, mut setup: Setup, pod: &Pod) -> Setup {
    let (name, admitted) = (container_name(template, container), json!({"spec": pod.spec}));
    setup.defaults.extend(resources::defaults(template, &admitted, &name, &setup.resources));
    // The pod's deadline is rounded, and others may have shortened it.
    setup.resources = Resources { time: None, ..resources::read(&admitted, &name) }.or(&setup.resources);
    setup
}

/// Makes a template into a pod that runs once with `setup`, and notes in it what the classifier needs to know.
pub fn apply(pod: &mut Value, container: Option<&str>, setup: &Setup) -> Result<(), Error> {
    let name = container_name(pod, container);
    resources::write(pod, &name, setup)?;
    note_containers(pod, container)?;
    let deadline = pod["spec"][resources::DEADLINE].as_u64();

    let pod = json::root(pod)?;
    let annotations = map(map(pod, "metadata")?, "annotations")?;
    match deadline {
        Some(seconds) => annotations.insert(TIME_ANNOTATION.into(), seconds.to_string().into()),
        None => annotations.remove(TIME_ANNOTATION),
    };
    write_variables(json::container(pod, &name)?, setup)?;
    let spec = map(pod, "spec")?;
    spec.insert("restartPolicy".into(), "Never".into());
    write_placement(spec, setup)
}

fn write_variables(container: &mut Object, setup: &Setup) -> Result<(), Error> {
    let variables = list(container, "env")?;
    variables.retain(|variable| !variable["name"].as_str().is_some_and(|name| setup.env.contains_key(name)));
    // Ours go first, since a `$(NAME)` in the template's sees only what stands before it.
    variables.splice(..0, setup.env.iter().map(|(name, value)| json!({"name": name, "value": literal(value)})));
    Ok(())
}

fn write_placement(spec: &mut Object, setup: &Setup) -> Result<(), Error> {
    spec.remove("nodeSelector");
    if !setup.node_selector.is_empty() {
        spec.insert("nodeSelector".into(), json!(setup.node_selector));
    }
    if !setup.tolerations.is_empty() {
        list(spec, "tolerations")?.extend(setup.tolerations.iter().map(toleration));
    }
    if !setup.avoid_nodes.is_empty() {
        // Kubernetes allows one value in each requirement on a field.
        let not_on = |node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
        let fields: Vec<_> = setup.avoid_nodes.iter().map(not_on).collect();
        let affinity = map(map(spec, "affinity")?, "nodeAffinity")?;
        list(affinity, "preferredDuringSchedulingIgnoredDuringExecution")?
            .push(json!({"weight": 100, "preference": {"matchFields": fields}}));
    }
    Ok(())
}

fn toleration(toleration: &Toleration) -> Value {
    json!(k8s_openapi::api::core::v1::Toleration {
        key: Some(toleration.key.clone()),
        operator: Some(if toleration.value.is_some() { "Equal" } else { "Exists" }.into()),
        value: toleration.value.clone(),
        effect: toleration.effect.clone(),
        toleration_seconds: toleration.seconds.map(i64::from),
    })
}

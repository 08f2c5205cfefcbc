//! What the pod of an Indexed Job is told of its index.

use serde_json::{Value, json};

use super::{
    Error,
    json::{Object, list, map},
};

/// The label and annotation that hold a pod's index in an Indexed Job.
pub const INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The variable that holds the index.
pub const INDEX_VARIABLE: &str = "JOB_COMPLETION_INDEX";

/// Tells a pod its index, in the places where the built-in controller does.
pub fn write_index(pod: &mut Object, job: &str, index: u32) -> Result<(), Error> {
    for place in ["labels", "annotations"] {
        map(map(pod, "metadata")?, place)?.insert(INDEX.into(), index.to_string().into());
    }
    let spec = map(pod, "spec")?;
    spec.insert("hostname".into(), format!("{job}-{index}").into());
    let source = json!({"fieldRef": {"fieldPath": format!("metadata.labels['{INDEX}']")}});
    for kind in ["initContainers", "containers"] {
        for container in list(spec, kind)?.iter_mut().filter_map(Value::as_object_mut) {
            let variables = list(container, "env")?;
            if !variables.iter().any(|variable| variable["name"] == INDEX_VARIABLE) {
                variables.push(json!({"name": INDEX_VARIABLE, "valueFrom": source}));
            }
        }
    }
    Ok(())
}

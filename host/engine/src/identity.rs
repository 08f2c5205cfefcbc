//! Names and digests that must come out the same when a run is resumed, by any release.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    journal::Place,
    plan::{Command, Group},
};

/// The identifier of a new run.
pub(crate) fn new_run() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect()
}

/// The name of a task's launch `number`, such as `align-liver-x7k2m9q4td-1`. It is a valid host name.
pub(crate) fn launch_name(run: &str, task: &str, number: u32) -> String {
    let words = task.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(40);
    let slug = if slug.is_empty() { "task" } else { slug.trim_end_matches('-') };
    format!("{slug}-{}-{number}", digest(format!("{run}/{task}").as_bytes(), 10))
}

/// A digest of a task's command, image and environment: a success is reused only while this is unchanged.
pub(crate) fn work(group: &Group, index: usize) -> String {
    let command = match &group.command {
        Command::Program(words) | Command::Pod(words) => json!(words),
        Command::Script(script) => json!(script),
    };
    let variables =
        group.item(index).map(|item| item.variables.iter().cloned().collect::<std::collections::BTreeMap<_, _>>());
    let in_pod = |list: &str| -> Vec<Value> {
        let containers = group.pod.as_ref().and_then(|pod| pod["spec"][list].as_array()).into_iter().flatten();
        let parts = containers
            .map(|container| ["image", "command", "args", "env", "envFrom"].map(|key| container[key].clone()));
        parts.filter(|parts| !parts.iter().all(Value::is_null)).map(|parts| json!(parts)).collect()
    };
    let mut work = json!([command, group.image, *group.env, variables, in_pod("containers")]);
    work.sort_all_objects();
    digest(work.to_string().as_bytes(), 20)
}

/// Fields that say where, how soon and how large a task runs, and not what it does. A change to them reruns nothing.
#[rustfmt::skip]
const CIRCUMSTANCES: &[&str] = &[
    "activeDeadlineSeconds", "affinity", "imagePullPolicy", "imagePullSecrets", "nodeName", "nodeSelector",
    "priorityClassName", "resources", "schedulerName", "sizeLimit", "terminationGracePeriodSeconds", "tolerations",
    "topologySpreadConstraints",
];

/// A digest of what a group's tasks work on: the task file's `folder` as seen from the state folder, the place,
/// all that the pod brings, and the tasks of each group that it `needs` whole. A success is reused only while this is unchanged too.
pub(crate) fn context(group: &Group, folder: &Path, place: &Place, needs: &[&str]) -> String {
    let pod = group.pod.as_ref().and_then(|pod| essence(&pod["spec"]));
    let mut context = json!([folder.to_string_lossy(), place.namespace(), pod, group.container, needs]);
    context.sort_all_objects();
    digest(context.to_string().as_bytes(), 20)
}

/// A digest of which tasks a group has, in any order.
pub(crate) fn members(group: &Group) -> String {
    let items: BTreeSet<_> = group.items.iter().flatten().map(|item| &item.name).collect();
    digest(json!([group.name, items]).to_string().as_bytes(), 20)
}

/// None if nothing is left, as of a container `main` that is there only to be given resources.
fn essence(value: &Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !CIRCUMSTANCES.contains(&key.as_str()));
            let kept: Map<_, _> = kept.filter_map(|(key, field)| Some((key.clone(), essence(field)?))).collect();
            Some(Value::from(kept)).filter(|kept| *kept != json!({}) && *kept != json!({"name": "main"}))
        }
        Value::Array(items) => {
            Some(Vec::from_iter(items.iter().filter_map(essence))).filter(|it| !it.is_empty()).map(Value::from)
        }
        other => Some(other.clone()),
    }
}

/// Five bits a character, from an alphabet that spells no words.
pub fn digest(bytes: &[u8], length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789bcdfghjklmnpqrstvwxyza";
    Sha256::digest(bytes).iter().take(length).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

#[cfg(test)]
mod tests {
    use retrial_core::names;

    use super::*;

    #[test]
    fn any_task_gets_a_name_of_its_own_that_kubernetes_accepts() {
        let long = "a_".repeat(100);
        let tasks = ["align[liver]", "Align[liver]", "align liver", "肝臓", "肺", &long, "../..", ""];
        let launches: std::collections::BTreeSet<_> =
            tasks.iter().map(|task| launch_name("run", task, u32::MAX)).collect();
        assert_eq!(launches.len(), tasks.len());
        assert!(launches.iter().all(|name| name.len() <= 63 && names::is_subdomain(name)), "{launches:?}");
    }

    #[test]
    fn only_the_command_the_image_and_the_environment_are_the_work() {
        let changed = |change: fn(&mut Group)| {
            let mut group = Group::default();
            change(&mut group);
            work(&group, 0) != work(&Group::default(), 0)
        };
        assert!(changed(|group| group.command = Command::Script("true".into())));
        assert!(changed(|group| group.image = Some("busybox".into())));
        assert!(changed(|group| group.env = std::sync::Arc::new([("A".into(), "1".into())].into())));
        assert!(changed(|group| group.pod = Some(json!({"spec": {"containers": [{"envFrom": []}]}}))));
        assert!(!changed(
            |group| group.pod = Some(json!({"spec": {"containers": [{"name": "main", "resources": {}}]}}))
        ));
        assert!(!changed(|group| group.strategy = "retry".into()));
    }

    #[test]
    fn all_of_a_pod_is_its_context_but_its_size_and_placement() {
        let of = |spec: Value| {
            let group = Group { pod: Some(json!({"spec": spec})), ..Group::default() };
            context(&group, Path::new(".."), &Place::Local, &[])
        };
        let main = |key: &str, value: Value| json!({"containers": [{"name": "main", key: value}]});
        for spec in [
            json!({"initContainers": [{"name": "fetch", "args": ["v2"]}]}),
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "b"}}]}),
            main("volumeMounts", json!([{"name": "data", "mountPath": "/in"}])),
            main("workingDir", json!("/in")),
        ] {
            assert_ne!(of(spec.clone()), of(json!({})), "{spec}");
        }
        for spec in [main("resources", json!({"limits": {"memory": "1Gi"}})), json!({"nodeSelector": {"a": "b"}})] {
            assert_eq!(of(spec.clone()), of(json!({})), "{spec}");
        }
    }
}

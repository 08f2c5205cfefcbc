//! Names and digests that must come out the same when a run is resumed, by any release.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::plan::{Command, Group};

/// The name of a task's launch `number`, such as `align-liver-x7k2m9q4td-1`. It is a valid host name.
pub(crate) fn launch_name(run: &str, task: &str, number: u32) -> String {
    let words = task.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(40);
    let slug = if slug.is_empty() { "task" } else { slug.trim_end_matches('-') };
    format!("{slug}-{}-{number}", digest(format!("{run}/{task}").as_bytes(), 10))
}

/// A digest of a task's command, image and environment: a success stands while this does.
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
    let mut work = json!([command, group.image, group.env, variables, in_pod("containers")]);
    work.sort_all_objects();
    digest(work.to_string().as_bytes(), 20)
}

/// Five bits a character, from an alphabet that spells no words.
pub(crate) fn digest(bytes: &[u8], length: usize) -> String {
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
        assert!(changed(|group| group.env = [("A".into(), "1".into())].into()));
        assert!(changed(|group| group.pod = Some(json!({"spec": {"containers": [{"envFrom": []}]}}))));
        assert!(!changed(
            |group| group.pod = Some(json!({"spec": {"containers": [{"name": "main", "resources": {}}]}}))
        ));
        assert!(!changed(|group| group.strategy = "retry".into()));
    }
}

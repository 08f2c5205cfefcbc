//! Makes a Job's template into a pod. Pure.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use retrial_core::{policy::Policy, setup::Setup, units::Bytes};
use retrial_engine::plan::volume_limits;
use retrial_kubernetes::{
    observe::CONTAINERS_ANNOTATION,
    pod::{
        self, ATTEMPT_ANNOTATION, REMEMBERED_ANNOTATION,
        json::{list, map, root},
    },
};
use serde_json::{Value, json};

use super::{
    job::{Job, Restarts},
    marks::{COUNTED, FINALIZER, LABEL, STANDING, StoredStanding, VERDICT},
};
use crate::shard::bucket;

const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
const INDEX_EXCUSED: &str = "batch.kubernetes.io/job-index-ignored-failure-count";
/// A pod's name is its host name too.
const LONGEST_NAME: usize = 63;

/// Which of a Job's pods this is. It is read from the pod's name, which nobody can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodId {
    /// The index, or in a plain Job a number that a completion keeps through its retries.
    pub(super) slot: u32,
    /// The number of the launch in that slot, from 1.
    pub(super) launch: u32,
}

impl PodId {
    /// As `align-7-0a1b2c-1`. A create that is repeated, by whichever replica, meets the pod of the first.
    pub(super) fn name(self, job: &Job) -> String {
        let tag: String = job.uid().chars().filter(char::is_ascii_alphanumeric).take(6).collect();
        let end = format!("-{}-{tag}-{}", self.slot, self.launch);
        let start = &job.name()[..job.name().floor_char_boundary(LONGEST_NAME - end.len())];
        format!("{}{end}", start.trim_end_matches(['.', '-']))
    }

    pub(super) fn of(name: &str) -> Option<Self> {
        let mut parts = name.rsplit('-');
        Some(Self { launch: parts.next()?.parse().ok()?, slot: parts.nth(1)?.parse().ok()? })
    }
}

fn parsed(job: &Job) -> Value {
    serde_json::from_str(&job.template).unwrap_or_default()
}

/// What the task's container has with no changes.
pub(super) fn setup_of(job: &Job, stored: &StoredStanding) -> Setup {
    pod::with_defaults(&parsed(job), &stored.defaults).unwrap_or_default()
}

/// The template's own setup, and the limits of its emptyDirs.
pub(super) fn declared(job: &Job) -> (Setup, BTreeMap<String, Bytes>) {
    let template = parsed(job);
    (pod::setup_of_json(&template, None).unwrap_or_default(), volume_limits(&template))
}

/// What the pod really had.
pub(super) fn admitted_setup(job: &Job, pod: &Pod, stored: &StoredStanding) -> Setup {
    let setup = stored.held_to(&Policy::default(), &setup_of(job, stored));
    pod::as_admitted(&parsed(job), None, setup, pod)
}

pub(super) fn build(
    job: &Job,
    pod_id: PodId,
    stored: &StoredStanding,
    policy: &Policy,
    bad_nodes: &[String],
) -> Result<Value, pod::Error> {
    let template = parsed(job);
    let mut setup = stored.held_to(policy, &pod::with_defaults(&template, &stored.defaults)?);
    setup.avoid(bad_nodes);
    setup.env.insert("RETRIAL_ATTEMPT".into(), stored.attempt.to_string());
    let has_limit = pod::has_memory_limit(&template, None)
        || setup.defaults.get("memory").is_some_and(|default| default.limit.is_some());
    let limit = setup.resources.memory.filter(|_| has_limit);
    setup.env.extend(limit.map(|memory| ("RETRIAL_MEMORY_MB".into(), (memory.0 >> 20).to_string())));
    let given = &template["metadata"];
    let owner = json!({
        "apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    let metadata = json!({
        "name": pod_id.name(job), "ownerReferences": [owner],
        "labels": given["labels"], "annotations": given["annotations"], "finalizers": given["finalizers"],
    });
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    let own = own_containers(&pod);
    pod::apply(&mut pod, None, &setup)?;
    if job.restarts == Restarts::InPlace {
        pod["spec"]["restartPolicy"] = "OnFailure".into();
    }

    let metadata = map(root(&mut pod)?, "metadata")?;
    map(metadata, "labels")?.insert(LABEL.into(), bucket(job.namespace()).to_string().into());
    let finalizers = list(metadata, "finalizers")?;
    finalizers.retain(|finalizer| finalizer != FINALIZER);
    finalizers.push(FINALIZER.into());
    let annotations = map(metadata, "annotations")?;
    annotations.retain(|key, _| ![VERDICT, STANDING, COUNTED, REMEMBERED_ANNOTATION].contains(&key.as_str()));
    annotations.insert(CONTAINERS_ANNOTATION.into(), own.into());
    annotations.insert(ATTEMPT_ANNOTATION.into(), stored.attempt.to_string().into());
    if let Some(remembered) = stored.remembered.as_ref().filter(|remembered| remembered.shows_in(&setup)) {
        annotations.insert(REMEMBERED_ANNOTATION.into(), remembered.to_string().into());
    }
    if *stored != StoredStanding::default() {
        annotations.insert(STANDING.into(), json!(stored).to_string().into());
    }
    if job.limits_each_index() {
        annotations.insert(INDEX_FAILURES.into(), stored.attempt.saturating_sub(1).to_string().into());
        annotations.extend((stored.excused > 0).then(|| (INDEX_EXCUSED.into(), stored.excused.to_string().into())));
    }
    if job.is_indexed() {
        pod::write_index(root(&mut pod)?, job.name(), pod_id.slot)?;
    }
    Ok(pod)
}

/// In a Job every container of the template must succeed, whatever it is called. The task's stands first.
fn own_containers(pod: &Value) -> String {
    let (task, mut names) = (pod::container_name(pod, None), pod::names(pod, "containers"));
    names.sort_by_key(|name| *name != task);
    names.join(",")
}

#[cfg(test)]
mod tests {
    use retrial_core::names::is_subdomain;

    use super::*;
    use retrial_kubernetes::pod::{INDEX_VARIABLE, index::INDEX};

    #[test]
    fn the_longest_job_name_still_gives_a_host_name_that_holds_the_pods_id() {
        let mut job = Job::with(json!({}), json!({}));
        job.metadata.name = Some("a.".repeat(31) + "a");
        for pod_id in
            [PodId { slot: 0, launch: 1 }, PodId { slot: 10, launch: 1 }, PodId { slot: u32::MAX, launch: 12 }]
        {
            let name = pod_id.name(&job);
            assert!(name.len() <= LONGEST_NAME && is_subdomain(&name), "{name}");
            assert_eq!(PodId::of(&name), Some(pod_id));
        }
    }

    #[test]
    fn a_retry_with_no_changes_leaves_its_limit_to_the_cluster_as_the_first_pod_did() {
        let main = json!({"name": "main", "resources": {"requests": {"memory": "16Mi"}}});
        let job = Job::with(json!({"template": {"spec": {"containers": [main]}}}), json!({}));
        let defaults = json!({"memory": {"request": 16 << 20, "limit": 50 << 20}});
        let stored = serde_json::from_value(json!({"attempt": 2, "defaults": defaults})).unwrap();
        let pod = build(&job, PodId { slot: 0, launch: 2 }, &stored, &Policy::default(), &[]).unwrap();
        assert_eq!(pod["spec"]["containers"][0]["resources"], main["resources"]);
    }

    #[test]
    fn a_pod_has_its_index_and_all_its_containers_and_no_forged_verdict() {
        let template = json!({
            "metadata": {"annotations": {VERDICT: "{}", "mine": "kept"}, "finalizers": ["a.b/c", FINALIZER]},
            "spec": {"restartPolicy": "OnFailure", "novelty": 1, "containers": [{"name": "upload"}, {"name": "main"}]},
        });
        let spec = json!({"completionMode": "Indexed", "backoffLimitPerIndex": 2, "template": template});
        let stored = StoredStanding { attempt: 3, ..StoredStanding::default() };
        let pod =
            build(&Job::with(spec, json!({})), PodId { slot: 7, launch: 3 }, &stored, &Policy::default(), &[]).unwrap();
        let (annotations, spec) = (&pod["metadata"]["annotations"], &pod["spec"]);
        assert_eq!(pod["metadata"]["name"], "job-7-0a1b2c-3");
        assert_eq!(pod["metadata"]["finalizers"], json!(["a.b/c", FINALIZER]));
        assert_eq!(
            json!([VERDICT, "mine", INDEX, INDEX_FAILURES, CONTAINERS_ANNOTATION].map(|key| &annotations[key])),
            json!([null, "kept", "7", "2", "main,upload"])
        );
        assert_eq!(json!([spec["hostname"], spec["restartPolicy"], spec["novelty"]]), json!(["job-7", "Never", 1]));
        assert_eq!(spec["containers"][0]["env"][0]["name"], INDEX_VARIABLE);
        assert_eq!(StoredStanding::of(&serde_json::from_value(pod).unwrap()), stored);
    }
}

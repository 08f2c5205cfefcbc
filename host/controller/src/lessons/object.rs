//! The custom resource Lesson, in which the cluster keeps what was learnt. Pure. Its `spec` is a stored format.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use retrial_core::{lesson::Lesson, nodes::BadNodes, text::shortened};
use retrial_kubernetes::survey::scope;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The name of the one Lesson of a namespace that is about nodes.
pub(crate) const BAD_NODES: &str = "bad-nodes";
/// Ours are a tenth of this at most.
const LARGEST_SPEC: usize = 512 * 1024;

/// The path of the Lessons of one namespace, or of all.
pub fn path(namespace: Option<&str>) -> String {
    format!("/apis/retrial.dev/v1alpha1/{}lessons", scope(namespace))
}

/// What a Lesson holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    /// Whose it is, as `cronjob/nightly`, `job/align` or `key/genome`.
    pub of: String,
    /// The sizes that its pods need.
    pub sizes: Lesson,
    /// The namespace's bad nodes.
    pub nodes: BadNodes,
}

impl Spec {
    /// What cannot be read counts as not known.
    pub fn read(spec: &Value) -> Self {
        Self::deserialize(spec).ok().filter(|_| spec.to_string().len() <= LARGEST_SPEC).unwrap_or_default()
    }
}

/// Who shares a lesson.
#[derive(Debug, Clone)]
pub(crate) struct Subject {
    /// The name of its Lesson.
    pub(crate) name: String,
    /// As [`Spec::of`].
    pub(crate) title: String,
    /// The object that the Lesson is deleted with.
    pub(crate) owner: Option<OwnerReference>,
}

impl Subject {
    /// A Job or a CronJob. A later one of the same name has a lesson of its own.
    pub(crate) fn owned_by(owner: &OwnerReference) -> Self {
        let owner = OwnerReference { controller: None, block_owner_deletion: None, ..owner.clone() };
        Self { owner: Some(owner.clone()), ..Self::new(&owner.kind.to_lowercase(), &owner.name, &owner.uid) }
    }

    pub(crate) fn key(key: &str) -> Self {
        Self::new("key", key, key)
    }

    pub(crate) fn nodes() -> Self {
        Self { name: BAD_NODES.into(), title: "nodes".into(), owner: None }
    }

    /// The words come from a tenant, and the name goes into the paths of requests.
    fn new(kind: &str, label: &str, identity: &str) -> Self {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let slug: String = label.chars().take(63).map(plain).collect();
        let name = format!("{kind}-{slug}-{:08x}", crc32fast::hash(identity.as_bytes()));
        Self { name, title: format!("{kind}/{}", shortened(label, 253)), owner: None }
    }

    pub(crate) fn is_one_job(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == "Job")
    }

    pub(super) fn object(&self, spec: &Spec) -> Value {
        let metadata = json!({"name": self.name, "ownerReferences": Vec::from_iter(&self.owner)});
        json!({"apiVersion": "retrial.dev/v1alpha1", "kind": "Lesson", "metadata": metadata, "spec": spec})
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use retrial_core::{names::is_subdomain, policy::Policy};

    use super::*;

    #[test]
    fn any_key_gets_a_name_of_its_own_that_kubernetes_accepts() {
        let keys = ["align", "Align", "a/../../b?x", "肝臓", "肺臓", "-", &"x".repeat(5000)];
        let names: BTreeSet<_> = keys.iter().map(|key| Subject::key(key).name).collect();
        assert_eq!(names.len(), keys.len());
        assert!(names.iter().all(|name| is_subdomain(name)), "{names:?}");
    }

    /// Lessons outlive a release, so every later one must read this.
    #[test]
    fn a_stored_spec_is_read_whole_and_junk_as_nothing() {
        let memory = json!({
            "dimension": "memoryBytes", "written": null, "default": {"request": 1, "limit": 2}, "sufficed": [8, 8],
            "successes": 2, "wait": 4, "goodProbes": 0,
        });
        let volume = json!({
            "dimension": "scratch", "written": 5, "sufficed": [0, 10], "successes": 0, "wait": 8, "goodProbes": 1,
        });
        let nodes = json!({"strikes": [{"node": "a", "task": "t", "at": 1}], "avoided": [{"node": "b", "since": 2}]});
        let stored = json!({"of": "cronjob/nightly", "sizes": [memory, volume], "nodes": nodes});
        let spec = Spec::read(&stored);
        assert_eq!(json!(spec), stored);
        assert_eq!(spec.sizes.shortfalls().map(|it| (it.declared, it.needs)).collect::<Vec<_>>(), [(2, 8)]);
        assert_eq!(spec.nodes.to_avoid(&Policy::default(), 3), ["b"]);
        for junk in [json!(null), json!("x"), json!({"sizes": 3}), json!({"sizes": [{"sufficed": [-1]}]})] {
            assert_eq!(Spec::read(&junk), Spec::default());
        }
    }
}

//! A Job as the controller keeps it. It is read from JSON, so that no field of a newer Kubernetes goes unseen.

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        batch::v1::{self as batch, JobCondition, JobSpec, JobStatus},
        core::v1::Pod,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::MANAGED_BY;

const STRATEGY_ANNOTATION: &str = "retrial.dev/strategy";
pub(super) const REMEMBER_ANNOTATION: &str = "retrial.dev/remember";
pub(super) const REMEMBER_AS_ANNOTATION: &str = "retrial.dev/remember-as";

pub(super) const COMPLETE: &str = "Complete";
pub(super) const FAILED: &str = "Failed";
pub(super) const SUCCESS_CRITERIA_MET: &str = "SuccessCriteriaMet";
pub(super) const FAILURE_TARGET: &str = "FailureTarget";
pub(super) const SUSPENDED: &str = "Suspended";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Job {
    /// Of the annotations, only retrial's are kept.
    pub(super) metadata: ObjectMeta,
    /// Without its template, and empty if the Job is not ours.
    pub(super) spec: JobSpec,
    /// The pod template as JSON text, which is a fraction of its size as a tree. Empty once the Job has finished.
    pub(super) template: Arc<str>,
    pub(super) status: JobStatus,
    pub(super) restarts: Restarts,
    /// The path of the first field that we do not honour.
    pub(super) unsupported: Option<String>,
}

/// What becomes of the template's `restartPolicy`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Restarts {
    #[default]
    Never,
    /// `OnFailure` runs as `Never`, so that the strategy hears of each failure.
    AsNewPods,
    /// `OnFailure` stays, since a new pod would lose what the task has saved in a volume of the old one.
    InPlace,
}

impl Restarts {
    fn of(pod: &Value) -> Self {
        let goes_with_the_pod = |volume: &Value| volume["emptyDir"].is_object() || volume["ephemeral"].is_object();
        match pod["restartPolicy"].as_str() {
            Some("OnFailure") if pod["volumes"].as_array().into_iter().flatten().any(goes_with_the_pod) => {
                Self::InPlace
            }
            Some("OnFailure") => Self::AsNewPods,
            _ => Self::Never,
        }
    }
}

impl From<Value> for Job {
    fn from(mut whole: Value) -> Self {
        let mut take = |field| whole.get_mut(field).map(Value::take).unwrap_or_default();
        let (mut metadata, mut spec, status) = (take("metadata"), take("spec"), take("status"));
        metadata.as_object_mut().map(|metadata| metadata.remove("managedFields"));
        let mut job = Self { metadata: serde_json::from_value(metadata).unwrap_or_default(), ..Self::default() };
        if spec["managedBy"] != MANAGED_BY {
            return job;
        }
        job.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key.starts_with("retrial.dev/")));
        job.status = serde_json::from_value(status).unwrap_or_default();
        let template = std::mem::replace(&mut spec["template"], json!({}));
        job.restarts = Restarts::of(&template["spec"]);
        job.unsupported = match serde_path_to_error::deserialize(&spec) {
            Ok(known) => {
                job.spec = known;
                dropped("spec", &spec, &json!(job.spec)).or_else(|| unknown_value(&job.spec))
            }
            Err(why) => Some(format!("spec.{}", why.path())),
        };
        job.spec.managed_by = Some(MANAGED_BY.into());
        if !job.is_finished() {
            job.template = template.to_string().into();
        }
        job
    }
}

impl Job {
    pub(super) fn is_ours(&self) -> bool {
        self.spec.managed_by.is_some()
    }

    pub(super) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(super) fn path(&self) -> String {
        format!("{}/{}", Self::url_path(&(), Some(self.namespace())), self.name())
    }

    /// The UID of its CronJob or other controller, else its own. Jobs of one owner share one place in the queue.
    pub(super) fn owner(&self) -> &str {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.find(|owner| owner.controller == Some(true)).map_or(self.uid(), |owner| &owner.uid)
    }

    pub(super) fn strategy(&self) -> Option<&str> {
        self.annotation(STRATEGY_ANNOTATION)
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn cron_job(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().flatten().find(|it| it.kind == "CronJob" && it.api_version == "batch/v1")
    }

    /// What a slot is called in the audit log, and to a strategy.
    pub(super) fn task_name(&self, slot: u32) -> String {
        if self.is_indexed() { format!("{}[{slot}]", self.name()) } else { self.name().to_owned() }
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.spec.completion_mode.as_deref() == Some("Indexed")
    }

    pub(super) fn limits_each_index(&self) -> bool {
        self.spec.backoff_limit_per_index.is_some()
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    /// None for a work queue.
    pub(super) fn completions(&self) -> Option<u32> {
        self.spec.completions.map(i32::unsigned_abs)
    }

    pub(super) fn parallelism(&self) -> u32 {
        self.spec.parallelism.map_or(1, i32::unsigned_abs)
    }

    pub(super) fn backoff_limit(&self) -> Option<u32> {
        self.spec.backoff_limit.map(i32::unsigned_abs)
    }

    /// Whether the failures of all its pods add up to more than `backoffLimit`, where they add up at all.
    pub(super) fn is_over_backoff_limit(&self, failures: u32) -> bool {
        self.restarts != Restarts::AsNewPods && self.backoff_limit().is_some_and(|limit| failures > limit)
    }

    /// Whether a pod keeps its place until it has ended, though it is being deleted.
    pub(super) fn replaces_only_ended_pods(&self) -> bool {
        self.spec.pod_replacement_policy.as_deref() == Some("Failed") || self.spec.pod_failure_policy.is_some()
    }

    /// The condition of this type, if it holds.
    pub(super) fn condition(&self, kind: &str) -> Option<&JobCondition> {
        self.status.conditions.iter().flatten().find(|found| found.type_ == kind && found.status == "True")
    }

    /// The condition that says how the Job will end, once that is settled.
    pub(super) fn target(&self) -> Option<&JobCondition> {
        self.condition(SUCCESS_CRITERIA_MET).or_else(|| self.condition(FAILURE_TARGET))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.condition(COMPLETE).or_else(|| self.condition(FAILED)).is_some()
    }
}

impl Resource for Job {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        batch::Job::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        batch::Job::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        batch::Job::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        batch::Job::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// The UID of the Job that controls the pod.
pub(super) fn job_of(pod: &Pod) -> Option<&str> {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    (owner.kind == "Job").then_some(&owner.uid)
}

/// The first field of `given` that did not survive being read as `known`.
fn dropped(path: &str, given: &Value, known: &Value) -> Option<String> {
    match given {
        Value::Null => None,
        _ if known.is_null() => Some(path.to_owned()),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, value)| dropped(&format!("{path}.{key}"), value, &known[key]))
        }
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| dropped(path, item, &known[at])),
        _ => None,
    }
}

/// Kubernetes reserves the right to add to each of these lists.
fn unknown_value(spec: &JobSpec) -> Option<String> {
    let rules = || spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    let operators = rules().filter_map(|rule| Some(&rule.on_exit_codes.as_ref()?.operator));
    let fields: [(_, Vec<_>, &[&str]); 4] = [
        ("completionMode", spec.completion_mode.iter().collect(), &["NonIndexed", "Indexed"]),
        ("podReplacementPolicy", spec.pod_replacement_policy.iter().collect(), &["TerminatingOrFailed", "Failed"]),
        (
            "podFailurePolicy.rules.action",
            rules().map(|rule| &rule.action).collect(),
            &["FailJob", "FailIndex", "Ignore", "Count"],
        ),
        ("podFailurePolicy.rules.onExitCodes.operator", operators.collect(), &["In", "NotIn"]),
    ];
    let odd = fields.iter().find(|(_, values, known)| values.iter().any(|value| !known.contains(&value.as_str())));
    odd.map(|(field, ..)| format!("spec.{field}"))
}

#[cfg(test)]
impl Job {
    /// One of ours, named `job`.
    pub(super) fn with(mut spec: Value, status: Value) -> Self {
        spec["managedBy"] = MANAGED_BY.into();
        let metadata = json!({"name": "job", "namespace": "lab", "uid": "0a1b2c3d-0000", "resourceVersion": "1"});
        json!({"metadata": metadata, "spec": spec, "status": status}).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unsupported(spec: Value) -> Option<String> {
        Job::with(spec, json!({})).unsupported
    }

    #[test]
    fn a_field_or_value_that_we_do_not_know_is_named() {
        let rule = |rule: Value| json!({"podFailurePolicy": {"rules": [rule]}});
        for (spec, path) in [
            (json!({"scheduling": {}}), "spec.scheduling"),
            (json!({"completionMode": "Sharded"}), "spec.completionMode"),
            (json!({"parallelism": "auto"}), "spec.parallelism"),
            (rule(json!({"action": "Count", "onReasons": ["x"]})), "spec.podFailurePolicy.rules.onReasons"),
            (rule(json!({"action": "Restart"})), "spec.podFailurePolicy.rules.action"),
        ] {
            assert_eq!(unsupported(spec).as_deref(), Some(path));
        }
    }

    #[test]
    fn a_newer_field_of_the_template_is_kept() {
        let template = json!({"spec": {"novelty": 1, "containers": [{"restartPolicyRules": [{}]}]}});
        let job = Job::with(json!({"template": template, "ttlSecondsAfterFinished": 0, "suspend": false}), json!({}));
        assert_eq!((job.unsupported, &*job.template), (None, template.to_string().as_str()));
    }
}

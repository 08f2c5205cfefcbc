//! Finds what would be stranded if the controller were removed now.

use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
    survey::{jobs_path, pods_path, scope},
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    MANAGED_BY,
    jobs::{FINALIZER, LABEL as POD_LABEL},
    manifests::policy::MANAGED_LABEL,
};

/// An object that needs the controller.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Dependent {
    /// Its namespace, or its own name if it is one.
    pub namespace: String,
    /// As kubectl takes it, such as `cronjob`.
    pub kind: &'static str,
    /// Its name.
    pub name: String,
    /// Why it needs the controller.
    pub reason: Reason,
}

/// Why an object needs the controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// The namespace has the label that hands over its new Jobs.
    Labelled,
    /// The CronJob's template names the controller.
    Template,
    /// The Job names the controller, and has not finished.
    Unfinished,
    /// The same, and it will not finish until someone resumes it.
    Suspended,
    /// The pod cannot be deleted until the controller has counted it.
    Finalizer,
}

/// The dependents in one namespace or all: namespaces, CronJobs, Jobs and then pods.
pub async fn find(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Dependent>, RequestError> {
    let mut found = Vec::new();
    let mut keep = |kind, object: Value| found.extend(Dependent::of(kind, &object));
    if let Some(name) = namespace {
        // Not a list: a namespace's own users may read it, but may not list namespaces.
        let path = format!("/api/v1/namespaces/{name}");
        keep("namespace", Retries::briefly(|| cluster.get(&path)).await?);
    } else {
        cluster.list("/api/v1/namespaces", |object| keep("namespace", object)).await?;
    }
    // Each kind is listed after the kind that makes it, so nothing is missed by being made between two lists.
    for (kind, path) in [
        ("cronjob", format!("/apis/batch/v1/{}cronjobs", scope(namespace))),
        ("job", jobs_path(namespace)),
        // The built-in controller uses the same finalizer, so only the label shows that a pod is ours.
        ("pod", format!("{}?labelSelector={POD_LABEL}", pods_path(namespace))),
    ] {
        cluster.list(&path, |object| keep(kind, object)).await?;
    }
    Ok(found)
}

impl Dependent {
    fn of(kind: &'static str, object: &Value) -> Option<Self> {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let reason = match kind {
            "namespace" if metadata["labels"][MANAGED_LABEL] == "true" => Reason::Labelled,
            "cronjob" if spec["jobTemplate"]["spec"]["managedBy"] == MANAGED_BY => Reason::Template,
            "job" if spec["managedBy"] != MANAGED_BY || is_finished(object) => return None,
            "job" if spec["suspend"] == true => Reason::Suspended,
            "job" => Reason::Unfinished,
            "pod" if metadata["finalizers"].as_array()?.iter().any(|it| it == FINALIZER) => Reason::Finalizer,
            _ => return None,
        };
        let name = metadata["name"].as_str()?;
        let namespace = metadata["namespace"].as_str().unwrap_or(name).to_owned();
        Some(Self { namespace, kind, name: name.to_owned(), reason })
    }
}

fn is_finished(job: &Value) -> bool {
    let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_needs_the_controller_until_its_last_condition() {
        let reason = |kind: &str, status: &str| {
            let status = json!({"conditions": [{"type": kind, "status": status}]});
            let job = json!({"metadata": {"name": "a"}, "spec": {"managedBy": MANAGED_BY}, "status": status});
            Dependent::of("job", &job).map(|dependent| dependent.reason)
        };
        assert_eq!([reason("Complete", "True"), reason("Failed", "True")], [None; 2]);
        let unfinished =
            [reason("Failed", "False"), reason("FailureTarget", "True"), reason("SuccessCriteriaMet", "True")];
        assert_eq!(unfinished, [Some(Reason::Unfinished); 3]);
    }
}

//! Finds, before any task starts, what would keep a plan from running.

use std::{collections::HashSet, sync::Arc, time::Instant};

use k8s_openapi::api::core::v1::Pod;
use retrial_core::text::printable;
use retrial_engine::{
    backend::{Launch, Obstacle, Refusal, TransientRefusal},
    plan::{Group, Plan},
};
use serde_json::Value;

use super::{Cluster, Error, Retries, rights};
use crate::{
    pod,
    refusal::{self, Sorted, Sorter},
    request_error::RequestError,
};

/// The name of the pod, and of its run, in a dry run.
const TRIAL: &str = "retrial-check";
/// Dry runs pass through no backoff, so they stop after this many transient refusals.
const MOST_REFUSALS: u32 = 3;

impl Cluster {
    /// Checks the connection, the namespace, the user's rights and the tasks' pods, and returns warnings.
    /// A server that is busy or unwell is no error, since the run waits for it.
    pub async fn check(&self, plan: &Plan) -> Result<Vec<String>, Error> {
        let pods: Vec<_> = plan.groups.iter().map(trial_pod).collect::<Result<_, _>>()?;
        self.check_namespace().await?;
        let mut warnings = Vec::from_iter(self.check_rights().await?);

        let mut templates = HashSet::new();
        let mut retries = Retries::default();
        for (group, pod) in plan.groups.iter().zip(&pods) {
            if group.pod.as_ref().is_some_and(|template| templates.insert(template.to_string())) {
                warnings.extend(self.check_pod(group, pod, &mut retries).await?);
            }
        }
        Ok(warnings.iter().map(|warning| warning.lines().map(printable).collect::<Vec<_>>().join("\n")).collect())
    }

    /// False if a dry run shows that the pod can never be created. A full quota or a sick server does not.
    pub async fn admits(&self, pod: &Value) -> bool {
        let path = self.path("pods?dryRun=All");
        let Err(error) = Retries::briefly(|| self.post(&path, pod)).await else { return true };
        !matches!(Sorter::default().sort(&error, Instant::now()), Sorted::Refused(Refusal::Failed(_)))
    }

    /// The pod as the cluster would create it, with a LimitRange's defaults; none if it would not now.
    pub async fn dry_run(&self, pod: &Value) -> Option<Pod> {
        let path = self.path("pods?dryRun=All");
        Retries::briefly(|| self.post_as(&path, pod)).await.ok()
    }

    async fn check_namespace(&self) -> Result<(), Error> {
        let path = format!("/api/v1/namespaces/{}", self.namespace());
        match Retries::briefly(|| self.get::<Value>(&path)).await {
            Ok(found) if found["status"]["phase"] == "Terminating" => {
                Err(Error::NamespaceTerminating(self.namespace().into()))
            }
            Ok(_) => Ok(()),
            Err(RequestError::Rejected(rejection)) if rejection.reason == "NotFound" => {
                Err(Error::NoNamespace(self.namespace().into()))
            }
            // Many users may work in a namespace that they may not read.
            Err(error) if matches!(error.code(), Some(403 | 408 | 429 | 500..)) => Ok(()),
            Err(error) => Err(self.error(&error)),
        }
    }

    async fn check_rights(&self) -> Result<Option<String>, Error> {
        match self.rights_error(rights::NEEDED).await {
            Ok(Some(lacking)) => Err(lacking),
            Ok(None) => {
                let lacking = self.rights_error(rights::HELPFUL).await.ok().flatten();
                Ok(lacking.map(|lacking| format!("retrial cannot always say why a pod waits: {lacking}")))
            }
            // Whoever is logged in may ask about their own rights.
            Err(error) if error.code() == Some(401) || error.to_string().contains("\"system:anonymous\"") => {
                Err(Error::Credentials { server: self.server().into(), why: "it does not know who you are".into() })
            }
            Err(error) => Ok(Some(format!("your rights in the cluster were not checked: {error}"))),
        }
    }

    async fn check_pod(&self, group: &Group, pod: &Value, retries: &mut Retries) -> Result<Option<String>, Error> {
        let (task, path) = (&group.name, self.path("pods?dryRun=All&fieldValidation=Strict"));
        while retries.count() < MOST_REFUSALS {
            let Err(error) = self.post(&path, pod).await else { return Ok(None) };
            match Sorter::default().sort(&error, Instant::now()) {
                Sorted::Exists => return Ok(None),
                Sorted::Refused(Refusal::Fatal(_)) => return Err(self.error(&error)),
                Sorted::Refused(Refusal::Failed(failure)) => {
                    let why = failure.message.unwrap_or_default();
                    return match malformed(&error) {
                        Some(why) => Err(Error::InvalidPod { task: printable(task).into_owned(), why }),
                        // The cluster's policy is a failure like any other, for the strategy to judge.
                        None => Ok(Some(format!("the cluster is likely to refuse task `{task}`: {why}"))),
                    };
                }
                Sorted::Refused(Refusal::Transient(TransientRefusal { cause, message, .. })) => {
                    let pause = retries.after(&error);
                    if retries.count() == MOST_REFUSALS || pause.as_secs() > 5 {
                        return Ok(Some(format!("not every `pod` was checked in advance: {message}")));
                    }
                    // Quota is asked last, so the fields have passed.
                    if cause == Obstacle::Quota {
                        return Ok(None);
                    }
                    tokio::time::sleep(pause).await;
                }
            }
        }
        Ok(None)
    }
}

fn trial_pod(group: &Arc<Group>) -> Result<Value, Error> {
    pod::build(&Launch::first(TRIAL, group.clone()), TRIAL)
        .map_err(|why| Error::Task { task: printable(&group.name).into_owned(), why })
}

/// What the server says of the pod's fields, if it is these that it refuses.
fn malformed(error: &RequestError) -> Option<String> {
    let RequestError::Rejected(rejection) = error else { return None };
    let preambles = ["cannot be handled as a Pod: ", "strict decoding error: ", "\" is invalid: "];
    let message = rejection.message.as_str();
    let gist = preambles.iter().fold(message, |rest, preamble| rest.split_once(preamble).map_or(rest, |split| split.1));
    (matches!(rejection.code, 400 | 413 | 422) && !refusal::is_denial(rejection)).then(|| printable(gist).into_owned())
}

//! The story of a Job, or of each Job of a CronJob: its launches, the decisions on them, and their cost.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::bail;
use futures::future::join_all;
use retrial_controller::{JobOutline, MANAGED_BY, vanished_launches};
use retrial_core::{names::is_subdomain, text::printable};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    explain::{Snapshot, onlooker::LogOf},
    survey,
};
use serde::Serialize;
use serde_json::Value;

use crate::history::{self, Inquirer, PodRecord, Summary};

/// In a Job with more pods, the table leaves out those that ran without trouble.
const FEW_PODS: usize = 20;

#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Job(&'a str),
    CronJob(&'a str),
}

impl<'a> Subject<'a> {
    /// Reads `job/NAME` or `cronjob/NAME`, also as `kubectl get -o name` prints them, unless a file has that path.
    pub(super) fn of(source: &'a Path) -> Option<Self> {
        let (kind, name) = source.to_str().filter(|_| !source.is_file())?.split_once('/')?;
        match kind.to_lowercase().trim_end_matches(".batch") {
            "job" | "jobs" => Some(Self::Job(name)),
            "cronjob" | "cronjobs" | "cj" => Some(Self::CronJob(name)),
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Story {
    namespace: String,
    job: String,
    cron_job: Option<String>,
    /// `Complete`, `Failed`, `Suspended` or `Running`, with the condition's reason and message.
    status: String,
    reason: Option<String>,
    message: Option<String>,
    /// Whether retrial's controller runs it.
    managed: bool,
    launches: Vec<PodRecord>,
    /// How many failures its status counts whose pods are gone without a trace.
    unknown_failures: usize,
}

/// The stories of the subject's Jobs, oldest first.
pub(super) async fn read(cluster: &Cluster, subject: Subject<'_>) -> anyhow::Result<Vec<Story>> {
    let (jobs, inquirer, mut stories) = (jobs(cluster, subject).await?, Inquirer::new(cluster).await?, Vec::new());
    for job in jobs {
        stories.push(story(cluster, &inquirer, job).await?);
    }
    Ok(stories)
}

async fn jobs(cluster: &Cluster, subject: Subject<'_>) -> anyhow::Result<Vec<Value>> {
    const CURE: &str = "check the name and --namespace. If it was deleted, `retrial report` on the controller's \
        audit log still has its failures";
    let (namespace, Subject::Job(name) | Subject::CronJob(name)) = (cluster.namespace(), subject);
    if !is_subdomain(name) {
        bail!("`{name}` cannot name a Job or a CronJob: use small letters, digits and `-`");
    }
    if let Subject::Job(_) = subject {
        let path = format!("{}/{name}", survey::jobs_path(Some(namespace)));
        return match Retries::briefly(|| cluster.get(&path)).await {
            Err(error) if error.code() == Some(404) => bail!("the namespace `{namespace}` has no Job `{name}`: {CURE}"),
            found => Ok(vec![found.map_err(|error| cluster.error(&error))?]),
        };
    }
    let mut jobs = Vec::new();
    let is_its = |job: &Value| owners(job).any(|owner| owner["kind"] == "CronJob" && owner["name"] == name);
    let listed = survey::list_jobs(cluster, Some(namespace), |job| jobs.extend(Some(job).filter(is_its))).await;
    listed.map_err(|error| cluster.error(&error))?;
    if jobs.is_empty() {
        bail!("the namespace `{namespace}` has no Job of a CronJob `{name}`: {CURE}");
    }
    jobs.sort_by_key(created_at);
    Ok(jobs)
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn created_at(object: &Value) -> String {
    object["metadata"]["creationTimestamp"].to_string()
}

async fn story(cluster: &Cluster, inquirer: &Inquirer, job: Value) -> anyhow::Result<Story> {
    // Labels hold nothing that a query must escape.
    let labels = job["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    let mut pods = Vec::new();
    let keep = |mut pod: Value| {
        if owners(&pod).any(|owner| owner["uid"] == job["metadata"]["uid"]) {
            pod["metadata"]["managedFields"].take();
            pods.extend(Snapshot::of(&pod, None).map(|snapshot| (created_at(&pod), snapshot)));
        }
    };
    let path = cluster.path(&format!("pods?labelSelector={}", selector.join(",")));
    cluster.list(&path, keep).await.map_err(|error| cluster.error(&error))?;
    pods.sort_by(|(a, _), (b, _)| a.cmp(b));

    let (outline, mut launches) = (JobOutline::of(job.clone()), Vec::new());
    let vanished = vanished_launches(pods.iter().map(|(_, pod)| pod.pod()));
    for record in
        join_all(pods.iter().map(|(_, pod)| inquirer.finish(inquirer.begin(pod, Some(&outline), LogOf::Current)))).await
    {
        let earlier = record.pod.as_deref().and_then(|name| vanished.get(name)).into_iter().flatten();
        launches.extend(earlier.map(|past| PodRecord::recalled(past, &record)));
        launches.push(record);
    }
    let holds = |kind: &str| {
        let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == kind && condition["status"] == "True")
    };
    let condition = ["Complete", "Failed", "Suspended"].into_iter().find_map(holds).unwrap_or(&Value::Null);
    let text = |key: &str| condition[key].as_str().map(str::to_owned);
    let known = launches.iter().filter(|launch| launch.reason.is_some()).count();
    Ok(Story {
        namespace: cluster.namespace().to_owned(),
        job: outline.name,
        cron_job: outline.cron_job,
        status: text("type").unwrap_or("Running".into()),
        reason: text("reason"),
        message: text("message"),
        managed: job["spec"]["managedBy"] == MANAGED_BY,
        unknown_failures: (job["status"]["failed"].as_u64().unwrap_or(0) as usize).saturating_sub(known),
        launches,
    })
}

impl Story {
    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let why = self.reason.as_ref().zip(self.message.as_ref()).filter(|_| self.status == "Failed");
        let why = why.map(|(reason, message)| format!(" ({reason}): {message}")).unwrap_or_default();
        let under = if self.managed { "" } else { ", which retrial does not run," };
        writeln!(out, "{}", printable(&format!("Job `{}`{under} is {}{why}", self.job, self.status)))?;

        let is_calm = |launch: &PodRecord| launch.decision.is_none() && launch.attempt.unwrap_or(1) == 1;
        let shown = self.launches.iter().filter(|launch| self.launches.len() <= FEW_PODS || !is_calm(launch));
        if shown.clone().next().is_some() {
            history::write_table(shown.clone(), out)?;
        }
        let mut summary = Summary::default();
        self.launches.iter().for_each(|launch| summary.add(launch));
        let (calm, unknown) = (self.launches.len() - shown.count(), self.unknown_failures);
        let sentences = [
            (calm > 0).then(|| format!("Pods with no trouble, which are not shown: {calm}.")),
            (summary.failures() > 0).then(|| format!("Cost: {}.", summary.cost())),
            (unknown > 0).then(|| format!("Failures in its status whose pods are gone: {unknown}.")),
            self.launches.is_empty().then(|| "It has no pod.".to_owned()),
        ];
        sentences.into_iter().flatten().try_for_each(|sentence| writeln!(out, "{sentence}"))
    }
}

//! Finds out how the pod of a request ended.

use std::time::Duration;

use anyhow::bail;
use retrial_core::{
    failure::{Class, Failure, Limit},
    names::is_subdomain,
    reason,
};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    explain::{Snapshot, foreign},
    observe::Verdict,
    request_error::RequestError,
    survey::jobs_path,
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::request::Request;
use crate::cluster::ClusterArgs;

/// An engine may see a task end before the kubelet has told the API server why.
const STATUS_LAG: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(250);

/// What Kubernetes knows of a launch.
#[derive(Default)]
pub(super) struct Found {
    pub(super) pod: Option<Snapshot>,
    /// The failure that it shows, which outranks the engine's account.
    pub(super) failure: Option<Failure>,
    pub(super) log: Option<String>,
}

impl Found {
    fn of(pod: Snapshot) -> Self {
        Self { failure: failure_of(&pod), pod: Some(pod), log: None }
    }
}

pub(super) async fn find(request: &Request, flags: &ClusterArgs) -> anyhow::Result<Found> {
    if let Some(node) = request.pod.as_ref().filter(|pod| pod.as_text().is_none()) {
        node.check_size()?;
        let in_place = |error| node.error(format!("{error:#}"));
        return Ok(given(node.to_kubernetes_json(), request).map_err(in_place)?);
    }
    let pod_name = request.pod.as_ref().and_then(|pod| pod.as_text());
    let Some(name) = pod_name.or(request.job.as_deref()) else { return Ok(Found::default()) };
    if !is_subdomain(name) {
        bail!("`{name}` cannot name a pod or a Job: give the name alone, in small letters, digits and `-`");
    }
    let namespace = flags.namespace.clone().or(request.namespace.clone());
    let cluster = ClusterArgs { namespace, ..flags.clone() }.connect().await?;
    if pod_name.is_some() { by_name(&cluster, name, request).await } else { of_job(&cluster, name, request).await }
}

/// The engine may have last seen the pod before it was stopped, and then only its Events tell of that.
fn given(pod: Value, request: &Request) -> anyhow::Result<Found> {
    let mut found = Found::of(snapshot(pod, request)?);
    if found.failure.is_none() {
        found.failure = stopped(&request.events, request)?.as_ref().and_then(failure_of);
    }
    Ok(found)
}

/// The last state of a pod that the platform stopped, as far as its Events show it.
fn stopped(events: &[Value], request: &Request) -> anyhow::Result<Option<Snapshot>> {
    let Some(mut pod) = foreign::stopped_pod(events, request.told.exit_status, request.resources.time) else {
        return Ok(None);
    };
    foreign::claim_deadline(&mut pod, request.resources.time);
    Ok(Some(Snapshot::of(&pod, None)?))
}

fn snapshot(mut pod: Value, request: &Request) -> anyhow::Result<Snapshot> {
    foreign::claim_deadline(&mut pod, request.resources.time);
    Ok(Snapshot::of(&pod, request.container.as_deref())?)
}

fn failure_of(pod: &Snapshot) -> Option<Failure> {
    if let Some(Verdict::Failed(failure)) = pod.observation.verdict() { Some(failure.clone()) } else { None }
}

async fn by_name(cluster: &Cluster, name: &str, request: &Request) -> anyhow::Result<Found> {
    let (path, until) = (cluster.pod_path(name), Instant::now() + STATUS_LAG);
    let mut pod = loop {
        let Some(pod) = get(cluster, &path).await? else { return gone(cluster, name, request).await };
        let pod = snapshot(pod, request)?;
        let is_running = pod.observation.verdict().is_none() && pod.observation.started();
        if !is_running || Instant::now() >= until {
            break pod;
        }
        sleep(PAUSE).await;
    };
    pod.hear(&events(cluster, "Pod", name).await);
    let failure = failure_of(&pod);
    let container = failure.as_ref().and_then(|failure| failure.container.as_ref()).unwrap_or(&pod.container);
    let log = if request.log.is_none() { cluster.log_tail(name, container).await } else { None };
    Ok(Found { pod: Some(pod), failure, log })
}

async fn gone(cluster: &Cluster, name: &str, request: &Request) -> anyhow::Result<Found> {
    let events = events(cluster, "Pod", name).await;
    if let Some(pod) = stopped(&events, request)? {
        return Ok(Found::of(pod));
    }
    if request.tells_of_a_failure() {
        return Ok(Found::default());
    } else if events.is_empty() {
        let namespace = cluster.namespace();
        bail!(
            "the namespace `{namespace}` has no trace of `{name}`: check the name and the namespace, or give `exitStatus`"
        );
    }
    let failure =
        Failure::new(Class::Infrastructure, reason::DELETED).saying("The pod is gone, and nothing says how it ended");
    Ok(Found { failure: Some(failure), ..Found::default() })
}

/// Judges the Job by its newest pod.
async fn of_job(cluster: &Cluster, name: &str, request: &Request) -> anyhow::Result<Found> {
    let job = get(cluster, &format!("{}/{name}", jobs_path(Some(cluster.namespace())))).await?.unwrap_or_default();
    let mut pods = Vec::new();
    let path = cluster.path(&format!("pods?labelSelector=job-name={name}"));
    cluster.list(&path, |pod: Value| pods.push(pod)).await.map_err(|error| cluster.error(&error))?;
    let created_at = |object: &&Value| object["metadata"]["creationTimestamp"].to_string();
    let events = events(cluster, "Job", name).await;
    let creations = events.iter().filter(|event| event["reason"] == "SuccessfulCreate");
    let by_event = || creations.max_by_key(created_at)?["message"].as_str()?.strip_prefix("Created pod: ");
    let newest = pods.iter().max_by_key(created_at).and_then(|pod| pod["metadata"]["name"].as_str()).or_else(by_event);
    let mut found = match newest.filter(|pod| is_subdomain(pod)) {
        Some(pod) => by_name(cluster, pod, request).await?,
        None => gone(cluster, name, request).await?,
    };
    // At its deadline a Job deletes its pods, which then look evicted.
    let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    if conditions.any(|it| it["reason"] == "DeadlineExceeded") && found.failure.as_ref().is_none_or(Failure::aborted) {
        let mut failure = Failure::over(Limit::Time);
        failure.started = true;
        found.failure = Some(failure);
    }
    Ok(found)
}

async fn get(cluster: &Cluster, path: &str) -> anyhow::Result<Option<Value>> {
    match Retries::briefly(|| cluster.get(path)).await {
        Err(error) if error.code() == Some(404) => Ok(None),
        found => Ok(Some(found.map_err(|error: RequestError| cluster.error(&error))?)),
    }
}

/// The right to list Events is not one that engines ask for, so a refusal is no error.
async fn events(cluster: &Cluster, kind: &str, name: &str) -> Vec<Value> {
    let path = cluster.path(&format!("events?fieldSelector=involvedObject.kind={kind},involvedObject.name={name}"));
    let mut events = Vec::new();
    if let Err(error) = cluster.list(&path, |event| events.push(event)).await {
        crate::words::warn(&format!("the Events of `{name}` cannot be read, and may have shown an eviction: {error}"));
    }
    events
}

//! Reads the pods and Jobs of one namespace, or with none of all. Every request here is a GET.

use k8s_openapi::api::batch::v1::Job;
pub use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::watcher::{Config, Event},
};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
};

/// The path of the Jobs.
pub fn jobs_path(namespace: Option<&str>) -> String {
    format!("/apis/batch/v1/{}jobs", scope(namespace))
}

/// The path of the pods.
pub fn pods_path(namespace: Option<&str>) -> String {
    format!("/api/v1/{}pods", scope(namespace))
}

/// The part of a path that stands before the kind.
pub fn scope(namespace: Option<&str>) -> String {
    namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default()
}

/// Whether the client's namespace is known not to exist. A list in such a one is empty, and no error.
pub async fn is_missing(cluster: &Cluster) -> bool {
    let found = cluster.get::<Value>(&format!("/api/v1/namespaces/{}", cluster.namespace())).await;
    found.is_err_and(|error| error.code() == Some(404))
}

/// Passes on each Job as JSON, so that no field of a newer Kubernetes is lost.
pub async fn list_jobs(
    cluster: &Cluster,
    namespace: Option<&str>,
    each: impl FnMut(Value),
) -> Result<(), RequestError> {
    cluster.list(&jobs_path(namespace), each).await
}

/// Passes on each pod.
pub async fn list_pods(cluster: &Cluster, namespace: Option<&str>, each: impl FnMut(Pod)) -> Result<(), RequestError> {
    cluster.list(&pods_path(namespace), each).await
}

/// Fails if a right that [`watch`] needs is missing, for which that would wait for ever.
pub async fn may_watch(cluster: &Cluster, namespace: Option<&str>) -> Result<(), RequestError> {
    let pods = format!("{}?limit=1", pods_path(namespace));
    Retries::briefly(|| cluster.get::<Value>(&pods)).await?;
    for path in [pods_path(namespace), jobs_path(namespace)] {
        // The reply is empty, and so no JSON: only a refusal says anything.
        let tried =
            cluster.get::<Value>(&format!("{path}?watch=1&timeoutSeconds=1&fieldSelector=metadata.name=-")).await;
        tried.err().filter(|error| error.code() == Some(403)).map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// Passes on each state of each Job and pod for ever, with whether it is the last.
pub async fn watch(
    cluster: &Cluster,
    namespace: Option<&str>,
    mut see_job: impl FnMut(Value, bool),
    mut see_pod: impl FnMut(Pod, bool),
) {
    let kind = ApiResource::erase::<Job>(&());
    let jobs = |client| match namespace {
        Some(name) => Api::<DynamicObject>::namespaced_with(client, name, &kind),
        None => Api::all_with(client, &kind),
    };
    let pods = |client| match namespace {
        Some(name) => Api::namespaced(client, name),
        None => Api::all(client),
    };
    let on_job = |event| states(event, |job, is_gone| see_job(json!(job), is_gone));
    tokio::join!(
        crate::watch::watch(cluster, jobs, Config::default(), "Jobs", on_job),
        crate::watch::watch(cluster, pods, Config::default(), "pods", |event| states(event, &mut see_pod)),
    );
}

fn states<K>(event: Event<K>, see: impl FnOnce(K, bool)) {
    match event {
        Event::InitApply(object) | Event::Apply(object) => see(object, false),
        Event::Delete(object) => see(object, true),
        Event::Init | Event::InitDone => {}
    }
}

//! Benchmarks on a real API server whose nodes are simulated.

pub(crate) mod crowd;
pub(crate) mod failed_pods;
pub(crate) mod job;
mod nodes;
pub(crate) mod replacement;

use anyhow::Context;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};

const OURS: &str = "retrial.dev/controller";
const BUILT_IN: &str = "kubernetes.io/job-controller";

async fn send(client: &Client, method: Method, path: &str, body: &Value) -> anyhow::Result<Value> {
    let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, kind);
    client.request(request.body(body.to_string().into_bytes())?).await.with_context(|| path.to_owned())
}

/// Each state of the objects of a kind, in one namespace or all. The list has been made when this returns.
async fn watch<K: kube::Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
) -> anyhow::Result<impl Stream<Item = anyhow::Result<DynamicObject>> + Unpin + use<K>> {
    let (client, kind) = (client.clone(), ApiResource::erase::<K>(&()));
    let api = match namespace {
        Some(namespace) => Api::<DynamicObject>::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    };
    let mut events = watcher(api, watcher::Config::default()).boxed();
    while !matches!(events.try_next().await?, Some(watcher::Event::InitDone)) {}
    // A watch that the server cuts for falling behind goes on by itself.
    Ok(events.filter(|event| std::future::ready(event.is_ok())).applied_objects().err_into())
}

/// The pod of every benchmark. No scheduler has this name, so only the simulation touches it.
fn pod_spec() -> Value {
    let main = json!({"name": "main", "image": "busybox:1.36", "command": ["true"]});
    json!({"restartPolicy": "Never", "schedulerName": "simulated", "containers": [main]})
}

async fn create_job(client: &Client, namespace: &str, name: &str, mut spec: Value) -> anyhow::Result<()> {
    spec["template"] = json!({"spec": pod_spec()});
    let job = json!({"metadata": {"name": name}, "spec": spec});
    send(client, Method::POST, &format!("/apis/batch/v1/namespaces/{namespace}/jobs"), &job).await.map(drop)
}

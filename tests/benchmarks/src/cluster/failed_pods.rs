//! Fills a namespace with failed pods, five to a Job.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use kube::Client;
use serde_json::{from_value, json};

use super::{OURS, nodes, pod_spec, send};
use crate::measure::scaled;

const PODS_EACH: usize = 5;

/// Prints how many pods it made.
pub(crate) async fn run(namespace: &str) -> anyhow::Result<()> {
    let (client, jobs) = (Client::try_default().await?, scaled(10_000, 2));
    stream::iter(0..jobs).map(Ok).try_for_each_concurrent(16, |number| plant(&client, namespace, number)).await?;
    println!("{}", jobs * PODS_EACH);
    Ok(())
}

/// The Job names our controller, which does not run, so that nothing else makes or changes its pods.
async fn plant(client: &Client, namespace: &str, number: usize) -> anyhow::Result<()> {
    let (name, mut spec) = (format!("job-{number}"), pod_spec());
    spec["containers"][0]["resources"] = json!({"limits": {"memory": "1Gi"}});
    let job = json!({"metadata": {"name": name}, "spec": {"managedBy": OURS, "template": {"spec": spec}}});
    let job = send(client, Method::POST, &format!("/apis/batch/v1/namespaces/{namespace}/jobs"), &job).await?;
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"], "controller": true});
    for index in 0..PODS_EACH {
        let pod = json!({"metadata": {"name": format!("{name}-{index}"), "ownerReferences": [owner]}, "spec": spec});
        let pod = send(client, Method::POST, &format!("/api/v1/namespaces/{namespace}/pods"), &pod).await?;
        nodes::end(client, &from_value(pod)?, if index == 0 { 137 } else { 1 }).await?;
    }
    Ok(())
}

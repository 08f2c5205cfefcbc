//! From a pod's failure to its replacement, both as one watch sees them.

use std::time::{Duration, Instant};

use anyhow::Context;
use futures::{Stream, TryStreamExt};
use http::{Method, Request};
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{BUILT_IN, OURS, create_job, nodes, pod_spec, send, watch};
use crate::measure::{median, scaled};

/// Lets the writes that follow a replacement end before the next is timed.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn run(namespace: &str) -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let mut pods = watch::<Pod>(&client, Some(namespace)).await?;
    let own_connection = Client::try_default().await?;
    let news = watch::<Pod>(&own_connection, Some(namespace)).await?;
    tokio::spawn(bare_client(own_connection, namespace.to_owned(), news));

    let mut times = [const { Vec::new() }; 3];
    for trial in 0..scaled(100, 1) {
        let [ours, bare, built_in] = ["ours", "bare", "built-in"].map(|name| format!("{name}-{trial}-of"));
        create_job(&client, namespace, &ours, json!({"managedBy": OURS})).await?;
        times[0].push(replace(&client, &mut pods, &ours).await?);
        create_pod(&client, namespace, &format!("{bare}-1")).await?;
        times[1].push(replace(&client, &mut pods, &bare).await?);
        // Each of these takes ten seconds.
        if trial % 40 == 0 {
            create_job(&client, namespace, &built_in, json!({"managedBy": BUILT_IN})).await?;
            times[2].push(replace(&client, &mut pods, &built_in).await?);
        }
    }
    let [ours, bare, built_in] = times.map(median);
    println!("retrial: {:.1} ms", ours.as_secs_f64() * 1e3);
    for (name, peer) in [("a bare client", bare), ("the Job controller", built_in)] {
        println!("{name}: {:.1} ms, ratio {:.4}", peer.as_secs_f64() * 1e3, ours.div_duration_f64(peer));
    }
    Ok(())
}

/// Fails the first pod whose name has this prefix, and times the second.
async fn replace(
    client: &Client,
    pods: &mut (impl Stream<Item = anyhow::Result<DynamicObject>> + Unpin),
    prefix: &str,
) -> anyhow::Result<Duration> {
    let mut next = async |is_wanted: fn(&DynamicObject) -> bool| {
        let chosen = |pod: &DynamicObject| std::future::ready(pod.name_any().starts_with(prefix) && is_wanted(pod));
        (&mut *pods).try_filter(chosen).try_next().await?.context("the watch ended")
    };
    let first = next(nodes::is_new).await?;
    nodes::start(client, &first).await?;
    // By then a new Job's status has been written.
    tokio::time::sleep(PAUSE * 4).await;
    let timed = async {
        next(has_failed).await?;
        let since = Instant::now();
        anyhow::Ok((next(nodes::is_new).await?, since.elapsed()))
    };
    let ((), (second, took)) = tokio::try_join!(nodes::end(client, &first, 1), timed)?;
    nodes::start(client, &second).await?;
    tokio::time::sleep(PAUSE).await;
    Ok(took)
}

fn has_failed(pod: &DynamicObject) -> bool {
    pod.data["status"]["phase"] == "Failed"
}

/// Makes the controller's three requests, and decides nothing: reads the log, marks the pod, creates the next.
async fn bare_client(
    client: Client,
    namespace: String,
    mut pods: impl Stream<Item = anyhow::Result<DynamicObject>> + Unpin,
) -> anyhow::Result<()> {
    while let Some(pod) = pods.try_next().await? {
        let name = pod.name_any();
        if name.starts_with("bare-") && has_failed(&pod) && pod.annotations().is_empty() {
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
            client.request_text(Request::get(format!("{path}/log")).body(Vec::new())?).await?;
            send(&client, Method::PATCH, &path, &json!({"metadata": {"annotations": {"verdict": "retry"}}})).await?;
            create_pod(&client, &namespace, &format!("{name}-2")).await?;
        }
    }
    Ok(())
}

async fn create_pod(client: &Client, namespace: &str, name: &str) -> anyhow::Result<Value> {
    let pod = json!({"metadata": {"name": name}, "spec": pod_spec()});
    send(client, Method::POST, &format!("/api/v1/namespaces/{namespace}/pods"), &pod).await
}

//! What the controller takes for many namespaces, each with a strategy of its own and ten Jobs that run.

use std::{
    collections::HashSet,
    fs,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use k8s_openapi::{ByteString, api::core::v1::Pod};
use kube::{Client, ResourceExt, api::DynamicObject};
use serde_json::json;

use super::{OURS, create_job, nodes, send, watch};
use crate::measure::{distinct_strategy, megabytes, scaled};

const JOBS_EACH: usize = 10;
/// The template's strategy retries it.
const CONNECTION_RESET: i32 = 104;

/// The namespaces are `prefix` and a number. `controller` is the id of its process.
pub(crate) async fn run(prefix: &str, controller: &str) -> anyhow::Result<()> {
    let (client, namespaces) = (Client::try_default().await?, scaled(1000, 2));
    let pods = watch::<Pod>(&client, None).await?;

    // One pod of each namespace fails, so that every strategy has been used.
    let (mut seen, mut has_failed) = (HashSet::new(), HashSet::new());
    let is_ours = |pod: &DynamicObject| pod.namespace().is_some_and(|namespace| namespace.starts_with(prefix));
    let new = pods.try_filter(|pod| std::future::ready(is_ours(pod) && nodes::is_new(pod) && seen.insert(pod.uid())));
    let simulation = new.take(namespaces * (JOBS_EACH + 1)).try_for_each_concurrent(16, |pod| {
        let (client, fails) = (&client, has_failed.insert(pod.namespace()));
        async move {
            if fails { nodes::end(client, &pod, CONNECTION_RESET).await } else { nodes::start(client, &pod).await }
        }
    });
    let tenants =
        stream::iter(0..namespaces).map(Ok).try_for_each_concurrent(4, |number| settle(&client, prefix, number));
    tokio::try_join!(simulation, tenants)?;

    // The last Events and counts are still being written.
    let quiet_time = Duration::from_secs(scaled(30, 2) as u64);
    tokio::time::sleep(quiet_time).await;
    let (before, since) = (cpu_time(controller)?, Instant::now());
    tokio::time::sleep(quiet_time).await;
    let idle = (cpu_time(controller)? - before).div_duration_f64(since.elapsed());

    let [resident, anonymous, peak] = ["VmRSS", "RssAnon", "VmHWM"].map(|key| megabytes(controller, key));
    println!("{namespaces} namespaces and {} Jobs", namespaces * JOBS_EACH);
    println!("resident: {resident:.0} MB, of which {anonymous:.0} MB is not backed by files; at the peak {peak:.0} MB");
    println!("idle: {:.2}% of a core", idle * 100.0);
    Ok(())
}

async fn settle(client: &Client, prefix: &str, number: usize) -> anyhow::Result<()> {
    let namespace = format!("{prefix}-{number}");
    let create = async |path: &str, object| send(client, Method::POST, path, &object).await;
    create("/api/v1/namespaces", json!({"metadata": {"name": namespace}})).await?;
    let (metadata, component) = (json!({"name": "default"}), ByteString(distinct_strategy(number)));
    let map = json!({"metadata": metadata, "binaryData": {"strategy.wasm": component}});
    create(&format!("/api/v1/namespaces/{namespace}/configmaps"), map).await?;
    let spec = json!({"source": {"configMap": {"name": "default", "key": "strategy.wasm"}}});
    let strategy =
        json!({"apiVersion": "retrial.dev/v1alpha1", "kind": "ErrorStrategy", "metadata": metadata, "spec": spec});
    create(&format!("/apis/retrial.dev/v1alpha1/namespaces/{namespace}/errorstrategies"), strategy).await?;
    for job in 0..JOBS_EACH {
        create_job(client, &namespace, &format!("job-{job}"), json!({"managedBy": OURS})).await?;
    }
    Ok(())
}

fn cpu_time(process: &str) -> anyhow::Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let user_and_system = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
    Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

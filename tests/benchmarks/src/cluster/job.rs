//! One large Indexed Job, whose pods end as soon as they are seen.

use std::{collections::HashSet, time::Instant};

use anyhow::{Context, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::{BUILT_IN, OURS, create_job, nodes, watch};
use crate::measure::scaled;

const PARALLELISM: usize = 500;
/// How many of the simulation's writes are in flight.
const NODES: usize = 16;

/// Prints the seconds that the Job took, its pods, and its failures.
pub(crate) async fn run(namespace: &str, manager: &str, failing: &str) -> anyhow::Result<()> {
    let (client, indexes) = (Client::try_default().await?, scaled(5000, 10));
    let fails = |index: usize| failing == "tenth" && index % 10 == 3;
    let (pods, jobs) = (watch::<Pod>(&client, Some(namespace)).await?, watch::<Job>(&client, Some(namespace)).await?);

    let (mut seen, mut tried) = (HashSet::new(), HashSet::new());
    let new = pods.try_filter(|pod| std::future::ready(nodes::is_new(pod) && seen.insert(pod.uid())));
    let simulation = new.try_for_each_concurrent(NODES, |pod| {
        let index = pod.annotations()["batch.kubernetes.io/job-completion-index"].parse().expect("it is a number");
        let (client, exit_code) = (&client, i32::from(tried.insert(index) && fails(index)));
        async move { nodes::end(client, &pod, exit_code).await }
    });
    let mut ended = jobs.try_filter(|job| {
        let mut conditions = job.data["status"]["conditions"].as_array().into_iter().flatten();
        std::future::ready(conditions.any(|condition| condition["type"] == "Complete" || condition["type"] == "Failed"))
    });

    let spec = json!({
        "managedBy": if manager == "retrial" { OURS } else { BUILT_IN },
        "completionMode": "Indexed", "completions": indexes, "parallelism": PARALLELISM, "backoffLimitPerIndex": 1,
    });
    let since = Instant::now();
    create_job(&client, namespace, "many", spec).await?;
    let job = tokio::select! {
        job = ended.try_next() => job?,
        ended = simulation => ended.map(|()| None)?,
    };
    let (took, status) = (since.elapsed(), &job.context("a watch ended")?.data["status"]);
    let failures = (0..indexes).filter(|index| fails(*index)).count();
    let counts = ["succeeded", "failed"].map(|count| status[count].as_u64().unwrap_or(0) as usize);
    // The built-in controller has been seen to count a failed pod twice.
    let is_counted_right = manager != "retrial" || counts == [indexes, failures];
    ensure!(is_counted_right && seen.len() == indexes + failures, "{} pods, and {status}", seen.len());
    println!("{:.1} {} {failures}", took.as_secs_f64(), seen.len());
    Ok(())
}

//! Stands in for the scheduler and the kubelets, with one write for each change to a pod.

use http::Method;
use kube::{Client, ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::send;

const LONG_AGO: &str = "2026-01-01T00:00:00Z";

/// Whether the simulation has yet to write to the pod.
pub(super) fn is_new(pod: &DynamicObject) -> bool {
    pod.data["status"]["phase"] == "Pending" && pod.metadata.deletion_timestamp.is_none()
}

pub(super) async fn start(client: &Client, pod: &DynamicObject) -> anyhow::Result<()> {
    write(client, pod, "Running", json!({"running": {"startedAt": LONG_AGO}})).await
}

pub(super) async fn end(client: &Client, pod: &DynamicObject, exit_code: i32) -> anyhow::Result<()> {
    let (phase, reason) = if exit_code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    // The built-in controller counts its delay from this time.
    let now = format!("{:.0}", k8s_openapi::jiff::Timestamp::now());
    let ended = json!({"exitCode": exit_code, "reason": reason, "startedAt": now, "finishedAt": now});
    write(client, pod, phase, json!({"terminated": ended})).await
}

async fn write(client: &Client, pod: &DynamicObject, phase: &str, state: Value) -> anyhow::Result<()> {
    let main = json!({"name": "main", "state": state, "ready": false, "restartCount": 0, "image": "", "imageID": ""});
    let path = format!("/api/v1/namespaces/{}/pods/{}/status", pod.namespace().unwrap_or_default(), pod.name_any());
    let status = json!({"status": {"phase": phase, "containerStatuses": [main]}});
    send(client, Method::PATCH, &path, &status).await.map(drop)
}

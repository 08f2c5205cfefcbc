//! Takes our finalizer off the pods of a namespace that is being deleted.
//!
//! Kubernetes deletes its pods first, and its Jobs only once no pod is left. The built-in controller
//! frees only the pods of deleted Jobs, so without us the namespace would never go.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::{api::PartialObjectMeta, core::ObjectList};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{
    handle::Reconciliation,
    marks::{FINALIZER, LABEL, release},
};

/// Most pods that are deleted for another cause have been replaced by then, and cost no request.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(30);
/// A cluster that is out of reach holds a shutdown up for no longer than this.
const LAST_LOOK: Duration = Duration::from_secs(3);
const MOST_AT_ONCE: usize = 32;

/// Asks whether the namespace is being deleted, for as long as our finalizer holds a deleted pod.
pub(super) fn ask_if_going(Reconciliation { handle, state, alarm, .. }: &mut Reconciliation) {
    let holds_a_pod = state.pods.open.values().any(|pod| pod.summary.deleted && pod.summary.has_finalizer);
    if !holds_a_pod || state.is_namespace_going {
        state.ask_namespace_at = None;
        return;
    }
    let at = state.ask_namespace_at.get_or_insert_with(|| Instant::now() + FIRST_PAUSE);
    if alarm.is_due_else_wake(*at) {
        *at = Instant::now() + PAUSE;
        handle.spawn(|handle| async move {
            let is_going = handle.tenant.request(is_going(&handle.tenant.cluster)).await;
            handle.update(|state| state.is_namespace_going |= is_going);
        });
    }
}

/// For a controller that is shutting down in the namespace that it serves: if that is going, no other will come.
pub(crate) async fn free_pods_if_going(cluster: &Cluster) -> Result<(), RequestError> {
    if !timeout(LAST_LOOK, is_going(cluster)).await.unwrap_or(false) {
        return Ok(());
    }
    let ours = cluster.path(&format!("pods?labelSelector={LABEL}"));
    let pods: ObjectList<PartialObjectMeta> = Retries::briefly(|| cluster.get(&ours)).await?;
    let held = pods.items.into_iter().filter(|pod| pod.metadata.finalizers.iter().flatten().any(|it| it == FINALIZER));
    let releases = stream::iter(held).map(|pod| async move {
        let (path, patch) = (cluster.pod_path(&pod.metadata.name.unwrap_or_default()), release());
        Retries::briefly(|| cluster.patch::<PartialObjectMeta>(&path, &patch)).await.err()
    });
    let errors: Vec<_> = releases.buffer_unordered(MOST_AT_ONCE).collect().await;
    errors.into_iter().flatten().find(|error| error.code() != Some(404)).map_or(Ok(()), Err)
}

/// A namespace that is being deleted refuses every create. A dry run shows that without the right to read namespaces.
async fn is_going(cluster: &Cluster) -> bool {
    let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events?dryRun=All", cluster.namespace());
    let tried = cluster.post(&path, &json!({"metadata": {"name": "retrial-check"}})).await;
    matches!(tried, Err(RequestError::Rejected(rejection)) if rejection.is_namespace_going())
}

//! Makes the reads that a [`Tracker`](crate::tracker::Tracker) asks for, and tells its times on the clock of timers.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::core::ObjectList;
use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    request_error::RequestError,
    tracker::{ReadRequest, Reading},
};

/// Reads the pod, its Events, or both. A pod of that name for which `is_ours` is false counts as missing.
pub async fn read(
    cluster: &Cluster,
    name: &str,
    request: ReadRequest,
    is_ours: impl Fn(&Pod) -> bool,
) -> Result<Reading, RequestError> {
    let pod = if request.pod { cluster.find_pod(name).await?.filter(is_ours) } else { None };
    let events = match &request.events_of {
        Some(uid) => Some(cluster.get::<ObjectList<Event>>(&cluster.events_path(uid)).await.map(|list| list.items)),
        None => None,
    };
    Ok(Reading { request, pod, events })
}

/// A time of day as an instant, at most a day ahead: timers reach no further than about two years.
pub fn instant_of(time: Timestamp) -> Instant {
    let left = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + left.min(Duration::from_secs(24 * 3600))
}

//! Leader election by a Lease.
//!
//! No two clocks are compared. A standby takes the Lease once it has seen it unchanged for its whole duration,
//! and a leader stops two thirds of that after it *sent* its last good renewal, which is always sooner.

use std::time::Duration;

use jiff::Timestamp;
use retrial_kubernetes::{
    cluster::{Cluster, within},
    request_error::RequestError,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::{NAME, Settings};

/// A shutdown waits no longer for the release: the Lease runs out by itself.
const RELEASE_TIME: Duration = Duration::from_secs(5);
/// A standby looks at least this often, so that it soon finds a long Lease released.
const LONGEST_POLL: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    cluster: Cluster,
    /// The path of the namespace's Leases.
    leases: String,
    identity: String,
    duration: Duration,
    /// The version that was seen last, and since when.
    seen: Option<(Value, Instant)>,
    /// When the last write that made us the holder was sent.
    renewed: Option<Instant>,
}

impl Lease {
    pub(super) fn new(cluster: Cluster, settings: &Settings, identity: &str) -> Self {
        Self {
            cluster,
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", settings.lease_namespace),
            identity: identity.to_owned(),
            duration: settings.lease_duration,
            seen: None,
            renewed: None,
        }
    }

    /// Ends when this replica holds the Lease.
    pub(super) async fn acquire(&mut self) {
        let mut last_news = None;
        loop {
            // A claim that is slower than this leaves too little of the Lease's duration to act in.
            let mut claimed = within(self.duration / 2, self.claim()).await;
            // Another replica wrote first, as when two start together. A second look finds it as the holder.
            if claimed.as_ref().is_err_and(|error| error.code() == Some(409)) {
                claimed = within(self.duration / 2, self.claim()).await;
            }
            let news = match claimed {
                Ok(None) => return,
                Ok(Some(holder)) => Ok(holder),
                Err(error) => Err(error.to_string()),
            };
            match &news {
                _ if last_news.as_ref() == Some(&news) => {}
                Ok(holder) => tracing::info!(holder, "standing by"),
                Err(error) => tracing::warn!(error, "cannot take the Lease"),
            }
            last_news = Some(news);
            sleep(self.pause().min(LONGEST_POLL)).await;
        }
    }

    /// Renews the Lease, and ends with the reason when it can no longer be counted on.
    pub(super) async fn hold(&mut self) -> String {
        let mut trouble = "the process stood still".to_owned();
        while let Some(deadline) = self.renewed.map(|at| at + self.duration * 2 / 3).filter(|at| Instant::now() < *at) {
            let renew = async {
                sleep(self.pause()).await;
                // One request that hangs must not use up the time for all.
                within(self.duration / 3, self.claim()).await
            };
            match timeout_at(deadline, renew).await {
                Ok(Ok(None)) | Err(_) => {}
                Ok(Ok(Some(holder))) => return format!("the Lease has passed to {holder}"),
                Ok(Err(error)) => trouble = error.to_string(),
            }
        }
        format!("the Lease was not renewed in time: {trouble}")
    }

    /// Lets a standby take over at once, if the Lease is ours.
    pub(super) async fn release(&self) {
        let release = async {
            loop {
                let lease: Value = self.cluster.get(&self.path()).await?;
                if lease["spec"]["holderIdentity"] != self.identity {
                    return Ok(());
                }
                match self.replace(&lease, json!({"holderIdentity": null})).await {
                    // A renewal of ours was still on its way.
                    Err(error) if error.code() == Some(409) => {}
                    released => return released.map(|_| tracing::info!("released the Lease")),
                }
            }
        };
        if let Err(error) = within(RELEASE_TIME, release).await
            && self.renewed.is_some()
        {
            tracing::warn!(%error, "cannot release the Lease, so it has to run out");
        }
    }

    /// Takes or renews the Lease, or names who holds it.
    async fn claim(&mut self) -> Result<Option<String>, RequestError> {
        let lease: Value = match self.cluster.get(&self.path()).await {
            Err(error) if error.code() == Some(404) => Value::Null,
            found => found?,
        };
        if let Some(holder) = self.rival(&lease, Instant::now()) {
            return Ok(Some(holder));
        }
        let (sent, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let seconds = self.duration.as_secs_f64().ceil() as u64;
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": now});
        if lease["spec"]["holderIdentity"] != self.identity {
            spec["acquireTime"] = json!(now);
            spec["leaseTransitions"] = json!(lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count + 1));
        }
        let written = if lease.is_null() {
            self.cluster.post(&self.leases, &json!({"metadata": {"name": NAME}, "spec": spec})).await?
        } else {
            self.replace(&lease, spec).await?
        };
        (self.seen, self.renewed) = (Some((written["spec"].clone(), sent)), Some(sent));
        Ok(None)
    }

    /// Another replica that may still be acting on the Lease.
    fn rival(&mut self, lease: &Value, now: Instant) -> Option<String> {
        // Deleting the Lease does not stop its holder, so its last known state still counts.
        if !lease.is_null() && self.seen.as_ref().is_none_or(|(spec, _)| *spec != lease["spec"]) {
            self.seen = Some((lease["spec"].clone(), now));
        }
        let (spec, since) = self.seen.as_ref()?;
        let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty() && *holder != self.identity)?;
        let duration = spec["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
        (now < *since + duration).then(|| holder.to_owned())
    }

    /// Fails if anyone has written since `lease` was read.
    async fn replace(&self, lease: &Value, spec: Value) -> Result<Value, RequestError> {
        let version = &lease["metadata"]["resourceVersion"];
        self.cluster.patch(&self.path(), &json!({"metadata": {"resourceVersion": version}, "spec": spec})).await
    }

    fn path(&self) -> String {
        format!("{}/{NAME}", self.leases)
    }

    fn pause(&self) -> Duration {
        self.duration / 8
    }
}

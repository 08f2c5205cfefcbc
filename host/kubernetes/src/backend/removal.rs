//! Keeps a pod's log, deletes the pod, and waits until it is gone.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use retrial_core::{text::printable, units::duration};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    log::LogCopy,
    registry::{Mailbox, Message, Registry, Removal},
};
use crate::{
    cluster::Retries,
    observe::{Verdict, snapshot, task_container},
    pod::status::{has_ended, is_running, is_terminated, statuses},
    request_error::RequestError,
    tracker::Tracker,
};

/// The seconds that a running pod gets to stop in, unless its template says otherwise.
const STOP_SECONDS: u64 = 5;
/// What Kubernetes fills in for a template that does not.
const DEFAULT_STOP_SECONDS: u64 = 30;
/// How long after its time a pod may take to go before it is forced: its node may be dead.
const OVERDUE: Duration = Duration::from_secs(15);
/// How long a finalizer that someone else added is waited for, and how long the watch gets to show a deletion.
const LINGER: Duration = Duration::from_secs(10);
/// Nobody is kept waiting for a removal whose requests have failed for this long.
pub(super) const STUCK_AFTER: Duration = Duration::from_secs(20);
/// A log is given up when it has failed this often, or for this long, while the API server was well.
const LOG_TRIES: u32 = 7;
const LOG_PATIENCE: Duration = Duration::from_secs(15);

/// One pod of the run, with all that it takes to remove it.
pub(super) struct RunPod {
    pub registry: Arc<Registry>,
    pub name: String,
    pub mailbox: Mailbox,
    pub tracker: Tracker,
    /// Whose log is kept.
    pub container: Option<String>,
    log: LogCopy,
    /// Whether the log is complete, or cannot be had.
    log_settled: bool,
    stop_seconds: u64,
}

/// Sends a pod's state to the task that has the pod. If none has, the pod is a stray, and is removed.
pub(super) fn deliver(registry: &Arc<Registry>, pod: Arc<Pod>) {
    let Some(mailbox) = registry.send_or_add_stray(&pod) else { return };
    tracing::info!(pod = pod.name_any(), "removing a stray pod of this run");
    let seconds = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds?.try_into().ok());
    let own_seconds = seconds.filter(|seconds| *seconds != DEFAULT_STOP_SECONDS);
    let mut stray = RunPod::new(registry.clone(), &pod.name_any(), own_seconds, mailbox);
    stray.log_settled = stray.log.has_file() && has_ended(&pod);
    stray.tracker.see(pod);
    tokio::spawn(stray.remove(true));
}

impl RunPod {
    pub(super) fn new(registry: Arc<Registry>, name: &str, stop_seconds: Option<u64>, mailbox: Mailbox) -> Self {
        Self {
            log: LogCopy::new(registry.cluster.clone(), name, registry.logs.of(name)),
            registry,
            name: name.to_owned(),
            mailbox,
            tracker: Tracker::default(),
            container: None,
            log_settled: false,
            stop_seconds: stop_seconds.unwrap_or(STOP_SECONDS),
        }
    }

    async fn read(&mut self) -> Result<(), RequestError> {
        match self.registry.cluster.find_pod(&self.name).await?.filter(|pod| self.registry.owns(pod)) {
            Some(pod) => _ = self.tracker.see(Arc::new(pod)),
            None => self.tracker.see_missing(),
        }
        Ok(())
    }

    pub(super) async fn remove(mut self, may_exist: bool) {
        let mut retries = Retries::default();
        while may_exist && self.tracker.last().is_none() {
            match self.read().await {
                Err(error) if error.is_transient() => self.pause(&mut retries, &error).await,
                _ => break,
            }
        }
        self.keep_log().await;
        self.follow_log();
        if let Err(error) = self.delete().await {
            tracing::warn!("cannot delete the pod {}: {}", self.name, printable(&error.to_string()));
        }
        self.log.finish().await;
        self.retire().await;
    }

    /// Stays registered until the watch has shown the deletion, or a late state would be taken for a stray pod.
    async fn retire(mut self) {
        let removed = self.tracker.last().map(|pod| pod.uid());
        if self.tracker.is_watched() {
            self.mailbox.removal.send_replace(Removal::Done);
            let deadline = Instant::now() + LINGER;
            while self.tracker.is_watched() && self.receive(deadline).await {}
        }
        self.registry.forget(&self.name);
        while self.receive(Instant::now()).await {}
        if let Some(namesake) = self.tracker.present().filter(|pod| Some(pod.uid()) != removed) {
            deliver(&self.registry, namesake.clone());
        }
        self.mailbox.removal.send_replace(Removal::Done);
    }

    async fn delete(&mut self) -> Result<(), RequestError> {
        let Some(pod) = self.tracker.present() else { return Ok(()) };
        if !has_ended(pod) && self.stop_seconds > 0 {
            self.request_deletion(self.stop_seconds).await?;
            let deadline = Instant::now() + Duration::from_secs(self.stop_seconds).min(duration::LONGEST) + OVERDUE;
            while self.tracker.present().is_some_and(|pod| !has_ended(pod)) && self.receive(deadline).await {}
            self.log.finish().await;
        }
        // With no grace the pod goes now, and not when its kubelet comes round to it: quota is free at once.
        self.request_deletion(0).await?;
        let deadline = Instant::now() + LINGER;
        while self.tracker.present().is_some() && self.receive(deadline).await {}
        Ok(())
    }

    async fn request_deletion(&mut self, grace_seconds: u64) -> Result<(), RequestError> {
        let path = self.registry.cluster.pod_path(&self.name);
        let mut retries = Retries::default();
        while let Some(pod) = self.tracker.present() {
            let options = json!({"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid()}});
            match self.registry.cluster.delete(&path, &options).await {
                Ok(reply) if is_held(&reply) => break,
                Ok(_) => self.tracker.see_missing(),
                Err(error) if error.code() == Some(404) => self.tracker.see_missing(),
                // Another pod has the name now, or a write came between.
                Err(error) if error.code() == Some(409) => {
                    self.pause(&mut retries, &error).await;
                    self.read().await.ok();
                }
                Err(error) if error.is_transient() => self.pause(&mut retries, &error).await,
                Err(error) => return Err(error),
            }
        }
        self.mailbox.removal.send_replace(Removal::Working);
        Ok(())
    }

    /// Takes in the next message, and says whether one came in time.
    async fn receive(&mut self, deadline: Instant) -> bool {
        match timeout_at(deadline, self.mailbox.messages.recv()).await {
            Ok(Some(Message::Seen(pod))) => _ = self.tracker.see(pod),
            Ok(Some(Message::Deleted(pod))) => self.tracker.see_deleted(pod),
            Ok(Some(Message::Unlisted)) if self.tracker.present().is_some() => _ = self.read().await,
            Ok(Some(_)) => {}
            Ok(None) | Err(_) => return false,
        }
        true
    }

    async fn pause(&self, retries: &mut Retries, error: &RequestError) {
        tracing::debug!(pod = self.name, "the removal is held up: {error}");
        let wake = Instant::now() + retries.after(error);
        let stuck = Instant::now() + STUCK_AFTER.saturating_sub(retries.failing_for());
        if stuck < wake {
            tokio::time::sleep_until(stuck).await;
            self.mailbox.removal.send_replace(Removal::Stuck);
        }
        sleep(wake.saturating_duration_since(Instant::now())).await;
    }

    /// The container whose log is kept, if it can have one: a pod's first status may still be on its way.
    fn logged_container(&self) -> Option<String> {
        let pod = self.tracker.last()?;
        pod.spec.as_ref()?.node_name.as_ref()?;
        self.container.clone().or_else(|| match snapshot(pod, None, jiff::Timestamp::now()).verdict() {
            Some(Verdict::Failed(failure)) if failure.container.is_some() => failure.container.clone(),
            _ => task_container(pod, None).map(str::to_owned),
        })
    }

    pub(super) async fn log_tail(&self) -> Option<String> {
        self.log.tail(&self.logged_container()?).await
    }

    /// Follows the log, if its container runs.
    pub(super) fn follow_log(&mut self) {
        let (Some(pod), Some(container)) = (self.tracker.present(), self.logged_container()) else { return };
        if statuses(pod).any(|status| status.name == container && is_running(status)) {
            self.log.follow(&container);
        }
    }

    /// Copies the log as it stands. It waits for an API server that is down, but gives up on a node that is.
    pub(super) async fn keep_log(&mut self) {
        let Some(container) = self.logged_container() else { return };
        let (mut retries, mut failures, mut wasted) = (Retries::default(), 0, Duration::ZERO);
        while let Some(pod) = self.tracker.present().filter(|_| !self.log_settled).cloned() {
            let start = Instant::now();
            let error = match self.log.fetch(&container).await {
                Err(error) if error.is_transient() => error,
                // A container that never started has no log, and says so with a 400.
                Ok(()) | Err(_) => {
                    let is_over = statuses(&pod).any(|status| status.name == container && is_terminated(status));
                    self.log_settled = is_over || has_ended(&pod);
                    break;
                }
            };
            let took = start.elapsed();
            if error.code() != Some(429) && self.read().await.is_ok() {
                (failures, wasted) = (failures + 1, wasted + took);
            }
            if failures >= LOG_TRIES || wasted > LOG_PATIENCE {
                tracing::warn!("cannot keep the log of the pod {}: {}", self.name, printable(&error.to_string()));
                self.log_settled = true;
            } else {
                self.pause(&mut retries, &error).await;
            }
        }
        self.mailbox.removal.send_replace(Removal::Working);
    }
}

/// Whether the reply to a delete shows that the pod is still there.
fn is_held(reply: &Value) -> bool {
    let metadata = &reply["metadata"];
    metadata["deletionGracePeriodSeconds"].as_u64().is_some_and(|seconds| seconds > 0)
        || metadata["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
}

//! When to read a pod's Events, which say what its status does not: why it waits, and whether it was evicted before
//! it exited with 0. Pure.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use retrial_core::units::duration;

use crate::{
    observe::{Observation, Verdict},
    pod::status::{is_running, statuses},
    request_error::RequestError,
};

/// Most pods start sooner than this, and cost no request.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// The kubelet sends its Events one at a time, so that of an eviction may come after the pod's last status.
const USUAL_LAG: Duration = Duration::from_secs(2);
/// 15 s more, for a kubelet that is further behind.
const READS_OF_A_LATE_KUBELET: u32 = 5;
/// About 4 minutes. Events have a store of their own, whose failure must not put a success off for ever.
const TRIES_FOR_A_SUCCESS: u32 = 9;
/// The ordinary Events which show that an earlier warning no longer holds.
const PROGRESS: [&str; 4] = ["Pulling", "Pulled", "Created", "Started"];
/// Warnings that hold nothing up, and that some clusters give every pod.
const HARMLESS: [&str; 3] = ["MissingClusterDNS", "DNSConfigForming", "FailedToRetrieveImagePullSecret"];

#[derive(Debug, Default)]
pub(super) struct EventReads {
    due: Option<Timestamp>,
    reads: u32,
    is_forbidden: bool,
    success: Success,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Success {
    #[default]
    NotInQuestion,
    InDoubt,
    Checked,
}

impl EventReads {
    /// When the Events should next be read, if at all.
    pub(super) fn due(&self) -> Option<Timestamp> {
        self.due
    }

    /// Whether the pod's success does not count until its Events are read.
    pub(super) fn doubts_the_success(&self) -> bool {
        self.success == Success::InDoubt
    }

    /// Sets the time of the next read, from the pod's newest state and what was made of it.
    pub(super) fn schedule(&mut self, pod: &Pod, observation: &Observation, now: Timestamp) {
        let has_succeeded = matches!(observation.verdict(), Some(Verdict::Succeeded { .. }));
        if has_succeeded && self.success == Success::NotInQuestion && has_disk_limit(pod) {
            (self.success, self.due, self.reads) = (Success::InDoubt, Some(now + USUAL_LAG), 0);
        } else if !self.doubts_the_success() {
            let pause = duration::doubled(FIRST_PAUSE, self.reads, LONGEST_PAUSE);
            let is_wanted = observation.verdict().is_none() && is_silent(pod) && !self.is_forbidden;
            self.due = is_wanted.then(|| self.due.unwrap_or(now + pause));
        }
    }

    /// Takes in a list that was asked for at `asked_at`, and gives its [`relevant`] Events if it could be read.
    pub(super) fn take(
        &mut self,
        listed: Result<Vec<Event>, RequestError>,
        asked_at: Timestamp,
        now: Timestamp,
    ) -> Option<Vec<(String, String)>> {
        // A list from before the success says nothing of it.
        if self.doubts_the_success() && self.due.is_some_and(|due| asked_at < due) {
            return None;
        }
        self.is_forbidden = listed.as_ref().is_err_and(|error| !error.is_transient());
        (self.due, self.reads) = (None, self.reads.saturating_add(1));
        if self.doubts_the_success() {
            let is_all = |events: &Vec<Event>| !may_lack_an_eviction(events) || self.reads >= READS_OF_A_LATE_KUBELET;
            if listed.as_ref().is_ok_and(is_all) || self.is_forbidden || self.reads == TRIES_FOR_A_SUCCESS {
                self.success = Success::Checked;
            } else {
                self.due = Some(now + duration::doubled(Duration::from_secs(1), self.reads - 1, Duration::MAX));
            }
        }
        listed.ok().map(relevant)
    }
}

/// Whether the kubelet is behind with its Events: one has come late, or the `Started` Event has not come yet.
fn may_lack_an_eviction(events: &[Event]) -> bool {
    let has = |reason| events.iter().any(|event| event.reason.as_deref() == Some(reason));
    let lag = |event: &Event| {
        let (stored, happened) = (event.metadata.creation_timestamp.as_ref()?, event.first_timestamp.as_ref()?);
        Duration::try_from(stored.0.duration_since(happened.0)).ok()
    };
    !has("Evicted") && (!has("Started") || events.iter().filter_map(lag).any(|lag| lag >= USUAL_LAG))
}

fn has_disk_limit(pod: &Pod) -> bool {
    let Some(spec) = &pod.spec else { return false };
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let mut limits = containers.filter_map(|container| container.resources.as_ref()?.limits.as_ref());
    let mut empty_dirs = spec.volumes.iter().flatten().filter_map(|volume| volume.empty_dir.as_ref());
    limits.any(|limits| limits.contains_key("ephemeral-storage")) || empty_dirs.any(|dir| dir.size_limit.is_some())
}

/// Whether the pod has a node, and its status says no more than that it is being set up.
fn is_silent(pod: &Pod) -> bool {
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    let waits: Vec<_> = statuses(pod).filter_map(|status| status.state.as_ref()?.waiting.as_ref()).collect();
    let ordinary = |reason: Option<&str>| matches!(reason, None | Some("" | "ContainerCreating" | "PodInitializing"));
    has_node
        && pod.metadata.deletion_timestamp.is_none()
        && !statuses(pod).any(is_running)
        && (!waits.is_empty() || statuses(pod).next().is_none())
        && waits.iter().all(|wait| ordinary(wait.reason.as_deref()))
}

/// The reason and the message of each warning and each sign of progress, oldest first.
pub(crate) fn relevant(mut events: Vec<Event>) -> Vec<(String, String)> {
    events.retain(|event| match (event.type_.as_deref(), event.reason.as_deref().unwrap_or_default()) {
        (Some("Warning"), reason) => !HARMLESS.contains(&reason),
        (_, reason) => PROGRESS.contains(&reason),
    });
    // The list comes by name, which ends in the time of the first occurrence: that settles ties.
    events.sort_by_key(|event| {
        let in_series = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
        let precise = in_series.or(event.event_time.as_ref()).map(|time| time.0);
        event.last_timestamp.as_ref().map(|time| time.0).or(precise)
    });
    events.into_iter().map(|event| (event.reason.unwrap_or_default(), event.message.unwrap_or_default())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn only_a_placed_pod_that_gives_no_reason_is_silent() {
        let silent = |node: Option<&str>, state: Value| {
            let status = json!({"containerStatuses": [{"state": state}]});
            is_silent(&from_value(json!({"spec": {"nodeName": node}, "status": status})).unwrap())
        };
        assert!(silent(Some("n"), json!({"waiting": {"reason": "ContainerCreating"}})));
        assert!(!silent(None, json!({"waiting": {"reason": "ContainerCreating"}})));
        assert!(!silent(Some("n"), json!({"waiting": {"reason": "ErrImagePull"}})));
        assert!(!silent(Some("n"), json!({"running": {}})));
        assert!(!silent(Some("n"), json!({"terminated": {"exitCode": 0}})));
    }

    #[test]
    fn warnings_and_signs_of_progress_come_in_the_order_of_their_last_occurrence() {
        let event = |kind, reason, second: u8| {
            let last = format!("2026-01-01T00:00:{second:02}Z");
            from_value(json!({"metadata": {}, "type": kind, "reason": reason, "lastTimestamp": last})).unwrap()
        };
        let events = vec![
            event("Normal", "Pulling", 9),
            event("Normal", "Scheduled", 1),
            event("Warning", "MissingClusterDNS", 7),
            event("Warning", "FailedMount", 5),
        ];
        let reasons: Vec<_> = relevant(events).into_iter().map(|(reason, _)| reason).collect();
        assert_eq!(reasons, ["FailedMount", "Pulling"]);
    }
}

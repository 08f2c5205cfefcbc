//! Events on a Job.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::{
    Resource,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use retrial_core::text::{printable, shortened};
use retrial_kubernetes::{cluster::Retries, request_error::RequestError};
use tokio::time::{Instant, timeout};

use super::{job::Job, tenant::Tenant, throttle::Alarm};
use crate::MANAGED_BY;

/// The API server takes a note of 1 KiB.
const LONGEST_NOTE: usize = 1000;
/// An Event waits this long, so that it does not slow down the create that follows a decision.
const HEAD_START: Duration = Duration::from_millis(50);
const WRITE_TIME: Duration = Duration::from_secs(10);
/// Events expire after an hour by default, so a wait that lasts is told again.
const REMINDER: Duration = Duration::from_secs(30 * 60);
/// The least time between two warnings of one reason, whose note may change with every try.
const SHORTEST_GAP: Duration = Duration::from_secs(60);
/// About where the built-in controller's filter cuts off a Job's Events.
const MOST_ROUTINE: u32 = 25;

/// Keeps one Job from being flooded with Events.
#[derive(Debug, Default)]
pub(super) struct EventFilter {
    /// The last note and its time, by reason.
    warnings: HashMap<&'static str, (String, Instant)>,
    routine: u32,
    /// How many retries have been told, and when the last was.
    retries: Option<(u32, Instant)>,
    told: HashSet<String>,
}

impl EventFilter {
    /// Says why the Job waits, unless that was said a short while ago.
    pub(super) fn warn(
        &mut self,
        tenant: &Arc<Tenant>,
        job: &Job,
        reason: &'static str,
        note: &str,
        alarm: &mut Alarm,
    ) {
        let gap = |last: &str| if last == note { REMINDER } else { SHORTEST_GAP };
        if self.warnings.get(reason).is_none_or(|(last, at)| alarm.is_due_else_wake(*at + gap(last))) {
            self.warnings.insert(reason, (note.to_owned(), Instant::now()));
            alarm.is_due_else_wake(Instant::now() + REMINDER);
            publish(tenant, job, EventType::Warning, reason, note, None);
        }
    }

    /// Whether this is to be told: it has not been, and the Job has not had many such Events.
    pub(super) fn is_news(&mut self, news: &str) -> bool {
        self.told.len() < MOST_ROUTINE as usize && self.told.insert(news.to_owned())
    }

    /// Whether a retry is to be told. After a Job's first few, one a minute is, so that some Event is always recent.
    pub(super) fn tells_retry(&mut self) -> bool {
        let is_told = self.retries.is_none_or(|(told, at)| told < MOST_ROUTINE || at.elapsed() >= SHORTEST_GAP);
        if is_told {
            self.retries = Some((self.retries.map_or(1, |(told, _)| told + 1), Instant::now()));
        }
        is_told
    }

    /// Says that a pod was created or deleted, for a Job's first few.
    pub(super) fn routine(&mut self, tenant: &Arc<Tenant>, job: &Job, reason: &str, note: &str) {
        if self.routine < MOST_ROUTINE {
            self.routine += 1;
            publish(tenant, job, EventType::Normal, reason, note, None);
        }
    }
}

/// Writes an Event in the background.
pub(super) fn publish(tenant: &Arc<Tenant>, job: &Job, type_: EventType, reason: &str, note: &str, pod: Option<&Pod>) {
    publish_on(tenant, job.object_ref(&()), type_, reason, note, pod);
}

/// The same, for any object.
pub(super) fn publish_on(
    tenant: &Arc<Tenant>,
    regarding: ObjectReference,
    type_: EventType,
    reason: &str,
    note: &str,
    pod: Option<&Pod>,
) {
    let event = Event {
        type_,
        reason: shortened(reason, 120).into(),
        note: Some(shortened(&printable(note), LONGEST_NOTE).into()),
        action: "Reconcile".into(),
        secondary: pod.map(|pod| pod.object_ref(&())),
    };
    let (leadership, tenant) = (&tenant.leadership, tenant.clone());
    let reporter = Reporter { controller: MANAGED_BY.into(), instance: Some(leadership.context.identity.clone()) };
    leadership.spawn(async move {
        tokio::time::sleep(HEAD_START).await;
        let _permit = tenant.events.acquire().await;
        let publish = || async {
            // A recorder that was kept would fold Events of one reason into a series, and lose all notes but one.
            let recorder = Recorder::new(tenant.cluster.client_in_turn().await, reporter.clone());
            let published = timeout(WRITE_TIME, recorder.publish(&event, &regarding)).await;
            published.map_err(|why| RequestError::NoReply(why.to_string()))?.map_err(RequestError::from)
        };
        if let Err(error) = Retries::briefly(publish).await
            && !matches!(&error, RequestError::Rejected(rejection) if rejection.is_namespace_going())
        {
            let (namespace, job) = (regarding.namespace, regarding.name);
            tracing::warn!(namespace, job, reason = event.reason, "cannot write an Event: {error}");
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_first_retries_are_told_and_then_one_a_minute() {
        let mut filter = EventFilter::default();
        for expected in [25, 1, 1] {
            assert_eq!((0..100).filter(|_| filter.tells_retry()).count(), expected);
            tokio::time::advance(Duration::from_secs(60)).await;
        }
    }
}

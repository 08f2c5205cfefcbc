//! Events on a Job.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::{
    Resource,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use retrial_core::text::{printable, shortened};
use retrial_kubernetes::{cluster::Retries, fault::Fault};
use tokio::time::{Instant, timeout};

use super::{
    job::Job,
    job_state::{JobReconciler, Told},
    throttle::Alarm,
};
use crate::MANAGED_BY;

/// The API server takes a note of 1 KiB.
const LONGEST_NOTE: usize = 1000;
/// The create that follows a decision goes first.
const HEAD_START: Duration = Duration::from_millis(50);
const WRITE_TIME: Duration = Duration::from_secs(10);
/// Events expire after an hour by default, so a wait that lasts is told again.
const REMINDER: Duration = Duration::from_secs(30 * 60);
/// The words of a wait may change with every try.
const SHORTEST_GAP: Duration = Duration::from_secs(60);
/// About where the built-in controller's filter cuts off a Job's Events.
const MOST_ROUTINE: u32 = 25;

impl JobReconciler {
    /// Says why the Job waits, unless it has been told so of late.
    pub(super) fn tell_trouble(&self, job: &Job, told: &mut Told, reason: &'static str, note: &str, alarm: &mut Alarm) {
        let gap = |last: &str| if last == note { REMINDER } else { SHORTEST_GAP };
        if told.troubles.get(reason).is_none_or(|(last, at)| alarm.has_come(*at + gap(last))) {
            told.troubles.insert(reason, (note.to_owned(), Instant::now()));
            alarm.has_come(Instant::now() + REMINDER);
            self.tell(job, EventType::Warning, reason, note, None);
        }
    }

    /// Tells of a pod's creation or deletion, for a Job's first few.
    pub(super) fn tell_routine(&self, job: &Job, told: &mut Told, reason: &str, note: &str) {
        if told.routine < MOST_ROUTINE {
            told.routine += 1;
            self.tell(job, EventType::Normal, reason, note, None);
        }
    }

    pub(super) fn tell(&self, job: &Job, type_: EventType, reason: &str, note: &str, pod: Option<&Pod>) {
        let event = Event {
            type_,
            reason: shortened(reason, 120).into(),
            note: Some(shortened(&printable(note), LONGEST_NOTE).into()),
            action: "Reconcile".into(),
            secondary: pod.map(|pod| pod.object_ref(&())),
        };
        let (tenant, regarding): (_, ObjectReference) = (self.tenant.clone(), job.object_ref(&()));
        let reporter =
            Reporter { controller: MANAGED_BY.into(), instance: Some(self.leadership.context.identity.clone()) };
        self.leadership.spawn(async move {
            tokio::time::sleep(HEAD_START).await;
            let _permit = tenant.events.acquire().await;
            let publish = || async {
                // A recorder that was kept would fold Events of one reason into a series, and lose all notes but one.
                let recorder = Recorder::new(tenant.cluster.client_in_turn().await, reporter.clone());
                let published = timeout(WRITE_TIME, recorder.publish(&event, &regarding)).await;
                published.map_err(|why| Fault::NoReply(why.to_string()))?.map_err(Fault::from)
            };
            if let Err(fault) = Retries::briefly(publish).await
                && !matches!(&fault, Fault::Rejected(rejection) if rejection.is_namespace_going())
            {
                let (namespace, job) = (regarding.namespace, regarding.name);
                tracing::warn!(namespace, job, reason = event.reason, "cannot write an Event: {fault}");
            }
        });
    }
}

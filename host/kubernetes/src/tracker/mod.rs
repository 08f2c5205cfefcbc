//! Follows one pod to its verdict, for `run` and the controller alike. Pure.
//!
//! The pod's states and the time go in. A verdict comes out, and so do requests to read the pod or its Events.
//! States come from a watch and from replies, which may overtake each other, so the tracker keeps only the newest.

pub(crate) mod events;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ObjectMeta;
use retrial_core::{
    failure::{Class, Failure},
    reason,
    units::duration,
};

use self::events::EventReads;
use crate::{
    observe::{Observation, PodRules, Verdict, observe, observe_watched, vanished},
    request_error::RequestError,
};

/// All that is known of one pod.
#[derive(Debug, Default)]
pub struct Tracker {
    last: Option<Arc<Pod>>,
    presence: Presence,
    /// Whether anything has changed since the last call of `observe`.
    has_news: bool,
    rules: PodRules,
    observation: Observation,
    events: EventReads,
    /// When the create was accepted and how long the watch has to show the pod, until it does.
    expected: Option<(Timestamp, Duration)>,
    /// Whether there is a sign that the pod has gone, which a read has yet to confirm.
    may_be_gone: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Presence {
    #[default]
    Present,
    /// A reply said that there is no such pod. The watch may still bring older states of it.
    Missing,
    /// The watch has shown the deletion, and will say no more of the pod.
    Deleted,
}

/// What the tracker wants read from the API server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadRequest {
    pub(crate) at: Timestamp,
    pub(crate) pod: bool,
    /// The UID of the pod, if its Events are wanted.
    pub(crate) events_of: Option<String>,
}

/// The answer to a [`ReadRequest`].
#[derive(Debug)]
pub struct Reading {
    pub(crate) request: ReadRequest,
    /// The pod, if it was asked for and is there.
    pub pod: Option<Pod>,
    pub(crate) events: Option<Result<Vec<Event>, RequestError>>,
}

impl Tracker {
    /// Takes in a state from a reply, and says whether it is at least as new as the last.
    pub fn see(&mut self, pod: Arc<Pod>) -> bool {
        if let Some(last) = &self.last {
            if is_older(&pod.metadata, &last.metadata) {
                return false;
            }
            if last.metadata.uid != pod.metadata.uid {
                self.presence = Presence::Present;
            }
        }
        (self.last, self.has_news) = (Some(pod), true);
        true
    }

    /// As [`Self::see`], for a state from the watch. The watch will show the pod's deletion too, so no read is needed.
    pub fn see_watched(&mut self, pod: Arc<Pod>) -> bool {
        (self.expected, self.may_be_gone) = (None, false);
        self.see(pod)
    }

    /// Takes in the state in which the watch saw the pod deleted.
    pub(crate) fn see_deleted(&mut self, pod: Arc<Pod>) {
        let is_same_pod = self.last.as_ref().is_some_and(|last| last.metadata.uid == pod.metadata.uid);
        if self.see_watched(pod) || is_same_pod {
            (self.presence, self.has_news) = (Presence::Deleted, true);
        }
    }

    /// Takes in a reply which says that there is no such pod.
    pub(crate) fn see_missing(&mut self) {
        if self.present().is_some() {
            self.presence = Presence::Missing;
        }
    }

    /// Takes in that a create is about to be sent. An earlier list says nothing of the pod that it makes.
    pub(crate) fn on_requested(&mut self) {
        self.may_be_gone &= self.last.is_some();
    }

    /// Takes in that a create was accepted. The pod is read if the watch does not show it within `timeout`.
    pub fn on_created(&mut self, now: Timestamp, timeout: Duration) {
        self.expected = Some((now, timeout));
    }

    /// Takes in a sign that the pod has gone, such as a list that lacks it. The pod may just be younger, so it is read.
    pub fn suspect_gone(&mut self) {
        self.may_be_gone = true;
    }

    /// Classifies the newest state if it or the rules have changed, and says whether they had.
    pub fn observe(&mut self, rules: &PodRules, now: Timestamp) -> bool {
        if !std::mem::take(&mut self.has_news) && self.rules == *rules {
            return false;
        }
        self.rules.clone_from(rules);
        match self.present() {
            Some(pod) => self.advance(observe_watched(&self.observation, pod, now, rules), now),
            None if self.last.is_some() => self.assume_gone(now),
            None => {}
        }
        true
    }

    /// Gives a verdict from what is known, as if the pod had gone.
    pub fn assume_gone(&mut self, now: Timestamp) {
        self.advance(vanished(&self.observation, self.last.as_deref(), now, &self.rules), now);
    }

    /// When to check that the pod exists.
    pub fn next_check(&self) -> Option<Timestamp> {
        if self.may_be_gone && (self.last.is_some() || self.expected.is_some()) {
            return Some(Timestamp::MIN);
        }
        self.expected.and_then(|(created, timeout)| created.checked_add(timeout).ok())
    }

    /// When there is something to read: for that check, for the Events, or because a time limit runs out.
    pub fn next_read(&self) -> Option<Timestamp> {
        [self.next_check(), self.observation.deadline(), self.events.due()].into_iter().flatten().min()
    }

    /// What to read now. The watch may be behind, so a time limit runs out only on a state that was read after it.
    pub fn request(&self, now: Timestamp) -> ReadRequest {
        let is_due = |at: Option<Timestamp>| at.is_some_and(|at| at <= now);
        let is_overdue = is_due(self.observation.deadline());
        // Events may show that a cause whose grace has run out was mended.
        let wants_events = is_due(self.events.due()) || (is_overdue && self.events.due().is_some());
        let events_of =
            self.last.as_ref().filter(|_| wants_events).map(|pod| pod.metadata.uid.clone().unwrap_or_default());
        ReadRequest { at: now, pod: is_overdue || is_due(self.next_check()), events_of }
    }

    /// Takes in what was read.
    pub fn take_reading(&mut self, Reading { request, pod, events }: Reading, now: Timestamp) {
        match pod {
            Some(pod) => _ = self.see(Arc::new(pod)),
            None if request.pod => self.see_missing(),
            None => {}
        }
        let mut next = self.observation.clone();
        if let (Some(listed), Some(pod)) = (events, &self.last) {
            next = match self.events.take(listed, request.at, now) {
                Some(events) => next.with_events(pod, &events, request.at, &self.rules),
                None => next.without_event(),
            };
        }
        if request.pod {
            let (expected, was_suspected) = (self.expected.take(), std::mem::take(&mut self.may_be_gone));
            next = match (self.present(), expected) {
                (Some(pod), _) => observe(&next, pod, request.at, &self.rules),
                (None, Some((_, timeout))) if self.last.is_none() && !was_suspected => next.failed(unseen(timeout)),
                (None, _) => vanished(&next, self.last.as_deref(), request.at, &self.rules),
            };
        }
        self.has_news = true;
        self.advance(next, now);
    }

    fn advance(&mut self, next: Observation, now: Timestamp) {
        self.observation = next;
        if let Some(pod) = &self.last {
            self.events.schedule(pod, &self.observation, now);
        }
    }

    /// How the pod ended. A success that an eviction could lie behind counts only once the Events were read.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.observation.verdict().filter(|_| !self.events.doubts_the_success())
    }

    /// How far the pod has come, and why it waits.
    pub fn observation(&self) -> &Observation {
        &self.observation
    }

    /// The newest state, even of a pod that has gone.
    pub fn last(&self) -> Option<&Arc<Pod>> {
        self.last.as_ref()
    }

    /// The newest state, if the pod is there as far as we know.
    pub fn present(&self) -> Option<&Arc<Pod>> {
        self.last().filter(|_| self.presence == Presence::Present)
    }

    /// Whether the watch may still bring states of the pod.
    pub(crate) fn is_watched(&self) -> bool {
        self.last.is_some() && self.presence != Presence::Deleted
    }
}

fn unseen(timeout: Duration) -> Failure {
    let waited = duration::show(timeout);
    Failure::new(Class::Infrastructure, reason::CREATION_TIMEOUT)
        .saying(&format!("The pod was accepted, but did not appear within creationTimeout ({waited})"))
}

/// Whether one state of an object is from before another.
pub fn is_older(this: &ObjectMeta, other: &ObjectMeta) -> bool {
    let [this, other] = [this, other].map(|state| state.resource_version.as_ref()?.parse::<u128>().ok());
    this.zip(other).is_some_and(|(this, other)| this < other)
}

//! Follows one launch's pod to its verdict, and tells the engine what it sees.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use retrial_core::{
    failure::{Class, Failure},
    reason,
    setup::Setup,
    units::duration,
};
use retrial_engine::backend::{Event, Launch, Reporter};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{
    registry::{Inbox, News, Run},
    removal::{Progress, Removal},
};
use crate::{
    cluster::Retries,
    events::Events,
    fault::Fault,
    observe::{Observation, Rules, Verdict, observe, observe_watched, task_container, vanished},
    pod::{self, named_container},
};

pub(super) struct Follower {
    /// What outlasts the verdict: the pod's name, news, last state and log.
    pod: Removal,
    launch: Launch,
    reporter: Reporter,
    rules: Rules,
    observation: Observation,
    events: Events,
    /// When the server said that it had made the pod.
    accepted: Option<Instant>,
    /// Whether a list lacked the pod, and it has not been looked for since.
    unlisted: bool,
    appeared: bool,
    ended: bool,
    /// The failed reads of the pod, and when to try the next.
    retries: Retries,
    not_before: Instant,
}

impl Follower {
    pub(super) fn new(
        run: Arc<Run>,
        launch: &Launch,
        reporter: Reporter,
        inbox: Inbox,
        progress: watch::Sender<Progress>,
    ) -> Self {
        let group = &launch.group;
        let rules = Rules {
            container: named_container(group).map(str::to_owned),
            is_grown: launch.is_grown,
            ..Rules::with_timeouts(group.timeouts)
        };
        let own_period = group.pod.as_ref().and_then(|pod| pod["spec"]["terminationGracePeriodSeconds"].as_u64());
        Self {
            pod: Removal::new(run, &launch.name, own_period, inbox, progress),
            launch: launch.clone(),
            reporter,
            rules,
            observation: Observation::default(),
            events: Events::default(),
            accepted: None,
            unlisted: false,
            appeared: false,
            ended: false,
            retries: Retries::default(),
            not_before: Instant::now(),
        }
    }

    pub(super) async fn follow(mut self) {
        let may_exist = loop {
            let due = self.read_due().into_iter().chain(self.events.due()).min().filter(|_| !self.ended);
            let news = tokio::select! {
                biased;
                news = self.pod.inbox.recv() => news,
                () = sleep_until(due.unwrap_or(self.not_before)), if due.is_some() => {
                    self.look().await;
                    continue;
                }
            };
            match news {
                None => return,
                Some(News::Dismissed { may_exist }) => break may_exist,
                Some(News::Requested) => self.unlisted &= self.appeared,
                Some(News::Accepted) => self.accepted = Some(Instant::now()),
                Some(News::Unlisted) => self.unlisted = true,
                Some(News::Seen(pod)) => self.on_watched(pod).await,
                Some(News::Deleted(pod)) => {
                    self.pod.latest.see_deleted(pod.clone());
                    self.advance(vanished(&self.observation, Some(&pod), Timestamp::now(), &self.rules)).await;
                }
            }
        };
        self.pod.remove(may_exist).await;
    }

    /// When the pod must be read afresh: to see whether it is still there, or because a timer runs out.
    fn read_due(&self) -> Option<Instant> {
        let due = if self.unlisted && (self.appeared || self.accepted.is_some()) {
            self.not_before
        } else if self.appeared {
            let left = self.observation.deadline()?.duration_since(Timestamp::now());
            left.try_into().map_or(Some(self.not_before), |left| Instant::now().checked_add(left))?
        } else {
            self.accepted?.checked_add(self.pod.run.creation_timeout)?
        };
        Some(due.max(self.not_before))
    }

    async fn on_watched(&mut self, pod: Arc<Pod>) {
        if !self.pod.latest.see(pod.clone()) {
            return;
        }
        self.advance(observe_watched(&self.observation, &pod, Timestamp::now(), &self.rules)).await;
    }

    async fn look(&mut self) {
        let is_due = |due: Option<Instant>| due.is_some_and(|due| due <= Instant::now());
        if is_due(self.read_due()) {
            match self.read_afresh().await {
                Ok(()) => self.retries = Retries::default(),
                Err(fault) => {
                    tracing::debug!(pod = self.pod.name, "no verdict while the pod cannot be read: {fault}");
                    self.not_before = Instant::now() + self.retries.after(&fault);
                }
            }
        } else if is_due(self.events.due()) {
            self.hear_events().await;
        }
    }

    async fn read_afresh(&mut self) -> Result<(), Fault> {
        let now = Timestamp::now();
        let found = self.pod.read().await?;
        if found && self.observation.deadline().is_some_and(|deadline| deadline <= now) {
            // Events may show that a cause whose grace has run out was mended.
            self.hear_events().await;
        }
        let was_unlisted = std::mem::take(&mut self.unlisted);
        let last = self.pod.latest.last().cloned();
        match last.as_deref() {
            Some(pod) if found => self.advance(observe(&self.observation, pod, now, &self.rules)).await,
            None if !was_unlisted => {
                let waited = duration::show(self.pod.run.creation_timeout);
                let message = format!("The pod was accepted, but did not appear within creationTimeout ({waited})");
                self.end(Verdict::Failed(
                    Failure::new(Class::Infrastructure, reason::CREATION_TIMEOUT).saying(&message),
                ))
                .await;
            }
            last => self.advance(vanished(&self.observation, last, now, &self.rules)).await,
        }
        Ok(())
    }

    async fn hear_events(&mut self) {
        let Some(pod) = self.pod.latest.last().filter(|_| self.events.due().is_some()) else { return };
        let heard = self.events.read(&self.pod.run.cluster, pod).await;
        self.advance(heard.added_to(&self.observation, pod, Timestamp::now(), &self.rules)).await;
    }

    /// Reports how `next` differs from what was known.
    async fn advance(&mut self, next: Observation) {
        if self.ended {
            return;
        }
        let before = std::mem::replace(&mut self.observation, next);
        let now = &self.observation;
        if let Some(pod) = self.pod.latest.last() {
            if !std::mem::replace(&mut self.appeared, true) {
                self.pod.container = task_container(pod, self.rules.container.as_deref()).map(str::to_owned);
                (self.reporter)(Event::Appeared);
            }
            self.events.consider(pod, now);
            if pod.metadata.deletion_timestamp.is_some() {
                self.pod.follow_log();
            }
        }
        let changes = [
            now.node().filter(|_| before.node().is_none()).map(|node| Event::Placed(node.to_owned())),
            now.waiting().filter(|why| before.waiting() != Some(why)).map(|why| Event::Waiting(why.to_owned())),
            (now.started() && !before.started()).then_some(Event::Started),
        ];
        changes.into_iter().flatten().for_each(|event| (self.reporter)(event));
        if let Some(verdict) = now.verdict().filter(|_| !self.events.doubt_the_success()).cloned() {
            self.end(verdict).await;
        }
    }

    async fn end(&mut self, verdict: Verdict) {
        self.ended = true;
        let event = match verdict {
            Verdict::Succeeded { run_time } => Event::Succeeded { run_time },
            Verdict::Failed(failure) => {
                self.pod.container = failure.container.clone().or(self.pod.container.take());
                let setup = self.admitted_setup().map(Box::new);
                Event::Failed { log_tail: self.pod.log_tail().await, failure: Box::new(failure), setup }
            }
        };
        (self.reporter)(event);
        self.pod.keep_log().await;
    }

    fn admitted_setup(&self) -> Option<Setup> {
        let (launch, pod) = (&self.launch, self.pod.latest.last()?);
        let template = pod::template(launch, &self.pod.run.id).ok()?;
        Some(pod::as_admitted(&template, named_container(&launch.group), launch.setup.clone(), pod))
    }
}

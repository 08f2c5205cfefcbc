//! The task of one launch's pod: feeds the pod's tracker, and tells the engine what the tracker finds.

use std::sync::Arc;

use jiff::Timestamp;
use retrial_core::setup::Setup;
use retrial_engine::backend::{Event, Launch, Reporter};
use tokio::time::{Instant, sleep_until};

use super::{
    registry::{Message, Registry},
    removal::RunPod,
};
use crate::{
    cluster::Retries,
    observe::{Observation, PodRules, Verdict, task_container},
    pod::{self, named_container},
    read::{instant_of, read},
};

struct Follower {
    pod: RunPod,
    launch: Launch,
    reporter: Reporter,
    rules: PodRules,
    /// What the engine was last told. None until the pod has appeared.
    reported: Option<Observation>,
    has_ended: bool,
    /// The failed reads of the pod, and when to try the next.
    retries: Retries,
    not_before: Instant,
}

/// Starts to follow the launch's pod, unless a task has that pod already.
pub(super) fn start(registry: &Arc<Registry>, launch: &Launch, reporter: Reporter) {
    let Some(mailbox) = registry.add_launch(&launch.name) else { return };
    let group = &launch.group;
    let rules = PodRules {
        container: named_container(group).map(str::to_owned),
        is_grown: launch.is_grown,
        ..PodRules::with_timeouts(group.timeouts)
    };
    let stop_seconds = group.pod.as_ref().and_then(|pod| pod["spec"]["terminationGracePeriodSeconds"].as_u64());
    let follower = Follower {
        pod: RunPod::new(registry.clone(), &launch.name, stop_seconds, mailbox),
        launch: launch.clone(),
        reporter,
        rules,
        reported: None,
        has_ended: false,
        retries: Retries::default(),
        not_before: Instant::now(),
    };
    tokio::spawn(follower.follow());
}

impl Follower {
    async fn follow(mut self) {
        let may_exist = loop {
            let RunPod { tracker, mailbox, registry, .. } = &mut self.pod;
            let due = tracker.next_read().filter(|_| !self.has_ended).map(|at| instant_of(at).max(self.not_before));
            tokio::select! {
                biased;
                message = mailbox.messages.recv() => match message {
                    None => return,
                    Some(Message::Remove { may_exist }) => break may_exist,
                    Some(Message::Requested) => tracker.on_requested(),
                    Some(Message::Accepted) => tracker.on_created(Timestamp::now(), registry.creation_timeout),
                    Some(Message::Unlisted) => tracker.suspect_gone(),
                    Some(Message::Seen(pod)) => _ = tracker.see_watched(pod),
                    Some(Message::Deleted(pod)) => tracker.see_deleted(pod),
                },
                () = sleep_until(due.unwrap_or(self.not_before)), if due.is_some() => self.read().await,
            }
            if !self.has_ended && self.pod.tracker.observe(&self.rules, Timestamp::now()) {
                self.report().await;
            }
        };
        self.pod.remove(may_exist).await;
    }

    async fn read(&mut self) {
        let RunPod { tracker, registry, name, .. } = &mut self.pod;
        match read(&registry.cluster, name, tracker.request(Timestamp::now()), |pod| registry.owns(pod)).await {
            Ok(reading) => {
                tracker.take_reading(reading, Timestamp::now());
                self.retries = Retries::default();
            }
            Err(fault) => {
                tracing::debug!(pod = name, "no verdict while the pod cannot be read: {fault}");
                self.not_before = Instant::now() + self.retries.after(&fault);
            }
        }
    }

    /// Tells the engine what has changed.
    async fn report(&mut self) {
        if let Some(pod) = self.pod.tracker.last().cloned() {
            let now = self.pod.tracker.observation();
            let before = self.reported.replace(now.clone()).unwrap_or_else(|| {
                self.pod.container = task_container(&pod, self.rules.container.as_deref()).map(str::to_owned);
                (self.reporter)(Event::Appeared);
                Observation::default()
            });
            let changes = [
                now.node().filter(|_| before.node().is_none()).map(|node| Event::Placed(node.to_owned())),
                now.waiting().filter(|why| before.waiting() != Some(why)).map(|why| Event::Waiting(why.to_owned())),
                (now.started() && !before.started()).then_some(Event::Started),
            ];
            changes.into_iter().flatten().for_each(|event| (self.reporter)(event));
            if pod.metadata.deletion_timestamp.is_some() {
                self.pod.follow_log();
            }
        }
        let event = match self.pod.tracker.verdict().cloned() {
            None => return,
            Some(Verdict::Succeeded { run_time }) => Event::Succeeded { run_time },
            Some(Verdict::Failed(failure)) => {
                self.pod.container = failure.container.clone().or(self.pod.container.take());
                let setup = self.admitted_setup().map(Box::new);
                Event::Failed { log_tail: self.pod.log_tail().await, failure: Box::new(failure), setup }
            }
        };
        self.has_ended = true;
        (self.reporter)(event);
        self.pod.keep_log().await;
    }

    fn admitted_setup(&self) -> Option<Setup> {
        let (launch, pod) = (&self.launch, self.pod.tracker.last()?);
        let template = pod::template(launch, &self.pod.registry.run).ok()?;
        Some(pod::as_admitted(&template, named_container(&launch.group), launch.setup.clone(), pod))
    }
}

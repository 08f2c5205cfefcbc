//! The run's one watch.

use std::{
    collections::HashSet,
    pin::pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{Config, Event, watcher},
};
use retrial_core::text::printable;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::registry::{News, Run};
use crate::{
    cluster::{Cluster, Retries},
    fault::Fault,
};

/// kube gives a list no time-out of its own.
const LIST_TIME: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_secs(2);
/// A tick that is off by more than this shows that the machine slept.
const JUMP: Duration = Duration::from_secs(20);
/// A watch that has not failed for this long is whole again, even if it has had nothing to say.
const CALM: Duration = Duration::from_secs(45);
const WARNING_GAP: Duration = Duration::from_secs(300);

/// Passes on what happens to the run's pods, for ever.
pub(super) async fn watch(run: Arc<Run>) {
    let mut health = Health::default();
    loop {
        until_outdated(&run, &mut health).await;
    }
}

/// Lists, then watches. It resumes after a fault where it can, since only then are the last states
/// of the pods that went meanwhile made up for.
async fn until_outdated(run: &Arc<Run>, health: &mut Health) {
    let api = Api::<Pod>::namespaced(run.cluster.client(), run.cluster.namespace());
    let mut events = pin!(watcher(api, Config::default().labels(&run.selector()).timeout(Cluster::WATCH_SECONDS)));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut last_tick, mut last_event) = (SystemTime::now(), Instant::now());
    let mut listing: Option<HashSet<String>> = None;
    loop {
        let event = tokio::select! {
            Some(event) = events.next() => event,
            _ = ticks.tick() => {
                // The wall clock, since the monotonic one stands still in a sleeping machine.
                let gap = std::mem::replace(&mut last_tick, SystemTime::now()).elapsed();
                if gap.unwrap_or_else(|backwards| backwards.duration()) > JUMP {
                    tracing::info!("the clock jumped, so the pods are listed again");
                    // That also drops the connections, which a sleep leaves dead.
                    return run.cluster.renew_credentials().await;
                }
                if listing.is_some() && last_event.elapsed() > LIST_TIME {
                    return health.suffer(&Fault::NoReply("the list of pods never came".into())).await;
                }
                continue;
            }
        };
        if matches!(event, Ok(Event::Apply(_) | Event::Delete(_))) {
            health.recover();
        }
        match event {
            Ok(Event::Init) => listing = Some(HashSet::new()),
            Ok(Event::InitApply(pod)) => {
                listing.get_or_insert_default().insert(pod.name_any());
                pass_on(run, pod, News::Seen);
            }
            Ok(Event::InitDone) => run.compare_with(&listing.take().unwrap_or_default()),
            Ok(Event::Apply(pod)) => pass_on(run, pod, News::Seen),
            Ok(Event::Delete(pod)) => pass_on(run, pod, News::Deleted),
            Err(error) => {
                let fault = Fault::from(error);
                health.suffer(&fault).await;
                if fault.code() == Some(401) {
                    run.cluster.renew_credentials().await;
                }
                if fault.ends_a_watch() {
                    return;
                }
            }
        }
        last_event = Instant::now();
    }
}

fn pass_on(run: &Arc<Run>, mut pod: Pod, news: fn(Arc<Pod>) -> News) {
    // The larger half of a pod, and of no use here.
    pod.metadata.managed_fields = None;
    run.deliver(&pod.name_any(), news(Arc::new(pod)));
}

/// Spaces out the tries of a broken watch, and tells the user once.
#[derive(Default)]
struct Health {
    retries: Retries,
    last_try: Option<Instant>,
    last_warning: Option<Instant>,
    warned: bool,
}

impl Health {
    async fn suffer(&mut self, fault: &Fault) {
        tracing::debug!("the watch failed: {fault:?}");
        if self.last_try.is_some_and(|last| last.elapsed() > CALM) {
            self.recover();
        }
        let pause = self.retries.after(fault);
        // One cut or one expired version is routine.
        let lasts = self.retries.count() >= 3;
        if lasts && !self.warned && self.last_warning.is_none_or(|last| last.elapsed() > WARNING_GAP) {
            let why = fault.to_string();
            tracing::warn!("cannot watch the run's pods ({}); they run on, and retrial keeps trying", printable(&why));
            (self.warned, self.last_warning) = (true, Some(Instant::now()));
        }
        // Short of a jump, or the pause would be taken for one.
        sleep(pause.min(JUMP / 2)).await;
        self.last_try = Some(Instant::now());
    }

    fn recover(&mut self) {
        if std::mem::take(&mut self.warned) {
            tracing::info!("the watch works again");
        }
        self.retries = Retries::default();
    }
}

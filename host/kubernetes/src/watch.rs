//! A watch that outlasts every error, for pods and any other kind of object.

use std::{
    fmt::Debug,
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::StreamExt;
use kube::{
    Api, Resource,
    runtime::watcher::{Config, Event, watcher},
};
use retrial_core::text::printable;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
};

/// How long each watch request lasts, which bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 60;
/// kube gives a list no time-out. A page gets this long, and up to three times as long after failed tries.
const PAGE_TIME: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_secs(2);
/// A tick that is off by more than this shows that the machine slept.
const JUMP: Duration = Duration::from_secs(20);
/// A watch that has not failed for this long counts as working, even if it has had no events.
const CALM: Duration = Duration::from_secs(45);
const WARNING_GAP: Duration = Duration::from_secs(300);

/// Lists and then watches the objects of an API for ever. `what` names them in a warning.
///
/// After a transient error it resumes, since a new list would lose the last states of what was deleted meanwhile.
pub async fn watch<K>(
    cluster: &Cluster,
    api: impl Fn(kube::Client) -> Api<K>,
    config: Config,
    what: &str,
    mut on_event: impl FnMut(Event<K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let (config, mut health) = (config.timeout(WATCH_SECONDS), Health { what, ..Health::default() });
    loop {
        let mut events = pin!(watcher(api(cluster.client()), config.clone()));
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut last_tick, mut last_event, mut is_listing) = (SystemTime::now(), Instant::now(), true);
        loop {
            let event = tokio::select! {
                Some(event) = events.next() => event,
                _ = ticks.tick() => {
                    // The wall clock, since the monotonic one stands still in a sleeping machine.
                    let gap = std::mem::replace(&mut last_tick, SystemTime::now()).elapsed();
                    if gap.unwrap_or_else(|backwards| backwards.duration()) > JUMP {
                        tracing::info!("the clock jumped, so the watch of {what} begins with a new list");
                        // That also drops the connections, which a sleep leaves dead.
                        break cluster.renew_credentials().await;
                    }
                    if is_listing && last_event.elapsed() > PAGE_TIME * (1 + health.retries.count().min(2)) {
                        break health.pause_after(&RequestError::NoReply("the list never came".into())).await;
                    }
                    continue;
                }
            };
            match event.map_err(RequestError::from) {
                Ok(event) => {
                    is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                        health.recover();
                    }
                    on_event(event);
                }
                Err(error) => {
                    if health.last_try.is_some_and(|last| last.elapsed() > CALM) {
                        health.recover();
                    }
                    health.pause_after(&error).await;
                    if error.code() == Some(401) {
                        cluster.renew_credentials().await;
                    }
                    if error.ends_a_watch() {
                        break;
                    }
                }
            }
            last_event = Instant::now();
        }
    }
}

/// Spaces out the tries of a broken watch, and warns once.
#[derive(Default)]
struct Health<'a> {
    what: &'a str,
    retries: Retries,
    last_try: Option<Instant>,
    last_warning: Option<Instant>,
    has_warned: bool,
}

impl Health<'_> {
    async fn pause_after(&mut self, error: &RequestError) {
        let (what, pause) = (self.what, self.retries.after(error));
        tracing::debug!("the watch of {what} failed: {error:?}");
        // One cut or one expired version is routine.
        let lasts = self.retries.count() >= 3;
        if lasts && !self.has_warned && self.last_warning.is_none_or(|last| last.elapsed() > WARNING_GAP) {
            let why = error.to_string();
            tracing::warn!("cannot watch {what} ({}); pods run on, and retrial keeps trying", printable(&why));
            (self.has_warned, self.last_warning) = (true, Some(Instant::now()));
        }
        // A longer pause would be taken for a jump of the clock.
        sleep(pause.min(JUMP / 2)).await;
        self.last_try = Some(Instant::now());
    }

    fn recover(&mut self) {
        if std::mem::take(&mut self.has_warned) {
            tracing::info!("the watch of {} works again", self.what);
        }
        self.retries = Retries::default();
    }
}

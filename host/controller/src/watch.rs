//! A watch that outlasts every fault.

use std::{fmt::Debug, pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Resource,
    runtime::watcher::{Config, Event, watcher},
};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    fault::Fault,
};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::Context;

/// kube gives a list no time-out of its own.
const PAGE_TIME: Duration = Duration::from_secs(90);

/// Lists and watches the shard's objects for ever. After a passing fault it resumes, and after any other it lists again.
pub(super) async fn follow<K>(
    Context { cluster, settings, .. }: &Context,
    api: impl Fn(kube::Client) -> Api<K>,
    config: Config,
    mut hear: impl FnMut(Event<K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut retries = Retries::default();
    loop {
        let api = api(cluster.client());
        let path = api.resource_url().to_owned();
        let (mut events, mut is_listing) = (pin!(watcher(api, config.clone().timeout(Cluster::WATCH_SECONDS))), true);
        while let Ok(Some(event)) = timeout(if is_listing { PAGE_TIME } else { Duration::MAX }, events.next()).await {
            let fault = match event {
                Ok(event) => {
                    is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                        retries = Retries::default();
                    }
                    match &event {
                        Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)
                            if !settings.shard.has(object.meta().namespace.as_deref().unwrap_or_default()) => {}
                        _ => hear(event),
                    }
                    continue;
                }
                Err(error) => Fault::from(error),
            };
            // One cut or one expired version is routine.
            if retries.count() >= 2 {
                tracing::warn!(path, %fault, "cannot watch");
            }
            sleep(retries.after(&fault)).await;
            if fault.code() == Some(401) {
                cluster.renew_credentials().await;
            }
            if fault.ends_a_watch() {
                break;
            }
        }
    }
}

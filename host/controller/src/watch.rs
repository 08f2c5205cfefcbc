//! Watches the objects of this controller's shard.

use std::fmt::Debug;

use kube::{
    Api, Resource,
    runtime::watcher::{Config, Event},
};
use retrial_kubernetes::watch::watch;
use serde::de::DeserializeOwned;

use super::Context;

/// Lists and watches for ever, and passes on only what is in the shard's namespaces.
pub(super) async fn follow<K>(
    Context { cluster, settings, .. }: &Context,
    api: impl Fn(kube::Client) -> Api<K>,
    config: Config,
    mut on_event: impl FnMut(Event<K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let path = api(cluster.client()).resource_url().to_owned();
    watch(cluster, api, config, &path, |event| match &event {
        Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)
            if !settings.shard.has(object.meta().namespace.as_deref().unwrap_or_default()) => {}
        _ => on_event(event),
    })
    .await;
}

//! Watches the ErrorStrategies and their ConfigMaps, and gives each strategy a loader.

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use futures::{
    StreamExt,
    future::{AbortHandle, Abortable},
    stream::FuturesUnordered,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{Config, Event},
};
use retrial_engine::strategy::Strategies;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, watch};

use super::{
    Unready,
    loader::{LoadRequest, LoaderContext, StrategyLoader},
    spec::{self, Origin, Spec},
    status::{LoadOutcome, Reason},
};
use crate::{Context, watch::follow};

/// Small, since an object's metadata can hold a copy of all its data.
const PAGE: u32 = 100;

enum News {
    /// Untyped, so that an object which cannot be read spoils only its own status.
    Strategy(Event<DynamicObject>),
    ConfigMap(Event<PartialObjectMeta<DynamicObject>>),
}

/// Keeps the catalog in step with the cluster, until it is dropped.
pub(crate) async fn keep(context: Arc<Context>, strategies: Arc<dyn Strategies>, leading: watch::Receiver<bool>) {
    let kind = GroupVersionKind::gvk("retrial.dev", "v1alpha1", "ErrorStrategy");
    let kind = ApiResource::from_gvk_with_plural(&kind, "errorstrategies");
    let (sender, mut news) = mpsc::unbounded_channel();
    let mut index = StrategyIndex {
        shared: Arc::new(LoaderContext::new(context.clone(), strategies, leading)),
        tenants: HashMap::new(),
        listing: None,
        hasher: RandomState::new(),
    };
    // Loaders do little but await, so they run in this task. An aborted one then cannot write after its removal.
    let mut loaders = FuturesUnordered::new();
    let serve = async {
        loop {
            tokio::select! {
                Some(news) = news.recv() => loaders.extend(index.take(news)),
                Some(_) = loaders.next() => {}
            }
        }
    };
    tokio::join!(
        pass_on(&context, kind, News::Strategy, &sender),
        pass_on(&context, ApiResource::erase::<ConfigMap>(&()), News::ConfigMap, &sender),
        serve
    );
}

/// Forwards the watch events of one kind in the served namespaces, without caching the objects.
async fn pass_on<K>(
    context: &Context,
    kind: ApiResource,
    wrap: fn(Event<K>) -> News,
    news: &mpsc::UnboundedSender<News>,
) where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + 'static,
{
    let api = |client| match &context.settings.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    };
    follow(context, api, Config::default().page_size(PAGE), |event| _ = news.send(wrap(event))).await;
}

struct StrategyIndex {
    shared: Arc<LoaderContext>,
    tenants: HashMap<String, TenantStrategies>,
    /// The namespace and name of each that the list in progress has shown.
    listing: Option<HashSet<(String, String)>>,
    hasher: RandomState,
}

#[derive(Default)]
struct TenantStrategies {
    members: HashMap<String, Indexed>,
    turn: Arc<Mutex<()>>,
}

struct Indexed {
    uid: Option<String>,
    created: Option<Timestamp>,
    /// A hash of its generation and annotations. When it changes the source is fetched again, even under the same tag.
    revision: u64,
    request: LoadRequest,
    /// Whether its loader was told that it is within the namespace's bound.
    admitted: Option<bool>,
    requests: watch::Sender<LoadRequest>,
    status: watch::Sender<Value>,
    loader: AbortHandle,
}

impl Drop for Indexed {
    fn drop(&mut self) {
        self.loader.abort();
    }
}

impl StrategyIndex {
    /// Returns the loader of a strategy that is new.
    fn take(&mut self, news: News) -> Option<impl Future + use<>> {
        match news {
            News::Strategy(Event::Apply(object) | Event::InitApply(object)) => return self.apply(object),
            News::Strategy(Event::Delete(object)) => self.remove(&object.namespace()?, &object.name_any()),
            News::Strategy(Event::Init) => self.listing = Some(HashSet::new()),
            News::Strategy(Event::InitDone) => self.end_listing(),
            News::ConfigMap(Event::Apply(map) | Event::Delete(map)) => {
                self.tenants.get(&map.namespace()?)?.refetch(Some(&map.name_any()));
            }
            // Any of them may have changed while there was no watch.
            News::ConfigMap(Event::InitDone) => self.tenants.values().for_each(|tenant| tenant.refetch(None)),
            News::ConfigMap(Event::Init | Event::InitApply(_)) => {}
        }
        None
    }

    fn apply(&mut self, mut object: DynamicObject) -> Option<impl Future + use<>> {
        let (namespace, name) = (object.namespace()?, object.name_any());
        if let Some(listing) = &mut self.listing {
            listing.insert((namespace.clone(), name.clone()));
        }
        let generation = object.metadata.generation.unwrap_or_default();
        let revision = self.hasher.hash_one((generation, &object.metadata.annotations));
        let wanted = spec::read(&object.data["spec"]).map_err(|why| LoadOutcome::new(Reason::InvalidSpec, why));
        let (request, status) = (LoadRequest { generation, wanted }, object.data.get_mut("status").map(Value::take));
        let tenant = self.tenants.entry(namespace.clone()).or_default();
        let most = self.shared.context.settings.strategies_per_namespace;

        if let Some(indexed) = tenant.members.get_mut(&name).filter(|indexed| indexed.uid == object.metadata.uid) {
            indexed.status.send_replace(status.unwrap_or_default());
            if indexed.revision != revision {
                (indexed.revision, indexed.request, indexed.admitted) = (revision, request, None);
                tenant.admit(most);
            }
            return None;
        }
        let ((requests, inbox), (status, seen)) =
            (watch::channel(request.clone()), watch::channel(status.unwrap_or_default()));
        let (loader, registration) = AbortHandle::new_pair();
        self.shared.context.catalog.put_unready(
            &namespace,
            &name,
            request.wanted.as_ref().ok(),
            Unready::Loading(name.clone()),
        );
        let (uid, created) = (object.uid(), object.creation_timestamp().map(|time| time.0));
        tenant.members.insert(
            name.clone(),
            Indexed { uid, created, revision, request, admitted: None, requests, status, loader },
        );
        tenant.admit(most);
        let loader = StrategyLoader { shared: self.shared.clone(), namespace, name, turn: tenant.turn.clone() };
        Some(Abortable::new(loader.run(inbox, seen), registration))
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        let Context { catalog, settings, .. } = &*self.shared.context;
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        tenant.members.remove(name);
        tenant.admit(settings.strategies_per_namespace);
        if tenant.members.is_empty() {
            self.tenants.remove(namespace);
        }
        catalog.put(namespace, name, None);
    }

    /// Removes the strategies that a new list lacks, since a watch that broke may have missed their deletes.
    fn end_listing(&mut self) {
        let listed = self.listing.take().unwrap_or_default();
        let known = self
            .tenants
            .iter()
            .flat_map(|(namespace, tenant)| tenant.members.keys().map(|name| (namespace.clone(), name.clone())));
        for (namespace, name) in known.filter(|key| !listed.contains(key)).collect::<Vec<_>>() {
            self.remove(&namespace, &name);
        }
        self.shared.context.catalog.mark_listed();
    }
}

impl TenantStrategies {
    /// The oldest are served, so that every replica picks the same, and a new one displaces none in use.
    fn admit(&mut self, most: usize) {
        let mut by_age: Vec<_> = self.members.iter_mut().collect();
        by_age.sort_by_key(|(name, indexed)| (indexed.created, *name));
        for (place, (_, indexed)) in by_age.into_iter().enumerate() {
            let is_admitted = place < most;
            if indexed.admitted.replace(is_admitted) == Some(is_admitted) {
                continue;
            }
            let mut request = indexed.request.clone();
            if !is_admitted {
                let why =
                    format!("a namespace may use {most} ErrorStrategies, and has that many older ones: delete one");
                request.wanted = Err(LoadOutcome::new(Reason::TooManyStrategies, why));
            }
            indexed.requests.send_replace(request);
        }
    }

    /// Reloads the strategies whose source is this ConfigMap, or any ConfigMap if none is named.
    fn refetch(&self, map: Option<&str>) {
        for indexed in self.members.values() {
            indexed.requests.send_if_modified(|request| {
                matches!(&request.wanted, Ok(Spec { source: Origin::ConfigMap { name, .. }, .. }) if map.is_none_or(|map| map == name))
            });
        }
    }
}

//! Keeps the state of every Job up to date, from the watches of Jobs and of our pods.

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    sync::{Arc, Mutex, Weak},
};

use futures::StreamExt;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{
    Api, Resource,
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{Config, Event},
    },
};
use retrial_kubernetes::{locked, pod::status::phase};
use serde::de::DeserializeOwned;
use tokio::{sync::oneshot, time::Instant};

use super::{
    handle::{JobHandle, JobState},
    job::{Job, job_of},
    leadership::Leadership,
    marks::{LABEL, VERDICT, annotation},
    pods::SeenVia,
    reconcile::reconcile,
    tenant::Tenant,
};

/// All Jobs in memory. Only the watches add and remove them, so none is added after it has gone.
pub(super) struct Jobs {
    leadership: Arc<Leadership>,
    by_uid: Mutex<HashMap<String, Arc<JobHandle>>>,
    /// By namespace. A tenant lasts as long as one of its Jobs.
    tenants: Mutex<HashMap<String, Weak<Tenant>>>,
}

impl Jobs {
    pub(super) fn new(leadership: Leadership) -> Self {
        Self { leadership: leadership.into(), by_uid: Mutex::default(), tenants: Mutex::default() }
    }

    pub(super) fn get(&self, uid: &str) -> Option<Arc<JobHandle>> {
        locked(&self.by_uid).get(uid).cloned()
    }

    /// Runs for ever. It also has a namespace's Jobs reconciled when its strategies change.
    pub(super) async fn watch(&self, store: &Store<Job>, writer: Writer<Job>) {
        let (listed, pods_are_listed) = oneshot::channel();
        let Leadership { lessons, context, .. } = &*self.leadership;
        let jobs = async {
            lessons.listed(context).await;
            // No Job may be planned before its pods are known.
            pods_are_listed.await.ok();
            self.watch_jobs(store, writer).await;
        };
        let changes = self.leadership.context.catalog.changes().ready_chunks(1024);
        let strategies = changes.for_each(|namespaces| async move {
            let concerned =
                store.state_filter(|job| !job.is_finished() && namespaces.iter().any(|it| it == job.namespace()));
            concerned.iter().for_each(|job| self.leadership.wake(job.namespace(), job.name()));
        });
        tokio::join!(self.watch_pods(listed), lessons.watch(context), jobs, strategies);
    }

    async fn watch_jobs(&self, store: &Store<Job>, mut writer: Writer<Job>) {
        let see = |job: Arc<Job>| {
            let handle = self.get_or_add(job.namespace(), job.uid());
            handle.update(|state| handle.see_job(state, job));
        };
        self.follow(Config::default(), |event: Event<Job>| {
            if matches!(&event, Event::InitApply(job) | Event::Apply(job) | Event::Delete(job) if !job.is_ours()) {
                return;
            }
            writer.apply_watcher_event(&event);
            match event {
                Event::Init | Event::InitApply(_) => {}
                Event::Apply(job) => see(store.get(&ObjectRef::from_obj(&job)).unwrap_or_else(|| Arc::new(job))),
                Event::Delete(job) => self.update_or_forget(job.uid(), JobHandle::close),
                Event::InitDone => {
                    let jobs = store.state();
                    let listed: HashSet<_> = jobs.iter().map(|job| job.uid()).collect();
                    for uid in self.uids().iter().filter(|uid| !listed.contains(uid.as_str())) {
                        self.update_or_forget(uid, JobHandle::close);
                    }
                    jobs.into_iter().for_each(see);
                }
            }
        })
        .await;
    }

    async fn watch_pods(&self, listed: oneshot::Sender<()>) {
        let (mut listed, mut list_began) = (Some(listed), Instant::now());
        let ours = Config::default().labels(&self.leadership.context.settings.shard.selector(LABEL));
        self.follow(ours, |event: Event<Pod>| match event {
            Event::Init => list_began = Instant::now(),
            Event::InitApply(pod) | Event::Apply(pod) => {
                let (Some(namespace), Some(job)) = (&pod.metadata.namespace, job_of(&pod)) else { return };
                let handle = self.get_or_add(namespace, job);
                let is_undecided = phase(&pod) == "Failed" && annotation(&pod, VERDICT).is_none();
                handle.update(|state| handle.see_pod(state, pod, SeenVia::Watch));
                // The queue adds a millisecond or two, which a failure should not wait.
                if is_undecided && listed.is_none() {
                    handle.spawn(|handle| async move { _ = reconcile(&handle) });
                }
            }
            Event::Delete(pod) => {
                if let Some(job) = job_of(&pod) {
                    self.update_or_forget(job, |handle, state| handle.see_deleted_pod(state, &pod));
                }
            }
            Event::InitDone => {
                for uid in self.uids() {
                    self.update_or_forget(&uid, |_, state| state.pods.compare_with_list(list_began));
                }
                listed.take().map(|listed| listed.send(()));
            }
        })
        .await;
    }

    async fn follow<K>(&self, config: Config, on_event: impl FnMut(Event<K>))
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + Debug
            + DeserializeOwned
            + Send
            + 'static,
    {
        let api = |client| match &self.leadership.context.settings.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        };
        crate::watch::follow(&self.leadership.context, api, config, on_event).await;
    }

    fn get_or_add(&self, namespace: &str, uid: &str) -> Arc<JobHandle> {
        locked(&self.by_uid).entry(uid.to_owned()).or_insert_with(|| JobHandle::new(self.tenant(namespace))).clone()
    }

    fn tenant(&self, namespace: &str) -> Arc<Tenant> {
        let mut tenants = locked(&self.tenants);
        tenants.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            tenants.retain(|_, tenant| tenant.strong_count() > 0);
            let tenant = Tenant::new(self.leadership.clone(), namespace);
            tenants.insert(namespace.to_owned(), Arc::downgrade(&tenant));
            tenant
        })
    }

    fn uids(&self) -> Vec<String> {
        locked(&self.by_uid).keys().cloned().collect()
    }

    /// Changes a Job's state, and forgets the Job once neither it nor a pod of it is left.
    fn update_or_forget(&self, uid: &str, change: impl FnOnce(&JobHandle, &mut JobState)) {
        let Some(handle) = self.get(uid) else { return };
        let is_over = handle.update(|state| {
            change(&handle, state);
            // The watch still shows the pods of a deleted Job for a while, which adds a handle with no Job.
            state.is_closed |= state.job.is_none() && state.pods.is_empty();
            state.is_closed
        });
        if is_over {
            locked(&self.by_uid).remove(uid);
        }
    }
}

//! The two watches, of Jobs and of our pods, and the news of strategies.

use std::{collections::HashSet, fmt::Debug, sync::Arc};

use futures::StreamExt;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{
    Api, Resource,
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{Config, Event},
    },
};
use serde::de::DeserializeOwned;
use tokio::{sync::oneshot, time::Instant};

use super::{
    Leadership,
    job::Job,
    job_state::{JobReconciler, JobState},
    locked,
    pods::SeenVia,
    record::{LABEL, VERDICT, annotation},
};
use crate::watch;

pub(super) async fn all(leadership: &Arc<Leadership>, store: &Store<Job>, writer: Writer<Job>) {
    let (listed, pods_are_listed) = oneshot::channel();
    let jobs = async {
        // No Job may be planned before its pods are known.
        pods_are_listed.await.ok();
        jobs(leadership, store, writer).await;
    };
    let strategies = leadership.context.catalog.changes().ready_chunks(1024).for_each(|namespaces| async move {
        let concerned =
            store.state_filter(|job| !job.is_finished() && namespaces.iter().any(|it| it == job.namespace()));
        concerned.iter().for_each(|job| leadership.wake(job.namespace(), job.name()));
    });
    tokio::join!(pods(leadership, listed), jobs, strategies);
}

async fn jobs(leadership: &Arc<Leadership>, store: &Store<Job>, mut writer: Writer<Job>) {
    follow(leadership, Config::default(), |event: Event<Job>| {
        if matches!(&event, Event::InitApply(job) | Event::Apply(job) | Event::Delete(job) if !job.is_ours()) {
            return;
        }
        writer.apply_watcher_event(&event);
        match event {
            Event::Init | Event::InitApply(_) => {}
            Event::Apply(job) => {
                let stored = store.get(&ObjectRef::from_obj(&job));
                open(leadership, stored.unwrap_or_else(|| Arc::new(job)));
            }
            Event::Delete(job) => tidy(leadership, job.uid(), |reconciler, job_state| reconciler.close(job_state)),
            Event::InitDone => {
                let jobs = store.state();
                let listed: HashSet<_> = jobs.iter().map(|job| job.uid()).collect();
                for uid in uids(leadership).iter().filter(|uid| !listed.contains(uid.as_str())) {
                    tidy(leadership, uid, |reconciler, job_state| reconciler.close(job_state));
                }
                jobs.into_iter().for_each(|job| open(leadership, job));
            }
        }
    })
    .await;
}

fn open(leadership: &Arc<Leadership>, job: Arc<Job>) {
    leadership.reconciler(job.namespace(), job.uid()).update(|job_state| job_state.see_job(job));
}

async fn pods(leadership: &Arc<Leadership>, listed: oneshot::Sender<()>) {
    let (mut listed, mut list_began) = (Some(listed), Instant::now());
    let ours = Config::default().labels(&leadership.context.settings.shard.selector(LABEL));
    follow(leadership, ours, |event: Event<Pod>| match event {
        Event::Init => list_began = Instant::now(),
        Event::InitApply(pod) | Event::Apply(pod) => {
            let (Some(namespace), Some(job)) = (&pod.metadata.namespace, job_of(&pod)) else { return };
            let reconciler = leadership.reconciler(namespace, job);
            let has_failed = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Failed"));
            let is_undecided = has_failed && annotation(&pod, VERDICT).is_none();
            reconciler.update(|job_state| reconciler.see(job_state, pod, SeenVia::Watch));
            if is_undecided && listed.is_none() {
                leadership.spawn(async move { reconciler.hurry() });
            }
        }
        Event::Delete(pod) => {
            if let Some(job) = job_of(&pod) {
                tidy(leadership, job, |reconciler, job_state| reconciler.see_deleted(job_state, &pod));
            }
        }
        Event::InitDone => {
            for uid in uids(leadership) {
                tidy(leadership, &uid, |_, job_state| job_state.pods.compare_with_list(list_began));
            }
            listed.take().map(|listed| listed.send(()));
        }
    })
    .await;
}

/// The UID of the Job that controls the pod.
pub(super) fn job_of(pod: &Pod) -> Option<&str> {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    (owner.kind == "Job").then_some(&owner.uid)
}

fn uids(leadership: &Leadership) -> Vec<String> {
    locked(&leadership.reconcilers).keys().cloned().collect()
}

/// Changes what is known of a Job, and forgets the Job once neither it nor a pod of it is left.
fn tidy(leadership: &Leadership, uid: &str, change: impl FnOnce(&JobReconciler, &mut JobState)) {
    let Some(reconciler) = locked(&leadership.reconcilers).get(uid).cloned() else { return };
    let is_over = reconciler.update(|job_state| {
        change(&reconciler, job_state);
        // A deleted Job's pods are heard of for a while yet, which makes a new reconciler for it.
        job_state.is_closed |= job_state.job.is_none() && job_state.pods.is_empty();
        job_state.is_closed
    });
    if is_over {
        locked(&leadership.reconcilers).remove(uid);
    }
}

async fn follow<K>(leadership: &Leadership, config: Config, hear: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api = |client| match &leadership.context.settings.namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    watch::follow(&leadership.context, api, config, hear).await;
}

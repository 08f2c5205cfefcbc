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
    Term,
    dossier::{Desk, Dossier},
    job::Job,
    locked,
    pods::Source,
    record::{LABEL, VERDICT, annotation},
};
use crate::watch;

pub(super) async fn all(term: &Arc<Term>, store: &Store<Job>, writer: Writer<Job>) {
    let (listed, pods_are_listed) = oneshot::channel();
    let jobs = async {
        // No Job may be planned before its pods are known.
        pods_are_listed.await.ok();
        jobs(term, store, writer).await;
    };
    let strategies = term.context.catalog.changes().ready_chunks(1024).for_each(|namespaces| async move {
        let concerned =
            store.state_filter(|job| !job.is_finished() && namespaces.iter().any(|it| it == job.namespace()));
        concerned.iter().for_each(|job| term.wake(job.namespace(), job.name()));
    });
    tokio::join!(pods(term, listed), jobs, strategies);
}

async fn jobs(term: &Arc<Term>, store: &Store<Job>, mut writer: Writer<Job>) {
    follow(term, Config::default(), |event: Event<Job>| {
        if matches!(&event, Event::InitApply(job) | Event::Apply(job) | Event::Delete(job) if !job.is_ours()) {
            return;
        }
        writer.apply_watcher_event(&event);
        match event {
            Event::Init | Event::InitApply(_) => {}
            Event::Apply(job) => {
                let stored = store.get(&ObjectRef::from_obj(&job));
                open(term, stored.unwrap_or_else(|| Arc::new(job)));
            }
            Event::Delete(job) => tidy(term, job.uid(), |desk, dossier| desk.close(dossier)),
            Event::InitDone => {
                let jobs = store.state();
                let listed: HashSet<_> = jobs.iter().map(|job| job.uid()).collect();
                for uid in uids(term).iter().filter(|uid| !listed.contains(uid.as_str())) {
                    tidy(term, uid, |desk, dossier| desk.close(dossier));
                }
                jobs.into_iter().for_each(|job| open(term, job));
            }
        }
    })
    .await;
}

fn open(term: &Arc<Term>, job: Arc<Job>) {
    term.desk(job.namespace(), job.uid()).update(|dossier| dossier.see_job(job));
}

async fn pods(term: &Arc<Term>, listed: oneshot::Sender<()>) {
    let (mut listed, mut list_began) = (Some(listed), Instant::now());
    let ours = Config::default().labels(&term.context.settings.shard.selector(LABEL));
    follow(term, ours, |event: Event<Pod>| match event {
        Event::Init => list_began = Instant::now(),
        Event::InitApply(pod) | Event::Apply(pod) => {
            let (Some(namespace), Some(job)) = (&pod.metadata.namespace, job_of(&pod)) else { return };
            let desk = term.desk(namespace, job);
            let has_failed = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Failed"));
            let is_undecided = has_failed && annotation(&pod, VERDICT).is_none();
            desk.update(|dossier| desk.see(dossier, pod, Source::Watch));
            if is_undecided && listed.is_none() {
                term.spawn(async move { desk.hurry() });
            }
        }
        Event::Delete(pod) => {
            if let Some(job) = job_of(&pod) {
                tidy(term, job, |desk, dossier| desk.see_deleted(dossier, &pod));
            }
        }
        Event::InitDone => {
            for uid in uids(term) {
                tidy(term, &uid, |_, dossier| dossier.pods.compare_with_list(list_began));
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

fn uids(term: &Term) -> Vec<String> {
    locked(&term.desks).keys().cloned().collect()
}

/// Changes what is known of a Job, and forgets the Job once neither it nor a pod of it is left.
fn tidy(term: &Term, uid: &str, change: impl FnOnce(&Desk, &mut Dossier)) {
    let Some(desk) = locked(&term.desks).get(uid).cloned() else { return };
    let is_over = desk.update(|dossier| {
        change(&desk, dossier);
        // A deleted Job's pods are heard of for a while yet, which makes it a new desk.
        dossier.is_closed |= dossier.job.is_none() && dossier.pods.is_empty();
        dossier.is_closed
    });
    if is_over {
        locked(&term.desks).remove(uid);
    }
}

async fn follow<K>(term: &Term, config: Config, hear: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api = |client| match &term.context.settings.namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    watch::follow(&term.context, api, config, hear).await;
}

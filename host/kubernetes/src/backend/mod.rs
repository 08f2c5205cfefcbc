//! Runs launches as pods.
//!
//! Each pod has a task of its own, which follows it to a verdict and then, when told to, removes it. One watch sends
//! each state of a pod to that task. A pod of the run that has no task is a stray, and gets one that only removes it.

mod create;
mod follower;
mod log;
mod registry;
mod removal;

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    core::ObjectList,
    runtime::watcher::{Config, Event},
};
use retrial_core::{lesson::Defaults, text::printable};
use retrial_engine::backend::{Adoption, Backend, Launch, Logs, Refusal, Reporter};
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};

use self::{
    registry::{Existence, Message, Registry, Removal},
    removal::{STUCK_AFTER, deliver},
};
use crate::{
    cluster::{Cluster, Retries},
    pod,
    request_error::RequestError,
    watch::watch,
};

/// The backend that runs each launch as a pod in the cluster's namespace.
pub struct Pods {
    registry: Arc<Registry>,
    watcher: OnceLock<JoinHandle<()>>,
}

impl Pods {
    /// The backend of one run, whose id must be fit for a label's value. A pod that was accepted and
    /// has not appeared within `creation_timeout` has failed.
    pub fn new(cluster: Cluster, run_id: &str, logs: Logs, creation_timeout: Duration) -> Self {
        Self { registry: Arc::new(Registry::new(cluster, run_id, logs, creation_timeout)), watcher: OnceLock::new() }
    }

    /// Removes every pod of the run, and returns those that would not go.
    async fn sweep(&self) -> Result<Vec<Pod>, RequestError> {
        // A removal that is still under way may be keeping the log of a pod that has gone.
        join_all(self.registry.names().iter().map(|name| self.remove(name))).await;
        let found = self.list().await?;
        if found.is_empty() {
            return Ok(found);
        }
        let removals = found.into_iter().map(|pod| async {
            let name = pod.name_any();
            deliver(&self.registry, Arc::new(pod));
            self.remove(&name).await;
            // The server has just answered, so a removal that was stuck deserves another try.
            if let Some(mut removal) = self.registry.remove(&name) {
                timeout(STUCK_AFTER, removal.wait_for(|now| *now == Removal::Done)).await.ok();
            }
        });
        join_all(removals).await;
        self.list().await
    }

    async fn list(&self) -> Result<Vec<Pod>, RequestError> {
        let path = self.registry.cluster.path(&format!("pods?labelSelector={}", self.registry.selector()));
        let mut retries = Retries::default();
        loop {
            match self.registry.cluster.get::<ObjectList<Pod>>(&path).await {
                Err(error) if error.is_transient() && retries.failing_for() < STUCK_AFTER => {
                    sleep(retries.after(&error).min(STUCK_AFTER / 4)).await;
                }
                listed => return Ok(listed?.items),
            }
        }
    }
}

impl Backend for Pods {
    fn outlives_host(&self) -> bool {
        true
    }

    fn begin(&self, open: Vec<Adoption>) {
        for Adoption { launch, reporter, created } in open {
            follower::start(&self.registry, &launch, reporter);
            self.registry.set_existence(&launch.name, if created { Existence::Certain } else { Existence::Possible });
        }
        // The watch starts last, or it would take the adopted pods for strays.
        self.watcher.get_or_init(|| tokio::spawn(watch_pods(self.registry.clone())));
    }

    fn create(&self, launch: Arc<Launch>, reporter: Reporter) -> BoxFuture<'_, Result<(), Refusal>> {
        Box::pin(async move { create::request(&self.registry, &launch, reporter).await })
    }

    fn admits(&self, launch: Launch) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let Ok(pod) = pod::build(&launch, &self.registry.run) else { return false };
            self.registry.cluster.admits(&pod).await
        })
    }

    fn defaults(&self, launch: Launch) -> BoxFuture<'_, Defaults> {
        let found = async move {
            let Registry { cluster, run, .. } = &*self.registry;
            let (template, plain) = (pod::template(&launch, run).ok()?, pod::build(&launch, run).ok()?);
            let admitted = cluster.dry_run(&plain).await?;
            Some(pod::as_admitted(&template, pod::named_container(&launch.group), launch.setup, &admitted).defaults)
        };
        Box::pin(async { found.await.unwrap_or_default() })
    }

    fn remove(&self, name: &str) -> BoxFuture<'_, ()> {
        let removal = self.registry.remove(name);
        Box::pin(async move {
            if let Some(mut removal) = removal {
                // A stuck removal goes on by itself. To wait for it would hang Ctrl-C on a dead cluster.
                removal.wait_for(|now| *now != Removal::Working).await.ok();
            }
        })
    }

    fn close(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            let left = self.sweep().await;
            self.watcher.get().inspect(|watcher| watcher.abort());
            let trouble = match left {
                Ok(left) if left.is_empty() => return Ok(()),
                Ok(left) => describe_left(&left),
                Err(error) => format!("pods of this run may be left, as the cluster cannot list them ({error})"),
            };
            let (kubectl, selector) = (self.registry.cluster.kubectl(), self.registry.selector());
            Err(format!("{}. To remove them: {kubectl} delete pods -l {selector}", printable(&trouble)))
        })
    }
}

impl Drop for Pods {
    fn drop(&mut self) {
        self.watcher.get().inspect(|watcher| watcher.abort());
        self.registry.forget_all();
    }
}

async fn watch_pods(registry: Arc<Registry>) {
    let slim = |mut pod: Pod| {
        // The larger half of a pod, and of no use here.
        pod.metadata.managed_fields = None;
        Arc::new(pod)
    };
    let mut listed = HashSet::new();
    let on_event = |event: Event<Pod>| match event {
        Event::Init => listed.clear(),
        Event::InitApply(pod) => {
            listed.insert(pod.name_any());
            deliver(&registry, slim(pod));
        }
        Event::InitDone => registry.compare_with(&listed),
        Event::Apply(pod) => deliver(&registry, slim(pod)),
        Event::Delete(pod) => registry.send(&pod.name_any(), Message::Deleted(slim(pod))),
    };
    let (cluster, ours) = (&registry.cluster, Config::default().labels(&registry.selector()));
    watch(cluster, |client| Api::namespaced(client, cluster.namespace()), ours, "the run's pods", on_event).await;
}

fn describe_left(pods: &[Pod]) -> String {
    const NAMED: usize = 5;
    let describe = |pod: &Pod| match pod.finalizers() {
        [] => pod.name_any(),
        finalizers => format!("{} (held by the finalizer {})", pod.name_any(), finalizers.join(", ")),
    };
    let named: Vec<_> = pods.iter().take(NAMED).map(describe).collect();
    let more = if pods.len() > NAMED { format!(" and {} more", pods.len() - NAMED) } else { String::new() };
    format!("pods of this run could not be deleted: {}{more}", named.join(", "))
}

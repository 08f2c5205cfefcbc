//! Runs launches as pods.
//!
//! One watch sends the news of each pod to that pod's own task, which first follows it to a verdict
//! and then, when told to, removes it. A pod of the run that has no such task is a stray, and gets
//! one that only removes it.

mod create;
mod follower;
mod latest;
mod log;
mod registry;
mod removal;
mod watcher;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, core::ObjectList};
use retrial_core::text::printable;
use retrial_engine::backend::{Adoption, Backend, Launch, Logs, Refusal, Reporter};
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};

use self::{
    registry::{Existence, News, Run},
    removal::{Progress, STUCK_AFTER},
};
use crate::{
    cluster::{Cluster, Retries},
    fault::Fault,
};

/// The backend that runs each launch as a pod in the cluster's namespace.
pub struct Pods {
    run: Arc<Run>,
    watcher: OnceLock<JoinHandle<()>>,
}

impl Pods {
    /// The backend of one run, whose id must be fit for a label's value. A pod that was accepted and
    /// has not appeared within `creation_timeout` has failed.
    pub fn new(cluster: Cluster, run_id: &str, logs: Logs, creation_timeout: Duration) -> Self {
        Self { run: Arc::new(Run::new(cluster, run_id, logs, creation_timeout)), watcher: OnceLock::new() }
    }

    /// Removes every pod of the run, and returns those that would not go.
    async fn sweep(&self) -> Result<Vec<Pod>, Fault> {
        // A removal that is still under way may be keeping the log of a pod that has gone.
        join_all(self.run.names().iter().map(|name| self.remove(name))).await;
        let found = self.list().await?;
        if found.is_empty() {
            return Ok(found);
        }
        let removals = found.into_iter().map(|pod| async {
            let name = pod.name_any();
            self.run.deliver(&name, News::Seen(Arc::new(pod)));
            self.remove(&name).await;
            // The server has just answered, so a removal that was stuck deserves another try.
            if let Some(mut progress) = self.run.dismiss(&name) {
                timeout(STUCK_AFTER, progress.wait_for(|now| *now == Progress::Done)).await.ok();
            }
        });
        join_all(removals).await;
        self.list().await
    }

    async fn list(&self) -> Result<Vec<Pod>, Fault> {
        let path = self.run.cluster.path(&format!("pods?labelSelector={}", self.run.selector()));
        let mut retries = Retries::default();
        loop {
            match self.run.cluster.get::<ObjectList<Pod>>(&path).await {
                Err(fault) if fault.is_passing() && retries.failing_for() < STUCK_AFTER => {
                    sleep(retries.after(&fault).min(STUCK_AFTER / 4)).await;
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
            self.run.enrol(&launch, reporter);
            self.run.note(&launch.name, if created { Existence::Certain } else { Existence::Possible });
        }
        // Only now, or the adopted pods would pass for strays.
        self.watcher.get_or_init(|| tokio::spawn(watcher::watch(self.run.clone())));
    }

    fn create(&self, launch: Arc<Launch>, reporter: Reporter) -> BoxFuture<'_, Result<(), Refusal>> {
        Box::pin(async move { create::request(&self.run, &launch, reporter).await })
    }

    fn admits(&self, launch: Launch) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let Ok(pod) = crate::pod::build(&launch, &self.run.id) else { return false };
            self.run.cluster.admits(&pod).await
        })
    }

    fn remove(&self, name: &str) -> BoxFuture<'_, ()> {
        let progress = self.run.dismiss(name);
        Box::pin(async move {
            if let Some(mut progress) = progress {
                // A stuck removal goes on by itself. To wait for it would hang Ctrl-C on a dead cluster.
                progress.wait_for(|now| *now != Progress::Working).await.ok();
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
                Err(fault) => format!("pods of this run may be left, as the cluster cannot list them ({fault})"),
            };
            let (kubectl, selector) = (self.run.cluster.kubectl(), self.run.selector());
            Err(format!("{}. To remove them: {kubectl} delete pods -l {selector}", printable(&trouble)))
        })
    }
}

impl Drop for Pods {
    fn drop(&mut self) {
        self.watcher.get().inspect(|watcher| watcher.abort());
        self.run.forget_all();
    }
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

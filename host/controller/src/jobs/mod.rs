//! Runs Jobs: observe, plan, apply.
//!
//! A reconcile never waits. It plans from memory and starts each request as a task of its own, which puts its result
//! back and has the Job planned again. So nothing that is slow for one pod holds up another pod, Job or namespace.
//! What is in memory can all be lost: `record` and `plan` say how the cluster holds the state.

mod apply;
mod events;
mod failure_policy;
#[cfg(test)]
mod fuzz;
mod indexes;
mod job;
mod job_state;
mod judge;
mod launch;
mod member;
mod namespace;
mod plan;
mod pods;
mod reconcile;
mod record;
mod recorded;
mod streak;
mod template;
mod tenant;
mod throttle;
mod turns;
mod watch;

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures::{StreamExt, channel::mpsc::UnboundedSender};
use kube::runtime::{
    applier,
    controller::{Action, Config},
    reflector::{self, ObjectRef},
};
use retrial_kubernetes::{cluster::Cluster, locked};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

pub(super) use self::namespace::free_pods_if_going;
pub use self::recorded::recorded_decision;
use self::{job::Job, job_state::JobReconciler, tenant::Tenant};
use super::Context;

/// How many creates, and how many other requests, all namespaces together may have in flight.
const MOST_IN_FLIGHT: usize = 256;
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(30);

/// What all Jobs share while this replica leads. It is made anew each time that the Lease is won.
struct Leadership {
    context: Arc<Context>,
    /// Held to the operator's rate.
    cluster: Cluster,
    /// By the Job's UID.
    reconcilers: Mutex<HashMap<String, Arc<JobReconciler>>>,
    tenants: Mutex<HashMap<String, Weak<Tenant>>>,
    queue: UnboundedSender<ObjectRef<Job>>,
    creates: Semaphore,
    requests: Semaphore,
    /// Ends every task.
    over: CancellationToken,
    /// Each task that a shutdown waits for holds one of its senders.
    tasks: mpsc::WeakSender<Infallible>,
}

/// Works on Jobs until `shutdown`, then lets the requests in flight end. Dropping it ends them at once.
pub(crate) async fn run(context: Arc<Context>, shutdown: CancellationToken) {
    let ((queue, queued), (at_work, mut tasks)) = (futures::channel::mpsc::unbounded(), mpsc::channel(1));
    let leadership = Arc::new(Leadership {
        cluster: context.cluster.paced(context.settings.request_rate),
        context,
        reconcilers: Mutex::default(),
        tenants: Mutex::default(),
        queue,
        creates: Semaphore::new(MOST_IN_FLIGHT),
        requests: Semaphore::new(MOST_IN_FLIGHT),
        over: CancellationToken::new(),
        tasks: at_work.downgrade(),
    });
    let _ends_the_tasks = CancelOnDrop(&leadership);
    let (store, writer) = reflector::store();
    let reconciles = applier(
        // As a task, so that a panic over one Job is an error of that Job alone.
        |job, leadership: Arc<Leadership>| tokio::spawn(async move { leadership.reconcile(&job) }),
        |job: Arc<Job>, why, _| {
            tracing::error!(namespace = job.namespace(), job = job.name(), "cannot reconcile: {why}");
            Action::requeue(PAUSE_AFTER_PANIC)
        },
        leadership.clone(),
        store.clone(),
        queued.map(Ok::<_, Infallible>),
        Config::default(),
    );
    tokio::select! {
        () = shutdown.cancelled() => {}
        () = watch::all(&leadership, &store, writer) => {}
        () = reconciles.for_each(|_| async {}) => {}
    }
    drop(at_work);
    tasks.recv().await;
}

/// Cancels the leader's tasks on drop, and clears the map of reconcilers to break its `Arc` cycle.
struct CancelOnDrop<'a>(&'a Leadership);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.over.cancel();
        let reconcilers = std::mem::take(&mut *locked(&self.0.reconcilers));
        drop(reconcilers);
    }
}

impl Leadership {
    fn reconcile(&self, job: &Job) -> Action {
        // The Job may have gone since this was queued.
        let reconciler = locked(&self.reconcilers).get(job.uid()).cloned();
        reconciler.map_or_else(Action::await_change, |reconciler| reconciler.reconcile())
    }

    /// Only the watches call this. They also remove reconcilers, so none is made after its Job has gone.
    fn reconciler(self: &Arc<Self>, namespace: &str, uid: &str) -> Arc<JobReconciler> {
        let new = || JobReconciler::new(self.clone(), self.tenant(namespace));
        locked(&self.reconcilers).entry(uid.to_owned()).or_insert_with(new).clone()
    }

    fn tenant(self: &Arc<Self>, namespace: &str) -> Arc<Tenant> {
        let mut tenants = locked(&self.tenants);
        tenants.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            tenants.retain(|_, tenant| tenant.strong_count() > 0);
            let tenant = Tenant::new(self.clone(), namespace);
            tenants.insert(namespace.to_owned(), Arc::downgrade(&tenant));
            tenant
        })
    }

    /// Has the Job planned again.
    fn wake(&self, namespace: &str, name: &str) {
        self.queue.unbounded_send(ObjectRef::new(name).within(namespace)).ok();
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (at_work, over) = (self.tasks.upgrade(), self.over.clone());
        tokio::spawn(async move {
            over.run_until_cancelled(task).await;
            drop(at_work);
        });
    }
}

/// Whether a state of an object is from before another. Replies and the watch may overtake each other.
fn is_older(this: &kube::api::ObjectMeta, other: &kube::api::ObjectMeta) -> bool {
    let [this, other] = [this, other].map(|state| state.resource_version.as_ref()?.parse::<u128>().ok());
    this.zip(other).is_some_and(|(this, other)| this < other)
}

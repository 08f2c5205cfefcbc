//! Runs Jobs: observe, plan, apply.
//!
//! A reconcile never waits. It plans from memory and starts each request as a task of its own, which puts its result
//! back and has the Job planned again. So nothing that is slow for one pod holds up another pod, Job or namespace.
//! What is in memory can all be lost: `record` and `plan` say how the cluster holds the state.

mod apply;
mod dossier;
mod events;
mod failure_policy;
#[cfg(test)]
mod fuzz;
mod indexes;
mod job;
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
use self::{dossier::Desk, job::Job, tenant::Tenant};
use super::Context;

/// How many creates, and how many other requests, all namespaces together may have in flight.
const MOST_IN_FLIGHT: usize = 256;
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(30);

/// What lasts for one term as the leader.
struct Term {
    context: Arc<Context>,
    /// Held to the operator's rate.
    cluster: Cluster,
    /// By the Job's UID.
    desks: Mutex<HashMap<String, Arc<Desk>>>,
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
    let term = Arc::new(Term {
        cluster: context.cluster.paced(context.settings.request_rate),
        context,
        desks: Mutex::default(),
        tenants: Mutex::default(),
        queue,
        creates: Semaphore::new(MOST_IN_FLIGHT),
        requests: Semaphore::new(MOST_IN_FLIGHT),
        over: CancellationToken::new(),
        tasks: at_work.downgrade(),
    });
    let _ends_the_tasks = Closing(&term);
    let (store, writer) = reflector::store();
    let reconciles = applier(
        // As a task, so that a panic over one Job is an error of that Job alone.
        |job, term: Arc<Term>| tokio::spawn(async move { term.reconcile(&job) }),
        |job: Arc<Job>, why, _| {
            tracing::error!(namespace = job.namespace(), job = job.name(), "cannot reconcile: {why}");
            Action::requeue(PAUSE_AFTER_PANIC)
        },
        term.clone(),
        store.clone(),
        queued.map(Ok::<_, Infallible>),
        Config::default(),
    );
    tokio::select! {
        () = shutdown.cancelled() => {}
        () = watch::all(&term, &store, writer) => {}
        () = reconciles.for_each(|_| async {}) => {}
    }
    drop(at_work);
    tasks.recv().await;
}

/// Ends a term however `run` ends. The desks refer back to it, so they must be let go.
struct Closing<'a>(&'a Term);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.over.cancel();
        let desks = std::mem::take(&mut *locked(&self.0.desks));
        drop(desks);
    }
}

impl Term {
    fn reconcile(&self, job: &Job) -> Action {
        // The Job may have gone since this was queued.
        let desk = locked(&self.desks).get(job.uid()).cloned();
        desk.map_or_else(Action::await_change, |desk| desk.reconcile())
    }

    /// Only the watches call this. They also close desks, so none is opened after its Job has gone.
    fn desk(self: &Arc<Self>, namespace: &str, uid: &str) -> Arc<Desk> {
        let new = || Desk::new(self.clone(), self.tenant(namespace));
        locked(&self.desks).entry(uid.to_owned()).or_insert_with(new).clone()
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

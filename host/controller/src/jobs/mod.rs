//! Runs Jobs. `watch` keeps each Job's state in memory, `reconcile` has `plan` say what to do, and `launch`, `judge` and
//! `requests` do it.
//!
//! A reconcile never waits. It starts each request as a task of its own, which stores its result and has the Job
//! reconciled again. So nothing that is slow for one pod holds up another pod, Job or namespace.
//! All that is in memory may be lost: `marks` and `plan` say how the cluster holds the state.

mod ended;
mod events;
mod failure_policy;
mod fair_queue;
mod forecast;
#[cfg(test)]
mod fuzz;
mod handle;
mod indexes;
mod job;
mod judge;
mod last_failure;
mod launch;
mod leadership;
mod learn;
mod marks;
mod namespace;
mod plan;
mod pods;
mod reconcile;
mod recorded;
mod requests;
mod streak;
mod summary;
mod template;
mod tenant;
mod throttle;
mod waiting;
mod watch;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::runtime::{
    applier,
    controller::{Action, Config},
    reflector,
};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

pub use self::{
    forecast::{Forecaster, JobOutline},
    recorded::{recorded_decision, vanished_launches},
};
use self::{job::Job, leadership::Leadership, reconcile::reconcile, watch::Jobs};
pub(super) use self::{
    marks::{FINALIZER, LABEL},
    namespace::free_pods_if_going,
};
use super::Context;

const MOST_IN_FLIGHT: usize = 256;
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(30);

/// Works on Jobs until `shutdown`, then lets the requests in flight end. Dropping it ends them at once.
pub(crate) async fn run(context: Arc<Context>, shutdown: CancellationToken) {
    let ((queue, queued), (at_work, mut tasks)) = (futures::channel::mpsc::unbounded(), mpsc::channel(1));
    let lost = CancellationToken::new();
    let _cancels_on_drop = lost.clone().drop_guard();
    let jobs = Arc::new(Jobs::new(Leadership {
        cluster: context.cluster.paced(context.settings.request_rate),
        context,
        lessons: Arc::default(),
        queue,
        creates: Semaphore::new(MOST_IN_FLIGHT),
        requests: Semaphore::new(MOST_IN_FLIGHT),
        lost,
        tasks: at_work.downgrade(),
    }));
    let (store, writer) = reflector::store();
    let reconciles = applier(
        // As a task, so that a panic over one Job is an error of that Job alone.
        |job: Arc<Job>, jobs: Arc<Jobs>| {
            tokio::spawn(async move { jobs.get(job.uid()).map_or_else(Action::await_change, |job| reconcile(&job)) })
        },
        |job: Arc<Job>, why, _| {
            tracing::error!(namespace = job.namespace(), job = job.name(), "cannot reconcile: {why}");
            Action::requeue(PAUSE_AFTER_PANIC)
        },
        jobs.clone(),
        store.clone(),
        queued.map(Ok::<_, Infallible>),
        Config::default(),
    );
    tokio::select! {
        () = shutdown.cancelled() => {}
        () = jobs.watch(&store, writer) => {}
        () = reconciles.for_each(|_| async {}) => {}
    }
    drop(at_work);
    tasks.recv().await;
}

//! What all Jobs share while this replica leads. It is made anew each time that the Lease is won.

use std::{convert::Infallible, sync::Arc};

use futures::channel::mpsc::UnboundedSender;
use kube::runtime::reflector::ObjectRef;
use retrial_kubernetes::cluster::Cluster;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::job::Job;
use crate::{Context, lessons::Lessons};

pub(super) struct Leadership {
    pub(super) context: Arc<Context>,
    /// Held to the operator's rate.
    pub(super) cluster: Cluster,
    pub(super) lessons: Arc<Lessons>,
    /// The Jobs to reconcile.
    pub(super) queue: UnboundedSender<ObjectRef<Job>>,
    /// Bound the creates, and the other requests, that all namespaces together have in flight.
    pub(super) creates: Semaphore,
    pub(super) requests: Semaphore,
    /// Cancels every task when the Lease is lost.
    pub(super) lost: CancellationToken,
    /// Each task holds a sender, so that a shutdown can wait until the channel closes.
    pub(super) tasks: mpsc::WeakSender<Infallible>,
}

impl Leadership {
    /// Has the Job reconciled again.
    pub(super) fn wake(&self, namespace: &str, name: &str) {
        self.queue.unbounded_send(ObjectRef::new(name).within(namespace)).ok();
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (at_work, lost) = (self.tasks.upgrade(), self.lost.clone());
        tokio::spawn(async move {
            lost.run_until_cancelled(task).await;
            drop(at_work);
        });
    }
}

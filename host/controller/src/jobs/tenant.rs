//! One namespace: its backoff gate, and its share of the requests.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use retrial_core::backoff::{Obstacle, Pass};
use retrial_engine::{backend::TransientRefusal, gate::RecordingGate, journal::Fact, metrics::Metrics};
use retrial_kubernetes::{cluster::Cluster, create::Creator, locked};
use tokio::sync::{Notify, Semaphore};

use super::{fair_queue::FairQueue, job::Job, leadership::Leadership};

/// How many of each a namespace may have in flight. The gate bounds its creates.
const MOST_REQUESTS: usize = 32;
const MOST_DECISIONS: usize = 16;
const MOST_EVENTS: usize = 4;

pub(super) struct Tenant {
    pub(super) cluster: Cluster,
    pub(super) creator: Creator,
    pub(super) decisions: Semaphore,
    pub(super) events: Semaphore,
    requests: Semaphore,
    pub(super) leadership: Arc<Leadership>,
    state: Mutex<GateState>,
    /// Wakes the task that waits for `opens_at`, when that has changed or the tenant is gone.
    timer: Arc<Notify>,
}

struct GateState {
    queue: FairQueue,
    /// The message of the quota that is full. It is cleared when a create passes that is not a refill.
    full_quota: Option<Arc<str>>,
    opens_at: Option<Instant>,
}

/// What a Job gets at the gate.
pub(super) struct Turn {
    pub(super) passes: Vec<HeldPass>,
    pub(super) full_quota: Option<Arc<str>>,
    pub(super) is_in_backoff: bool,
}

/// A pass that goes back to the gate when it is dropped, whatever has become of its Job.
pub(super) struct HeldPass(Option<Pass>, Arc<Tenant>);

const HELD: &str = "a pass is taken only by what consumes its holder";

impl Drop for HeldPass {
    fn drop(&mut self) {
        if let Some(pass) = self.0.take() {
            self.1.tell_gate(|state| state.queue.gate.on_withdrawn(pass));
        }
    }
}

impl Tenant {
    pub(super) fn new(leadership: Arc<Leadership>, namespace: &str) -> Arc<Self> {
        let queue = FairQueue::new(RecordingGate::new(leadership.context.settings.backoff.clone(), fastrand::u64(..)));
        let cluster = leadership.cluster.in_namespace(namespace);
        let tenant = Arc::new(Self {
            creator: Creator::new(cluster.clone()),
            cluster,
            decisions: Semaphore::new(MOST_DECISIONS),
            events: Semaphore::new(MOST_EVENTS),
            requests: Semaphore::new(MOST_REQUESTS),
            state: Mutex::new(GateState { queue, full_quota: None, opens_at: None }),
            timer: Arc::default(),
            leadership,
        });
        let (weak, timer) = (Arc::downgrade(&tenant), tenant.timer.clone());
        tokio::spawn(async move {
            while let Some(opens_at) = weak.upgrade().map(|tenant| tenant.at_gate(|_| ()).opens_at) {
                match opens_at {
                    Some(at) => _ = tokio::time::timeout_at(at.into(), timer.notified()).await,
                    None => timer.notified().await,
                }
            }
        });
        tenant
    }

    /// Makes a request within the namespace's share. Both queues are served in order of arrival.
    pub(super) async fn request<T>(&self, request: impl Future<Output = T>) -> T {
        let _permits = (self.requests.acquire().await, self.leadership.requests.acquire().await);
        request.await
    }

    pub(super) fn record(&self, fact: Fact) {
        self.leadership.context.recorder.record(self.cluster.namespace(), fact);
    }

    pub(super) fn metrics(&self) -> &Metrics {
        &self.leadership.context.recorder.metrics
    }

    /// What holds up the namespace's creates, as a label of the metrics.
    pub(super) fn why_closed(&self) -> Option<&'static str> {
        let state = locked(&self.state);
        if state.full_quota.is_some() { Some("quota") } else { state.queue.gate.backoff().delay().map(|_| "backoff") }
    }

    /// Says how many pods the Job could create now. It is woken when it has passes to fetch.
    pub(super) fn take_turn(self: &Arc<Self>, job: &Job, count: usize) -> Turn {
        let mut state = self.at_gate(|state| state.queue.want(job.name(), job.owner(), count));
        Turn {
            passes: state.queue.fetch(job.name()).into_iter().map(|pass| HeldPass(Some(pass), self.clone())).collect(),
            full_quota: state.full_quota.clone(),
            is_in_backoff: state.queue.gate.backoff().delay().is_some(),
        }
    }

    /// Gives up the Job's place in the queue, and the passes that it has not fetched.
    pub(super) fn leave_queue(&self, job: &Job) {
        self.tell_gate(|state| state.queue.want(job.name(), job.owner(), 0));
    }

    pub(super) fn on_created(&self, pass: &mut HeldPass) {
        let pass = pass.0.as_mut().expect(HELD);
        self.tell_gate(|state| {
            state.full_quota.take_if(|_| !pass.is_refill());
            state.queue.gate.on_created(pass);
        });
    }

    pub(super) fn on_refused(&self, mut pass: HeldPass, task: String, refusal: TransientRefusal) {
        self.tell_gate(|state| {
            if refusal.cause == Obstacle::Quota && state.full_quota.replace(refusal.message.as_str().into()).is_none() {
                self.wake_the_waiting(state);
            }
            state.queue.gate.on_refused(Instant::now(), pass.0.as_mut().expect(HELD), task, refusal);
        });
    }

    /// The pod has started, or has failed before it did.
    pub(super) fn on_start_settled(&self, mut pass: HeldPass, started: bool) {
        self.tell_gate(|state| state.queue.gate.on_start_settled(Instant::now(), pass.0.take().expect(HELD), started));
    }

    pub(super) fn on_place_freed(&self) {
        self.tell_gate(|state| state.queue.gate.on_place_freed(Instant::now()));
    }

    fn tell_gate(&self, event: impl FnOnce(&mut GateState)) {
        drop(self.at_gate(event));
    }

    /// Tells the gate of an event, hands out all the passes that it then allows, and records what has happened.
    fn at_gate(&self, event: impl FnOnce(&mut GateState)) -> MutexGuard<'_, GateState> {
        let mut state = locked(&self.state);
        event(&mut state);
        let opens_at = loop {
            match state.queue.grant(Instant::now()) {
                Ok(job) => self.leadership.wake(self.cluster.namespace(), &job),
                Err(at) => break at,
            }
        };
        for fact in state.queue.gate.take_facts() {
            if matches!(fact, Fact::BackoffEntered { .. }) {
                self.wake_the_waiting(&state);
            }
            self.record(fact);
        }
        if std::mem::replace(&mut state.opens_at, opens_at) != opens_at {
            self.timer.notify_one();
        }
        state
    }

    /// Has the Jobs in the queue reconciled, so that each says in an Event why it waits.
    fn wake_the_waiting(&self, state: &GateState) {
        state.queue.waiting().for_each(|job| self.leadership.wake(self.cluster.namespace(), job));
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.timer.notify_one();
        // Its Backoff ends with it, and the metrics must not go on showing one.
        if locked(&self.state).queue.gate.backoff().delay().is_some() {
            self.record(Fact::BackoffLeft);
        }
        self.metrics().leave_namespace(self.cluster.namespace());
    }
}

//! One namespace: its gate, and its share of the requests.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use retrial_core::backoff::{Gate, Obstacle, Pass, Transition};
use retrial_engine::journal::Fact;
use retrial_kubernetes::{
    cluster::Cluster,
    fault::Fault,
    refusal::{Sorted, Sorter},
};
use tokio::sync::{Notify, Semaphore};

use super::{Leadership, job::Job, locked, turns::Turns};

/// How many of each a namespace may have in flight. The gate bounds its creates.
const MOST_REQUESTS: usize = 32;
const MOST_DECISIONS: usize = 16;
const MOST_EVENTS: usize = 4;

pub(super) struct Tenant {
    pub(super) cluster: Cluster,
    pub(super) decisions: Semaphore,
    pub(super) events: Semaphore,
    requests: Semaphore,
    leadership: Arc<Leadership>,
    state: Mutex<State>,
    /// Tells the task that minds the gate that `State::opens_at` has changed, or that the tenant is gone.
    bell: Arc<Notify>,
}

struct State {
    turns: Turns,
    sorter: Sorter,
    /// What a quota said, until a create that is no refill passes.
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

impl HeldPass {
    fn get(&mut self) -> &mut Pass {
        self.0.as_mut().expect("only the drop takes it")
    }
}

impl Drop for HeldPass {
    fn drop(&mut self) {
        let Some(pass) = self.0.take() else { return };
        self.1.tell_gate(|state| {
            state.turns.gate.on_withdrawn(pass);
            None
        });
    }
}

impl Tenant {
    pub(super) fn new(leadership: Arc<Leadership>, namespace: &str) -> Arc<Self> {
        let turns = Turns::new(Gate::new(leadership.context.settings.backoff.clone(), fastrand::u64(..)));
        let tenant = Arc::new(Self {
            cluster: leadership.cluster.in_namespace(namespace),
            decisions: Semaphore::new(MOST_DECISIONS),
            events: Semaphore::new(MOST_EVENTS),
            requests: Semaphore::new(MOST_REQUESTS),
            state: Mutex::new(State { turns, sorter: Sorter::default(), full_quota: None, opens_at: None }),
            bell: Arc::default(),
            leadership,
        });
        let (weak, bell) = (Arc::downgrade(&tenant), tenant.bell.clone());
        tokio::spawn(async move {
            while let Some(opens_at) = weak.upgrade().map(|tenant| tenant.at_gate(|_| None).opens_at) {
                match opens_at {
                    Some(at) => _ = tokio::time::timeout_at(at.into(), bell.notified()).await,
                    None => bell.notified().await,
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

    /// Says how many pods the Job could create now. It is woken when it has passes to fetch.
    pub(super) fn take_turn(self: &Arc<Self>, job: &Job, count: usize) -> Turn {
        let mut state = self.at_gate(|state| {
            state.turns.want(job.name(), job.owner(), count);
            None
        });
        Turn {
            passes: state.turns.fetch(job.name()).into_iter().map(|pass| HeldPass(Some(pass), self.clone())).collect(),
            full_quota: state.full_quota.clone(),
            is_in_backoff: state.turns.gate.backoff().delay().is_some(),
        }
    }

    pub(super) fn sort(&self, fault: &Fault) -> Sorted {
        locked(&self.state).sorter.sort(fault, Instant::now())
    }

    pub(super) fn on_created(&self, pass: &mut HeldPass) {
        let pass = pass.get();
        self.tell_gate(|state| {
            state.full_quota.take_if(|_| !pass.is_refill());
            state.turns.gate.on_created(pass);
            None
        });
    }

    pub(super) fn on_refused(&self, mut pass: HeldPass, task: String, refusal: Refused) {
        let (pass, Refused { cause, message, retry_after }) = (pass.get(), refusal);
        self.tell_gate(|state| {
            if cause == Obstacle::Quota && state.full_quota.replace(message.as_str().into()).is_none() {
                self.wake_the_waiting(state);
            }
            self.record(Fact::Refused { task, cause, message, refill: pass.is_refill() });
            match cause {
                // One Job's broken pod says nothing of the quota, nor of the others' creates.
                Obstacle::Denied => state.turns.gate.on_startup_failure(Instant::now(), pass),
                _ => state.turns.gate.on_refused(Instant::now(), pass, cause, retry_after),
            }
        });
    }

    /// The pod has started, or has failed before it did.
    pub(super) fn on_start_settled(&self, mut pass: HeldPass, started: bool) {
        self.tell_gate(|State { turns: Turns { gate, .. }, .. }| {
            if started { gate.on_started(pass.get()) } else { gate.on_startup_failure(Instant::now(), pass.get()) }
        });
    }

    pub(super) fn on_place_freed(&self) {
        self.tell_gate(|state| {
            state.turns.gate.on_place_freed(Instant::now());
            None
        });
    }

    fn tell_gate(&self, news: impl FnOnce(&mut State) -> Option<Transition>) {
        drop(self.at_gate(news));
    }

    /// Gives the gate some news, and then hands out all the passes that it allows.
    fn at_gate(&self, news: impl FnOnce(&mut State) -> Option<Transition>) -> std::sync::MutexGuard<'_, State> {
        let mut state = locked(&self.state);
        match (news(&mut state), state.turns.gate.backoff().delay()) {
            (None, _) => {}
            (Some(_), None) => self.record(Fact::BackoffLeft),
            (Some(_), Some(delay)) => {
                self.record(Fact::BackoffEntered { delay });
                self.wake_the_waiting(&state);
            }
        }
        let opens_at = loop {
            match state.turns.grant(Instant::now()) {
                Ok((job, is_refill)) => {
                    if let Some(delay) = state.turns.gate.backoff().delay().filter(|_| !is_refill) {
                        self.record(Fact::BackoffDelayed { delay });
                    }
                    self.leadership.wake(self.cluster.namespace(), &job);
                }
                Err(at) => break at,
            }
        };
        if std::mem::replace(&mut state.opens_at, opens_at) != opens_at {
            self.bell.notify_one();
        }
        state
    }

    /// So that each can say why it waits.
    fn wake_the_waiting(&self, state: &State) {
        state.turns.waiting().for_each(|job| self.leadership.wake(self.cluster.namespace(), job));
    }
}

/// A create that made no pod, as far as we know.
pub(super) struct Refused {
    pub(super) cause: Obstacle,
    pub(super) message: String,
    pub(super) retry_after: Option<std::time::Duration>,
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.bell.notify_one();
        // Its Backoff ends with it, and the metrics must not go on showing one.
        if locked(&self.state).turns.gate.backoff().delay().is_some() {
            self.record(Fact::BackoffLeft);
        }
    }
}

//! Threads that serve a fair queue. They are started as they are needed, and end with their owner.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
    time::Instant,
};

use tokio::sync::oneshot;

use super::{
    Error,
    queue::{Queue, Tenant},
};

type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Workers {
    shared: Arc<Shared>,
    name: &'static str,
    most_threads: usize,
    stack: usize,
}

struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    queue: Queue<Job>,
    threads: usize,
    is_closed: bool,
}

impl Workers {
    pub(super) fn new(name: &'static str, most_threads: usize, per_tenant: usize, stack: usize) -> Self {
        let state = Mutex::new(State { queue: Queue::new(per_tenant), threads: 0, is_closed: false });
        Self {
            shared: Arc::new(Shared { state, has_work: Condvar::new() }),
            name,
            most_threads: most_threads.max(1),
            stack,
        }
    }

    /// Does `work` in the tenant's turn, unless the future has been dropped by then.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        tenant: Tenant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, result) = oneshot::channel();
        // The queue holds only a weak reference, so that dropping the future frees the work and a component's bytes.
        let work = Arc::new(Mutex::new(Some(work)));
        let wanted = Arc::downgrade(&work);
        let job = move || {
            if let Some(work) = wanted.upgrade().and_then(|work| work.lock().ok()?.take()) {
                let _ = sender.send(work());
            }
        };
        self.submit(tenant, Box::new(job))?;
        result.await.map_err(|_| Error::Lost("its thread panicked".to_owned()))
    }

    fn submit(&self, tenant: Tenant, job: Job) -> Result<(), Error> {
        let mut state = self.shared.lock();
        state.queue.push(tenant, job);
        if state.threads < self.most_threads && state.threads < state.queue.demand() {
            let shared = self.shared.clone();
            match thread::Builder::new().name(self.name.to_owned()).stack_size(self.stack).spawn(move || shared.serve())
            {
                Ok(_) => state.threads += 1,
                Err(cause) if state.threads == 0 => return Err(Error::Lost(cause.to_string())),
                // A thread that already runs will take the job.
                Err(_) => {}
            }
        }
        drop(state);
        self.shared.has_work.notify_one();
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.lock().is_closed = true;
        self.shared.has_work.notify_all();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no job runs under the lock")
    }

    fn serve(&self) {
        let mut state = self.lock();
        while !state.is_closed {
            let Some((tenant, job)) = state.queue.start() else {
                state = self.has_work.wait(state).expect("no job runs under the lock");
                continue;
            };
            drop(state);
            let since = Instant::now();
            // A panic drops the job's sender, which `run` reports as an error.
            let _ = catch_unwind(AssertUnwindSafe(job));
            state = self.lock();
            state.queue.finish(&tenant, since.elapsed());
        }
    }
}

//! The clock behind the time limit: a thread that ticks while a strategy runs, and sleeps while none does.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

const TICK: Duration = Duration::from_millis(10);

/// How many ticks are sure to span `time`. The first may come at once.
pub(crate) fn ticks_in(time: Duration) -> u64 {
    // Wasmtime adds this to the present count, which must not overflow.
    u32::try_from(time.as_nanos().div_ceil(TICK.as_nanos()) + 1).unwrap_or(u32::MAX).into()
}

pub(crate) struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    calls: AtomicUsize,
    idle: AtomicBool,
    dropped: AtomicBool,
}

impl Ticker {
    pub(crate) fn spawn(tick: impl Fn() + Send + 'static) -> io::Result<Self> {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let handle = thread::Builder::new().name("retrial-ticker".into()).spawn(move || shared.run(tick))?;
        Ok(Self { state, thread: handle.thread().clone() })
    }

    /// Keeps the ticks coming until the guard is dropped.
    pub(crate) fn keep_ticking(&self) -> Ticking<'_> {
        self.state.calls.fetch_add(1, SeqCst);
        if self.state.idle.load(SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.state)
    }
}

impl State {
    fn run(&self, tick: impl Fn()) {
        while !self.dropped.load(SeqCst) {
            // This sets `idle` and then reads `calls`; `keep_ticking` does the reverse. So one always sees the other.
            self.idle.store(true, SeqCst);
            if self.calls.load(SeqCst) == 0 {
                thread::park();
            }
            // Not idle for the whole tick, so that short calls in a row do not each pay for an `unpark`.
            self.idle.store(false, SeqCst);
            thread::sleep(TICK);
            tick();
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.state.dropped.store(true, SeqCst);
        self.thread.unpark();
    }
}

pub(crate) struct Ticking<'a>(&'a State);

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn it_ticks_during_calls_rests_between_them_and_ends_when_dropped() {
        let (sender, ticks) = mpsc::channel();
        let ticker = Ticker::spawn(move || sender.send(()).unwrap()).unwrap();
        for _ in 0..2 {
            let call = ticker.keep_ticking();
            assert_eq!(ticks.iter().take(3).count(), 3);
            drop(call);
            ticks.try_iter().for_each(drop);
            thread::sleep(TICK * 20);
            // One tick may have been under way, and one wake-up left over.
            assert!(ticks.try_iter().count() <= 2);
        }
        drop(ticker);
        assert!(ticks.iter().count() <= 3);
    }
}

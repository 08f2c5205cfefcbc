//! Slows down the creation of pods while pods keep failing to start.
//!
//! [`Backoff`] is the state machine. [`Gate`] wraps it with what a mixed workload and a full quota need.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::units::duration;

mod gate;
mod ramp;
#[cfg(test)]
mod tests;

pub use gate::{Gate, Obstacle, Pass};

/// When Backoff begins, and how long it waits.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// Whether Backoff is ever entered.
    pub enabled: bool,
    /// Backoff begins when the start-up failures within `window` exceed this.
    pub threshold: u32,
    /// How long a start-up failure counts.
    pub window: Duration,
    /// The wait before the first request of a Backoff.
    pub initial_delay: Duration,
    /// The wait doubles with each request, up to this.
    pub max_delay: Duration,
    /// How long a pod that was accepted may take to appear.
    pub creation_timeout: Duration,
    /// Each wait is shortened by a random share of up to this, from 0 to 1.
    pub jitter: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            enabled: true,
            threshold: 5,
            window: Duration::from_secs(60),
            initial_delay: Duration::from_secs(1),
            max_delay: Duration::from_secs(30),
            creation_timeout: Duration::from_secs(600),
            jitter: 0.2,
        }
    }
}

/// The state machine: Normal, or in Backoff.
#[derive(Debug)]
pub struct Backoff {
    config: Config,
    random: fastrand::Rng,
    failures: VecDeque<Instant>,
    entries: u64,
    wait: Option<Wait>,
}

#[derive(Debug, Clone, Copy)]
struct Wait {
    requests: u32,
    since: Instant,
    delay: Duration,
}

/// One request that was let through. Hand it back with what became of its pod.
#[derive(Debug)]
pub struct Request {
    /// Which Backoff it was made in, if any.
    entry: Option<u64>,
    /// Whether its pod has started or failed to.
    settled: bool,
}

/// A change of state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transition {
    /// From Normal to Backoff.
    Entered,
    /// From Backoff to Normal.
    Left,
}

impl Backoff {
    /// A controller in the Normal state. `seed` fixes its jitter.
    pub fn new(config: Config, seed: u64) -> Self {
        Self { config, random: fastrand::Rng::with_seed(seed), failures: VecDeque::new(), entries: 0, wait: None }
    }

    /// The present wait between requests; none in the Normal state.
    pub fn delay(&self) -> Option<Duration> {
        self.wait.map(|wait| wait.delay)
    }

    /// When the next request is let through; none in the Normal state.
    pub fn next_request_at(&self) -> Option<Instant> {
        self.wait.map(|wait| wait.since + wait.delay)
    }

    /// Lets a request through, or says when to ask again.
    pub fn request(&mut self, now: Instant) -> Result<Request, Instant> {
        if let Some(at) = self.next_request_at().filter(|at| now < *at) {
            return Err(at);
        }
        if let Some(wait) = self.wait {
            self.wait_from(now, wait.requests.saturating_add(1));
        }
        Ok(Request { entry: self.wait.map(|_| self.entries), settled: false })
    }

    /// The create failed, or the pod did before the task's container ran. A request counts once.
    pub fn on_startup_failure(&mut self, now: Instant, request: &mut Request) -> Option<Transition> {
        if std::mem::replace(&mut request.settled, true) || !self.config.enabled || self.wait.is_some() {
            return None;
        }
        while self.failures.front().is_some_and(|&at| now.duration_since(at) > self.config.window) {
            self.failures.pop_front();
        }
        self.failures.push_back(now);
        (self.failures.len() > self.config.threshold as usize).then(|| {
            // Failures are not counted during Backoff, and the count starts from zero after it.
            self.failures.clear();
            self.entries += 1;
            self.wait_from(now, 0);
            Transition::Entered
        })
    }

    /// The task's container has started.
    pub fn on_started(&mut self, request: &mut Request) -> Option<Transition> {
        request.settled = true;
        self.wait.take_if(|_| request.entry == Some(self.entries)).map(|_| Transition::Left)
    }

    fn wait_from(&mut self, now: Instant, requests: u32) {
        let Config { initial_delay, max_delay, jitter, .. } = self.config;
        let full = duration::doubled(initial_delay, requests, max_delay.min(duration::LONGEST));
        let share = if jitter > 0.0 { jitter.min(1.0) * self.random.f64() } else { 0.0 };
        self.wait = Some(Wait { requests, since: now, delay: full.saturating_sub(full.mul_f64(share)) });
    }
}

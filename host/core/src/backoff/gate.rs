//! Decides when the next create may go.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{
    Backoff, Config, Request, Transition,
    ramp::{Ramp, RampStep},
};

const MOST_IN_FLIGHT: u32 = 16;
/// Quota is freed up to about a second after a container ends, so a freed place is tried several times.
const REFILL_TRIES: u32 = 5;
const FIRST_REFILL_WAIT: Duration = Duration::from_millis(250);
/// A place that no task wanted for this long is no longer known to be free.
const REFILL_LIFE: Duration = Duration::from_secs(10);
/// A longer `Retry-After` is cut to this, since it is most likely a proxy's mistake.
const LONGEST_HOLD: Duration = Duration::from_secs(600);

/// The temporary causes of a refused create.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Obstacle {
    /// A quota is full.
    Quota,
    /// The backend asked for fewer requests.
    Throttled,
    /// The backend is unwell, or not ready.
    Unavailable,
    /// No reply came, so the launch may exist all the same.
    NoReply,
    /// The pod may not be created as it is. A Job waits for someone to mend that.
    Denied,
}

impl Obstacle {
    /// The name in JSON and metrics.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// The backoff controller with the rules around it: a ramp, a cap on creates in flight,
/// `Retry-After`, and refills of a full quota.
#[derive(Debug)]
pub struct Gate {
    backoff: Backoff,
    ramp: Ramp,
    in_flight: u32,
    held_until: Option<Instant>,
    quota_is_full: bool,
    refills: Vec<Refill>,
}

/// A place in the quota that one of our pods has left.
#[derive(Debug, Clone, Copy)]
struct Refill {
    due: Instant,
    refusals: u32,
}

/// Permission to make one create. Hand it back with each change in its pod's state.
#[derive(Debug)]
pub struct Pass {
    purpose: Purpose,
    step: Option<RampStep>,
    in_flight: bool,
}

#[derive(Debug)]
enum Purpose {
    Request(Request),
    Refill(Refill),
}

impl Pass {
    /// Whether it takes the place of a pod that ended, and so is no request of the backoff controller.
    pub fn is_refill(&self) -> bool {
        matches!(self.purpose, Purpose::Refill(_))
    }
}

impl Gate {
    /// A gate in the Normal state. `seed` fixes its jitter.
    pub fn new(config: Config, seed: u64) -> Self {
        let backoff = Backoff::new(config, seed);
        Self {
            backoff,
            ramp: Ramp::default(),
            in_flight: 0,
            held_until: None,
            quota_is_full: false,
            refills: Vec::new(),
        }
    }

    /// The state machine inside.
    pub fn backoff(&self) -> &Backoff {
        &self.backoff
    }

    /// Lets one create through, or says when to ask again if no news comes first.
    pub fn admit(&mut self, now: Instant) -> Result<Pass, Option<Instant>> {
        if self.in_flight >= MOST_IN_FLIGHT {
            return Err(None);
        }
        if let Some(until) = self.held_until.filter(|until| now < *until) {
            return Err(Some(until));
        }
        self.refills.retain(|refill| now < refill.due + REFILL_LIFE);
        let (purpose, step) = match self.refills.iter().position(|refill| refill.due <= now) {
            Some(index) => (Purpose::Refill(self.refills.swap_remove(index)), None),
            None => self.request(now).map_err(|at| self.refills.iter().map(|refill| refill.due).chain([at]).min())?,
        };
        self.in_flight += 1;
        Ok(Pass { purpose, step, in_flight: true })
    }

    fn request(&mut self, now: Instant) -> Result<(Purpose, Option<RampStep>), Instant> {
        let ramps = self.backoff.config.enabled && self.backoff.delay().is_none();
        let step = ramps.then(|| self.ramp.take(now)).transpose()?;
        Ok((Purpose::Request(self.backoff.request(now)?), step))
    }

    /// The create was accepted.
    pub fn on_created(&mut self, pass: &mut Pass) {
        self.land(pass);
        if pass.step.is_some() && self.ramp.is_growing() {
            self.quota_is_full = false;
        }
    }

    /// The create was refused for a temporary cause.
    pub fn on_refused(
        &mut self,
        now: Instant,
        pass: &mut Pass,
        cause: Obstacle,
        retry_after: Option<Duration>,
    ) -> Option<Transition> {
        let config = &self.backoff.config;
        // With Backoff switched off, nothing else would keep a refused create from being repeated at once.
        let hold = retry_after.max((!config.enabled && !pass.is_refill()).then_some(config.initial_delay));
        self.held_until = self.held_until.max(hold.map(|hold| now + hold.min(LONGEST_HOLD)));
        self.quota_is_full = cause == Obstacle::Quota;
        match pass.purpose {
            Purpose::Refill(Refill { refusals, .. }) if self.quota_is_full && refusals + 1 < REFILL_TRIES => {
                self.refills.push(Refill { due: now + FIRST_REFILL_WAIT * (1 << refusals), refusals: refusals + 1 });
            }
            Purpose::Refill(_) => {}
            Purpose::Request(_) => self.ramp.start_over(),
        }
        if !self.quota_is_full {
            self.refills.clear();
        }
        self.on_startup_failure(now, pass)
    }

    /// The create was refused for good, or the pod failed before the task's container ran, or never appeared.
    pub fn on_startup_failure(&mut self, now: Instant, pass: &mut Pass) -> Option<Transition> {
        let request = self.settle(pass)?;
        self.backoff.on_startup_failure(now, request)
    }

    /// The task's container has started.
    pub fn on_started(&mut self, pass: &mut Pass) -> Option<Transition> {
        let request = self.settle(pass)?;
        let transition = self.backoff.on_started(request)?;
        self.ramp.start_over();
        Some(transition)
    }

    /// We deleted the pod before it started, which says nothing about the cluster.
    pub fn on_withdrawn(&mut self, mut pass: Pass) {
        self.settle(&mut pass);
    }

    /// One of our pods has ended.
    pub fn on_place_freed(&mut self, now: Instant) {
        if self.quota_is_full {
            self.refills.push(Refill { due: now, refusals: 0 });
        }
    }

    fn land(&mut self, pass: &mut Pass) {
        self.in_flight -= u32::from(std::mem::take(&mut pass.in_flight));
    }

    /// Gives up the pass's places in the ramp and in flight, and returns its request unless it is a refill.
    fn settle<'a>(&mut self, pass: &'a mut Pass) -> Option<&'a mut Request> {
        self.land(pass);
        if let Some(step) = pass.step.take() {
            self.ramp.settle(step);
        }
        match &mut pass.purpose {
            Purpose::Request(request) => Some(request),
            Purpose::Refill(_) => None,
        }
    }
}

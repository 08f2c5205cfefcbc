//! A Job's failures since its last success, which hold back all its launches. Pure.
//!
//! Its pods share `backoffLimit`. Were each to wait only for itself, a wide Job would spend that in the first
//! seconds of an outage. Like the built-in controller's, this count starts over with a new leader.

use std::time::Duration;

use retrial_core::{policy::Policy, units::duration};
use tokio::time::Instant;

use super::member::State;

#[derive(Debug, Default)]
pub(super) struct Streak {
    pub(super) failures: u32,
    last_at: Option<Instant>,
}

impl Streak {
    /// Takes in how a pod stands, and says whether that is its end, of which it must not hear again.
    pub(super) fn hear(&mut self, state: &State, now: Instant) -> bool {
        match state {
            State::Live | State::Lingering | State::Undecided(_) => return false,
            State::Succeeded => *self = Self::default(),
            // A retry that need not wait holds no other back.
            State::Failed(decided) if decided.counts && (decided.retry_at.is_some() || decided.next.is_none()) => {
                *self = Self { failures: self.failures.saturating_add(1), last_at: Some(now) };
            }
            _ => {}
        }
        true
    }

    /// How long after the last failure no pod is created, and when that ends.
    pub(super) fn hold(&self, policy: &Policy) -> Option<(Duration, Instant)> {
        let wait = duration::doubled(policy.retry_delay, self.failures.checked_sub(1)?, policy.max_retry_delay);
        Some((wait, self.last_at?.checked_add(wait)?))
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::{answer::Action, decision::Rule};

    use super::{super::record::StoredDecision, *};

    fn failed(counts: bool) -> State {
        let (action, rule, message) = (Action::Retry, Rule::Strategy, String::new());
        State::Failed(Box::new(StoredDecision { action, rule, counts, message, retry_at: None, next: None }))
    }

    /// The built-in controller waits 10 s, doubled for each further failure since a success, and 10 minutes at most.
    #[test]
    fn the_waits_are_those_of_the_built_in_controller_and_a_success_ends_them() {
        let (mut policy, mut streak, now) = (Policy::default(), Streak::default(), Instant::now());
        (policy.retry_delay, policy.max_retry_delay) = (Duration::from_secs(10), Duration::from_secs(600));
        let mut wait_after = |state: State| {
            streak.hear(&state, now);
            streak.hold(&policy).map_or(0, |(wait, _)| wait.as_secs())
        };
        assert_eq!(wait_after(failed(false)), 0);
        assert_eq!([(); 7].map(|()| wait_after(failed(true))), [10, 20, 40, 80, 160, 320, 600]);
        assert_eq!([State::Live, State::Succeeded, failed(true)].map(wait_after), [600, 0, 10]);
    }
}

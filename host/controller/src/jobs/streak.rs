//! A Job's failures since its last success, which delay all its launches. Pure.
//!
//! Its pods share `backoffLimit`. Were each to wait only for itself, a wide Job would spend that in the first
//! seconds of an outage. As in the built-in controller, a new leader counts only the pods that still have the
//! finalizer, and waits from when they ended.

use std::time::Duration;

use jiff::Timestamp;
use retrial_core::{policy::Policy, units::duration};

use super::summary::PodState;

#[derive(Debug, Default)]
pub(super) struct FailureStreak {
    pub(super) failures: u32,
    last_at: Option<Timestamp>,
}

impl FailureStreak {
    /// Counts a pod if it has ended, and says whether it has. A pod must be counted only once.
    pub(super) fn count(&mut self, state: &PodState, at: Timestamp) -> bool {
        match state {
            PodState::Live | PodState::Lingering | PodState::Undecided(_) => return false,
            PodState::Succeeded => *self = Self::default(),
            // A retry that need not wait holds no other back.
            PodState::Failed(decided) if decided.counts && (decided.retry_at.is_some() || decided.next.is_none()) => {
                *self = Self { failures: self.failures.saturating_add(1), last_at: self.last_at.max(Some(at)) };
            }
            _ => {}
        }
        true
    }

    /// How long after the last failure no pod is created, and when that ends.
    pub(super) fn delay(&self, policy: &Policy) -> Option<(Duration, Timestamp)> {
        let wait = duration::doubled(policy.retry_delay, self.failures.checked_sub(1)?, policy.max_retry_delay);
        Some((wait, self.last_at?.checked_add(wait).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::{answer::Action, decision::Rule};

    use super::{super::marks::StoredDecision, *};

    fn failed(counts: bool) -> PodState {
        let (action, rule, message) = (Action::Retry, Rule::Strategy, String::new());
        PodState::Failed(Box::new(StoredDecision {
            action,
            rule,
            counts,
            message,
            retry_at: None,
            next: None,
            failure: None,
        }))
    }

    /// The built-in controller waits 10 s, doubled for each further failure since a success, and 10 minutes at most.
    #[test]
    fn the_waits_are_those_of_the_built_in_controller_and_a_success_ends_them() {
        let (mut policy, mut streak, now) = (Policy::default(), FailureStreak::default(), Timestamp::UNIX_EPOCH);
        (policy.retry_delay, policy.max_retry_delay) = (Duration::from_secs(10), Duration::from_secs(600));
        let mut wait_after = |state: PodState| {
            streak.count(&state, now);
            streak.delay(&policy).map_or(0, |(wait, _)| wait.as_secs())
        };
        assert_eq!(wait_after(failed(false)), 0);
        assert_eq!([(); 7].map(|()| wait_after(failed(true))), [10, 20, 40, 80, 160, 320, 600]);
        assert_eq!([PodState::Live, PodState::Succeeded, failed(true)].map(wait_after), [600, 0, 10]);
    }
}

//! Holds requests to the operator's rate.

use std::{num::NonZero, sync::Mutex, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::locked;

/// A burst may spend the requests of this much time. The built-in controller's burst is 30, at 20 a second.
const BURST: Duration = Duration::from_millis(1500);

pub(super) struct Pace {
    gap: Option<Duration>,
    /// When all requests so far would have gone, had there been no burst.
    paid_until: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(per_second: Option<NonZero<u32>>) -> Self {
        Self { gap: per_second.map(|rate| Duration::from_secs(1) / rate.get()), paid_until: Instant::now().into() }
    }

    /// Ends when the next request may go. Callers are served in their order.
    pub(super) async fn wait(&self) {
        if let Some(at) = self.book(Instant::now()) {
            sleep_until(at).await;
        }
    }

    /// How long the next request would wait.
    pub(super) fn backlog(&self) -> Duration {
        let Some(gap) = self.gap else { return Duration::ZERO };
        (*locked(&self.paid_until) + gap).saturating_duration_since(Instant::now() + BURST)
    }

    /// When the request may go, if not at once.
    fn book(&self, now: Instant) -> Option<Instant> {
        let (gap, mut paid_until) = (self.gap?, locked(&self.paid_until));
        *paid_until = now.max(*paid_until) + gap;
        (*paid_until > now + BURST).then(|| *paid_until - BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate_however_long_it_was_quiet() {
        let (pace, start) = (Pace::new(NonZero::new(20)), Instant::now());
        for now in [start, start + Duration::from_secs(3600)] {
            let waits: Vec<_> = (0..50).filter_map(|_| pace.book(now)).map(|at| (at - now).as_millis()).collect();
            assert_eq!(waits, (1..=20).map(|place| place * 50).collect::<Vec<_>>());
        }
        assert_eq!(Pace::new(None).book(start), None);
    }
}

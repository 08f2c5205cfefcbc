//! How others follow a run.

use std::time::Instant;

use retrial_core::schedule::{Schedule, Status};

use crate::journal::Entry;

/// Follows a run, to show or count what it does.
pub trait Observer: Send {
    /// An entry has been recorded.
    fn recorded(&mut self, entry: &Entry);

    /// The run has dealt with all that it knows of.
    fn settled(&mut self, _progress: &Progress<'_>) {}
}

/// A run at one moment.
pub struct Progress<'a> {
    /// The state of its tasks.
    pub schedule: &'a Schedule,
    /// How many launches have started and not ended.
    pub running: usize,
    /// In Backoff, when the next request goes.
    pub next_request_at: Option<Instant>,
    /// Whether it launches nothing more.
    pub stopping: bool,
}

impl Progress<'_> {
    /// The name of each state that a task can be in, and how many are in it.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let (active, open) = (self.schedule.active(), self.schedule.open());
        let open = [("running", self.running), ("starting", active - self.running), ("waiting", open - active)];
        open.into_iter().chain(Status::ALL.map(|status| (status.name(), self.schedule.ended(status))))
    }
}

//! How far a run is: a live bar on a terminal, and a line now and then elsewhere.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use retrial_core::units::duration;
use retrial_engine::run::Progress;

use crate::terminal;

const PLAIN_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Meter {
    bar: ProgressBar,
    total: usize,
    last_line: (Instant, String),
}

impl Meter {
    pub(super) fn new(total: usize) -> Self {
        let template = ProgressStyle::with_template("{elapsed_precise} [{bar:20.green}] {pos}/{len} {wide_msg}");
        let bar =
            ProgressBar::new(total as u64).with_style(template.expect("the template is valid").progress_chars("=> "));
        if !bar.is_hidden() {
            terminal::make_room_for(&bar);
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self { bar, total, last_line: (Instant::now(), String::new()) }
    }

    pub(super) fn is_live(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub(super) fn show(&mut self, progress: &Progress<'_>) {
        let ended = self.total - progress.schedule.open();
        if self.is_live() {
            let wait = |at: Instant| {
                Duration::from_secs(at.saturating_duration_since(Instant::now()).as_secs_f64().ceil() as u64)
            };
            let backoff =
                progress.next_request_at.map(|at| format!("in Backoff, next try in {}", duration::show(wait(at))));
            self.bar.set_position(ended as u64);
            self.bar.set_message(counts(progress, backoff));
        } else if self.last_line.0.elapsed() >= PLAIN_EVERY {
            let counts = counts(progress, progress.next_request_at.map(|_| "in Backoff".to_owned()));
            let line = format!("{ended} of {} tasks have ended: {counts}", self.total);
            if line != self.last_line.1 {
                terminal::say(&line);
            }
            self.last_line = (Instant::now(), line);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn counts(progress: &Progress<'_>, backoff: Option<String>) -> String {
    let counts = progress.counts().filter(|(_, count)| *count > 0).map(|(state, count)| format!("{count} {state}"));
    let state = if progress.stopping { Some("stopping".to_owned()) } else { backoff };
    state.into_iter().chain(counts).collect::<Vec<_>>().join(", ")
}

//! The first and the last lines of a run.

use std::{collections::BTreeMap, path::Path};

use console::{Color, style};
use retrial_core::{schedule::Status, text::printable};
use retrial_engine::{
    journal::{Place, RunStatus},
    plan::Plan,
    record::{LaunchRecord, Record},
    state::State,
    view::{self, SizesView},
};

use crate::words::{self, say};

const MOST_NAMES: usize = 10;

pub(super) fn say_opening(state: &State, plan: &Plan, place: &Place, folder: &Path, resume: bool) {
    let is_new = state.record.place.is_none();
    if let Some(aside) = &state.moved_to {
        say(&printable(&format!("The folder's last run was moved to {}", aside.display())));
    }
    if state.torn {
        words::warn("the journal's last record was cut short, and is dropped: nothing had been done on it");
    }
    if resume && is_new {
        words::warn(&format!("{} holds no run to resume, so a new one starts", folder.display()));
    }
    let (verb, tasks) =
        (if is_new { "Running" } else { "Resuming" }, words::count(plan.graph.task_count(), "task", "tasks"));
    say(&printable(&format!("{verb} {tasks} {place}, with state and logs in {}", folder.display())));
}

pub(super) fn say_closing(record: &Record, plan: &Plan, folder: &Path) {
    let with = |status| record.tasks().filter(move |task| task.status == Some(status));
    let colour = if record.status == Some(RunStatus::Succeeded) { Color::Green } else { Color::Red };
    say(&style(words::result(record)).fg(colour).bold().for_stderr().to_string());

    let reused = record.tasks().filter(|task| task.is_reused()).count();
    if reused > 0 {
        let ran = with(Status::Succeeded).count() - reused;
        say(&format!("  of those that succeeded: {ran} ran now, {reused} reused from before"));
    }
    if let Some(failures) = failures_by_reason(record) {
        say(&printable(&format!("  failed launches: {failures}")));
    }
    for status in [Status::Failed, Status::Ignored].into_iter().filter(|&status| with(status).next().is_some()) {
        let more = with(status).nth(MOST_NAMES).map(|_| "…");
        let names: Vec<_> = with(status).take(MOST_NAMES).map(|task| &*task.name).chain(more).collect();
        say(&printable(&format!("  {}: {}", status.name(), names.join(", "))));
    }
    let sizes = view::sizes(record);
    sizes.iter().take(MOST_NAMES).flat_map(SizesView::lines).for_each(|line| say(&printable(&format!("  {line}"))));
    if sizes.len() > MOST_NAMES {
        say(&format!("  {} more need more than they declare: `retrial sizes` lists them", sizes.len() - MOST_NAMES));
    }
    if plan.fail_on_ignore && with(Status::Ignored).next().is_some() {
        say("  failOnIgnore is set, so an ignored task fails the run. --resume --rerun-ignored runs those again");
    } else if record.status != Some(RunStatus::Succeeded) {
        say(&printable(&format!(
            "  --resume goes on from here, and `retrial report {}` shows every launch",
            retrial_core::text::shell_word(&folder.to_string_lossy())
        )));
    }
}

fn failures_by_reason(record: &Record) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for failed in record.tasks().flat_map(|task| &task.launches).filter_map(LaunchRecord::failed) {
        *counts.entry(words::reason(&failed.failure)).or_default() += 1;
    }
    let counts: Vec<_> = counts.into_iter().map(|(cause, count)| format!("{count} × {cause}")).collect();
    (!counts.is_empty()).then(|| counts.join(", "))
}

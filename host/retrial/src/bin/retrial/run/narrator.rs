//! Tells a person what a run does, a line for each thing that they should know.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use console::style;
use retrial_core::{lesson::Sizes, nodes, text::printable, units::duration};
use retrial_engine::{
    backend::Logs,
    journal::{Decided, Entry, Fact},
    plan::Plan,
    run::{Observer, Progress},
};

use super::{block, progress::Meter};
use crate::words::{self, say};

/// Beyond this many tasks, a line for each success would bury the failures.
const FEW_TASKS: usize = 200;
/// The same kind of wait is reported once in this time, however many tasks have it.
const REPEAT_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Narrator {
    plan: Arc<Plan>,
    logs: Logs,
    meter: Meter,
    told: HashMap<String, Instant>,
    /// Each remembered size is told once for a group.
    told_sizes: HashSet<(String, Sizes)>,
}

impl Narrator {
    pub(super) fn new(plan: Arc<Plan>, logs: Logs) -> Self {
        Self {
            meter: Meter::new(plan.graph.task_count()),
            plan,
            logs,
            told: HashMap::new(),
            told_sizes: HashSet::new(),
        }
    }

    fn tell_wait(&mut self, task: &str, kind: String, why: &str) {
        self.told.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        self.told.entry(kind).or_insert_with(|| {
            label("WAIT:", &format!("Task `{task}` waits: {why}"));
            Instant::now()
        });
    }

    fn tell_failure(&self, decided: &Decided) {
        let Decided { case, strategy, reply, decision, .. } = decided;
        for line in &reply.log {
            say(&style(printable(&format!("[{strategy}] {line}"))).dim().for_stderr().to_string());
        }
        if let Err(fault) = &reply.answer {
            words::warn(&format!("Strategy `{strategy}` failed on task `{}`: {fault}", case.task));
        }
        if decision.action.stops_the_run() {
            let group =
                self.plan.groups.iter().find(|group| group.name == case.group).expect("the task is of this plan");
            return say(&block::of(decided, &group.command, &self.logs.of(&decided.launch)));
        }
        label("NOTE:", &words::outcome(case, decision));
    }
}

fn label(label: &str, line: &str) {
    say(&format!("{} {}", style(label).yellow().for_stderr(), printable(line)));
}

impl Observer for Narrator {
    fn recorded(&mut self, Entry { fact, .. }: &Entry) {
        trace(fact);
        let names_each = !self.meter.is_live() && self.plan.graph.task_count() <= FEW_TASKS;
        match fact {
            Fact::Failed(decided) => self.tell_failure(decided),
            Fact::Refused { task, cause, message, refill: false } => {
                self.tell_wait(task, cause.name().to_owned(), message)
            }
            Fact::Waiting { task, why } => {
                self.tell_wait(task, why.chars().filter(|c| !c.is_numeric()).take(60).collect(), why)
            }
            Fact::Succeeded { task, run_time } if names_each => {
                let took = run_time.map_or(String::new(), |time| format!(" in {}", duration::show(time)));
                say(&printable(&format!("Task `{task}` succeeded{took}")));
            }
            Fact::Skipped { task } if names_each => {
                say(&printable(&format!("Task `{task}` is skipped: a need did not succeed")))
            }
            Fact::Launched { task, attempt: 1, remembered: Some(remembered), .. }
                if !remembered.is_probe()
                    && self.told_sizes.insert((remembered.from.clone(), remembered.sizes.clone())) =>
            {
                label("NOTE:", &format!("Task `{task}` starts with {remembered}"));
            }
            Fact::NodeAvoided { node } => label("NOTE:", &nodes::announcement(node, "this run")),
            Fact::BackoffEntered { delay } => {
                let next = format!("The next goes in {}", duration::show(*delay));
                label("BACKOFF:", &format!("Entering Backoff: too many launches failed to start. {next}"));
            }
            Fact::BackoffDelayed { delay } => {
                let delay = duration::show(*delay);
                label("BACKOFF:", &format!("Trying one launch. Unless it starts, the next goes in {delay}"));
            }
            Fact::BackoffLeft => label("BACKOFF:", "Leaving Backoff: a launch has started"),
            _ => {}
        }
    }

    fn settled(&mut self, progress: &Progress<'_>) {
        self.meter.show(progress);
    }
}

/// For `-v`. Text goes through `Debug`, which escapes it.
fn trace(fact: &Fact) {
    match fact {
        Fact::Planned { group, tasks, .. } => tracing::debug!(?group, tasks = tasks.len(), "planned"),
        Fact::Failed(decided) => {
            let Decided { case, decision, decision_micros, .. } = &**decided;
            tracing::debug!(task = ?case.task, failure = ?case.failure, trail = ?decision.trail, decision_micros, "decided");
        }
        _ => tracing::debug!("{fact:?}"),
    }
}

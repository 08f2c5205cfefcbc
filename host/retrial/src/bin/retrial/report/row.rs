//! A report's rows: one for each launch, and one for each task that had none.

use std::time::Duration;

use retrial_core::{decision::Decision, failure::Failure, schedule::Status, units::duration};
use retrial_engine::record::{Failed, LaunchRecord, Period, Record, Task};

use crate::words;

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    record: &'a Record,
    pub(super) task: &'a Task,
    pub(super) launch: Option<&'a LaunchRecord>,
}

pub(super) fn rows(record: &Record) -> impl Iterator<Item = Row<'_>> + Clone {
    record.tasks().chain(record.dropped_tasks()).flat_map(move |task| {
        let none = task.made_launches().next().is_none().then_some(None);
        task.made_launches().map(Some).chain(none).map(move |launch| Row { record, task, launch })
    })
}

fn resources(launch: &LaunchRecord) -> String {
    let remark = launch.remembered().map_or("", |it| if it.is_probe() { " (probe)" } else { " (remembered)" });
    format!("{}{remark}", launch.setup.resources)
}

/// The headings of [`Row::cells`].
pub(super) const HEADINGS: [&str; 10] =
    ["Task", "Attempt", "Outcome", "Reason", "Resources", "Node", "At", "Waited", "Ran", "Decision"];

impl<'a> Row<'a> {
    pub(super) fn status(self) -> &'static str {
        self.task.status.map_or("pending", Status::name)
    }

    /// What became of the launch, or of the task if it had none.
    pub(super) fn outcome(self) -> &'static str {
        self.launch.map_or(self.status(), |launch| launch.outcome().name())
    }

    pub(super) fn failed(self) -> Option<&'a Failed> {
        self.launch?.failed()
    }

    pub(super) fn failure(self) -> Option<&'a Failure> {
        Some(&self.failed()?.failure)
    }

    pub(super) fn decision(self) -> Option<&'a Decision> {
        Some(&self.failed()?.decision)
    }

    /// From the launch's creation to its end, or to the last that is known of the run.
    pub(super) fn life(self) -> Option<Period> {
        let launch = self.launch?;
        Some(Period {
            from: launch.created_at?,
            until: launch.end.as_ref().map_or(self.record.span.until, |(at, _)| *at),
        })
    }

    /// How long the task's process ran: as the backend measured it, or else as we saw it.
    pub(super) fn ran(self) -> Option<Duration> {
        let seen = || Some(Period { from: self.launch?.started_at?, ..self.life()? }.length());
        self.launch?.run_time().or_else(seen)
    }

    /// How long the launch existed before its process was seen to start.
    pub(super) fn waited(self) -> Option<Duration> {
        let life = self.life()?;
        Some(Period { until: self.launch?.started_at.unwrap_or(life.until), ..life }.length())
    }

    /// The row for people. The text is not yet escaped for any medium.
    pub(super) fn cells(self) -> [String; 10] {
        let (launch, show) = (self.launch, |time: Option<Duration>| time.map(duration::show));
        let decision = self.decision().map(|decision| format!("{}, by {}", decision.action, decision.rule.name()));
        let cells = [
            Some(self.task.name.to_string()),
            launch.map(|launch| launch.attempt.to_string()),
            Some(self.outcome().to_owned()),
            self.failure().map(words::reason),
            launch.map(resources),
            launch.and_then(|launch| launch.node.clone()),
            show(self.life().map(|life| Period { until: life.from, ..self.record.span }.length())),
            show(self.waited()),
            show(self.ran()),
            decision,
        ];
        cells.map(Option::unwrap_or_default)
    }

    /// The strategy's note, or why a launch that has not started waits.
    pub(super) fn note(self) -> Option<&'a str> {
        self.decision().map_or(self.launch?.waiting.as_deref(), |decision| decision.note.as_deref())
    }
}

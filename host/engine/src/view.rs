//! The JSON that commands print. Programs depend on these keys: add to them, and change none.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use retrial_core::{
    answer::Reply,
    cause::Cause,
    decision::{Decision, Rule},
    failure::{Class, Failure, Limit},
    lesson::{Lesson, Remembered, Shortfall, Sizes},
    schedule::Status,
    units::{Bytes, Cpus, duration},
};
use serde::Serialize;

use crate::{
    backend::Logs,
    journal::RunStatus,
    record::{End, Failed, LaunchRecord, Outcome, Period, Record, Task},
};

/// The keys that `explain` prints for a pod and `run` for a launch. What does not apply is null.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are those of `Failure`")]
pub struct OutcomeView<'a> {
    pub outcome: Outcome,
    pub class: Option<Class>,
    pub termination_reason: Option<&'a str>,
    pub exit_status: Option<i32>,
    pub aborted: Option<bool>,
    pub started: bool,
    pub limit: Option<Limit>,
    pub cause: Option<Cause>,
    pub cause_line: Option<&'a str>,
    pub container: Option<&'a str>,
    pub node: Option<&'a str>,
    pub message: Option<&'a str>,
    pub run_time_ms: Option<u64>,
    pub strategy: Option<&'a Reply>,
    pub decision: Option<&'a Decision>,
}

impl<'a> OutcomeView<'a> {
    /// A launch that has not ended. `waiting` says why it has not started.
    pub fn pending(started: bool, node: Option<&'a str>, waiting: Option<&'a str>) -> Self {
        Self {
            outcome: Outcome::Pending,
            class: None,
            termination_reason: None,
            exit_status: None,
            aborted: None,
            started,
            limit: None,
            cause: None,
            cause_line: None,
            container: None,
            node,
            message: waiting,
            run_time_ms: None,
            strategy: None,
            decision: None,
        }
    }

    /// A launch that succeeded.
    pub fn succeeded(node: Option<&'a str>, run_time: Option<Duration>) -> Self {
        Self {
            outcome: Outcome::Succeeded,
            exit_status: Some(0),
            aborted: Some(false),
            run_time_ms: run_time.map(duration::millis),
            ..Self::pending(true, node, None)
        }
    }

    /// A launch that failed, with what the strategy and the host made of that.
    pub fn failed(
        failure: &'a Failure,
        cause_line: Option<&'a str>,
        reply: Option<&'a Reply>,
        decision: &'a Decision,
    ) -> Self {
        Self {
            outcome: Outcome::Failed,
            class: Some(failure.class),
            termination_reason: failure.reason.as_deref(),
            exit_status: failure.exit_status,
            aborted: Some(failure.aborted()),
            started: failure.started,
            limit: failure.limit,
            cause: failure.cause,
            cause_line,
            container: failure.container.as_deref(),
            node: failure.node.as_deref(),
            message: failure.message.as_deref(),
            run_time_ms: failure.run_time.map(duration::millis),
            strategy: reply.filter(|_| decision.rule != Rule::Remembered),
            decision: Some(decision),
        }
    }
}

/// One launch of a run.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are those of `LaunchRecord` and `Setup`")]
pub struct LaunchView<'a> {
    pub name: &'a str,
    pub attempt: u32,
    pub memory_bytes: Option<Bytes>,
    pub millicpus: Option<Cpus>,
    pub disk_bytes: Option<Bytes>,
    pub time_ms: Option<u64>,
    pub other_resources: &'a BTreeMap<String, u64>,
    pub remembered: Option<&'a Remembered>,
    pub created_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    #[serde(flatten)]
    pub outcome: OutcomeView<'a>,
    pub log: Option<String>,
}

impl<'a> LaunchView<'a> {
    fn of(launch: &'a LaunchRecord, log: Option<String>) -> Self {
        let (node, resources) = (launch.node.as_deref(), &launch.setup.resources);
        let pending = OutcomeView::pending(launch.started_at.is_some(), node, launch.waiting.as_deref());
        let outcome = match launch.end.as_ref().map(|(_, end)| end) {
            None => pending,
            Some(End::Cancelled) => OutcomeView { outcome: Outcome::Cancelled, ..pending },
            Some(End::Succeeded(run_time)) => OutcomeView::succeeded(node, *run_time),
            Some(End::Failed(failed)) => {
                let Failed { failure, cause_line, reply, decision } = &**failed;
                OutcomeView { node, ..OutcomeView::failed(failure, cause_line.as_deref(), Some(reply), decision) }
            }
        };
        Self {
            name: &launch.name,
            attempt: launch.attempt,
            memory_bytes: resources.memory,
            millicpus: resources.cpus,
            disk_bytes: resources.disk,
            time_ms: resources.time.map(duration::millis),
            other_resources: &resources.other,
            remembered: launch.remembered(),
            created_at: launch.created_at,
            started_at: launch.started_at,
            ended_at: launch.end.as_ref().map(|(at, _)| *at),
            outcome,
            log,
        }
    }
}

/// The amounts of which a group, a Job or the like needs more than it declares.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are those of `Shortfall`, and whose it is")]
pub struct SizesView {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    pub declared: Sizes,
    pub needs: Sizes,
}

impl SizesView {
    /// None if the declared sizes do.
    pub fn of(namespace: Option<String>, name: &str, lesson: &Lesson) -> Option<Self> {
        let (declared, needs): (Sizes, Sizes) = lesson
            .shortfalls()
            .map(|Shortfall { dimension, declared, needs }| ((dimension.clone(), declared), (dimension, needs)))
            .unzip();
        (!needs.is_empty()).then(|| Self { namespace, name: name.to_owned(), declared, needs })
    }

    /// A line for each amount, as `align: declared 2Gi, needs 8Gi of memory`.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.declared.iter().zip(self.needs.values()).map(|((dimension, declared), needs)| {
            let [declared, needs] = [declared, needs].map(|amount| dimension.show(*amount));
            format!("{}: declared {declared}, needs {needs} of {dimension}", self.name)
        })
    }
}

/// The groups of a run that need more than they declare, by name.
pub fn sizes(record: &Record) -> Vec<SizesView> {
    record.lessons.by_group.iter().filter_map(|(group, lesson)| SizesView::of(None, group, lesson)).collect()
}

/// A whole run, as `run --json` prints it. Tasks are made one at a time, as they are written.
pub fn run<'a>(record: &'a Record, logs: &'a Logs) -> impl Serialize + 'a {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct RunView<'a, T, D> {
        status: &'static str,
        run: &'a str,
        began_at: Timestamp,
        ended_at: Option<Timestamp>,
        refused_creates: u64,
        backoffs: &'a [Period],
        sizes: Vec<SizesView>,
        tasks: T,
        dropped_tasks: D,
    }

    #[derive(Serialize)]
    struct TaskView<'a> {
        name: &'a str,
        group: &'a str,
        status: &'static str,
        reused: bool,
        launches: Vec<LaunchView<'a>>,
    }

    let task = move |task: &'a Task| TaskView {
        name: &task.name,
        group: &task.group,
        status: task.status.map_or("pending", Status::name),
        reused: task.is_reused(),
        launches: task.made_launches().map(|launch| LaunchView::of(launch, record.log_of(launch, logs))).collect(),
    };
    RunView {
        status: record.status.map_or("pending", RunStatus::name),
        run: &record.run,
        began_at: record.span.from,
        ended_at: record.status.map(|_| record.span.until),
        refused_creates: record.refused_creates,
        backoffs: &record.backoffs,
        sizes: sizes(record),
        tasks: Lazy(record.tasks().map(task)),
        dropped_tasks: Lazy(record.dropped_tasks().map(task)),
    }
}

struct Lazy<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.clone())
    }
}

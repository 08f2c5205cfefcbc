//! What a strategy is asked about.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::{Action, Resources};

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The task failed, or passed a limit of its own.
    Application,
    /// The platform took the pod away or refused it.
    Infrastructure,
    /// The task cannot start as it is written.
    Configuration,
}

/// A limit that a launch can pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Limit {
    /// Its memory.
    Memory,
    /// Its local disk.
    Disk,
    /// Its time.
    Time,
    /// One that a later release of retrial names.
    Other(String),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "memory",
            Self::Disk => "disk",
            Self::Time => "time",
            Self::Other(name) => name,
        })
    }
}

/// A launch that ended badly.
///
/// A test starts from one of the constructors: `Failure { attempt: 3, ..Failure::exit(1) }`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// What the task exited with; 128 + the signal if one killed it. None if it never ran, or its end was not seen.
    pub exit_status: Option<i32>,
    /// Why it ended, such as `OOMKilled` or `Evicted`. None for an ordinary error exit.
    pub termination_reason: Option<String>,
    /// Whether the platform took the pod away or refused it.
    pub aborted: bool,
    /// The task's own try, from 1. An aborted launch does not raise it.
    pub attempt: u32,
    /// Whose fault it is.
    pub class: Class,
    /// The limit that was passed, by the task or by `container`.
    pub limit: Option<Limit>,
    /// Whether the task's container ever ran.
    pub started: bool,
    /// The container at fault, if it is known and is not the task's own.
    pub container: Option<String>,
    /// How many of the task's launches were aborted, this one included.
    pub aborts: u32,
    /// The task's name, such as `align[liver]`.
    pub task: String,
    /// The name of its group, such as `align`.
    pub group: String,
    /// Its item in the group, such as `liver`.
    pub item: Option<String>,
    /// The node that the pod was bound to.
    pub node: Option<String>,
    /// What Kubernetes, or retrial in its place, said.
    pub message: Option<String>,
    /// How long the task's container ran.
    pub run_time: Option<Duration>,
    /// What the launch had.
    pub resources: Resources,
    /// The launch's node selector.
    pub node_selector: BTreeMap<String, String>,
}

impl Failure {
    /// For tests: a first attempt that exited with `status`.
    pub fn exit(status: i32) -> Self {
        Self {
            exit_status: Some(status),
            termination_reason: None,
            aborted: false,
            attempt: 1,
            class: Class::Application,
            limit: None,
            started: true,
            container: None,
            aborts: 0,
            task: "task".into(),
            group: "task".into(),
            item: None,
            node: None,
            message: None,
            run_time: None,
            resources: Resources::default(),
            node_selector: BTreeMap::new(),
        }
    }

    /// For tests: a first attempt that was killed for passing its limit of `memory` bytes.
    pub fn oom_killed(memory: u64) -> Self {
        Self {
            termination_reason: Some("OOMKilled".into()),
            limit: Some(Limit::Memory),
            resources: Resources { memory: Some(memory), ..Resources::default() },
            ..Self::exit(137)
        }
    }

    /// For tests: a first launch that the platform killed, for a reason such as `Evicted`.
    pub fn abort(reason: &str) -> Self {
        Self {
            termination_reason: Some(reason.into()),
            aborted: true,
            class: Class::Infrastructure,
            aborts: 1,
            ..Self::exit(137)
        }
    }

    /// Whether the termination reason is `name`, whole and in any letter case, as `retryOn` matches it.
    pub fn has_reason(&self, name: &str) -> bool {
        self.termination_reason.as_ref().is_some_and(|reason| reason.eq_ignore_ascii_case(name))
    }
}

/// An earlier failure of the same task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PastFailure {
    /// How that launch ended.
    pub failure: Failure,
    /// What retrial did about it.
    pub action: Action,
    /// The note of the strategy's answer to it.
    pub note: Option<String>,
}

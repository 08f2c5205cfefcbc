//! The rules that the host holds every answer to.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    answer::Action,
    setup::{ChangeKind, Resources},
    units::duration,
};

/// A task's budgets, ceilings and overrides.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Policy {
    /// Termination reasons that are retried whatever the strategy answers.
    pub retry_on: Vec<String>,
    /// How often a task is retried for failures of its own; none for no limit.
    pub max_retries: Option<u32>,
    /// How many failures of their own a group's tasks may have between them; none for no limit.
    pub max_errors: Option<u32>,
    /// How many aborted launches of a task are retried outside the budgets.
    pub max_aborts: u32,
    /// The wait after attempt 1, which doubles with each further attempt.
    #[serde(rename = "retryDelayMs", with = "duration::as_millis")]
    pub retry_delay: Duration,
    /// The longest wait before a retry, whoever asks for it.
    #[serde(rename = "maxRetryDelayMs", with = "duration::as_millis")]
    pub max_retry_delay: Duration,
    /// What becomes of a `retry` that a budget refuses. `Retry` here counts as `Terminate`.
    pub on_exhausted: Action,
    /// The answer of a strategy that faults.
    pub on_fault: Action,
    /// The most that a launch is given.
    pub resource_limits: Resources,
    /// The amounts that are written `* attempt`, as they are for attempt 1.
    pub per_attempt: Resources,
    /// The kinds of change that are dropped from an answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbidden_changes: Vec<ChangeKind>,
    /// Whether the task shares what is learnt of sizes and of bad nodes. A decision does not depend on it.
    #[serde(skip_serializing_if = "Clone::clone")]
    #[doc(hidden)]
    pub remember: bool,
}

impl Policy {
    /// Whether the budgets allow any retry for a failure of the task's own.
    #[doc(hidden)]
    pub fn allows_a_retry(&self) -> bool {
        self.max_retries != Some(0) && self.max_errors != Some(0)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retry_on: Vec::new(),
            max_retries: Some(3),
            max_errors: None,
            max_aborts: 10,
            retry_delay: Duration::ZERO,
            max_retry_delay: Duration::from_secs(3600),
            on_exhausted: Action::Terminate,
            on_fault: Action::Terminate,
            resource_limits: Resources::default(),
            per_attempt: Resources::default(),
            forbidden_changes: Vec::new(),
            remember: true,
        }
    }
}

//! A task's attempt, setup and earlier failures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    answer::Action,
    failure::Failure,
    lesson::Remembered,
    room,
    setup::{Resources, Setup},
};

/// What a task carries from one launch to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// The task's own try, from 1.
    pub attempt: u32,
    /// How many earlier launches were aborted.
    pub aborts: u32,
    /// What the launch is given.
    pub setup: Setup,
    /// The earlier failures, oldest first.
    pub history: Vec<PastFailure>,
    /// The sizes that the task was given because other tasks needed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub remembered: Option<Box<Remembered>>,
}

impl Standing {
    /// A task that has not been launched yet.
    pub fn new(setup: Setup) -> Self {
        Self { attempt: 1, aborts: 0, setup, history: Vec::new(), remembered: None }
    }

    /// Whether the launch could go back to a smaller size: that of an earlier one, or the declared one.
    #[doc(hidden)]
    pub fn is_grown(&self) -> bool {
        room::smaller_size(&self.history, &self.setup.resources).is_some()
            || self.remembered.as_ref().is_some_and(|remembered| !remembered.way_back(&self.setup).is_empty())
    }
}

/// An earlier failure of a task, and what was done about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PastFailure {
    /// How the launch ended.
    pub failure: Failure,
    /// Its attempt.
    pub attempt: u32,
    /// How many launches had been aborted, that one included.
    pub aborts: u32,
    /// Its resources.
    pub resources: Resources,
    /// Its node selector.
    pub node_selector: BTreeMap<String, String>,
    /// What the host did.
    pub action: Action,
    /// The note of the strategy's answer.
    pub note: Option<String>,
}

impl PastFailure {
    /// The failure of an attempt that was retried, with nothing else known of it.
    pub fn new(failure: Failure, attempt: u32) -> Self {
        let (resources, node_selector) = Default::default();
        Self { failure, attempt, aborts: 0, resources, node_selector, action: Action::Retry, note: None }
    }
}

//! A task's attempt, setup and earlier failures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    answer::Action,
    failure::Failure,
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
}

impl Standing {
    /// A task that has not been launched yet.
    pub fn new(setup: Setup) -> Self {
        Self { attempt: 1, aborts: 0, setup, history: Vec::new() }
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

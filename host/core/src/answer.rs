//! What comes back from a strategy.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::setup::Changes;

mod check;

/// What can follow a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Launch the task again.
    Retry,
    /// Give this task up, and go on with the others.
    Ignore,
    /// Start nothing new, let running tasks end, then fail.
    Finish,
    /// Stop running tasks now, and fail.
    Terminate,
}

impl Action {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Retry, Self::Ignore, Self::Finish, Self::Terminate];

    /// Whether it fails the whole run, and not the task alone.
    pub fn stops_the_run(self) -> bool {
        matches!(self, Self::Finish | Self::Terminate)
    }

    /// The name in messages, JSON and the task file.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A word that names no action.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an action: write `retry`, `ignore`, `finish` or `terminate`")]
pub struct UnknownAction(String);

impl FromStr for Action {
    type Err = UnknownAction;

    fn from_str(word: &str) -> Result<Self, UnknownAction> {
        let action = Self::ALL.into_iter().find(|action| action.name().eq_ignore_ascii_case(word));
        action.ok_or_else(|| UnknownAction(word.to_owned()))
    }
}

/// What a strategy proposes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The proposed action.
    pub action: Action,
    /// A line for the user.
    pub note: Option<String>,
    /// Empty unless the action is `retry`.
    #[serde(default)]
    pub changes: Changes,
}

impl Answer {
    /// A retry whose launch differs from the last.
    pub fn retry(changes: Changes) -> Self {
        Self { changes, ..Action::Retry.into() }
    }
}

impl From<Action> for Answer {
    fn from(action: Action) -> Self {
        Self { action, note: None, changes: Changes::default() }
    }
}

/// The ways in which a strategy can fail to answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum FaultKind {
    /// It returned an error.
    Error,
    /// It panicked, threw, exited or did something that Wasm forbids.
    Trap,
    /// It ran more instructions than it may.
    Fuel,
    /// It ran for longer than it may. Alone among faults, this depends on the machine.
    Time,
    /// It asked for more memory than it may have.
    Memory,
    /// It asked for more table elements than it may have.
    Table,
    /// Its calls nested too deeply.
    Stack,
    /// It held more handles than it may.
    Handles,
    /// Its answer was too large.
    AnswerSize,
    /// Its answer held a value that cannot be used.
    InvalidAnswer,
    /// It is missing, or did not load.
    NotLoaded,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Error,
        Self::Trap,
        Self::Fuel,
        Self::Time,
        Self::Memory,
        Self::Table,
        Self::Stack,
        Self::Handles,
        Self::AnswerSize,
        Self::InvalidAnswer,
        Self::NotLoaded,
    ];

    /// The name in messages, JSON and metrics.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// Why a strategy gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} ({})", kind.name())]
#[non_exhaustive]
pub struct Fault {
    /// The kind of fault.
    pub kind: FaultKind,
    /// What happened, in the strategy's own words where it left any.
    pub message: String,
}

impl Fault {
    /// A fault, its message cut to a length that a person can read.
    pub fn new(kind: FaultKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: crate::text::shortened(message.as_ref(), 2048).into_owned() }
    }
}

/// All that one call of a strategy gave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// Its answer, or why there is none.
    #[serde(flatten, with = "AnswerOrFault")]
    pub answer: Result<Answer, Fault>,
    /// The lines that it logged.
    pub log: Vec<String>,
    /// The component that answered, as `sha256:…`; none for a plain action.
    pub digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result<Answer, Fault>")]
enum AnswerOrFault {
    #[serde(rename = "answer")]
    Ok(Answer),
    #[serde(rename = "fault")]
    Err(Fault),
}

impl From<Result<Answer, Fault>> for Reply {
    fn from(answer: Result<Answer, Fault>) -> Self {
        Self { answer, log: Vec::new(), digest: None }
    }
}

impl From<Action> for Reply {
    fn from(action: Action) -> Self {
        Ok(action.into()).into()
    }
}

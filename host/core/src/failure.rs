//! What is known of a launch that ended badly, whichever backend ran it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    cause::Cause,
    reason,
    units::{Bytes, duration::as_optional_millis},
};

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// The task failed, or passed a limit of its own.
    Application,
    /// The platform took the pod away or refused it.
    Infrastructure,
    /// The task cannot start as it is written.
    Configuration,
}

impl Class {
    /// The name in messages, JSON and metrics.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// A limit that a launch can pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Limit {
    /// Its memory.
    Memory,
    /// Its local storage.
    Disk,
    /// Its deadline.
    Time,
}

impl Limit {
    /// The name in messages, JSON and the task file.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// What the classifier says of a launch that ended badly.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Failure {
    /// Whose fault it is.
    pub class: Class,
    /// Why it ended; none for an ordinary error exit.
    #[serde(rename = "terminationReason")]
    pub reason: Option<String>,
    /// None if there is none, or if Kubernetes made it up.
    pub exit_status: Option<i32>,
    /// Whether the task's container ever ran.
    pub started: bool,
    /// The limit that was passed.
    pub limit: Option<Limit>,
    /// What the task's own error shows, if it is one that retrial knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The emptyDir whose `sizeLimit` it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Box<Volume>>,
    /// The container at fault, if it is known and is not the task's own.
    pub container: Option<String>,
    /// The node that the pod was bound to.
    pub node: Option<String>,
    /// What the platform said.
    pub message: Option<String>,
    /// How long the task's container ran.
    #[serde(rename = "runTimeMs", default, with = "as_optional_millis")]
    pub run_time: Option<Duration>,
}

/// An emptyDir that has a `sizeLimit`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// Its name in the pod.
    pub name: String,
    /// Its `sizeLimit`.
    #[serde(rename = "sizeLimitBytes")]
    pub size_limit: Bytes,
}

impl Failure {
    /// A failure of which only the class and the reason are known.
    pub fn new(class: Class, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::of_class(class) }
    }

    /// A task that ran and exited with `status`, with nothing else to explain it.
    pub fn from_exit(status: i32) -> Self {
        let failure = match status {
            137 => Self::new(Class::Application, reason::OOM_INFERRED).past(Limit::Memory),
            143 => Self::new(Class::Application, reason::SIGTERM_INFERRED),
            _ => Self::of_class(Class::Application),
        };
        Self { exit_status: Some(status), started: true, ..failure }
    }

    /// A task that was stopped for passing a limit of its own.
    pub fn over(limit: Limit) -> Self {
        let reason = match limit {
            Limit::Memory => reason::OOM_KILLED,
            Limit::Disk => reason::DISK_LIMIT_EXCEEDED,
            Limit::Time => reason::TIME_LIMIT_EXCEEDED,
        };
        Self::new(Class::Application, reason).past(limit)
    }

    fn of_class(class: Class) -> Self {
        Self {
            class,
            reason: None,
            exit_status: None,
            started: false,
            limit: None,
            cause: None,
            volume: None,
            container: None,
            node: None,
            message: None,
            run_time: None,
        }
    }

    /// The same failure, with the limit that it passed.
    #[must_use]
    pub fn past(self, limit: Limit) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// The same failure, with the platform's message unless that is blank.
    #[must_use]
    pub fn saying(self, message: &str) -> Self {
        let message = Some(message.trim()).filter(|message| !message.is_empty());
        Self { message: message.map(|message| crate::text::shortened(message, 2048).into_owned()), ..self }
    }

    /// The cause, unless it only repeats the limit that was passed. Messages for people show this one.
    #[doc(hidden)]
    pub fn further_cause(&self) -> Option<Cause> {
        self.cause.filter(|cause| self.limit.map(Limit::name) != Some(cause.name()))
    }

    /// Whether the platform took the pod away or refused it.
    pub fn aborted(&self) -> bool {
        self.class == Class::Infrastructure
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.reason.as_deref() == Some(reason::TOO_LARGE)
    }
}

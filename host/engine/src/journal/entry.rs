//! The records of a journal. Their JSON is a stored format: `tests/journals` pins it.

use std::{fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use retrial_core::{
    answer::Reply,
    backoff::Obstacle,
    case::Case,
    decision::Decision,
    lesson::{Lesson, Remembered},
    setup::Setup,
    units::duration::{as_millis, as_optional_millis},
};
use serde::{Deserialize, Serialize};

/// One record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it was written.
    pub at: Timestamp,
    /// Whose it is, in an audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
}

/// What a record says. A task has one open launch at most, so its name also picks that launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "each variant's sentence covers its fields")]
pub enum Fact {
    /// A run began or was resumed, writing this version of the format. `source` leads from the state folder to the file.
    Began {
        format: u32,
        run: String,
        file: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<String>,
        place: Place,
    },
    /// The file has this group, whose first launches get `setup`. `context` is a digest of what they work on.
    Planned {
        group: String,
        tasks: Vec<String>,
        setup: Arc<Setup>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<Arc<str>>,
    },
    /// A task that had ended is to run again, with fresh budgets.
    Reopened { task: String },
    /// A launch is about to be created. `work` is a digest of its command, image and environment.
    Launched {
        task: String,
        launch: String,
        attempt: u32,
        setup: Setup,
        work: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remembered: Option<Box<Remembered>>,
    },
    /// Its create was refused for a cause that will pass. A refill is no request of the backoff controller.
    Refused { task: String, cause: Obstacle, message: String, refill: bool },
    /// It exists.
    Created { task: String },
    /// It cannot start yet.
    Waiting { task: String, why: String },
    /// Its process has started.
    Started { task: String, node: Option<String> },
    /// It succeeded.
    Succeeded {
        task: String,
        #[serde(rename = "runTimeMs", with = "as_optional_millis")]
        run_time: Option<Duration>,
    },
    /// It failed, and this was decided.
    Failed(Box<Decided>),
    /// It is about to be stopped, or was lost with the process that ran it.
    Cancelled { task: String },
    /// A need of the task did not succeed.
    Skipped { task: String },
    /// This is now all that is known of the sizes that the group needs.
    Learned { group: String, lesson: Lesson },
    /// The last failure has made the node a bad one.
    NodeAvoided { node: String },
    /// Backoff began. The first request waits this long.
    BackoffEntered {
        #[serde(rename = "delayMs", with = "as_millis")]
        delay: Duration,
    },
    /// A request was let through in Backoff. The next waits this long.
    BackoffDelayed {
        #[serde(rename = "delayMs", with = "as_millis")]
        delay: Duration,
    },
    /// Backoff ended.
    BackoffLeft,
    /// The run ended, with every launch removed. Tasks that had not ended are cancelled.
    Ended { status: RunStatus },
}

/// A failure and its decision, with all that it takes to make the decision again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decided {
    /// The name of the launch.
    pub launch: String,
    /// All that the strategy and the rules could see.
    pub case: Arc<Case>,
    /// The strategy, as the user named it.
    pub strategy: String,
    /// What it said.
    pub reply: Reply,
    /// What the host did.
    pub decision: Decision,
    /// How long that took, from the call of the strategy.
    pub decision_micros: u64,
}

/// Where a run's launches are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "backend", rename_all = "camelCase")]
pub enum Place {
    /// Processes on this machine.
    Local,
    /// Pods.
    Kubernetes {
        /// The API server's address.
        server: String,
        /// Their namespace.
        namespace: String,
    },
    /// Wherever a workflow engine runs them. retrial hears only of their failures, through `retrial decide`.
    Engine,
}

impl Place {
    /// The namespace of its pods. A cluster's address can change, so places are compared by this.
    pub(crate) fn namespace(&self) -> Option<&str> {
        if let Self::Kubernetes { namespace, .. } = self { Some(namespace) } else { None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("on this machine"),
            Self::Engine => f.write_str("under a workflow engine"),
            Self::Kubernetes { server, namespace } => write!(f, "in namespace {namespace} of {server}"),
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// No task failed.
    Succeeded,
    /// A task failed, or the run could not go on.
    Failed,
    /// The user stopped it.
    Cancelled,
}

impl RunStatus {
    /// The name in messages and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

//! What a Kubernetes Job's own spec says of a failure. It bounds whatever a strategy answers.

use serde::{Deserialize, Serialize};

/// A Job's limits, and the rule of its `podFailurePolicy` that the failure matches.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// How many failures of their own the Job's pods may have between them.
    pub backoff_limit: Option<u32>,
    /// How often one index is retried for failures of its own.
    pub backoff_limit_per_index: Option<u32>,
    /// The first rule that matches.
    pub matched: Option<Match>,
    /// Whether each task has the whole of `backoff_limit`. The built-in controller forgets the restarts of a pod
    /// that has ended, so under `restartPolicy: OnFailure` they do not add up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub limits_each_task: bool,
    /// Whether `retryDelay` is the operator's default, and not a wait that the Job's author asked for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_default_delay: bool,
    /// The name of the CronJob that made the Job. No rule reads it: it is for those who read the audit log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron_job: Option<String>,
}

/// A rule of a `podFailurePolicy` that matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    /// What the rule asks for.
    pub action: PolicyAction,
    /// What matched which rule, in words.
    pub detail: String,
}

/// The actions of a `podFailurePolicy`, as Kubernetes names them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum PolicyAction {
    /// Fail the Job now.
    FailJob,
    /// Give the index up.
    FailIndex,
    /// Replace the pod, and do not count the failure.
    Ignore,
    /// Replace the pod, and count the failure even if the launch was aborted.
    Count,
}

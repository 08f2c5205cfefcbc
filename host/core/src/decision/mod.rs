//! Holds a strategy's answer to the host's rules.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    answer::{Action, Answer, Fault},
    case::Case,
    lesson::Remembered,
    setup::Setup,
    units::duration,
};

mod next;
mod remembered;
mod rules;
#[cfg(test)]
mod tests;

/// Decides what follows a failure, given what the strategy made of it.
pub fn decide(case: &Case, answer: &Result<Answer, Fault>) -> Decision {
    if let Some(bet) = case.lost_bet() {
        return remembered::after_lost_bet(case, bet);
    }
    rules::Draft::proposed(case, answer)
        .unless_aborted()
        .overridden_by_retry_on()
        .overridden_by_pod_failure_policy()
        .within_budgets()
        .within_the_jobs_limits()
        .with_next_launch()
}

/// What the host does about a failure, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// What is done.
    pub action: Action,
    /// The rule that settled the action.
    pub rule: Rule,
    /// Each rule that applied, in order.
    pub trail: Vec<Step>,
    /// The note of the strategy's answer.
    pub note: Option<String>,
    /// Advice on a setting that nearly applied, such as a `retryOn` that lists a similar reason.
    pub hint: Option<String>,
    /// The next launch: there is one exactly if the action is `retry`.
    pub next: Option<Next>,
}

/// The launch that a retry makes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Next {
    /// Its attempt.
    pub attempt: u32,
    /// How long to wait first.
    #[serde(rename = "delayMs", with = "duration::as_millis")]
    pub delay: Duration,
    /// What it is given.
    #[serde(flatten)]
    pub setup: Setup,
    /// The sizes that the task was given because other tasks needed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub remembered: Option<Box<Remembered>>,
}

/// What one rule did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The rule.
    pub rule: Rule,
    /// The action once the rule was applied.
    pub action: Action,
    /// The same in words.
    pub detail: String,
}

/// The rules of a decision, in the order in which they apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Rule {
    /// The strategy answered.
    Strategy,
    /// The strategy faulted, and `onFault` answered.
    OnFault,
    /// An aborted launch is retried.
    Aborted,
    /// Too many launches were aborted.
    MaxAborts,
    /// `retryOn` lists the reason.
    RetryOn,
    /// A rule of the Job's `podFailurePolicy` matches.
    PodFailurePolicy,
    /// The task's retries are spent.
    MaxRetries,
    /// The group's errors are spent.
    MaxErrors,
    /// The retries that the Job allows an index are spent.
    BackoffLimitPerIndex,
    /// The failures that the Job allows are spent.
    BackoffLimit,
    /// A change that the operator does not allow was dropped.
    AllowedChanges,
    /// A resource was capped.
    ResourceLimits,
    /// The delay was capped.
    MaxRetryDelay,
    /// A retry was raised to a remembered size, or a launch failed at a size that retrial chose.
    Remembered,
}

impl Rule {
    /// The name in messages, JSON and metrics.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

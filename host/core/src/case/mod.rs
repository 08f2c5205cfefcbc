//! Everything that one decision depends on. It is gathered first, so the decision can be replayed.

pub(crate) mod standing;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::standing::{PastFailure, Standing};
use crate::{
    answer::Answer,
    cause,
    failure::{Class, Failure},
    job::{self, PolicyAction},
    lesson::Remembered,
    policy::Policy,
    room,
    setup::{Resources, Setup},
};

/// How much of the end of a log a strategy sees, in bytes.
pub const LOG_TAIL: usize = 16 * 1024;
/// How many earlier failures a strategy sees.
pub const HISTORY: usize = 100;

/// One failure, with all that the strategy and the host's rules may look at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Case {
    /// The task's name, such as `align[liver]`.
    pub task: String,
    /// The name of its group.
    pub group: String,
    /// Its item in the group.
    pub item: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// The strategy's parameters, as JSON text.
    pub params: Arc<str>,
    /// How the launch ended.
    pub failure: Failure,
    /// The end of its log.
    pub log_tail: Option<String>,
    /// The line that shows the failure's cause. It is not in the failure, which is also written on pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_line: Option<String>,
    /// Where the task stood when it was launched.
    pub standing: Standing,
    /// How many failures of their own the group's tasks had before this one.
    pub group_errors: u32,
    /// The host's rules.
    pub policy: Policy,
    /// The most that the cluster admits of each resource for which it refused the strategy's first answer.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[doc(hidden)]
    pub admitted: Resources,
    /// What a workflow engine's own formulas give the next attempt. They count as `* attempt` formulas do.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[doc(hidden)]
    pub next_attempt: Resources,
    /// Another strategy's answer to the failure. If the strategy faults, this is used in place of `on_fault`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Answer>,
    /// What the Job says, if the task belongs to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub job: Option<job::Terms>,
    /// The sizes that a new task of the group would get now. A task that runs out below one is retried with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub remembered: Option<Box<Remembered>>,
}

impl Case {
    /// The first failure of a task that is a group by itself, under the default policy.
    pub fn new(task: impl Into<String>, failure: Failure) -> Self {
        let task = task.into();
        Self {
            group: task.clone(),
            task,
            item: None,
            labels: BTreeMap::new(),
            params: "{}".into(),
            failure,
            log_tail: None,
            cause_line: None,
            standing: Standing::new(Setup::default()),
            group_errors: 0,
            policy: Policy::default(),
            admitted: Resources::default(),
            next_attempt: Resources::default(),
            fallback: None,
            job: None,
            remembered: None,
        }
    }

    /// Takes in the log of the container at fault, or as much of its end as there is, and looks for the failure's cause.
    ///
    /// The last 1 MiB is searched, and the last 16 KiB become `log_tail`. With no log, the failure's
    /// message and exit status may still show a cause.
    pub fn diagnose(&mut self, log: Option<&str>) {
        self.log_tail = log.map(|log| log[log.ceil_char_boundary(log.len().saturating_sub(LOG_TAIL))..].to_owned());
        let failure = &mut self.failure;
        if failure.class == Class::Application
            && let Some(found) =
                cause::diagnose(log.unwrap_or_default(), failure.message.as_deref(), failure.exit_status)
        {
            (failure.cause, self.cause_line) = (Some(found.cause), found.line);
        }
    }

    /// How many of the task's launches were aborted, this one included.
    pub fn aborts(&self) -> u32 {
        self.standing.aborts.saturating_add((self.failure.aborted() && !self.is_free()).into())
    }

    /// Whether the failure counts as the task's own, and so spends the budgets.
    pub fn is_own(&self) -> bool {
        match self.matched_rule() {
            _ if self.is_free() => false,
            Some(rule) => rule.action != PolicyAction::Ignore,
            None => !self.failure.aborted() || self.aborts() > self.policy.max_aborts,
        }
    }

    /// The launch's resources as a strategy sees them: the disk is the limit that was passed, which may be a volume's.
    #[doc(hidden)]
    pub fn resources(&self) -> Resources {
        let own = &self.standing.setup.resources;
        Resources { disk: self.failure.volume.as_ref().map(|volume| volume.size_limit).or(own.disk), ..own.clone() }
    }

    /// The most that the next launch can have, by the policy and by the cluster.
    #[doc(hidden)]
    pub fn ceilings(&self) -> Resources {
        self.policy.resource_limits.within(&self.room())
    }

    /// The most that the cluster has room for, as far as that is known.
    pub(crate) fn room(&self) -> Resources {
        // The launch's own amounts always fit: the user may have raised the template since the sizes were learned.
        let learned = room::learned(&self.standing.history).admitting(&self.standing.setup.resources);
        learned.within(&self.admitted).within(&self.way_back().unwrap_or_default())
    }

    /// The amounts to go back to, if the launch failed only for having grown too large.
    pub(crate) fn way_back(&self) -> Option<Resources> {
        self.failure
            .is_too_large()
            .then(|| room::smaller_size(&self.standing.history, &self.standing.setup.resources))?
    }

    /// Whether the launch's size is to blame, and the task did not choose it.
    fn is_free(&self) -> bool {
        self.way_back().is_some() || self.lost_bet().is_some()
    }

    pub(crate) fn matched_rule(&self) -> Option<&job::Match> {
        self.job.as_ref()?.matched.as_ref().filter(|_| !self.is_free())
    }

    /// How many more retries the Job's `backoffLimit` allows, the one being decided included.
    pub(crate) fn job_retries_left(&self) -> Option<u32> {
        Some(self.job.as_ref()?.backoff_limit?.saturating_sub(self.job_errors()))
    }

    /// How many earlier failures count towards the Job's `backoffLimit`.
    pub(crate) fn job_errors(&self) -> u32 {
        let is_alone = self.job.as_ref().is_some_and(|job| job.limits_each_task);
        if is_alone { self.standing.attempt.saturating_sub(1) } else { self.group_errors }
    }

    /// How many more retries the Job's `backoffLimitPerIndex` allows, the one being decided included.
    pub(crate) fn index_retries_left(&self) -> Option<u32> {
        Some(self.job.as_ref()?.backoff_limit_per_index?.saturating_sub(self.standing.attempt.saturating_sub(1)))
    }

    /// How many more retries `maxRetries` allows, the one being decided included.
    pub(crate) fn task_retries_left(&self) -> Option<u32> {
        Some(self.policy.max_retries?.saturating_sub(self.standing.attempt.saturating_sub(1)))
    }

    /// How many more retries `maxErrors` allows, the one being decided included.
    pub(crate) fn group_retries_left(&self) -> Option<u32> {
        Some(self.policy.max_errors?.saturating_sub(self.group_errors))
    }

    /// How many more retries all budgets allow; none if none is set.
    pub fn retries_left(&self) -> Option<u32> {
        let budgets =
            [self.task_retries_left(), self.group_retries_left(), self.job_retries_left(), self.index_retries_left()];
        budgets.into_iter().flatten().min()
    }
}

//! One rule: what it matches, and what it answers.

use std::time::Duration;

use retrial_strategy::{Action, Answer, Context, Failure, Limit, Result};
use serde::Deserialize;

use crate::{
    pattern::Pattern,
    values::{AnyOf, CauseOrNone, Delay, Reason, Statuses},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a rule: a map with an `action`")]
pub(crate) struct Rule {
    exit_status: Option<AnyOf<Statuses>>,
    reason: Option<AnyOf<Reason>>,
    cause: Option<AnyOf<CauseOrNone>>,
    log: Option<AnyOf<Pattern>>,
    action: Action,
    delay: Option<Delay>,
    delay_factor: Option<f64>,
    max_delay: Option<Delay>,
    memory_factor: Option<f64>,
    disk_factor: Option<f64>,
    time_factor: Option<f64>,
    pub(crate) note: Option<String>,
}

impl Rule {
    /// Refuses settings that would do nothing, or the opposite of what they are for.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.action != Action::Retry && (self.delay.is_some() || self.memory_factor.is_some()) {
            Err("`delay` and `memoryFactor` need `action: retry`")
        } else if self.action != Action::Retry && (self.disk_factor.is_some() || self.time_factor.is_some()) {
            Err("`diskFactor` and `timeFactor` need `action: retry`")
        } else if self.delay.is_none() && (self.delay_factor.is_some() || self.max_delay.is_some()) {
            Err("`delayFactor` and `maxDelay` need a `delay`")
        } else if self.delay_factor.is_some_and(|factor| factor < 1.0) {
            Err("`delayFactor` must be at least 1")
        } else if self.memory_factor.is_some_and(|factor| factor <= 1.0) {
            Err("`memoryFactor` must be above 1")
        } else if self.disk_factor.is_some_and(|factor| factor <= 1.0) {
            Err("`diskFactor` must be above 1")
        } else if self.time_factor.is_some_and(|factor| factor <= 1.0) {
            Err("`timeFactor` must be above 1")
        } else {
            Ok(())
        }
    }

    pub(crate) fn matches(&self, failure: &Failure, context: &Context) -> bool {
        let reason = match &self.reason {
            Some(reasons) => reasons.any(|reason| failure.has_reason(&reason.0)),
            // An evicted task exits with 137 too, and must not be taken for one that ran out of memory.
            None => !failure.aborted,
        };
        let status = |statuses: &Statuses| failure.exit_status.is_some_and(|status| statuses.0.contains(&status));
        let logged = |pattern: &Pattern| context.log_tail().is_some_and(|log| pattern.is_in(log));
        reason
            && self.exit_status.as_ref().is_none_or(|statuses| statuses.any(status))
            && self.cause.as_ref().is_none_or(|causes| causes.any(|cause| cause.0.as_ref() == context.cause()))
            && self.log.as_ref().is_none_or(|patterns| patterns.any(logged))
    }

    /// The rule's answer, or why it cannot give what it is meant to.
    pub(crate) fn answer(&self, failure: &Failure, context: &Context) -> Result<Answer> {
        let mut answer = Answer::from(self.action);
        answer.changes.delay = self.delay_after(failure.attempt);
        let factors =
            [(Limit::Memory, self.memory_factor), (Limit::Disk, self.disk_factor), (Limit::Time, self.time_factor)];
        for (limit, factor) in factors {
            let Some(factor) = factor else { continue };
            // An answer sets the limits of the task's own container alone.
            if let Some(container) = failure.container.as_ref().filter(|_| self.cause.is_some()) {
                return Err(format!("the cause is in container `{container}`, whose {limit} cannot be raised").into());
            }
            answer = answer.resources(failure.resources.grown(&limit, factor, context.ceilings())?);
        }
        Ok(answer)
    }

    fn delay_after(&self, attempt: u32) -> Option<Duration> {
        let growth = self.delay_factor.unwrap_or(2.0).powi(attempt.saturating_sub(1).try_into().unwrap_or(i32::MAX));
        // The cast saturates, and the host has a cap of its own.
        let delay = Duration::from_millis((self.delay?.0.as_millis() as f64 * growth).round() as u64);
        Some(self.max_delay.map_or(delay, |most| delay.min(most.0)))
    }
}

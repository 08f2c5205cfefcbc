//! The launch that a retry makes: what it is given, and when.

use std::time::Duration;

use super::{Decision, Next, Rule, rules::Draft};
use crate::{
    answer::Action,
    case::{Case, HISTORY, PastFailure, Standing},
    failure::{Limit, Volume},
    reason,
    setup::{Changes, Resources, Setup},
    units::{Bytes, duration},
};

impl Draft<'_> {
    pub(super) fn with_next_launch(mut self) -> Decision {
        if self.decision.action == Action::Retry {
            let attempt = self.case.standing.attempt.saturating_add(self.case.is_own().into());
            let mut setup = self.next_setup(attempt);
            let remembered = self.raise_to_remembered(&mut setup);
            self.decision.next = Some(Next { attempt, delay: self.next_delay(&setup), setup, remembered });
        }
        self.decision
    }

    fn next_setup(&mut self, attempt: u32) -> Setup {
        let Case { policy, standing, failure, .. } = self.case;
        let mut setup = standing.setup.clone();
        setup.resources = setup.resources.at_least(&policy.per_attempt.times(attempt));
        if attempt > standing.attempt {
            setup.resources = setup.resources.at_least(&self.case.next_attempt);
        }
        let mut changes = self.allowed_changes();
        if let Some(volume) = &failure.volume
            && let Some(wanted) = changes.resources.disk.take()
        {
            self.resize(volume, wanted, &mut setup);
        }
        setup.apply(&changes);
        let allowed = self.capped(&setup.resources, &policy.resource_limits, "resourceLimits");
        Setup { resources: self.capped(&allowed, &self.case.room(), "the cluster"), ..setup }
    }

    fn allowed_changes(&mut self) -> Changes {
        let mut changes = self.answer.map(|answer| answer.changes.clone()).unwrap_or_default();
        let forbidden = self.case.policy.forbidden_changes.iter();
        let dropped: Vec<_> = forbidden.filter(|&&kind| changes.drop_kind(kind)).map(|kind| kind.name()).collect();
        if !dropped.is_empty() {
            self.remark(Rule::AllowedChanges, format!("the operator allows no change of {}", dropped.join(" or ")));
        }
        changes
    }

    fn resize(&mut self, volume: &Volume, wanted: Bytes, setup: &mut Setup) {
        let disk = |size| Resources { disk: Some(size), ..Resources::default() };
        let ceilings = self.case.policy.resource_limits.admitting(&disk(volume.size_limit));
        let size = self.capped(&disk(wanted), &ceilings, "resourceLimits").disk.unwrap_or(wanted);
        if size != volume.size_limit {
            setup.volumes.insert(volume.name.clone(), size);
        }
        // A volume counts towards the task's disk limit, so a limit that it would reach grows by the same amount.
        if let Some(own) = setup.resources.disk.as_mut().filter(|own| **own <= size) {
            own.0 = own.0.saturating_add(size.0.saturating_sub(volume.size_limit.0));
        }
    }

    fn capped(&mut self, amounts: &Resources, ceilings: &Resources, by: &str) -> Resources {
        let allowed = amounts.at_most(ceilings);
        if allowed != *amounts {
            let (wanted, given) = (amounts.changed_from(&allowed), allowed.changed_from(amounts));
            self.remark(Rule::ResourceLimits, format!("{by} caps {wanted} at {given}"));
        }
        allowed
    }

    fn next_delay(&mut self, next: &Setup) -> Duration {
        let longest = self.case.policy.max_retry_delay;
        let asked = self.answer.and_then(|answer| answer.changes.delay);
        let wanted = asked.unwrap_or_else(|| usual_delay(self.case, next));
        if wanted > longest {
            self.remark(Rule::MaxRetryDelay, format!("maxRetryDelay caps the delay at {}", duration::show(longest)));
        }
        wanted.min(longest)
    }
}

impl Case {
    /// Where the task stands for its next launch, if the decision is to have one.
    pub fn standing_after(&self, decision: &Decision) -> Option<Standing> {
        let next = decision.next.as_ref()?;
        let Standing { attempt, setup, history, .. } = &self.standing;
        let mut history = history[history.len().saturating_sub(HISTORY - 1)..].to_vec();
        let past = PastFailure {
            failure: self.failure.clone(),
            attempt: *attempt,
            aborts: self.aborts(),
            resources: setup.resources.clone(),
            node_selector: setup.node_selector.clone(),
            action: decision.action,
            note: decision.note.clone(),
        };
        history.extend(self.is_for_the_strategy().then_some(past));
        let Next { attempt, setup, remembered, .. } = next.clone();
        Some(Standing { attempt, aborts: self.aborts(), setup, history, remembered })
    }
}

fn usual_delay(case: &Case, next: &Setup) -> Duration {
    let (first, attempt) = (case.policy.retry_delay, case.standing.attempt);
    let may_skip = case.job.as_ref().is_some_and(|job| job.has_default_delay) && has_what_it_lacked(case, next);
    let is_guess = case.failure.reason.as_deref() == Some(reason::OOM_INFERRED);
    if case.way_back().is_some() {
        Duration::ZERO
    } else if !may_skip {
        duration::doubled(first, attempt.saturating_sub(1), Duration::MAX)
    } else if is_guess && case.retries_left() == Some(1) {
        // Exit status 137 may come from an outage and not from memory. To outlast one, the last retry waits for the
        // sum of the delays that the earlier ones skipped.
        duration::doubled(first, attempt, Duration::MAX).saturating_sub(first)
    } else {
        Duration::ZERO
    }
}

fn has_what_it_lacked(case: &Case, next: &Setup) -> bool {
    let raised = case.standing.setup.resources.below(&next.resources);
    match (&case.failure.volume, case.failure.limit.filter(|_| case.failure.container.is_none())) {
        (Some(volume), _) => next.volumes.get(&volume.name).is_some_and(|size| *size > volume.size_limit),
        (_, Some(Limit::Memory)) => raised.memory.is_some(),
        (_, Some(Limit::Disk)) => raised.disk.is_some(),
        (_, Some(Limit::Time)) => raised.time.is_some() && !case.failure.aborted(),
        (_, None) => false,
    }
}

//! The rules that settle the action.

use super::{Decision, Rule, Step};
use crate::{
    answer::{Action, Answer, Fault},
    case::Case,
    job::PolicyAction,
    reason,
};

/// A decision on its way through the rules.
pub(super) struct Draft<'a> {
    pub(super) case: &'a Case,
    pub(super) answer: Option<&'a Answer>,
    pub(super) decision: Decision,
}

impl<'a> Draft<'a> {
    pub(super) fn proposed(case: &'a Case, answer: &'a Result<Answer, Fault>) -> Self {
        let (rule, action, detail) = match answer {
            Ok(answer) => (Rule::Strategy, answer.action, format!("the strategy answered {}", answer.action)),
            Err(fault) => {
                let (who, action) = case
                    .fallback
                    .as_ref()
                    .map_or(("onFault", case.policy.on_fault), |it| ("the default strategy", it.action));
                (Rule::OnFault, action, format!("the strategy failed: {fault}; {who} answers {action}"))
            }
        };
        let answer = answer.as_ref().ok().or(case.fallback.as_ref());
        let note = answer.and_then(|answer| answer.note.clone());
        let trail = vec![Step { rule, action, detail }];
        Self { case, answer, decision: Decision { action, rule, trail, note, hint: None, next: None } }
    }

    pub(super) fn unless_aborted(mut self) -> Self {
        if self.case.matched_rule().is_some() {
            return self;
        }
        let (aborts, most) = (self.case.aborts(), self.case.policy.max_aborts);
        if self.case.way_back().is_some() {
            self.settle(Rule::Aborted, Action::Retry, "a launch that grew too large costs the task nothing".into());
        } else if !self.case.is_own() {
            self.settle(
                Rule::Aborted,
                Action::Retry,
                format!("an aborted launch is retried as the same attempt ({aborts} of {most})"),
            );
        } else if self.case.failure.aborted() {
            let detail = format!("abort {aborts} is beyond maxAborts ({most}), so it counts as the task's own failure");
            self.settle(Rule::MaxAborts, self.decision.action, detail);
        }
        self
    }

    pub(super) fn overridden_by_retry_on(mut self) -> Self {
        let Some(reason) = self.case.failure.reason.as_deref() else { return self };
        if self.decision.action == Action::Retry {
            return self;
        }
        let listed = &self.case.policy.retry_on;
        if listed.iter().any(|name| name.eq_ignore_ascii_case(reason)) {
            self.settle(
                Rule::RetryOn,
                Action::Retry,
                format!("retryOn lists {reason}, which overrides {}", self.decision.action),
            );
        } else if let Some(name) = listed.iter().find(|name| reason::are_akin(name, reason)) {
            self.decision.hint =
                Some(format!("retryOn lists {name}, which does not match {reason}: list both to retry both"));
        }
        self
    }

    pub(super) fn overridden_by_pod_failure_policy(mut self) -> Self {
        let Some(rule) = self.case.matched_rule() else { return self };
        let action = match rule.action {
            PolicyAction::FailJob => Action::Terminate,
            PolicyAction::FailIndex => Action::Ignore,
            PolicyAction::Ignore | PolicyAction::Count => Action::Retry,
        };
        self.settle(Rule::PodFailurePolicy, action, rule.detail.clone());
        self
    }

    pub(super) fn within_budgets(mut self) -> Self {
        let Case { policy, standing, group_errors, .. } = self.case;
        if self.decision.action != Action::Retry || !self.case.is_own() {
            return self;
        }
        let (rule, spent) = match (policy.max_retries, policy.max_errors) {
            (Some(most), _) if self.case.task_retries_left() == Some(0) => {
                (Rule::MaxRetries, format!("maxRetries ({most}) allows no retry after attempt {}", standing.attempt))
            }
            (_, Some(most)) if self.case.group_retries_left() == Some(0) => {
                let errors = group_errors.saturating_add(1);
                (Rule::MaxErrors, format!("maxErrors ({most}) allows no retry after the group's failure {errors}"))
            }
            _ => return self,
        };
        let (action, source) = match (self.decision.trail[0].action, policy.on_exhausted) {
            (Action::Retry, Action::Retry) => (Action::Terminate, "onExhausted"),
            (Action::Retry, action) => (action, "onExhausted"),
            (own, _) => (own, "the answer"),
        };
        self.settle(rule, action, format!("{spent}; {source} is {action}"));
        self
    }

    pub(super) fn within_the_jobs_limits(mut self) -> Self {
        let Some(job) = self.case.job.as_ref().filter(|_| self.case.is_own()) else { return self };
        let spent = |limit: Option<u32>, left: Option<u32>| limit.filter(|_| left == Some(0));
        if let Some(most) = spent(job.backoff_limit_per_index, self.case.index_retries_left())
            && self.decision.action == Action::Retry
        {
            let attempt = self.case.standing.attempt;
            let detail = format!("backoffLimitPerIndex ({most}) allows no retry after attempt {attempt}");
            self.settle(Rule::BackoffLimitPerIndex, Action::Ignore, detail);
        }
        if let Some(most) = spent(job.backoff_limit, self.case.job_retries_left())
            && self.decision.action != Action::Terminate
        {
            let errors = self.case.job_errors().saturating_add(1);
            let detail = format!("the Job's failure {errors} is beyond backoffLimit ({most})");
            self.settle(Rule::BackoffLimit, Action::Terminate, detail);
        }
        self
    }

    fn settle(&mut self, rule: Rule, action: Action, detail: String) {
        (self.decision.rule, self.decision.action) = (rule, action);
        self.remark(rule, detail);
    }

    pub(super) fn remark(&mut self, rule: Rule, detail: String) {
        self.decision.trail.push(Step { rule, action: self.decision.action, detail });
    }
}

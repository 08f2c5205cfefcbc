//! One whole version of a strategy, with the rules that its answers are held to.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use retrial_core::{
    answer::{Action, Answer},
    case::Case,
    decision::decide,
    policy::Policy,
    reason,
    setup::{ChangeKind, Resources},
    units::duration,
};
use retrial_engine::{journal::Decided, strategy::Strategy};

use super::spec::Terms;
use crate::{controller::Settings, observe::Rules};

/// Where the built-in controller stops doubling.
const LONGEST_DEFAULT_DELAY: Duration = Duration::from_secs(600);

/// The operator's strategy.
#[derive(Clone)]
pub struct DefaultStrategy {
    /// What Events and the audit log call it.
    pub name: String,
    /// The strategy.
    pub strategy: Arc<dyn Strategy>,
    /// Its parameters, as JSON.
    pub params: Arc<str>,
    /// The termination reasons that are retried whatever it answers.
    pub retry_on: &'static [&'static str],
    /// The wait after attempt 1, which doubles with each further attempt.
    pub retry_delay: Duration,
}

impl DefaultStrategy {
    /// The shipped strategy that serves unless the operator names another.
    pub const STOCK: &str = "adaptive";
    /// With these it retries a task's own errors, as a Job does.
    pub const STOCK_PARAMS: &str = r#"{"retryOtherErrors":true}"#;
    /// What it would give up on, though a Job can outlast it: a limit that cannot be raised, and a container
    /// that lacks a Secret, a volume or a sound node. That leaves bad images, and pods that are never admitted.
    pub const STOCK_RETRY_ON: &[&str] = &[
        reason::OOM_KILLED,
        reason::OOM_INFERRED,
        reason::TIME_LIMIT_EXCEEDED,
        reason::DISK_LIMIT_EXCEEDED,
        reason::START_ERROR,
        "CreateContainerConfigError",
        reason::UNSCHEDULABLE,
        "CreateContainerError",
        "RunContainerError",
        "ContainerCannotRun",
        "FailedMount",
    ];
}

/// What decides for a Job.
pub(crate) struct Resolved {
    /// The ErrorStrategy's name, or that of the operator's strategy.
    pub(crate) name: String,
    pub(crate) params: Arc<str>,
    /// With the operator's ceilings and forbidden changes.
    pub(crate) policy: Policy,
    pub(crate) rules: Rules,
    grows: Vec<ChangeKind>,
    strategy: Arc<dyn Strategy>,
    /// Who answers for a fault, in place of `onFault`.
    understudy: Option<Arc<Resolved>>,
}

impl Resolved {
    pub(super) fn of_operator(default: DefaultStrategy, settings: &Settings) -> Self {
        let mut terms = Terms { params: default.params, ..Terms::default() };
        terms.policy.retry_on = default.retry_on.iter().map(|&reason| reason.to_owned()).collect();
        terms.policy.retry_delay = default.retry_delay;
        terms.policy.max_retry_delay = LONGEST_DEFAULT_DELAY.max(default.retry_delay);
        Self::new(default.name, terms, default.strategy, None, settings)
    }

    pub(super) fn new(
        name: String,
        terms: Terms,
        strategy: Arc<dyn Strategy>,
        default: Option<Arc<Self>>,
        settings: &Settings,
    ) -> Self {
        let Terms { params, mut policy, rules, mut grows, has_on_fault } = terms;
        policy.resource_limits = policy.resource_limits.or(&settings.ceilings).at_most(&settings.ceilings);
        policy.forbidden_changes.clone_from(&settings.forbidden_changes);
        // Growth by attempt would be a way around the operator's word.
        grows.retain(|kind| !settings.forbidden_changes.contains(kind));
        Self { name, params, policy, rules, grows, strategy, understudy: default.filter(|_| !has_on_fault) }
    }

    /// `policy.per_attempt` for a Job whose template has these resources.
    pub(crate) fn per_attempt(&self, template: &Resources) -> Resources {
        let grows = |kind| self.grows.contains(&kind);
        Resources {
            memory: template.memory.filter(|_| grows(ChangeKind::Memory)),
            cpus: template.cpus.filter(|_| grows(ChangeKind::Cpus)),
            disk: template.disk.filter(|_| grows(ChangeKind::Disk)),
            time: template.time.filter(|_| grows(ChangeKind::Time)),
            ..Resources::default()
        }
    }

    /// Asks the strategy in its tenant's turn, and holds the answer to the case's policy.
    pub(crate) async fn decide(&self, launch: &str, mut case: Case) -> Decided {
        let asked_at = Instant::now();
        // Asked every time, so that a replay has it for a strategy that faults where this one did not.
        if let Some(understudy) = &self.understudy {
            case.fallback = understudy.stand_in(&case).await;
        }
        let case = Arc::new(case);
        let reply = self.strategy.ask(case.clone()).await;
        Decided {
            launch: launch.to_owned(),
            strategy: self.name.clone(),
            decision: decide(&case, &reply.answer),
            decision_micros: asked_at.elapsed().as_micros().try_into().unwrap_or(u64::MAX),
            case,
            reply,
        }
    }

    /// An answer to another strategy's case. That case has its own policy, so ours goes into the answer.
    async fn stand_in(&self, case: &Case) -> Option<Answer> {
        let mut own = case.clone();
        own.params = self.params.clone();
        let mut answer = self.strategy.ask(Arc::new(own)).await.answer.ok()?;
        if case.failure.reason.as_ref().is_some_and(|reason| self.policy.retry_on.contains(reason)) {
            answer.action = Action::Retry;
        }
        if answer.action == Action::Retry && case.policy.retry_delay.is_zero() {
            let doublings = case.standing.attempt.saturating_sub(1);
            let delay = duration::doubled(self.policy.retry_delay, doublings, self.policy.max_retry_delay);
            answer.changes.delay.get_or_insert(delay);
        }
        Some(answer)
    }
}

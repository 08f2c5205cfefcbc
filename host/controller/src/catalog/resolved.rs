//! One whole version of a strategy, with the rules that its answers are held to.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind, Reply},
    case::Case,
    policy::Policy,
    settings::Timeouts,
    setup::{ChangeKind, Resources, Setup},
    units::duration::LONGEST,
};
use retrial_engine::{admission, journal::Decided, strategy::Strategy};
use retrial_kubernetes::observe::PodRules;
use serde_json::{Value, json};

use super::{
    Unready,
    default::{DefaultStrategy, stock_params, stock_retry_on},
    spec::{Origin, Spec},
};
use crate::Settings;

/// Where the built-in controller stops doubling.
const LONGEST_DEFAULT_DELAY: Duration = Duration::from_secs(600);

/// What decides for a Job.
pub(crate) struct Resolved {
    /// The ErrorStrategy's name, or that of the operator's strategy.
    pub(crate) name: String,
    pub(crate) params: Arc<str>,
    /// With the operator's ceilings and forbidden changes.
    pub(crate) policy: Policy,
    pub(crate) rules: PodRules,
    /// Whether the policy's `retry_delay` is the operator's.
    pub(crate) has_default_delay: bool,
    /// Why there is no strategy to ask, if there is none. Each failure is then a fault.
    pub(crate) unready: Option<Unready>,
    grows: Vec<ChangeKind>,
    /// The answer, if the strategy is a plain action.
    action: Option<Action>,
    strategy: Arc<dyn Strategy>,
    /// The strategy that answers when this one faults, if `onFault` is not set.
    fallback: Option<Arc<Resolved>>,
}

/// Fills in what an ErrorStrategy leaves out.
pub(super) struct Operator {
    pub(super) default: DefaultStrategy,
    /// What decides for a Job that has no ErrorStrategy.
    pub(super) resolved: Arc<Resolved>,
    settings: Settings,
}

impl Operator {
    pub(super) fn new(default: DefaultStrategy, settings: &Settings) -> Self {
        let resolved = Resolved::of_default(&default).bound_by(settings);
        Self { default, resolved: resolved.into(), settings: settings.clone() }
    }

    pub(super) fn resolve(&self, name: &str, spec: Spec, strategy: Arc<dyn Strategy>) -> Resolved {
        let fallback = spec.handling.on_fault.is_none().then(|| self.resolved.clone());
        Resolved { fallback, ..Resolved::new(name, spec, strategy, &self.default).bound_by(&self.settings) }
    }

    /// The settings of an ErrorStrategy hold though its strategy has not loaded.
    pub(super) fn unready(&self, name: &str, mut spec: Spec, why: Unready) -> Resolved {
        // A stuck pod keeps waiting, since there is no strategy to ask about it.
        spec.handling.grace.get_or_insert(LONGEST);
        Resolved { unready: Some(why.clone()), ..self.resolve(name, spec, Arc::new(why)) }
    }
}

impl Strategy for Unready {
    fn ask(&self, _: Arc<Case>) -> BoxFuture<'static, Reply> {
        Box::pin(std::future::ready(Err(Fault::new(FaultKind::NotLoaded, self.to_string())).into()))
    }
}

/// The later keys of a map win. Parameters that are no map replace the earlier ones.
fn merged(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => earlier.into_iter().chain(later).collect(),
        (_, later) => later,
    }
}

impl Resolved {
    pub(crate) fn of_default(default: &DefaultStrategy) -> Self {
        Self::new(&default.name, Spec::default(), default.strategy.clone(), default)
    }

    fn bound_by(mut self, settings: &Settings) -> Self {
        self.policy.resource_limits = self.policy.resource_limits.within(&settings.ceilings);
        self.policy.forbidden_changes.clone_from(&settings.forbidden_changes);
        // Otherwise `growByAttempt` could make a change that the operator forbids.
        self.grows.retain(|kind| !settings.forbidden_changes.contains(kind));
        self
    }

    fn new(name: &str, spec: Spec, strategy: Arc<dyn Strategy>, default: &DefaultStrategy) -> Self {
        let (is_stock, is_the_operators) = match &spec.source {
            Origin::Operator => (default.is_stock(), true),
            Origin::Shipped(name) if name.eq_ignore_ascii_case(DefaultStrategy::STOCK) => (true, default.is_stock()),
            _ => (false, false),
        };
        let action = match spec.source {
            Origin::Operator => default.name.parse().ok(),
            Origin::Action(action) => Some(action),
            _ => None,
        };
        let Spec { handling, grow_by_attempt, .. } = spec;
        let operators = default.params.clone().filter(|_| is_the_operators);
        let layers = [is_stock.then(stock_params), operators, handling.params.clone()];
        let params = layers.into_iter().flatten().fold(json!({}), merged);

        let mut defaults = Policy::default();
        // The Job's `backoffLimit` is the default budget.
        defaults.max_retries = None;
        (defaults.retry_delay, defaults.max_retry_delay) = (default.retry_delay, LONGEST_DEFAULT_DELAY);
        if is_stock {
            defaults.retry_on.extend(stock_retry_on(&params));
        }

        // Under the built-in controller a Job completes even if its Secret comes late, or its init container takes
        // an hour. So starts have no time limit, and only a strategy other than `adaptive` is told of a stuck pod.
        let usual = Timeouts { start_timeout: LONGEST, ..Timeouts::default() };
        let timeouts = handling.timeouts(if is_stock { Timeouts { grace: LONGEST, ..usual } } else { usual });
        Self {
            name: name.to_owned(),
            params: params.to_string().into(),
            policy: handling.policy(defaults),
            rules: PodRules::with_timeouts(timeouts),
            has_default_delay: handling.retry_delay.is_none(),
            unready: None,
            grows: grow_by_attempt,
            action,
            strategy,
            fallback: None,
        }
    }

    /// False if it is known that a task is not to run twice, or not known what the tenant wants.
    pub(crate) fn may_retry(&self) -> bool {
        self.unready.is_none() && self.policy.allows_a_retry() && self.action.is_none_or(|it| it == Action::Retry)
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

    /// Asks the strategy, and holds its answer to the case's policy and to what the cluster admits.
    pub(crate) async fn ask_and_decide<F>(&self, launch: &str, mut case: Case, admits: impl Fn(Setup) -> F) -> Decided
    where
        F: Future<Output = bool>,
    {
        // The fallback is asked even if this strategy does not fault, since one that is replayed later may.
        if let Some(fallback) = self.fallback.as_ref().filter(|_| case.is_for_the_strategy()) {
            case.fallback = fallback.stand_in(&case).await;
        }
        admission::ask_and_decide(&*self.strategy, &self.name, launch, case, admits).await
    }

    /// Answers as the fallback of another strategy. The case has that one's policy, so our `retryOn` is applied here.
    async fn stand_in(&self, case: &Case) -> Option<Answer> {
        let mut own = case.clone();
        own.params = self.params.clone();
        let mut answer = self.strategy.ask(Arc::new(own)).await.answer.ok()?;
        if case.failure.reason.as_ref().is_some_and(|reason| self.policy.retry_on.contains(reason)) {
            answer.action = Action::Retry;
        }
        Some(answer)
    }
}

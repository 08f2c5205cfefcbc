//! One whole version of a strategy, with the rules that its answers are held to.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind, Reply},
    case::Case,
    policy::Policy,
    setup::{ChangeKind, Resources, Setup},
    units::duration::LONGEST,
};
use retrial_engine::{admission, journal::Decided, strategy::Strategy};
use retrial_kubernetes::observe::Rules;
use serde_json::{Value, json};

use super::{
    Unready,
    default::{DefaultStrategy, stock_params, stock_retry_on},
    spec::{Origin, Terms},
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
    pub(crate) rules: Rules,
    /// Whether the policy's `retry_delay` is the operator's.
    pub(crate) has_default_delay: bool,
    /// Why there is no strategy to ask, if there is none. Each failure is then a fault.
    pub(crate) unready: Option<Unready>,
    grows: Vec<ChangeKind>,
    strategy: Arc<dyn Strategy>,
    /// Who answers for a fault, in place of `onFault`.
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
        let resolved = Resolved::new(&default.name, Terms::default(), default.strategy.clone(), &default, settings);
        Self { default, resolved: resolved.into(), settings: settings.clone() }
    }

    pub(super) fn resolve(&self, name: &str, terms: Terms, strategy: Arc<dyn Strategy>) -> Resolved {
        let fallback = terms.on_fault.is_none().then(|| self.resolved.clone());
        Resolved { fallback, ..Resolved::new(name, terms, strategy, &self.default, &self.settings) }
    }

    /// The terms of an ErrorStrategy hold though its strategy has not loaded.
    pub(super) fn unready(&self, name: &str, mut terms: Terms, why: Unready) -> Resolved {
        // No pod is given up on for the sake of a strategy that is not there to hear of it.
        terms.grace.get_or_insert(LONGEST);
        Resolved { unready: Some(why.clone()), ..self.resolve(name, terms, Arc::new(why)) }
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
    fn new(
        name: &str,
        terms: Terms,
        strategy: Arc<dyn Strategy>,
        default: &DefaultStrategy,
        settings: &Settings,
    ) -> Self {
        let (is_stock, is_the_operators) = match &terms.source {
            Origin::Operator => (default.is_stock(), true),
            Origin::Shipped(name) if name.eq_ignore_ascii_case(DefaultStrategy::STOCK) => (true, default.is_stock()),
            _ => (false, false),
        };
        let layers = [is_stock.then(stock_params), default.params.clone().filter(|_| is_the_operators), terms.params];
        let params = layers.into_iter().flatten().fold(json!({}), merged);

        let mut policy = terms.policy;
        let also_retried = if is_stock { stock_retry_on(&params) } else { &[] };
        policy.retry_on.extend(also_retried.iter().map(|&reason| reason.to_owned()));
        policy.retry_delay = terms.retry_delay.unwrap_or(default.retry_delay);
        policy.max_retry_delay = terms.max_retry_delay.unwrap_or(LONGEST_DEFAULT_DELAY.max(policy.retry_delay));
        policy.on_fault = terms.on_fault.unwrap_or(policy.on_fault);
        policy.resource_limits = policy.resource_limits.within(&settings.ceilings);
        policy.forbidden_changes.clone_from(&settings.forbidden_changes);
        // Growth by attempt would be a way around the operator's word.
        let grows = terms.grows.into_iter().filter(|kind| !settings.forbidden_changes.contains(kind)).collect();

        // A Job completes if its Secret or image comes late, or its init container takes an hour. So a pod waits as
        // long as it likes, unless there is a strategy of someone's own to hear why it does not start.
        let mut rules = Rules::default();
        rules.grace = terms.grace.unwrap_or(if is_stock { LONGEST } else { rules.grace });
        (rules.start_timeout, rules.max_submit_await) =
            (terms.start_timeout.unwrap_or(LONGEST), terms.max_submit_await);
        Self {
            name: name.to_owned(),
            params: params.to_string().into(),
            policy,
            rules,
            has_default_delay: terms.retry_delay.is_none(),
            unready: None,
            grows,
            strategy,
            fallback: None,
        }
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

    /// Asks the strategy in its tenant's turn, and holds the answer to the case's policy and to what the cluster admits.
    pub(crate) async fn decide<F>(&self, launch: &str, mut case: Case, admits: impl Fn(Setup) -> F) -> Decided
    where
        F: Future<Output = bool>,
    {
        // Asked every time, so that a replay has it for a strategy that faults where this one did not.
        if let Some(fallback) = &self.fallback {
            case.fallback = fallback.stand_in(&case).await;
        }
        admission::decide(&*self.strategy, &self.name, launch, case, admits).await
    }

    /// An answer to another strategy's case. That case has its own policy, so our `retryOn` goes into the answer.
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

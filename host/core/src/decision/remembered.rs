//! What remembered sizes add to a decision.

use std::time::Duration;

use super::{Decision, Next, Rule, Step, rules::Draft};
use crate::{
    answer::Action,
    case::Case,
    lesson::{LostBet, Remembered, Sizes},
    setup::Setup,
};

/// Launches the task again at once, as the same attempt.
pub(super) fn after_lost_bet(case: &Case, bet: LostBet) -> Decision {
    let (mut setup, mut remembered) = (case.standing.setup.clone(), case.standing.remembered.clone());
    let (sizes, detail) = match bet {
        LostBet::TooLarge(sizes) => {
            remembered = None;
            (sizes, "the cluster has no room for the remembered size, which costs the task nothing")
        }
        LostBet::Probe(sizes) => {
            remembered.iter_mut().for_each(|it| it.sizes.append(&mut it.probe));
            (sizes, "the launch was a probe of a smaller size, which costs the task nothing")
        }
    };
    sizes.iter().for_each(|(dimension, amount)| dimension.set(&mut setup, *amount));
    setup.resources = setup.resources.at_most(&case.policy.resource_limits.within(&case.admitted));
    let (action, rule) = (Action::Retry, Rule::Remembered);
    let next = Some(Next { attempt: case.standing.attempt, delay: Duration::ZERO, setup, remembered });
    Decision { action, rule, trail: vec![Step { rule, action, detail: detail.into() }], note: None, hint: None, next }
}

impl Draft<'_> {
    /// Raises what the task ran out of to the size that the group is known to need.
    pub(super) fn raise_to_remembered(&mut self, setup: &mut Setup) -> Option<Box<Remembered>> {
        let Case { remembered, standing, failure, .. } = self.case;
        let Some(lesson) = remembered else { return standing.remembered.clone() };
        let (ceilings, mut raised) = (self.case.ceilings(), Remembered::clone(lesson));
        (raised.sizes, raised.instead_of) = (Sizes::new(), Sizes::new());
        for (dimension, size) in &lesson.sizes {
            let size = dimension.among(&ceilings).unwrap_or(u64::MAX).min(*size);
            let Some(answered) = dimension.of(setup).filter(|answered| *answered < size) else { continue };
            if dimension.ran_out_in(failure) || dimension.of(&standing.setup) < Some(answered) {
                dimension.set(setup, size);
                raised.sizes.insert(dimension.clone(), size);
                raised.instead_of.insert(dimension.clone(), answered);
            }
        }
        if raised.sizes.is_empty() {
            return standing.remembered.clone();
        }
        self.remark(Rule::Remembered, format!("the retry gets {raised}"));
        if let Some(earlier) = standing.remembered.clone() {
            raised.sizes = earlier.sizes.into_iter().chain(raised.sizes).collect();
            raised.instead_of = earlier.instead_of.into_iter().chain(raised.instead_of).collect();
        }
        Some(raised.into())
    }
}

//! Asks a strategy, and finds out before its answer is recorded whether the cluster would admit that much.
//!
//! A LimitRange, a quota or an admission policy may each set a ceiling. Dry runs find it whichever it is, and
//! take no right but to create pods.

use std::{sync::Arc, time::Instant};

use retrial_core::{
    answer::Action,
    case::Case,
    decision,
    setup::{Resources, Setup},
    units::{Bytes, Cpus},
};

use crate::{journal::Decided, strategy::Strategy};

/// A resource whose ceiling is found by bisection, and the precision to which it is found.
struct Scale {
    step: u64,
    get: fn(&Resources) -> Option<u64>,
    set: fn(&mut Resources, u64),
}

const SCALES: [Scale; 3] = [
    Scale { step: 1 << 20, get: |of| Some(of.memory?.0), set: |of, amount| of.memory = Some(Bytes(amount)) },
    Scale { step: 1 << 20, get: |of| Some(of.disk?.0), set: |of, amount| of.disk = Some(Bytes(amount)) },
    Scale { step: 10, get: |of| Some(of.cpus?.0), set: |of, amount| of.cpus = Some(Cpus(amount)) },
];

/// Asks the strategy called `name` about the failure of a launch, and applies the host's rules to its answer.
///
/// If the retry would be too large, the strategy is asked again, with the most that is admitted among its ceilings.
/// `admits` is false for a setup whose pod can never be created.
pub async fn ask_and_decide<F: Future<Output = bool>>(
    strategy: &dyn Strategy,
    name: &str,
    launch: &str,
    case: Case,
    admits: impl Fn(Setup) -> F,
) -> Decided {
    let asked_at = Instant::now();
    let mut case = Arc::new(case);
    let ask = async |case: &Arc<Case>| match case.is_for_the_strategy() {
        true => strategy.ask(case.clone()).await,
        false => Action::Retry.into(),
    };
    let mut reply = ask(&case).await;
    let mut decision = decision::decide(&case, &reply.answer);
    if let Some(next) = &decision.next {
        let admitted = ceilings(&case.standing.setup.resources, next.setup.clone(), admits).await;
        if !admitted.is_empty() {
            Arc::make_mut(&mut case).admitted = admitted;
            reply = ask(&case).await;
            decision = decision::decide(&case, &reply.answer);
        }
    }
    let decision_micros = asked_at.elapsed().as_micros().try_into().unwrap_or(u64::MAX);
    Decided { launch: launch.to_owned(), strategy: name.to_owned(), decision_micros, case, reply, decision }
}

/// The most that is admitted, of each resource of which `wanted` has too much.
async fn ceilings<F: Future<Output = bool>>(had: &Resources, wanted: Setup, admits: impl Fn(Setup) -> F) -> Resources {
    let span = |scale: &Scale| (scale.get)(had).zip((scale.get)(&wanted.resources)).filter(|(from, to)| from < to);
    let mut ceilings = Resources::default();
    if SCALES.iter().all(|scale| span(scale).is_none()) || admits(wanted.clone()).await {
        return ceilings;
    }
    let mut fits = Setup::clone(&wanted);
    fits.resources = wanted.resources.at_most(had);
    if !admits(fits.clone()).await {
        // It is not the size that is refused.
        return ceilings;
    }
    for scale in &SCALES {
        let Some((mut low, to)) = span(scale) else { continue };
        let (mut trial, mut refused) = (to, to);
        while trial > low {
            (scale.set)(&mut fits.resources, trial);
            *(if admits(fits.clone()).await { &mut low } else { &mut refused }) = trial;
            let middle = (low.midpoint(refused) / scale.step).max(low / scale.step + 1) * scale.step;
            trial = if middle < refused { middle } else { low };
        }
        (scale.set)(&mut fits.resources, low);
        if low < to {
            (scale.set)(&mut ceilings, low);
        }
    }
    ceilings
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::ready};

    use futures::FutureExt;

    use super::*;

    fn amounts(memory: &str, cpus: &str) -> Resources {
        Resources { memory: memory.parse().ok(), cpus: cpus.parse().ok(), ..Resources::default() }
    }

    /// The ceilings that are found in a cluster that admits `most`, and the dry runs that it took.
    fn found(had: &Resources, resources: Resources, most: &Resources) -> (String, u32) {
        let (mut wanted, asked) = (Setup::default(), Cell::new(0));
        wanted.resources = resources;
        let admits = |setup: Setup| {
            asked.set(asked.get() + 1);
            ready(setup.resources.at_most(most) == setup.resources)
        };
        (ceilings(had, wanted, admits).now_or_never().unwrap().to_string(), asked.get())
    }

    #[test]
    fn the_ceiling_is_found_to_the_mebibyte_and_only_for_what_is_refused() {
        for most in 50..100 {
            let most = format!("{most}Mi");
            let (ceilings, _) = found(&amounts("50Mi", "1"), amounts("100Mi", "2"), &amounts(&most, "4"));
            assert_eq!(ceilings, format!("memory {most}"));
        }
        assert_eq!(
            found(&amounts("500M", "1"), amounts("1G", "2"), &amounts("500M", "1.5")).0,
            "memory 500M, cpus 1500m"
        );
    }

    #[test]
    fn a_retry_that_fits_takes_one_dry_run_and_one_that_does_not_grow_none() {
        let (had, most) = (amounts("1Gi", ""), amounts("8Gi", ""));
        assert_eq!(found(&had, amounts("2Gi", ""), &most), (String::new(), 1));
        assert_eq!(found(&had, had.clone(), &most), (String::new(), 0));
    }

    #[test]
    fn a_refusal_for_another_cause_sets_no_ceiling() {
        assert_eq!(found(&amounts("1Gi", "2"), amounts("2Gi", "2"), &amounts("8Gi", "1")), (String::new(), 2));
    }
}

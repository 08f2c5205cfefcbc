//! Remembered sizes: what the tasks of one group turned out to need, so that the next ones start with it.
//!
//! Learns from outcomes alone, and measures nothing. Knows nothing of where a lesson is kept, or who shares it.

mod dimension;
mod estimate;
mod remembered;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::estimate::{AS_DECLARED, Estimate};
pub(crate) use self::remembered::LostBet;
pub use self::{
    dimension::{Defaults, Dimension, Sizes},
    remembered::Remembered,
};
use crate::{
    case::{Case, Standing},
    policy::Policy,
    setup::{Bounds, ChangeKind, Resources, Setup},
    units::Bytes,
};

/// What the user wrote for a task, as far as a lesson may change it.
#[derive(Debug, Clone)]
pub struct Declared {
    /// What a first launch gets with no lesson.
    setup: Setup,
    /// The amounts that may be learnt. Memory and disk may have none written, and get one from a LimitRange.
    written: BTreeMap<Dimension, Option<u64>>,
    ceilings: Resources,
}

impl Declared {
    /// `volumes` has the `sizeLimit` of each emptyDir.
    pub fn new(setup: &Setup, volumes: BTreeMap<String, Bytes>, policy: &Policy) -> Self {
        let own = [Dimension::Memory, Dimension::Disk, Dimension::Time].map(|it| (it.clone(), it.of(setup)));
        let volumes = volumes.into_iter().map(|(name, size)| (Dimension::Volume(name), Some(size.0)));
        let may_learn = |(dimension, _): &(Dimension, _)| {
            let kind = match dimension {
                Dimension::Memory => ChangeKind::Memory,
                Dimension::Disk | Dimension::Volume(_) => ChangeKind::Disk,
                Dimension::Time => ChangeKind::Time,
            };
            let follows_the_attempt = dimension.among(&policy.per_attempt).is_some();
            policy.remember && !follows_the_attempt && !policy.forbidden_changes.contains(&kind)
        };
        let written = own.into_iter().chain(volumes).filter(may_learn).collect();
        Self { setup: setup.clone(), written, ceilings: policy.resource_limits.clone() }
    }

    /// What a first launch gets with no lesson.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    fn has(&self, estimate: &Estimate) -> bool {
        self.written.get(&estimate.dimension) == Some(&estimate.written)
    }
}

/// What is known of the sizes that one group of tasks needs. Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Lesson(Vec<Estimate>);

/// An amount of which the tasks need more than was declared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    /// Which amount.
    pub dimension: Dimension,
    /// What was declared.
    pub declared: u64,
    /// What to declare instead.
    pub needs: u64,
}

fn default_of(dimension: &Dimension, defaults: &Defaults) -> Option<Bounds> {
    defaults.get(dimension.default_key()?).copied()
}

impl Lesson {
    /// Whether nothing is known, not even that the declared size sufficed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What to declare instead.
    pub fn shortfalls(&self) -> impl Iterator<Item = Shortfall> {
        self.0.iter().filter_map(|estimate| {
            let (declared, needs) = estimate.declared().zip(estimate.size())?;
            Some(Shortfall { dimension: estimate.dimension.clone(), declared, needs })
        })
    }

    /// Whether a size grew from a LimitRange's default. It is then used only if the caller finds the same default,
    /// since it could be less than a task gets now.
    pub fn rests_on_defaults(&self) -> bool {
        self.0.iter().any(|estimate| estimate.default.is_some() && estimate.size().is_some())
    }

    /// The sizes that a task gets now, if any is more than declared. `from` names the lesson for people.
    pub fn recall(&self, declared: &Declared, defaults: &Defaults, from: &str) -> Option<Remembered> {
        let (sizes, instead_of, probe) = Default::default();
        let mut remembered = Remembered { from: from.to_owned(), successes: 0, sizes, instead_of, probe };
        for estimate in self.0.iter().filter(|estimate| declared.has(estimate)) {
            let Estimate { dimension, default, sufficed, .. } = estimate;
            let Some((own, size)) = estimate.declared().zip(estimate.size()) else { continue };
            let size = size.min(dimension.among(&declared.ceilings).unwrap_or(u64::MAX));
            if size > own && (default.is_none() || *default == default_of(dimension, defaults)) {
                remembered.sizes.insert(dimension.clone(), size);
                remembered.instead_of.insert(dimension.clone(), own);
                remembered.successes = remembered.successes.max(sufficed.len());
            }
        }
        (!remembered.sizes.is_empty()).then_some(remembered)
    }

    /// What a task's first launch gets, if that is not what was declared.
    ///
    /// `may_probe` is false while another launch probes, and for a task that may not be retried.
    pub fn first_launch(
        &self,
        declared: &Declared,
        defaults: &Defaults,
        from: &str,
        may_probe: bool,
    ) -> Option<Standing> {
        let mut remembered = self.recall(declared, defaults, from)?;
        let mut setup = declared.setup.clone();
        for estimate @ Estimate { dimension, default, .. } in &self.0 {
            let Some(size) = remembered.sizes.get_mut(dimension) else { continue };
            // One amount at a time, so that a failure tells which was too small.
            if let Some(smaller) = estimate.probe(*size).filter(|_| may_probe && remembered.probe.is_empty()) {
                remembered.probe.insert(dimension.clone(), std::mem::replace(size, smaller));
            }
            dimension.set(&mut setup, *size);
            setup.defaults.extend(dimension.default_key().map(str::to_owned).zip(*default));
        }
        Some(Standing { remembered: Some(remembered.into()), ..Standing::new(setup) })
    }

    /// Forgets each amount that is no longer declared as it was.
    pub fn keep_to(&mut self, declared: &Declared) {
        self.0.retain(|estimate| declared.has(estimate));
    }

    /// Forgets the amounts of which the cluster did not have this much.
    pub fn forget(&mut self, sizes: &Sizes) {
        self.0.retain(|estimate| !sizes.contains_key(&estimate.dimension));
    }

    /// Takes in a failure. Only one of retrial's own bets teaches anything.
    pub fn on_failure(&mut self, case: &Case) {
        match case.lost_bet() {
            Some(LostBet::TooLarge(sizes)) => self.forget(&sizes),
            Some(LostBet::Probe(sizes)) if !case.failure.aborted() => {
                let probed = self.0.iter_mut().filter(|estimate| sizes.contains_key(&estimate.dimension));
                probed.for_each(Estimate::on_lost_probe);
            }
            _ => {}
        }
    }

    /// Takes in that a task succeeded, with this standing.
    pub fn on_success(&mut self, declared: &Declared, standing: &Standing) {
        self.keep_to(declared);
        let Setup { env, tolerations, node_selector, .. } = &standing.setup;
        // The size alone is not known to do, if the strategy also set a heap flag or chose a pool of larger nodes.
        if env.is_empty() && tolerations.is_empty() && *node_selector == declared.setup.node_selector {
            declared.written.iter().for_each(|(dimension, written)| self.learn(dimension, *written, standing));
        }
    }

    fn learn(&mut self, dimension: &Dimension, written: Option<u64>, standing: &Standing) {
        let Standing { setup, history, remembered, .. } = standing;
        let default = default_of(dimension, &setup.defaults);
        let own = estimate::declared(written, default);
        let known = self.0.iter().position(|estimate| estimate.dimension == *dimension);
        if own.is_none() && known.is_none() {
            return;
        }
        let at = known.unwrap_or_else(|| {
            self.0.push(Estimate::new(dimension.clone(), written));
            self.0.len() - 1
        });
        let estimate = &mut self.0[at];
        let had = dimension.of(setup).filter(|had| own.is_some_and(|own| *had > own)).unwrap_or(AS_DECLARED);
        if remembered.as_ref().is_some_and(|it| it.probe.contains_key(dimension)) {
            return estimate.on_good_probe(had);
        }
        let has_grown = had != AS_DECLARED && history.iter().any(|past| dimension.was_less_in(past, had));
        // A strategy that doubles on any error would otherwise double the lesson again and again.
        let was_needed = remembered.as_ref().is_none_or(|it| !it.sizes.contains_key(dimension))
            || history.iter().any(|past| dimension.ran_out_in(&past.failure));
        if has_grown && was_needed {
            if estimate.default != default {
                estimate.sufficed.retain(|size| *size == AS_DECLARED);
                estimate.default = default;
            }
            estimate.on_success(had);
        } else {
            estimate.on_success(had.min(estimate.size().unwrap_or(AS_DECLARED)));
        }
    }
}

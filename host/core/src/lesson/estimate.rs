//! The rule for one amount: which size a first launch gets, and when to try a smaller one.

use serde::{Deserialize, Serialize};

use super::Dimension;
use crate::setup::Bounds;

/// How many of the sizes that sufficed are kept.
const KEPT: usize = 10;
/// The size is the third largest of those, so that one or two giants do not inflate the rest.
const RANK: usize = 3;
/// How many successes come before a probe. A lost probe doubles that.
const SHORTEST_WAIT: u32 = 4;
const LONGEST_WAIT: u32 = 128;
/// How many probes in a row must succeed before the size is lowered.
const GOOD_PROBES: u32 = 3;

/// Stands in `sufficed` for the declared amount, which is not always known: a LimitRange may supply it.
pub(super) const AS_DECLARED: u64 = 0;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Estimate {
    pub(super) dimension: Dimension,
    /// The amount in the task file or the template. The estimate holds only while this is unchanged.
    pub(super) written: Option<u64>,
    /// What a LimitRange added to that, when the amount last grew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) default: Option<Bounds>,
    /// Oldest first.
    pub(super) sufficed: Vec<u64>,
    /// The successes above the declared amount since a probe was last lost.
    successes: u32,
    wait: u32,
    good_probes: u32,
}

/// The amount that a launch has if retrial changes nothing.
pub(super) fn declared(written: Option<u64>, default: Option<Bounds>) -> Option<u64> {
    let Bounds { request, limit } = default.unwrap_or_default();
    limit.or(written).or(request)
}

impl Estimate {
    pub(super) fn new(dimension: Dimension, written: Option<u64>) -> Self {
        let wait = SHORTEST_WAIT;
        Self { dimension, written, default: None, sufficed: Vec::new(), successes: 0, wait, good_probes: 0 }
    }

    pub(super) fn declared(&self) -> Option<u64> {
        declared(self.written, self.default)
    }

    /// What a first launch gets, if that is more than was declared.
    pub(super) fn size(&self) -> Option<u64> {
        let mut ranked = self.sufficed.clone();
        ranked.sort_unstable();
        let size = *ranked.get(ranked.len().saturating_sub(RANK))?;
        (size > self.declared()?).then_some(size)
    }

    /// The smaller amount to try in place of `size`, if it is time to. A shorter time limit would free nothing.
    pub(super) fn probe(&self, size: u64) -> Option<u64> {
        let smaller = (size / 4 * 3).next_multiple_of(1 << 20).max(self.declared()?);
        (self.successes >= self.wait && self.dimension != Dimension::Time && smaller < size).then_some(smaller)
    }

    pub(super) fn on_success(&mut self, amount: u64) {
        self.sufficed.push(amount);
        self.sufficed.drain(..self.sufficed.len().saturating_sub(KEPT));
        self.successes = if self.size().is_some() { self.successes.saturating_add(1).min(LONGEST_WAIT) } else { 0 };
    }

    pub(super) fn on_good_probe(&mut self, amount: u64) {
        self.good_probes = self.good_probes.saturating_add(1);
        if self.good_probes >= GOOD_PROBES {
            self.sufficed.iter_mut().for_each(|size| *size = amount.min(*size));
            (self.good_probes, self.wait) = (0, SHORTEST_WAIT);
        }
    }

    pub(super) fn on_lost_probe(&mut self) {
        (self.successes, self.good_probes, self.wait) = (0, 0, self.wait.saturating_mul(2).min(LONGEST_WAIT));
    }
}

//! What one launch owes to a lesson.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Dimension, Sizes};
use crate::{case::Case, room, setup::Setup};

/// The sizes that a task was given because other tasks needed them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remembered {
    /// Whose lesson it is, as ``group `align` `` or `cronjob/nightly`.
    pub from: String,
    /// How many successes the sizes rest on.
    pub successes: usize,
    /// What the task was given.
    pub sizes: Sizes,
    /// What it would have had otherwise, and goes back to if there is no room.
    pub instead_of: Sizes,
    /// If the launch tries whether less would do, the full amount of what it has less of.
    #[serde(default, skip_serializing_if = "Sizes::is_empty")]
    pub probe: Sizes,
}

impl Remembered {
    /// Whether the launch has less than is remembered, to try whether that would do.
    pub fn is_probe(&self) -> bool {
        !self.probe.is_empty()
    }

    /// Whether a launch with this setup still has one of the sizes. A strategy may have replaced them since.
    pub fn shows_in(&self, setup: &Setup) -> bool {
        self.sizes.iter().any(|(dimension, size)| dimension.of(setup) == Some(*size))
    }

    /// The amounts of `instead_of` that are less than the launch has.
    pub fn way_back(&self, setup: &Setup) -> Sizes {
        let is_less = |(dimension, amount): &(Dimension, u64)| Some(*amount) < dimension.of(setup);
        self.instead_of.clone().into_iter().filter(is_less).collect()
    }
}

/// As ``memory 8Gi in place of 2Gi, remembered from 3 successes of group `align` ``.
impl fmt::Display for Remembered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (dimension, size) in &self.sizes {
            write!(f, "{dimension} {}", dimension.show(*size))?;
            match (self.probe.get(dimension), self.instead_of.get(dimension)) {
                (Some(full), _) => write!(f, " as a probe below {}, ", dimension.show(*full))?,
                (_, Some(other)) => write!(f, " in place of {}, ", dimension.show(*other))?,
                _ => f.write_str(", ")?,
            }
        }
        let noun = if self.successes == 1 { "success" } else { "successes" };
        write!(f, "remembered from {} {noun} of {}", self.successes, self.from)
    }
}

/// A failure that may be retrial's own doing, since retrial chose the size. It costs the task nothing.
pub(crate) enum LostBet {
    /// The cluster has no room for a remembered size. The task goes back to these amounts.
    TooLarge(Sizes),
    /// A probe failed. Too little memory can show as any error, so the kind of failure is not looked at.
    Probe(Sizes),
}

impl Case {
    pub(crate) fn lost_bet(&self) -> Option<LostBet> {
        let (remembered, setup) = (self.standing.remembered.as_deref()?, &self.standing.setup);
        let back = remembered.way_back(setup);
        // If the strategy grew the launch beyond a remembered size that had a node, the task goes back to that first.
        let nearer = room::smaller_size(&self.standing.history, &setup.resources).filter(|earlier| {
            back.iter().all(|(dimension, amount)| dimension.among(earlier).is_none_or(|earlier| earlier >= *amount))
        });
        if self.failure.is_too_large() && !back.is_empty() && nearer.is_none() {
            return Some(LostBet::TooLarge(back));
        }
        remembered.is_probe().then(|| LostBet::Probe(remembered.probe.clone()))
    }

    /// Whether the strategy has a say. It has none about a launch whose size was retrial's own bet.
    #[doc(hidden)]
    pub fn is_for_the_strategy(&self) -> bool {
        self.lost_bet().is_none()
    }
}

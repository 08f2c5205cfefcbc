//! Amounts of resources, and how to grow one.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::Limit;

/// A mebibyte, in bytes.
pub const MIB: u64 = 1 << 20;
/// A gibibyte, in bytes.
pub const GIB: u64 = 1 << 30;

/// What a launch had, a change to that, or the ceilings on it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resources {
    /// Memory, in bytes.
    pub memory: Option<u64>,
    /// Processor time, in thousandths of a core.
    pub millicpus: Option<u64>,
    /// Local disk, in bytes.
    pub disk: Option<u64>,
    /// How long a launch may take.
    pub time: Option<Duration>,
    /// All else by its name in Kubernetes, such as `nvidia.com/gpu`.
    pub other: BTreeMap<String, u64>,
}

impl Resources {
    /// The change that multiplies one limit by a `factor` above 1, for [`Answer::resources`](crate::Answer::resources).
    ///
    /// It may pass the ceiling, so that retrial caps it and tells the user. It fails only if it would gain nothing.
    pub fn grown(&self, limit: &Limit, factor: f64, ceilings: &Self) -> Result<Self, CannotGrow> {
        let grow = |amount: fn(&Self) -> Option<u64>| match (amount(self), amount(ceilings)) {
            (None | Some(0), _) => Err(CannotGrow::NotSet(limit.clone())),
            (Some(now), Some(ceiling)) if now >= ceiling => Err(CannotGrow::AtCeiling(limit.clone())),
            (Some(now), _) => Ok((now as f64 * factor).round() as u64),
        };
        let mut change = Self::default();
        match limit {
            Limit::Memory => change.memory = Some(grow(|of| of.memory)?),
            Limit::Disk => change.disk = Some(grow(|of| of.disk)?),
            Limit::Time => change.time = Some(Duration::from_millis(grow(|of| of.time.map(millis))?)),
            Limit::Other(_) => return Err(CannotGrow::NotSet(limit.clone())),
        }
        Ok(change)
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Why a retry can have no more of something. It reads well as a note.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CannotGrow {
    /// The launch had no such limit.
    NotSet(Limit),
    /// The launch already had all that `resourceLimits` allows.
    AtCeiling(Limit),
}

impl fmt::Display for CannotGrow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSet(limit) => write!(f, "the task sets no {limit} limit that could be raised"),
            Self::AtCeiling(limit) => write!(f, "{limit} is already at its ceiling in resourceLimits"),
        }
    }
}

impl std::error::Error for CannotGrow {}

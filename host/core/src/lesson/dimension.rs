//! The amounts that can be remembered.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    case::PastFailure,
    cause::Cause,
    failure::{Failure, Limit},
    setup::{Bounds, Resources, Setup},
    units::{Bytes, duration},
};

/// Amounts in bytes, or for time in milliseconds.
pub type Sizes = BTreeMap<Dimension, u64>;
/// What a LimitRange gives a task, as in [`Setup::defaults`].
pub type Defaults = BTreeMap<String, Bounds>;

/// One amount of a launch that a task can run out of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Dimension {
    /// Its memory.
    #[serde(rename = "memoryBytes")]
    Memory,
    /// Its local disk.
    #[serde(rename = "diskBytes")]
    Disk,
    /// Its time limit.
    #[serde(rename = "timeMs")]
    Time,
    /// The `sizeLimit` of the emptyDir of this name. The name has no capital letter, so it is none of the others.
    #[serde(untagged)]
    Volume(String),
}

impl Dimension {
    /// The amount in a setup. A volume has one only if it has grown.
    pub(crate) fn of(&self, setup: &Setup) -> Option<u64> {
        match self {
            Self::Volume(name) => setup.volumes.get(name).map(|size| size.0),
            _ => self.among(&setup.resources),
        }
    }

    /// The amount among resources. A volume counts as disk.
    pub(crate) fn among(&self, resources: &Resources) -> Option<u64> {
        match self {
            Self::Memory => resources.memory.map(|size| size.0),
            Self::Disk | Self::Volume(_) => resources.disk.map(|size| size.0),
            Self::Time => resources.time.map(duration::millis),
        }
    }

    pub(crate) fn set(&self, setup: &mut Setup, amount: u64) {
        match self {
            Self::Memory => setup.resources.memory = Some(Bytes(amount)),
            Self::Disk => setup.resources.disk = Some(Bytes(amount)),
            Self::Time => setup.resources.time = Some(Duration::from_millis(amount).min(duration::LONGEST)),
            Self::Volume(name) => _ = setup.volumes.insert(name.clone(), Bytes(amount)),
        }
    }

    /// Its key in [`Defaults`].
    pub(super) fn default_key(&self) -> Option<&'static str> {
        match self {
            Self::Memory => Some("memory"),
            Self::Disk => Some("ephemeral-storage"),
            Self::Time | Self::Volume(_) => None,
        }
    }

    /// Whether the failure shows that the task ran out of this.
    pub(crate) fn ran_out_in(&self, failure: &Failure) -> bool {
        let shows = |limit, causes: &[Cause]| {
            failure.limit == Some(limit) || failure.cause.is_some_and(|cause| causes.contains(&cause))
        };
        match (self, &failure.volume) {
            _ if failure.aborted() || failure.container.is_some() => false,
            (Self::Volume(name), Some(volume)) => *name == volume.name,
            (Self::Volume(_), None) | (_, Some(_)) => false,
            (Self::Memory, _) => shows(Limit::Memory, &[Cause::Memory, Cause::Heap]),
            (Self::Disk, _) => shows(Limit::Disk, &[Cause::Disk]),
            (Self::Time, _) => shows(Limit::Time, &[Cause::Time]),
        }
    }

    /// Whether an earlier launch is known to have had less than `amount`.
    pub(super) fn was_less_in(&self, past: &PastFailure, amount: u64) -> bool {
        match self {
            Self::Volume(_) => self.ran_out_in(&past.failure),
            _ => self.among(&past.resources).is_some_and(|had| had < amount),
        }
    }

    /// As `8Gi` or `2h`.
    pub fn show(&self, amount: u64) -> String {
        match self {
            Self::Time => duration::show(Duration::from_millis(amount)),
            _ => Bytes(amount).to_string(),
        }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Disk => f.write_str("disk"),
            Self::Time => f.write_str("time"),
            Self::Volume(name) => write!(f, "volume `{name}`"),
        }
    }
}

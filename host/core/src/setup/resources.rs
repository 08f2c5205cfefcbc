//! Amounts of resources, and sums with them.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::units::{Bytes, Cpus, duration};

/// Amounts of resources: what a launch has, a change to that, or a ceiling on it. A new kind goes in `other`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// Memory: the limit, or the request where there is no limit.
    #[serde(rename = "memoryBytes", skip_serializing_if = "Option::is_none")]
    pub memory: Option<Bytes>,
    /// Processor time: the request.
    #[serde(rename = "millicpus", skip_serializing_if = "Option::is_none")]
    pub cpus: Option<Cpus>,
    /// Local disk: the limit, or the request where there is no limit.
    #[serde(rename = "diskBytes", skip_serializing_if = "Option::is_none")]
    pub disk: Option<Bytes>,
    /// How long the launch may take.
    #[serde(rename = "timeMs", with = "duration::as_optional_millis", skip_serializing_if = "Option::is_none")]
    pub time: Option<Duration>,
    /// All else, by its name in Kubernetes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other: BTreeMap<String, u64>,
}

impl Resources {
    /// Whether no amount is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Pairs each amount with its counterpart. `pick` sees both in the resource's smallest unit.
    pub(crate) fn zip(&self, with: &Self, pick: impl Fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        let bytes = |a: Option<Bytes>, b: Option<Bytes>| pick(a.map(|a| a.0), b.map(|b| b.0)).map(Bytes);
        let named =
            |name: &String| Some((name.clone(), pick(self.other.get(name).copied(), with.other.get(name).copied())?));
        Self {
            memory: bytes(self.memory, with.memory),
            cpus: pick(self.cpus.map(|a| a.0), with.cpus.map(|b| b.0)).map(Cpus),
            disk: bytes(self.disk, with.disk),
            time: pick(self.time.map(duration::millis), with.time.map(duration::millis)).map(Duration::from_millis),
            other: self.other.keys().chain(with.other.keys()).filter_map(named).collect(),
        }
    }

    /// These amounts, and `fallback`'s where there is none.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        self.zip(fallback, Option::or)
    }

    /// The greater of each pair of amounts.
    #[must_use]
    pub fn at_least(&self, floor: &Self) -> Self {
        self.zip(floor, Option::max)
    }

    /// Each amount, held to its ceiling.
    #[must_use]
    pub fn at_most(&self, ceilings: &Self) -> Self {
        self.zip(ceilings, |amount, ceiling| Some(amount?.min(ceiling.unwrap_or(u64::MAX))))
    }

    /// The lower of each pair of ceilings.
    #[must_use]
    #[doc(hidden)]
    pub fn within(&self, ceilings: &Self) -> Self {
        self.or(ceilings).at_most(ceilings)
    }

    /// The amounts that are less than in `other`.
    #[must_use]
    #[doc(hidden)]
    pub fn below(&self, other: &Self) -> Self {
        self.zip(other, |amount, other| amount.filter(|_| amount < other))
    }

    /// These ceilings, each raised as far as it takes to admit `amounts`.
    #[must_use]
    #[doc(hidden)]
    pub fn admitting(&self, amounts: &Self) -> Self {
        self.zip(amounts, |ceiling, amount| ceiling.and(ceiling.max(amount)))
    }

    /// The amounts that are not the same in `before`.
    #[must_use]
    #[doc(hidden)]
    pub fn changed_from(&self, before: &Self) -> Self {
        self.zip(before, |now, before| now.filter(|_| now != before))
    }

    /// Each amount, multiplied.
    #[must_use]
    #[doc(hidden)]
    pub fn times(&self, factor: u32) -> Self {
        let mut product = self.zip(self, |amount, _| Some(amount?.saturating_mul(factor.into()).min(i64::MAX as u64)));
        product.time = product.time.map(|time| time.min(duration::LONGEST));
        product
    }
}

/// As `memory 200Mi, cpus 2`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = [
            self.memory.map(|memory| format!("memory {memory}")),
            self.cpus.map(|cpus| format!("cpus {cpus}")),
            self.disk.map(|disk| format!("disk {disk}")),
            self.time.map(|time| format!("time {}", duration::show(time))),
        ];
        let other = self.other.iter().map(|(name, amount)| format!("{name} {amount}"));
        f.write_str(&amounts.into_iter().flatten().chain(other).collect::<Vec<_>>().join(", "))
    }
}

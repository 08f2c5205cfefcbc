//! What a launch is given, and how a strategy may change that.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::units::{Bytes, Cpus, duration};

/// Amounts of resources: what a launch has, a change to that, or a ceiling on it. A new kind goes in `other`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// Memory: both request and limit.
    #[serde(rename = "memoryBytes", skip_serializing_if = "Option::is_none")]
    pub memory: Option<Bytes>,
    /// Processor time: the request.
    #[serde(rename = "millicpus", skip_serializing_if = "Option::is_none")]
    pub cpus: Option<Cpus>,
    /// Local disk: both request and limit.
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
    fn zip(&self, with: &Self, pick: impl Fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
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

/// Lets a pod onto nodes that have a taint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toleration {
    /// The taint's key.
    pub key: String,
    /// The taint's value; none tolerates any.
    pub value: Option<String>,
    /// The taint's effect; none tolerates all.
    pub effect: Option<String>,
    /// With `NoExecute`, how long the pod may stay.
    pub seconds: Option<u32>,
}

/// All that may differ between two launches of one task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setup {
    /// The launch's resources.
    pub resources: Resources,
    /// The whole node selector, the task's own entries included.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Tolerations on top of the task's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// Environment variables on top of the task's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Nodes to keep away from while another will do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub avoid_nodes: Vec<String>,
}

/// How a strategy wants the next launch to differ.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Changes {
    /// How long to wait first.
    #[serde(rename = "delayMs", with = "duration::as_optional_millis", skip_serializing_if = "Option::is_none")]
    pub delay: Option<Duration>,
    /// New amounts. A named resource of 0 is dropped.
    #[serde(skip_serializing_if = "Resources::is_empty")]
    pub resources: Resources,
    /// Node selector entries to set, or with no value to remove.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, Option<String>>,
    /// Tolerations to add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// Environment variables to set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Nodes to keep away from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub avoid_nodes: Vec<String>,
}

/// The kinds of change that an answer can hold, beside its delay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is a field of `Changes` or of `Resources`")]
pub enum ChangeKind {
    Memory,
    Cpus,
    Disk,
    Time,
    OtherResources,
    NodeSelector,
    Tolerations,
    Env,
    AvoidNodes,
}

impl ChangeKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Memory,
        Self::Cpus,
        Self::Disk,
        Self::Time,
        Self::OtherResources,
        Self::NodeSelector,
        Self::Tolerations,
        Self::Env,
        Self::AvoidNodes,
    ];

    /// The name in messages, flags and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpus => "cpus",
            Self::Disk => "disk",
            Self::Time => "time",
            Self::OtherResources => "otherResources",
            Self::NodeSelector => "nodeSelector",
            Self::Tolerations => "tolerations",
            Self::Env => "env",
            Self::AvoidNodes => "avoidNodes",
        }
    }
}

impl Changes {
    /// Drops the changes of one kind, and says whether there were any.
    #[doc(hidden)]
    pub fn drop_kind(&mut self, kind: ChangeKind) -> bool {
        fn clear<T: Default + PartialEq>(part: &mut T) -> bool {
            std::mem::take(part) != T::default()
        }
        match kind {
            ChangeKind::Memory => clear(&mut self.resources.memory),
            ChangeKind::Cpus => clear(&mut self.resources.cpus),
            ChangeKind::Disk => clear(&mut self.resources.disk),
            ChangeKind::Time => clear(&mut self.resources.time),
            ChangeKind::OtherResources => clear(&mut self.resources.other),
            ChangeKind::NodeSelector => clear(&mut self.node_selector),
            ChangeKind::Tolerations => clear(&mut self.tolerations),
            ChangeKind::Env => clear(&mut self.env),
            ChangeKind::AvoidNodes => clear(&mut self.avoid_nodes),
        }
    }
}

impl Setup {
    /// Carries a mended task file into a setup that has grown: whatever the file changed from `old`
    /// to `new` is taken from `new`, or from `formula` if that has it, and the rest is kept.
    #[must_use]
    #[doc(hidden)]
    pub fn rebased(&self, old: &Self, new: &Self, formula: &Resources) -> Self {
        let outdated = old.resources.changed_from(&new.resources);
        let kept = self.resources.zip(&outdated, |amount, outdated| amount.filter(|_| outdated.is_none()));
        let mended = new
            .resources
            .changed_from(&old.resources)
            .zip(formula, |amount, grown| amount.map(|amount| grown.unwrap_or(amount)));
        let mut node_selector = self.node_selector.clone();
        node_selector.retain(|key, _| old.node_selector.get(key) == new.node_selector.get(key));
        let is_new = |(key, value): &(String, String)| old.node_selector.get(key) != Some(value);
        node_selector.extend(new.node_selector.clone().into_iter().filter(is_new));
        Self { resources: mended.or(&kept), node_selector, ..self.clone() }
    }

    /// Makes the changes.
    pub fn apply(&mut self, changes: &Changes) {
        self.resources = changes.resources.or(&self.resources);
        self.resources.other.retain(|_, amount| *amount > 0);
        for (key, value) in &changes.node_selector {
            match value {
                Some(value) => self.node_selector.insert(key.clone(), value.clone()),
                None => self.node_selector.remove(key),
            };
        }
        self.env.extend(changes.env.clone());
        add_new(&mut self.tolerations, &changes.tolerations);
        add_new(&mut self.avoid_nodes, &changes.avoid_nodes);
    }
}

fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup(memory: u64, cpus: u64, selector: &[(&str, &str)]) -> Setup {
        let resources = Resources { memory: Some(Bytes(memory)), cpus: Some(Cpus(cpus)), ..Resources::default() };
        let node_selector = selector.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Setup { resources, node_selector, ..Setup::default() }
    }

    #[test]
    fn what_the_file_changed_wins_and_what_it_did_not_stays_grown() {
        let (old, new) =
            (setup(640, 1, &[("zone", "a"), ("spot", "yes")]), setup(64, 1, &[("zone", "b"), ("spot", "yes")]));
        let grown = setup(1280, 4, &[("zone", "a"), ("pool", "big")]);
        let formula = Resources { memory: Some(Bytes(128)), ..Resources::default() };
        assert_eq!(grown.rebased(&old, &new, &formula), setup(128, 4, &[("zone", "b"), ("pool", "big")]));
        assert_eq!(grown.rebased(&old, &old, &formula), grown);
        assert_eq!(grown.rebased(&old, &Setup::default(), &Resources::default()).resources, Resources::default());
    }
}

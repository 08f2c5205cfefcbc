//! What a launch is given, and how a strategy may change that.

mod resources;

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

pub use self::resources::Resources;
use crate::units::{Bytes, duration};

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
    /// The `sizeLimit` of each emptyDir that has grown, by the volume's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub volumes: BTreeMap<String, Bytes>,
    /// What the cluster gave the task where its template has no limit, by the resource's name in Kubernetes.
    /// A LimitRange's default limit can be raised only by writing one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub defaults: BTreeMap<String, Bounds>,
}

/// The request and the limit for one resource, in its smallest unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Bounds {
    pub request: Option<u64>,
    pub limit: Option<u64>,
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
        crate::text::variant_name(&self)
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
    /// Applies an edit of the task file to a setup that has grown: whatever the file changed from `old`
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
        // Once the file changes an amount, the cluster's default for that resource no longer applies.
        let is_mended = |name: &str| match name {
            "memory" => old.resources.memory != new.resources.memory,
            "cpu" => old.resources.cpus != new.resources.cpus,
            _ => old.resources.disk != new.resources.disk,
        };
        let defaults = self.defaults.clone().into_iter().filter(|(name, _)| !is_mended(name)).collect();
        Self { resources: mended.or(&kept), node_selector, defaults, ..self.clone() }
    }

    /// The amounts that are not those of `before`, as ``memory 200Mi, volume `scratch` 2Gi``.
    #[doc(hidden)]
    pub fn sizes_changed_from(&self, before: &Self) -> Option<String> {
        let resources = self.resources.changed_from(&before.resources);
        let volumes = self.volumes.iter().filter(|(name, size)| before.volumes.get(*name) != Some(size));
        let mut sizes = Vec::from_iter((!resources.is_empty()).then(|| resources.to_string()));
        sizes.extend(volumes.map(|(name, size)| format!("volume `{name}` {size}")));
        (!sizes.is_empty()).then(|| sizes.join(", "))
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
        self.avoid(&changes.avoid_nodes);
    }

    /// Adds to the nodes to keep away from.
    #[doc(hidden)]
    pub fn avoid(&mut self, nodes: &[String]) {
        add_new(&mut self.avoid_nodes, nodes);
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
    use crate::units::Cpus;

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

//! What a strategy proposes.

use std::{collections::BTreeMap, time::Duration};

use crate::Resources;

/// What can follow a failure. In `params` it is read from its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Launch the task again.
    Retry,
    /// Give this task up, and go on with the others.
    Ignore,
    /// Start nothing new, let running tasks end, then fail.
    Finish,
    /// Stop running tasks now, and fail.
    Terminate,
}

/// Launch the task again.
pub fn retry() -> Answer {
    Action::Retry.into()
}

/// Give this task up, and go on with the others.
pub fn ignore() -> Answer {
    Action::Ignore.into()
}

/// Start nothing new, let running tasks end, then fail.
pub fn finish() -> Answer {
    Action::Finish.into()
}

/// Stop running tasks now, and fail.
pub fn terminate() -> Answer {
    Action::Terminate.into()
}

/// A strategy's answer, built like `retry().memory(4 * GIB).after(delay).note("why")`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Answer {
    /// The proposed action.
    pub action: Action,
    /// One line for the user.
    pub note: Option<String>,
    /// How the next launch differs. Only a retry takes these along.
    pub changes: Changes,
}

/// How the next launch differs. All but the delay lasts for every later launch of the task.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// How long to wait first. None leaves it to `retryDelay`.
    pub delay: Option<Duration>,
    /// New amounts.
    pub resources: Resources,
    /// Node selector entries to set, or with no value to remove.
    pub node_selector: BTreeMap<String, Option<String>>,
    /// Tolerations to add.
    pub tolerations: Vec<Toleration>,
    /// Environment variables to set.
    pub env: BTreeMap<String, String>,
    /// Nodes to keep away from while another will do.
    pub avoid_nodes: Vec<String>,
    /// Changes that later releases of retrial define.
    pub extensions: BTreeMap<String, String>,
}

/// Lets a pod onto nodes that have a taint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Toleration {
    /// The taint's key.
    pub key: String,
    /// The taint's value; none tolerates any.
    pub value: Option<String>,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`; none tolerates all three.
    pub effect: Option<String>,
    /// With `NoExecute`: how many seconds the pod may stay once the taint is there.
    pub seconds: Option<u32>,
}

impl Toleration {
    /// Tolerates every taint with that key.
    pub fn of(key: impl Into<String>) -> Self {
        Self { key: key.into(), value: None, effect: None, seconds: None }
    }
}

impl From<Action> for Answer {
    fn from(action: Action) -> Self {
        Self { action, note: None, changes: Changes::default() }
    }
}

impl Answer {
    /// Says why, in one line that is shown and recorded with the decision.
    pub fn note(mut self, note: impl ToString) -> Self {
        self.note = Some(note.to_string());
        self
    }

    /// Waits before the retry, in place of `retryDelay`.
    pub fn after(mut self, delay: Duration) -> Self {
        self.changes.delay = Some(delay);
        self
    }

    /// Sets the memory, in bytes.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.changes.resources.memory = Some(bytes);
        self
    }

    /// Sets the processor time, in thousandths of a core.
    pub fn millicpus(mut self, millicpus: u64) -> Self {
        self.changes.resources.millicpus = Some(millicpus);
        self
    }

    /// Sets the local disk, in bytes.
    pub fn disk(mut self, bytes: u64) -> Self {
        self.changes.resources.disk = Some(bytes);
        self
    }

    /// Sets how long the launch may take.
    pub fn time(mut self, time: Duration) -> Self {
        self.changes.resources.time = Some(time);
        self
    }

    /// Sets a resource by its name in Kubernetes, such as `nvidia.com/gpu`. 0 drops it.
    pub fn resource(mut self, name: impl Into<String>, amount: u64) -> Self {
        self.changes.resources.other.insert(name.into(), amount);
        self
    }

    /// Sets every amount that `amounts` has, and leaves the others.
    pub fn resources(mut self, amounts: Resources) -> Self {
        let own = &mut self.changes.resources;
        own.memory = amounts.memory.or(own.memory);
        own.millicpus = amounts.millicpus.or(own.millicpus);
        own.disk = amounts.disk.or(own.disk);
        own.time = amounts.time.or(own.time);
        own.other.extend(amounts.other);
        self
    }

    /// Adds an entry to the node selector, or replaces one.
    pub fn set_node_selector(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.changes.node_selector.insert(key.into(), Some(value.into()));
        self
    }

    /// Takes an entry out of the node selector.
    pub fn remove_node_selector(mut self, key: impl Into<String>) -> Self {
        self.changes.node_selector.insert(key.into(), None);
        self
    }

    /// Adds a toleration.
    pub fn tolerate(mut self, toleration: Toleration) -> Self {
        self.changes.tolerations.push(toleration);
        self
    }

    /// Sets an environment variable. Names that begin with `RETRIAL_` are taken.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.changes.env.insert(name.into(), value.into());
        self
    }

    /// Keeps away from a node while another will do.
    pub fn avoid_node(mut self, node: impl Into<String>) -> Self {
        self.changes.avoid_nodes.push(node.into());
        self
    }

    /// Asks for a change that a later release defines. To a release that does not know the key, it is a fault.
    pub fn extension(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.changes.extensions.insert(key.into(), value.into());
        self
    }
}

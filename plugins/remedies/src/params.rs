use std::{collections::BTreeMap, fmt};

use retrial_strategy::{Action, Answer, retry};
use serde::{Deserialize, Deserializer, de};

/// The `params` of `adaptive`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map of settings")]
pub struct Params {
    pub(crate) factor: f64,
    pub(crate) retry_other_errors: bool,
    pub(crate) leave_spot: Option<LeaveSpot>,
    pub(crate) larger_gpu: Option<LargerGpu>,
    otherwise: Action,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            factor: 2.0,
            retry_other_errors: false,
            leave_spot: None,
            larger_gpu: None,
            otherwise: Action::Terminate,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map with `afterAborts` and a node selector")]
pub(crate) struct LeaveSpot {
    pub(crate) after_aborts: u32,
    #[serde(default)]
    pub(crate) set_node_selector: Labels,
    #[serde(default)]
    pub(crate) remove_node_selector: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map with a node selector")]
pub(crate) struct LargerGpu {
    #[serde(default)]
    pub(crate) set_node_selector: Labels,
    #[serde(default)]
    pub(crate) remove_node_selector: Vec<String>,
}

impl Params {
    /// Refuses settings that would do nothing. The error begins with the key.
    pub fn check(&self) -> Result<(), &'static str> {
        let stays = |gpu: &LargerGpu| gpu.set_node_selector.is_empty() && gpu.remove_node_selector.is_empty();
        let moves = |leave: &LeaveSpot| !leave.set_node_selector.is_empty() || !leave.remove_node_selector.is_empty();
        if self.factor <= 1.0 {
            Err("factor: it must be above 1, or the limit would not grow")
        } else if !self.leave_spot.iter().all(moves) {
            Err("leaveSpot: say how to leave, with `setNodeSelector` or `removeNodeSelector`")
        } else if self.larger_gpu.iter().any(stays) {
            Err("largerGpu: say where it is, with `setNodeSelector` or `removeNodeSelector`")
        } else {
            Ok(())
        }
    }

    pub(crate) fn give_up(&self) -> Answer {
        self.otherwise.into()
    }

    /// The answer to an error for which no change is known to help.
    pub(crate) fn other_error(&self) -> Answer {
        if self.retry_other_errors { retry() } else { self.give_up() }
    }
}

pub(crate) type Labels = BTreeMap<String, LabelValue>;

/// Labels are text, but YAML reads `spot: false` and `tier: 2` as something else.
pub(crate) struct LabelValue(pub(crate) String);

impl<'de> Deserialize<'de> for LabelValue {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar).map(Self)
    }
}

struct Scalar;

impl de::Visitor<'_> for Scalar {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a label's value, in quotes")
    }

    fn visit_str<E>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<String, E> {
        Ok(value.to_string())
    }
}

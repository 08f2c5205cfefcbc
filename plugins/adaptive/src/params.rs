use std::{collections::BTreeMap, fmt};

use retrial_strategy::{Action, Answer, Result};
use serde::{Deserialize, Deserializer, de};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map of settings")]
pub(crate) struct Params {
    pub(crate) factor: f64,
    pub(crate) retry_other_errors: bool,
    pub(crate) leave_spot: Option<LeaveSpot>,
    otherwise: Action,
}

impl Default for Params {
    fn default() -> Self {
        Self { factor: 2.0, retry_other_errors: false, leave_spot: None, otherwise: Action::Terminate }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map with `afterAborts` and a node selector")]
pub(crate) struct LeaveSpot {
    pub(crate) after_aborts: u32,
    #[serde(default)]
    pub(crate) set_node_selector: BTreeMap<String, LabelValue>,
    #[serde(default)]
    pub(crate) remove_node_selector: Vec<String>,
}

impl Params {
    pub(crate) fn checked(self) -> Result<Self> {
        let moves = |leave: &LeaveSpot| !leave.set_node_selector.is_empty() || !leave.remove_node_selector.is_empty();
        if self.factor <= 1.0 {
            Err("params.factor: it must be above 1, or the limit would not grow".into())
        } else if !self.leave_spot.iter().all(moves) {
            Err("params.leaveSpot: say how to leave, with `setNodeSelector` or `removeNodeSelector`".into())
        } else {
            Ok(self)
        }
    }

    pub(crate) fn give_up(&self) -> Answer {
        self.otherwise.into()
    }
}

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

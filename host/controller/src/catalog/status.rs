//! The `status` of an ErrorStrategy. Pure.

use jiff::Timestamp;
use retrial_core::text::{printable, shortened};
use serde_json::{Value, json};

/// The reason of the Ready condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub(super) enum Reason {
    Loaded,
    InvalidSpec,
    InvalidParams,
    SourceUnavailable,
    PullFailed,
    LoadFailed,
    TooManyStrategies,
}

/// What came of a try to load one generation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct LoadOutcome {
    pub(super) reason: Reason,
    pub(super) message: String,
}

impl LoadOutcome {
    /// Shortens and escapes the message, which may quote a tenant or a registry.
    pub(super) fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: printable(&shortened(message.as_ref(), 2000)).into_owned() }
    }
}

/// The last version that loaded, which makes the decisions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct InForce {
    pub(super) generation: i64,
    pub(super) digest: Option<String>,
}

/// The status to write, as a merge patch, or none if `present` already equals it.
pub(super) fn update(
    present: &Value,
    generation: i64,
    outcome: &LoadOutcome,
    in_force: Option<&InForce>,
    now: Timestamp,
) -> Option<Value> {
    let (status, message) = match (outcome.reason, in_force) {
        (Reason::Loaded, _) => ("True", outcome.message.clone()),
        (_, None) => ("False", outcome.message.clone()),
        (_, Some(InForce { generation, .. })) => {
            ("False", format!("{}. The last good version, of generation {generation}, stays in force", outcome.message))
        }
    };
    let before = &present["conditions"][0];
    let since = before["lastTransitionTime"].as_str().filter(|_| before["status"] == status);
    let ready = json!({
        "type": "Ready",
        "status": status,
        "reason": outcome.reason,
        "message": message,
        "observedGeneration": generation,
        "lastTransitionTime": since.map_or_else(|| format!("{now:.0}"), str::to_owned),
    });
    let digest = in_force.and_then(|version| version.digest.as_deref());
    let wanted = json!({"conditions": [ready], "digest": digest, "observedGeneration": generation});
    let differs = wanted.as_object()?.iter().any(|(key, value)| present[key] != *value);
    differs.then_some(wanted)
}

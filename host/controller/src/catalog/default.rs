//! The operator's default strategy, and the settings with which `adaptive` retries as the built-in controller does.

use std::{sync::Arc, time::Duration};

use retrial_core::reason;
use retrial_engine::strategy::Strategy;
use serde_json::{Value, json};

/// Reasons that `adaptive` gives up on, but that a Job may get past by retrying. Failed image pulls are left out.
const STOCK_RETRY_ON: &[&str] = &[
    // A limit that cannot be raised.
    reason::OOM_KILLED,
    reason::OOM_INFERRED,
    reason::TIME_LIMIT_EXCEEDED,
    reason::DISK_LIMIT_EXCEEDED,
    // A container that lacks a Secret, a volume or a sound node.
    reason::START_ERROR,
    "CreateContainerConfigError",
    reason::UNSCHEDULABLE,
    "CreateContainerError",
    "RunContainerError",
    "ContainerCannotRun",
    "FailedMount",
    "FailedCreatePodSandBox",
];

/// The operator's strategy.
#[derive(Clone)]
pub struct DefaultStrategy {
    /// What Events and the audit log call it.
    pub name: String,
    /// The strategy.
    pub strategy: Arc<dyn Strategy>,
    /// Its component, as `sha256:…`; none for a plain action.
    pub digest: Option<String>,
    /// The parameters that the operator gave it.
    pub params: Option<Value>,
    /// The wait after attempt 1, which doubles with each further attempt.
    pub retry_delay: Duration,
}

impl DefaultStrategy {
    /// The shipped strategy that serves unless the operator names another.
    pub const STOCK: &str = "adaptive";

    pub(super) fn is_stock(&self) -> bool {
        self.name.eq_ignore_ascii_case(Self::STOCK)
    }
}

/// With these `adaptive` retries a task's own errors, as a Job does.
pub(super) fn stock_params() -> Value {
    json!({"retryOtherErrors": true})
}

/// The reasons that are retried whatever `adaptive` answers; none if the user has turned `retryOtherErrors` off.
pub(super) fn stock_retry_on(params: &Value) -> Vec<String> {
    if params["retryOtherErrors"] != true {
        return Vec::new();
    }
    STOCK_RETRY_ON.iter().chain(reason::REFUSALS_OF_THE_SPEC).map(|&reason| reason.to_owned()).collect()
}

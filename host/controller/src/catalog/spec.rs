//! The `spec` of an ErrorStrategy, whose schema is in `manifests/crd.yaml`. Pure.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use retrial_core::{
    answer::Action,
    names,
    policy::Policy,
    setup::{ChangeKind, Resources},
    units::{self, duration, quantity},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A field of a later release's resource is refused, since to ignore it would change what the tenant meant.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Spec {
    #[serde(default)]
    source: Origin,
    params: Option<Value>,
    #[serde(default)]
    retry_on: Vec<String>,
    max_retries: Option<u32>,
    max_errors: Option<u32>,
    max_aborts: Option<u32>,
    retry_delay: Option<IntOrString>,
    max_retry_delay: Option<IntOrString>,
    on_exhausted: Option<Action>,
    on_fault: Option<Action>,
    #[serde(default)]
    resource_limits: BTreeMap<String, Value>,
    #[serde(default)]
    grow_by_attempt: Vec<ChangeKind>,
    max_submit_await: Option<IntOrString>,
    start_timeout: Option<IntOrString>,
    grace: Option<IntOrString>,
}

/// Where the strategy is. No variant has room for a namespace, so a tenant reaches only its own.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub(super) enum Origin {
    /// None is given, so it is the operator's default.
    #[default]
    #[serde(skip)]
    Operator,
    Shipped(String),
    Action(Action),
    ConfigMap {
        name: String,
        key: String,
    },
    Oci {
        reference: String,
        pull_secret: Option<String>,
    },
}

/// What a spec says. Where it is silent, the operator's default holds.
#[derive(Debug, Clone)]
pub(super) struct Terms {
    pub(super) source: Origin,
    pub(super) params: Option<Value>,
    /// The budgets, `retryOn` and the ceilings.
    pub(super) policy: Policy,
    pub(super) retry_delay: Option<Duration>,
    pub(super) max_retry_delay: Option<Duration>,
    pub(super) on_fault: Option<Action>,
    pub(super) grows: Vec<ChangeKind>,
    pub(super) max_submit_await: Option<Duration>,
    pub(super) start_timeout: Option<Duration>,
    pub(super) grace: Option<Duration>,
}

impl Default for Terms {
    fn default() -> Self {
        Spec::default().into_terms().expect("an empty spec has no bad field")
    }
}

/// The error names the field.
pub(super) fn read(spec: &Value) -> Result<Terms, String> {
    let spec: Spec =
        serde_path_to_error::deserialize(spec).map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))?;
    spec.source.check()?;
    spec.into_terms()
}

impl Origin {
    /// The names go into the paths of requests.
    fn check(&self) -> Result<(), String> {
        let (field, name) = match self {
            Self::ConfigMap { name, .. } => ("configMap.name", name),
            Self::Oci { pull_secret: Some(name), .. } => ("oci.pullSecret", name),
            _ => return Ok(()),
        };
        let cure = "give the name of one in this namespace";
        names::is_subdomain(name).then_some(()).ok_or(format!("spec.source.{field}: `{name}` names no object: {cure}"))
    }
}

impl Spec {
    fn into_terms(self) -> Result<Terms, String> {
        let mut policy = Policy::default();
        policy.retry_on = self.retry_on;
        // Without it a Job has `backoffLimit`.
        policy.max_retries = self.max_retries;
        policy.max_errors = self.max_errors;
        policy.max_aborts = self.max_aborts.unwrap_or(policy.max_aborts);
        policy.on_exhausted = self.on_exhausted.unwrap_or(policy.on_exhausted);
        for (name, amount) in &self.resource_limits {
            let amount = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
            set_limit(&mut policy.resource_limits, name, &amount)
                .map_err(|problem| format!("spec.resourceLimits.{name}: {problem}"))?;
        }
        Ok(Terms {
            source: self.source,
            params: self.params,
            policy,
            retry_delay: wait("retryDelay", self.retry_delay)?,
            max_retry_delay: wait("maxRetryDelay", self.max_retry_delay)?,
            on_fault: self.on_fault,
            grows: self.grow_by_attempt,
            max_submit_await: period("maxSubmitAwait", self.max_submit_await)?,
            start_timeout: period("startTimeout", self.start_timeout)?,
            grace: wait("grace", self.grace)?,
        })
    }
}

fn wait(field: &str, written: Option<IntOrString>) -> Result<Option<Duration>, String> {
    let text = written.map(|written| match written {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text,
    });
    text.map(|text| duration::parse(&text).map_err(|error| format!("spec.{field}: {error}"))).transpose()
}

fn period(field: &str, written: Option<IntOrString>) -> Result<Option<Duration>, String> {
    match wait(field, written)? {
        Some(Duration::ZERO) => Err(format!("spec.{field}: it cannot be zero: give more, or leave it out")),
        period => Ok(period),
    }
}

/// Reads one ceiling into `limits`. The resource has retrial's name, or the one in Kubernetes.
pub fn set_limit(limits: &mut Resources, name: &str, amount: &str) -> Result<(), String> {
    let told = |error: units::Error| error.to_string();
    let amount = match name {
        "memory" => limits.memory.insert(amount.parse().map_err(told)?).0,
        "cpus" | "cpu" => limits.cpus.insert(amount.parse().map_err(told)?).0,
        "disk" | "ephemeral-storage" => limits.disk.insert(amount.parse().map_err(told)?).0,
        "time" => duration::millis(*limits.time.insert(duration::parse(amount).map_err(told)?)),
        _ if names::is_named_resource(name) => {
            let count =
                quantity::whole(amount).ok_or(format!("`{amount}` is no amount: write it like `2` or `1Gi`"))?;
            limits.other.insert(name.to_owned(), count);
            count
        }
        _ => return Err("there is no such resource: name memory, cpus, disk, time, or one like nvidia.com/gpu".into()),
    };
    if amount == 0 { Err("it cannot be zero: give more, or leave it out".into()) } else { Ok(()) }
}

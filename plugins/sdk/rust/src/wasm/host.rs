//! The imports, in the SDK's types.

use std::{collections::BTreeMap, time::Duration};

pub(crate) use super::bindings::retrial::strategy::host::{cause_line, log, log_tail, params, retries_left};
use super::{bindings::retrial::strategy::host as imports, inputs};
use crate::{Cause, PastFailure, Resources};

pub(crate) fn labels() -> BTreeMap<String, String> {
    inputs::map(imports::labels())
}

pub(crate) fn history() -> Vec<PastFailure> {
    imports::history().into_iter().map(inputs::past_failure).collect()
}

pub(crate) fn ceilings() -> Resources {
    inputs::resources(imports::ceilings())
}

pub(crate) fn cause() -> Option<Cause> {
    imports::cause().as_deref().map(Cause::from)
}

pub(crate) fn past_causes() -> Vec<Option<Cause>> {
    imports::past_causes().iter().map(|name| name.as_deref().map(Cause::from)).collect()
}

pub(crate) fn retry_delay() -> Duration {
    Duration::from_millis(imports::retry_delay_ms())
}

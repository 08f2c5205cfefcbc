//! The imports, in the SDK's types.

use std::collections::BTreeMap;

pub(crate) use super::bindings::retrial::strategy::host::{log, log_tail, params, retries_left};
use super::{bindings::retrial::strategy::host as imports, inputs};
use crate::{PastFailure, Resources};

pub(crate) fn labels() -> BTreeMap<String, String> {
    inputs::map(imports::labels())
}

pub(crate) fn history() -> Vec<PastFailure> {
    imports::history().into_iter().map(inputs::past_failure).collect()
}

pub(crate) fn ceilings() -> Resources {
    inputs::resources(imports::ceilings())
}

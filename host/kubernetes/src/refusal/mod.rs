//! Sorts the errors of a create into those that pass and those that do not. Pure.
//!
//! The HTTP status alone decides nothing: 403 stands for a full quota and for a forbidden pod alike.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use retrial_core::{
    failure::{Class, Failure},
    reason,
    units::quantity,
};
use retrial_engine::backend::{Obstacle, Refusal, TransientRefusal};

use crate::request_error::{Rejection, RequestError};

/// How long a service account may be missing: that of a new namespace comes a moment after it.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a failed create means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Sorted {
    /// A pod of this name exists, probably from an earlier request whose reply was lost.
    Exists,
    /// The pod was refused.
    Refused(Refusal),
}

/// Sorts the failed creates of one namespace.
#[derive(Debug, Default)]
pub(crate) struct Sorter {
    /// When each cause that is retried only briefly was first met. All launches share the wait,
    /// since in Backoff a launch's second request may be a long time coming.
    first_met: HashMap<String, Instant>,
}

impl Sorter {
    /// What `error`, met at `now`, means for the launch.
    pub(crate) fn sort(&mut self, error: &RequestError, now: Instant) -> Sorted {
        Sorted::Refused(match error {
            RequestError::Rejected(rejection) if rejection.reason == "AlreadyExists" && !is_denial(rejection) => {
                return Sorted::Exists;
            }
            RequestError::Rejected(rejection) => self.sort_rejection(rejection, now),
            RequestError::Unreachable(why) => {
                transient(Obstacle::Unavailable, format!("cannot reach the cluster: {why}"))
            }
            RequestError::NoCredentials(why) => {
                transient(Obstacle::Unavailable, format!("cannot get credentials: {why}"))
            }
            RequestError::NoReply(why) => transient(Obstacle::NoReply, format!("no reply from the cluster: {why}")),
        })
    }

    fn sort_rejection(&mut self, rejection: &Rejection, now: Instant) -> Refusal {
        let message = without_pod_name(&rejection.message);
        let says = |words: &str| message.contains(words);
        let retry_after = rejection.retry_after;
        let wait = |cause| Refusal::Transient(TransientRefusal { cause, message: message.to_owned(), retry_after });
        let stop = |cure: &str| Refusal::Fatal(format!("the cluster takes no more pods: {message}. {cure}"));
        match rejection.code {
            429 => wait(Obstacle::Throttled),
            408 | 502 | 504 => wait(Obstacle::NoReply),
            500.. => wait(Obstacle::Unavailable),
            // A webhook or a policy chooses its own status and words, which may look like any below.
            _ if is_denial(rejection) => never(message),
            401 => stop("Log in again, then resume the run"),
            403 if says("exceeded quota: ") && can_never_fit(message) => never(message),
            403 if says("exceeded quota: ") => wait(Obstacle::Quota),
            403 if says("status unknown for quota") || says("not yet ready to handle request") => {
                wait(Obstacle::Unavailable)
            }
            _ if rejection.is_namespace_going() => stop("Choose another namespace"),
            403 if says("cannot create resource") => stop("Have the right granted, then resume the run"),
            403 if says("error looking up service account") && self.is_new(message, now) => wait(Obstacle::Unavailable),
            404 => stop("Check the server's address, and that the namespace exists"),
            // Two creates raced to update one quota.
            409 => wait(Obstacle::Unavailable),
            _ => never(message),
        }
    }

    fn is_new(&mut self, cause: &str, now: Instant) -> bool {
        now.duration_since(*self.first_met.entry(cause.to_owned()).or_insert(now)) < PATIENCE
    }
}

/// Whether a webhook or an admission policy turned the pod down.
pub(crate) fn is_denial(rejection: &Rejection) -> bool {
    let says = |words: &str| rejection.message.contains(words);
    says("admission webhook \"") || says("ValidatingAdmissionPolicy '")
}

/// The refusal of a pod that can never be created as it is written.
pub(crate) fn never(message: &str) -> Refusal {
    Refusal::Failed(Box::new(Failure::new(Class::Configuration, reason::CREATE_REFUSED).saying(message)))
}

/// A refusal whose cause will pass.
pub(crate) fn transient(cause: Obstacle, message: String) -> Refusal {
    Refusal::Transient(TransientRefusal { cause, message, retry_after: None })
}

/// Without the pod's name, one cause reads the same for every task.
fn without_pod_name(message: &str) -> &str {
    let named = message.strip_prefix("pods \"").and_then(|rest| rest.split_once("\" is forbidden: "));
    named.map_or(message, |(_, cause)| cause)
}

/// Whether the pod alone asks for more than the whole quota.
fn can_never_fit(message: &str) -> bool {
    let limited: HashMap<_, _> = amounts(message, ", limited: ").collect();
    amounts(message, ", requested: ").any(|(name, amount)| limited.get(name).is_some_and(|limit| amount > *limit))
}

/// The list after `heading`, which reads like `cpu=1,memory=1G`.
fn amounts<'a>(message: &'a str, heading: &str) -> impl Iterator<Item = (&'a str, u64)> {
    let list = message.split_once(heading).and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
    list.split(',').filter_map(|entry| {
        let (name, amount) = entry.split_once('=')?;
        Some((name, quantity::millis(amount)?))
    })
}

#[cfg(test)]
mod tests;

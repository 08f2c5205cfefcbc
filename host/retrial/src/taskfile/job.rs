//! What a Job says beyond its pod. No field of it is passed over without a word.

use retrial_core::{policy::Policy, text};
use serde_json::Value;

use super::{Error, Overrides, Warnings, values};
use crate::document::{Entry, Node};

/// What Kubernetes gives a Job that has no `backoffLimit`.
const BACKOFF_LIMIT: u32 = 6;

#[derive(Clone, Copy)]
enum Treatment {
    /// It is read, or makes no difference to one pod at a time.
    Honoured,
    /// Any other value than this asks for what a task of one pod cannot be.
    Only(&'static str),
    /// It is warned of, with this advice.
    Unused(&'static str),
}

const FIELDS: [(&str, Treatment); 16] = [
    ("template", Treatment::Honoured),
    ("backoffLimit", Treatment::Honoured),
    ("activeDeadlineSeconds", Treatment::Honoured),
    ("selector", Treatment::Honoured),
    ("manualSelector", Treatment::Honoured),
    ("podReplacementPolicy", Treatment::Honoured),
    ("completions", Treatment::Only("1")),
    ("parallelism", Treatment::Only("1")),
    ("completionMode", Treatment::Only("NonIndexed")),
    ("suspend", Treatment::Unused("the task starts at once")),
    ("ttlSecondsAfterFinished", Treatment::Unused("each pod is removed once its log is kept")),
    ("managedBy", Treatment::Unused("no Job is created, only its pod")),
    ("podFailurePolicy", Treatment::Unused("say the same with `--strategy rules` and `--params`")),
    ("successPolicy", Treatment::Unused("the task succeeds when its pod does")),
    ("backoffLimitPerIndex", Treatment::Unused("write `backoffLimit`")),
    ("maxFailedIndexes", Treatment::Unused("there is only one task")),
];

pub(super) fn apply(
    job: &Node,
    pod: &mut Value,
    policy: &mut Policy,
    overrides: &Overrides,
    warnings: &mut Warnings,
) -> Result<(), Error> {
    let Some(spec) = job.get("spec") else { return Ok(()) };
    spec.map()?.iter().filter(|entry| !entry.value.is_null()).try_for_each(|entry| check(entry, spec, warnings))?;

    let limit = spec.get("backoffLimit");
    policy.max_retries = Some(limit.map_or(Ok(BACKOFF_LIMIT), values::whole)?);
    let can_retry = overrides.strategy.is_some() || !overrides.retry_on.is_empty();
    if let Some(limit) = limit.filter(|_| !can_retry && policy.max_retries != Some(0)) {
        let cure = "add `--strategy retry` to retry as a Job does";
        warnings
            .at(limit.place(), format!("`backoffLimit` is a budget that the default strategy never spends: {cure}"));
    }
    if let Some(deadline) = spec.get("activeDeadlineSeconds") {
        let seconds = Some(u64::from(values::whole(deadline)?)).filter(|&seconds| seconds > 0);
        let seconds = seconds.ok_or_else(|| values::zero(deadline))?;
        let own = &mut pod["spec"]["activeDeadlineSeconds"];
        *own = own.as_u64().map_or(seconds, |own| own.min(seconds)).into();
        warnings.at(deadline.place(), "`activeDeadlineSeconds` holds for each launch, not for all of them together");
    }
    if let Some(strategy) = job.at(&["metadata", "annotations", "retrial.dev/strategy"]) {
        warnings
            .at(strategy.place(), "only the controller reads this annotation: here `--strategy` names the strategy");
    }
    Ok(())
}

fn check(entry: &Entry, spec: &Node, warnings: &mut Warnings) -> Result<(), Error> {
    let (name, value) = (entry.name(), entry.value.as_text());
    let is_one_pod = spec.get("completions").and_then(Node::as_text) == Some("1");
    match FIELDS.iter().find(|(field, _)| *field == name).map(|(_, treatment)| *treatment) {
        Some(Treatment::Honoured) => {}
        Some(Treatment::Only(only)) if value == Some(only) || (name == "parallelism" && is_one_pod) => {}
        Some(Treatment::Only(only)) => {
            let cure = "for more, write a task file with `count`";
            return Err(entry.value.error(format!("retrial runs a Job of one pod, with `{name}: {only}`: {cure}")));
        }
        Some(Treatment::Unused(_)) if values::flag(&entry.value).is_ok_and(|flag| !flag) => {}
        Some(Treatment::Unused(advice)) => warnings.at(entry.key.place(), format!("`{name}` has no effect: {advice}")),
        None => {
            // It may be a field of a newer Kubernetes.
            let nearest = text::nearest(name, FIELDS.iter().map(|(field, _)| *field));
            let hint = nearest.map(|field| format!(": did you mean `{field}`?")).unwrap_or_default();
            warnings.at(
                entry.key.place(),
                format!("`{name}` is no field of a Job that retrial knows, and has no effect{hint}"),
            );
        }
    }
    Ok(())
}

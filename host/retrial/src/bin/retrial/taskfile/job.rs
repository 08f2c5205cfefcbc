//! What a Job says beyond its pod. Each field that has no effect is warned of.

use std::sync::Arc;

use retrial_core::{answer::Action, settings::parse, text};
use retrial_engine::plan::{Group, Item};
use serde_json::Value;

use super::{Error, File, Overrides, Warnings, values};
use crate::document::{Entry, Node};

/// What Kubernetes gives a Job that has no `backoffLimit`.
const BACKOFF_LIMIT: u32 = 6;

/// The fields of a Job's spec that are read, or make no difference to tasks.
const HONOURED: [&str; 10] = [
    "template",
    "backoffLimit",
    "backoffLimitPerIndex",
    "activeDeadlineSeconds",
    "selector",
    "manualSelector",
    "podReplacementPolicy",
    "completions",
    "parallelism",
    "completionMode",
];

/// The fields that have no effect, each with the advice in its warning.
const UNUSED: [(&str, &str); 6] = [
    ("suspend", "the task starts at once"),
    ("ttlSecondsAfterFinished", "each pod is removed once its log is kept"),
    ("managedBy", "no Job is created, only its pod"),
    ("podFailurePolicy", "say the same with `--strategy rules` and `--params`"),
    ("successPolicy", "the run succeeds when all its pods do"),
    ("maxFailedIndexes", "the run goes on until every index has ended"),
];

pub(super) fn apply(
    job: &Node,
    pod: &mut Value,
    group: &mut Group,
    file: &mut File,
    overrides: &Overrides,
    warnings: &mut Warnings,
) -> Result<(), Error> {
    let Some(spec) = job.get("spec") else { return Ok(()) };
    for entry in spec.map()? {
        warning(entry).into_iter().for_each(|message| warnings.at(entry.key.place(), message));
    }
    spread(spec, group, file)?;

    let (policy, shared, own) =
        (Arc::make_mut(&mut group.policy), spec.get("backoffLimit"), spec.get("backoffLimitPerIndex"));
    let limit = own.or(shared);
    policy.max_retries = Some(limit.map_or(Ok(BACKOFF_LIMIT), values::whole)?);
    if own.is_some() {
        // An index that has failed for good stops no other, and fails the Job at its end.
        (policy.max_errors, policy.on_exhausted) = (shared.map(values::whole).transpose()?, Action::Ignore);
        file.fail_on_ignore = true;
    } else if group.items.is_some() {
        policy.max_errors = policy.max_retries;
    }
    let can_retry = overrides.strategy.is_some() || !overrides.retry_on.is_empty();
    if let Some(limit) = limit.filter(|_| !can_retry && policy.max_retries != Some(0)) {
        let cure = "add `--strategy retry` to retry as a Job does";
        warnings
            .at(limit.place(), format!("`backoffLimit` is a budget that the default strategy never spends: {cure}"));
    }
    if let Some(deadline) = spec.get("activeDeadlineSeconds") {
        let seconds = Some(u64::from(values::whole(deadline)?)).filter(|&seconds| seconds > 0);
        let seconds = seconds.ok_or_else(|| deadline.error(parse::ZERO))?;
        let own = &mut pod["spec"]["activeDeadlineSeconds"];
        *own = own.as_u64().map_or(seconds, |own| own.min(seconds)).into();
        warnings.at(deadline.place(), "`activeDeadlineSeconds` holds for each launch, not for all of them together");
    }
    if let Some(flag) = job.at(&["metadata", "annotations", "retrial.dev/remember"]) {
        policy.remember = values::flag(flag)?;
    }
    if let Some(strategy) = job.at(&["metadata", "annotations", "retrial.dev/strategy"]) {
        warnings
            .at(strategy.place(), "only the controller reads this annotation: here `--strategy` names the strategy");
    }
    Ok(())
}

/// Makes a task of each completion. A work queue has one for each of its pods.
fn spread(spec: &Node, group: &mut Group, file: &mut File) -> Result<(), Error> {
    let count = |key| spec.get(key).map(values::task_count).transpose();
    let parallelism = count("parallelism")?.unwrap_or(1);
    let completions = count("completions")?.unwrap_or(parallelism);
    group.is_indexed = match spec.get("completionMode").map(|mode| (mode, mode.as_text())) {
        None | Some((_, Some("NonIndexed"))) => false,
        Some((_, Some("Indexed"))) => true,
        Some((mode, _)) => return Err(mode.error("this is no `completionMode`: write `Indexed` or `NonIndexed`")),
    };
    let variable = group.is_indexed.then(|| retrial_kubernetes::pod::INDEX_VARIABLE.into());
    let item = |index: usize| Item {
        name: index.to_string(),
        variables: Vec::from_iter(variable.clone().map(|name| (name, index.to_string()))),
    };
    group.items = (completions > 1 || group.is_indexed).then(|| (0..completions).map(item).collect());
    // Parallel pods often wait for each other, so all must run at once. Nor may more run than `parallelism` allows.
    file.least_parallel = file.least_parallel.max(parallelism.min(completions));
    file.most_parallel = file.most_parallel.into_iter().chain((parallelism < completions).then_some(parallelism)).min();
    Ok(())
}

fn warning(entry: &Entry) -> Option<String> {
    let name = entry.name();
    if entry.value.is_null() || HONOURED.contains(&name) {
        return None;
    }
    if let Some((_, advice)) = UNUSED.iter().find(|(field, _)| *field == name) {
        let is_off = values::flag(&entry.value).is_ok_and(|flag| !flag);
        return (!is_off).then(|| format!("`{name}` has no effect: {advice}"));
    }
    // Not an error, since it may be a field of a newer Kubernetes.
    let hint = text::did_you_mean(name, HONOURED.into_iter().chain(UNUSED.map(|(field, _)| field)));
    let hint = hint.map(|hint| format!(": {hint}")).unwrap_or_default();
    Some(format!("`{name}` is no field of a Job that retrial knows, and has no effect{hint}"))
}

//! Failures and decisions in words. What these functions return may hold a task's or a strategy's
//! text, so it goes through `printable` on its way to a terminal.

use retrial_core::{
    answer::Action,
    case::Case,
    decision::{Decision, Rule},
    failure::{Class, Failure},
    schedule::Status,
    setup::Setup,
    text::{printable, shortened},
    units::duration,
};
use retrial_engine::{
    journal::{Place, RunStatus},
    record::Record,
};

pub(crate) use super::terminal::say;

/// Writes `WARN:` and the message to standard error.
pub(crate) fn warn(message: &str) {
    say(&format!("{} {}", console::style("WARN:").yellow().for_stderr(), lines(message)));
}

/// Writes `error:` and the message to standard error.
pub(crate) fn complain(message: &str) {
    say(&format!("{} {}", console::style("error:").red().bold().for_stderr(), lines(message)));
}

/// As `1 task` or `2 tasks`.
pub(crate) fn count(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The termination reason or else the exit status, and the cause if there is one, as `exit 1 (heap)`.
pub(crate) fn reason(failure: &Failure) -> String {
    let by_status = || failure.exit_status.map_or("error".to_owned(), |status| format!("exit {status}"));
    let cause = failure.further_cause().map(|cause| format!(" ({})", cause.name())).unwrap_or_default();
    failure.reason.clone().unwrap_or_else(by_status) + &cause
}

/// Text of several lines, each of them printable.
pub(crate) fn lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// As `terminated with an error exit status (137) [reason: OOMKilled]`.
pub(crate) fn failure(failure: &Failure) -> String {
    let mut phrase = match (failure.class, failure.exit_status) {
        (Class::Infrastructure, _) => "was aborted".to_owned(),
        _ if !failure.started => "failed to start".to_owned(),
        (_, Some(status)) if status != 0 => format!("terminated with an error exit status ({status})"),
        _ => "failed".to_owned(),
    };
    if let Some(container) = &failure.container {
        phrase += &format!(" in container `{container}`");
    }
    if let Some(reason) = &failure.reason {
        phrase += &format!(" [reason: {reason}]");
    }
    if let Some(cause) = failure.further_cause() {
        phrase += &format!(" [cause: {}]", cause.name());
    }
    phrase
}

/// As `Execution is retried (1) with memory 200Mi`. The failed launch was `attempt`, and `had` that setup.
pub(crate) fn decision(decision: &Decision, attempt: u32, had: &Setup) -> String {
    let Some(next) = &decision.next else {
        return match decision.action {
            Action::Ignore => "Error is ignored",
            Action::Finish => "Running tasks may end, and nothing new starts",
            _ => "Execution is terminated",
        }
        .to_owned();
    };
    let mut phrase = if next.attempt == attempt {
        format!("Execution is retried as the same attempt ({attempt})")
    } else {
        format!("Execution is retried ({attempt})")
    };
    phrase.extend(next.setup.sizes_changed_from(had).map(|sizes| format!(" with {sizes}")));
    if !next.delay.is_zero() {
        phrase += &format!(" after {}", duration::show(next.delay));
    }
    phrase
}

/// A failure and what follows it, on one line.
pub(crate) fn outcome(case: &Case, decided: &Decision) -> String {
    let phrase = decision(decided, case.standing.attempt, &case.standing.setup);
    let is_obvious = |rule| matches!(rule, Rule::Strategy | Rule::OnFault | Rule::Aborted);
    let steps = decided.trail.iter().filter(|step| !is_obvious(step.rule)).map(|step| &step.detail);
    // Without its message, a task that cannot start gives the user nothing to go on.
    let message = case.failure.message.iter().filter(|_| !case.failure.started);
    let remarks = message.chain(&decided.note).chain(steps).chain(&decided.hint);
    let remarks: String = remarks.map(|remark| format!("; {remark}")).collect();
    format!("Task `{}` {} -- {phrase}{remarks}", case.task, failure(&case.failure))
}

/// A phrase for each way in which a launch differs from the one before it.
pub(crate) fn changes(before: &Setup, after: &Setup) -> Vec<String> {
    let mut phrases = Vec::from_iter(after.sizes_changed_from(before));
    let dropped = before.resources.other.keys().filter(|name| !after.resources.other.contains_key(*name));
    phrases.extend(dropped.map(|name| format!("no {name}")));
    for (what, before, after) in
        [("node selector", &before.node_selector, &after.node_selector), ("variable", &before.env, &after.env)]
    {
        let set = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
        phrases.extend(set.map(|(key, value)| format!("{what} {key}={value}")));
        phrases.extend(before.keys().filter(|key| !after.contains_key(*key)).map(|key| format!("no {what} {key}")));
    }
    // These two lists only ever grow at their ends.
    let tolerated = after.tolerations.iter().skip(before.tolerations.len());
    phrases.extend(tolerated.map(|added| format!("tolerating {}", added.key)));
    phrases.extend(after.avoid_nodes.iter().skip(before.avoid_nodes.len()).map(|node| format!("avoiding {node}")));
    phrases
}

/// As `Run succeeded after 3s: 9 succeeded, 1 ignored`.
pub(crate) fn result(record: &Record) -> String {
    if record.place == Some(Place::Engine) {
        let failures = count(record.tasks().map(|task| task.launches.len()).sum(), "failure", "failures");
        return format!("{failures} of {}", count(record.tasks().count(), "task", "tasks"));
    }
    let verdict = match record.status {
        Some(RunStatus::Succeeded) => "succeeded",
        Some(RunStatus::Failed) => "failed",
        Some(RunStatus::Cancelled) => "interrupted",
        None => "unfinished",
    };
    let counts = Status::ALL.map(Some).into_iter().chain([None]).filter_map(|status| {
        let count = record.tasks().filter(|task| task.status == status).count();
        (count > 0).then(|| format!("{count} {}", status.map_or("pending", Status::name)))
    });
    let counts = counts.reduce(|all, more| format!("{all}, {more}")).unwrap_or("no tasks".to_owned());
    format!("Run {verdict} after {}: {counts}", duration::show(record.span.length()))
}

/// As much of the end of a log as a person wants to see.
pub(crate) fn last_lines(log: &str) -> Vec<String> {
    let lines: Vec<_> = log.trim_end().lines().collect();
    let last = lines[lines.len().saturating_sub(20)..].iter();
    // A progress bar redraws its line after a carriage return, and only the last drawing is of use.
    last.map(|line| shortened(line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default(), 500).into_owned())
        .collect()
}

//! The account of a failure that stops the run.

use std::path::Path;

use console::style;
use retrial_core::{
    case::Case,
    decision::Rule,
    failure::Failure,
    setup::Resources,
    text::{printable, shortened},
};
use retrial_engine::{journal::Decided, plan::Command};

use crate::{advice, words};

const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 500;

pub(super) fn of(Decided { case, strategy, decision, .. }: &Decided, command: &Command, log: &Path) -> String {
    let failure = &case.failure;
    let headline = format!("Task `{}` {}", case.task, words::failure(failure));
    let outcome = words::decision(decision, case.standing.attempt, &case.standing.setup);
    let trail = decision.trail.iter().map(|step| step.detail.clone());
    let note = decision.note.iter().map(|note| format!("note: {note}"));
    let tail = case.log_tail.as_deref().unwrap_or_default();
    let sections = [
        (
            "Caused by",
            [headline]
                .into_iter()
                .chain(failure.message.iter().flat_map(|message| message.lines()).map(str::to_owned))
                .collect(),
        ),
        ("Command", command_lines(command)),
        ("Exit status", vec![failure.exit_status.map_or("none".to_owned(), |status| status.to_string())]),
        ("Termination reason", Vec::from_iter(failure.reason.clone())),
        ("Cause", failure.cause.iter().map(|cause| cause.name().to_owned()).chain(case.cause_line.clone()).collect()),
        ("Attempts", attempts(case)),
        ("Decision", [format!("{outcome} (strategy: {strategy})")].into_iter().chain(trail).chain(note).collect()),
        ("End of the log", words::last_lines(tail)),
        ("Whole log", Vec::from_iter((!tail.is_empty()).then(|| log.display().to_string()))),
        ("What to try", decision.hint.iter().cloned().chain([what_to_try(failure, decision.rule)]).collect()),
    ];

    let mut block = format!("{} Task `{}` failed\n", style("ERROR:").red().bold().for_stderr(), printable(&case.task));
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        block += &format!("\n{}\n", style(format!("{title}:")).bold().for_stderr());
        block.extend(lines.iter().map(|line| format!("  {}\n", printable(&shortened(line, LONGEST_LINE)))));
    }
    block
}

fn what_to_try(failure: &Failure, rule: Rule) -> String {
    match rule {
        Rule::MaxRetries | Rule::MaxErrors => {
            let budget = format!("raise `{}`, or set `onExhausted: ignore` to go on without the task.", rule.name());
            match (&failure.reason, failure.cause) {
                (None, None) => format!("Read the log, then {budget}"),
                _ => format!("{} Else {budget}", advice::of(failure, rule)),
            }
        }
        _ => advice::of(failure, rule).to_owned(),
    }
}

fn command_lines(command: &Command) -> Vec<String> {
    let text = match command {
        Command::Script(script) => script.clone(),
        Command::Pod(words) if words.is_empty() => "the image's own".to_owned(),
        Command::Program(words) | Command::Pod(words) => {
            words.iter().map(|word| retrial_core::text::shell_word(word)).collect::<Vec<_>>().join(" ")
        }
    };
    let more = text.lines().nth(MOST_LINES).map(|_| "…");
    text.lines().take(MOST_LINES).chain(more).map(str::to_owned).collect()
}

fn attempts(Case { standing, failure, .. }: &Case) -> Vec<String> {
    let line = |attempt: u32, had: &Resources, failure: &Failure| {
        let with = if had.is_empty() { String::new() } else { format!(" with {had}") };
        let on = failure.node.as_ref().map_or(String::new(), |node| format!(" on {node}"));
        format!("{attempt}{with}{on}: {}", words::failure(failure))
    };
    let past = &standing.history[standing.history.len().saturating_sub(MOST_LINES)..];
    let past = past.iter().map(|past| line(past.attempt, &past.resources, &past.failure));
    past.chain([line(standing.attempt, &standing.setup.resources, failure)]).collect()
}

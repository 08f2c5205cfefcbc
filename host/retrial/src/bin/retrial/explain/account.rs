//! The account of one pod, for people.

use std::time::Duration;

use console::{Color, style};
use retrial_core::{
    answer::Action,
    case::Case,
    cause::Cause,
    failure::{Class, Failure},
    reason,
    text::printable,
    units::duration,
};
use retrial_kubernetes::{explain::Snapshot, observe::Verdict};

use super::Explanation;
use crate::{advice, words};

const LABEL_WIDTH: usize = 14;
const NO_LOG: &str = "there was none to read, and it may show the cause: pass a saved one with --log FILE";

pub(super) fn of(pod: &Snapshot, explanation: Option<&Explanation>, strategy: &str) -> String {
    let seen = &pod.observation;
    let mut account = match (explanation, seen.verdict()) {
        (Some(explanation), _) => Account::new(pod, &words::failure(&explanation.case.failure), Color::Red),
        (_, Some(Verdict::Succeeded { .. })) => Account::new(pod, "succeeded", Color::Green),
        _ if seen.started() => Account::new(pod, "is running", Color::Yellow),
        _ => Account::new(pod, "has not started", Color::Yellow),
    };
    if let Some(explanation) = explanation {
        account.failure(pod, &explanation.case);
        account.explanation(explanation, strategy);
    } else {
        let run_time = if let Some(Verdict::Succeeded { run_time, .. }) = seen.verdict() { *run_time } else { None };
        account.row("Waiting", why_pending(pod));
        account.container(pod, &pod.container, run_time);
    }
    account.0
}

pub(super) fn why_pending(pod: &Snapshot) -> Option<String> {
    const MANIFEST: &str = "it has no status, like a manifest: `kubectl get pod NAME -o yaml` prints one that has";
    if pod.observation.verdict().is_some() {
        return None;
    }
    if !pod.has_status {
        return Some(MANIFEST.to_owned());
    }
    let restarted = pod.restarts().map(|(restarts, status)| {
        format!("the kubelet restarts the container ({restarts} times so far); it last ended with exit status {status}")
    });
    pod.observation.waiting().map(str::to_owned).or(restarted)
}

struct Account(String);

impl Account {
    fn new(pod: &Snapshot, what: &str, colour: Color) -> Self {
        let name = pod.name.as_ref().map_or_else(|| "A pod with no name".to_owned(), |name| format!("Pod `{name}`"));
        let (name, what) = (style(printable(&name)).bold(), style(printable(what)).fg(colour));
        Self(format!("{} {}", name.for_stderr(), what.for_stderr()))
    }

    /// A label with its texts beside it; nothing if there are none.
    fn row(&mut self, label: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut label = format!("{label}:");
        for text in texts {
            for line in text.as_ref().lines() {
                self.0 += &format!("\n  {:LABEL_WIDTH$}{}", std::mem::take(&mut label), printable(line));
            }
        }
    }

    fn container(&mut self, pod: &Snapshot, name: &str, run_time: Option<Duration>) {
        let ran = run_time.map(|time| format!(", ran {}", duration::show(time))).unwrap_or_default();
        self.row("Container", [format!("{name}{ran}")]);
        self.row("Node", pod.observation.node());
    }

    fn failure(&mut self, pod: &Snapshot, case: &Case) {
        let (failure, had) = (&case.failure, &case.standing.setup.resources);
        self.row("Class", [format!("{} ({})", failure.class.name(), whose_fault(failure))]);
        self.row("Cause", failure.cause.map(Cause::name).into_iter().chain(case.cause_line.as_deref()));
        self.row("Message", &failure.message);
        self.row("Exit status", failure.exit_status.map(|status| status.to_string()));
        self.row("Started", [if failure.started { "yes" } else { "no" }]);
        self.container(pod, failure.container.as_ref().unwrap_or(&pod.container), failure.run_time);
        self.row("Resources", (!had.is_empty() && failure.container.is_none()).then(|| had.to_string()));
        self.row("End of log", words::last_lines(case.log_tail.as_deref().unwrap_or_default()));
        let is_unexplained = failure.class == Class::Application && failure.limit.is_none() && failure.cause.is_none();
        self.row("Log", (is_unexplained && case.log_tail.is_none()).then_some(NO_LOG));
    }

    fn explanation(&mut self, Explanation { case, reply, decision }: &Explanation, strategy: &str) {
        self.row("Strategy", [if reply.is_some() { strategy } else { "the Job's, as the controller has recorded it" }]);
        self.row("Its log", reply.iter().flat_map(|reply| &reply.log));
        self.row("Its note", &decision.note);
        let phrase = words::decision(decision, case.standing.attempt, &case.standing.setup);
        self.row("Decision", [format!("{} -- {phrase}", decision.action)]);
        self.row("Because", decision.trail.iter().map(|step| &step.detail));
        self.row("Hint", &decision.hint);
        self.row("What to try", (decision.action != Action::Retry).then(|| advice::of(&case.failure, decision.rule)));
    }
}

fn whose_fault(failure: &Failure) -> String {
    let who = failure.container.as_ref().map_or_else(|| "the task".to_owned(), |name| format!("container `{name}`"));
    match (failure.class, failure.reason.as_deref(), failure.limit) {
        (Class::Infrastructure, ..) => "the platform took the pod away or refused it; the task is not at fault".into(),
        (Class::Configuration, ..) => format!("{who} cannot start as it is written"),
        (_, Some(reason::OOM_INFERRED), _) => format!("{who} was killed, most likely for memory; nothing confirms it"),
        (_, Some(reason::SIGTERM_INFERRED), _) => format!("{who} ended as after a SIGTERM; nothing says who sent it"),
        (_, _, Some(limit)) => format!("{who} ran out of {}", limit.name()),
        _ => format!("{who} itself failed"),
    }
}

//! `retrial replay`: what another strategy would have decided.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::bail;
use retrial::Ruling;
use retrial_core::{
    answer::{FaultKind, Reply},
    case::Case,
    cause::Cause,
    decision::Decision,
    text::printable,
    units::duration,
};
use retrial_engine::journal::{Decided, Entry, Fact};
use serde::Serialize;

use super::{limits::LimitArgs, recorded, terminal, words};
use crate::{history, strategies::Loader, taskfile};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  retrial replay .retrial/tasks --strategy adaptive\n  retrial replay audit --strategy new.wasm --namespace lab"
)]
pub(crate) struct Args {
    /// A run's state folder or journal; or the controller's audit folder, or one of its files
    dir: PathBuf,
    /// The strategy to try: a .wasm file, a shipped strategy's name, or an action
    #[arg(long, value_name = "S")]
    strategy: String,
    /// Its parameters, as JSON or YAML [default: the recorded ones]
    #[arg(long, value_name = "TEXT")]
    params: Option<String>,
    /// Replays only this group's, Job's or CronJob's failures; repeat it for several
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    /// Replays only this namespace's failures, from an audit log; repeat it for several
    #[arg(short, long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Replays only the failures that this strategy was asked about; repeat it for several
    #[arg(long, value_name = "NAME")]
    recorded_strategy: Vec<String>,
    /// Prints the result as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Findings {
    decisions: usize,
    changed: Vec<Comparison>,
    /// Kept apart, since a timeout depends on the machine and a replay need not repeat it.
    timed_out: Vec<Comparison>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Comparison {
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    task: String,
    launch: String,
    attempt: u32,
    termination_reason: Option<String>,
    exit_status: Option<i32>,
    cause: Option<Cause>,
    recorded: Side,
    replayed: Side,
}

#[derive(Serialize)]
struct Side {
    strategy: Reply,
    decision: Decision,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut history = recorded::History::at(&args.dir)?;
    let params = args.params.as_deref().map(taskfile::params).transpose()?;
    let strategy = Loader::with(args.limits.limits())?.load(&args.strategy, Path::new("")).await?;
    let mut findings = Findings::default();
    let [mut groups, mut namespaces, mut strategies] =
        [&args.group, &args.namespace, &args.recorded_strategy].map(|names| Choice { names, unseen: names.clone() });
    while let Some(Entry { namespace, fact, .. }) = history.next_entry()? {
        let is_in_namespace = namespaces.meets(namespace.as_deref().unwrap_or_default());
        match fact {
            Fact::Planned { group, .. } => _ = groups.meets(&group),
            // `&` and not `&&`: each call must run, to note that its name was seen.
            Fact::Failed(mut decided)
                if is_in_namespace & groups.meets_job(&decided.case) & strategies.meets(&decided.strategy) =>
            {
                if let Some(params) = &params {
                    Arc::make_mut(&mut decided.case).params = params.clone();
                }
                let Ruling { reply, decision, .. } = strategy.decide(decided.case.clone()).await;
                findings.add(namespace, *decided, Side { strategy: reply, decision }, !args.json);
            }
            _ => {}
        }
    }
    if let Some(group) = groups.unseen.first() {
        bail!(
            "the run has no group `{group}`: give --group a task's name without its item, or a Job's or a CronJob's name"
        );
    } else if let Some(namespace) = namespaces.unseen.first() {
        bail!("nothing is recorded of the namespace `{namespace}`: check its name, and that this is an audit log");
    } else if let Some(name) = strategies.unseen.first() {
        bail!("no recorded failure was put to `{name}`: give --recorded-strategy the name that the decisions show");
    }

    words::say(&printable(&findings.summary(&args.strategy)));
    if args.json {
        terminal::print_json(&findings)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The names that a flag picks, or all if it gives none.
struct Choice<'a> {
    names: &'a [String],
    unseen: Vec<String>,
}

impl Choice<'_> {
    /// Notes that the records have this name, and says whether it is picked.
    fn meets(&mut self, name: &str) -> bool {
        self.unseen.retain(|unseen| unseen != name);
        self.names.is_empty() || self.names.iter().any(|picked| picked == name)
    }

    /// The same for a case's group, and for its Job's CronJob.
    fn meets_job(&mut self, case: &Case) -> bool {
        self.meets(&case.group) | history::cron_job_of(case).is_some_and(|name| self.meets(name))
    }
}

impl Findings {
    fn add(&mut self, namespace: Option<String>, decided: Decided, replayed: Side, tell: bool) {
        let Decided { launch, case, reply, decision, .. } = decided;
        self.decisions += 1;
        let recorded = Side { strategy: reply, decision };
        let (list, remark) = if recorded.strategy.answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Time) {
            (&mut self.timed_out, " (the recorded call timed out, which a replay need not repeat)")
        } else if (recorded.decision.action, &recorded.decision.next)
            != (replayed.decision.action, &replayed.decision.next)
        {
            (&mut self.changed, "")
        } else {
            return;
        };
        let Case { task, standing, failure, .. } = &*case;
        if tell {
            let whose = namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
            let heading =
                format!("Task `{whose}{task}`, attempt {}, {}{remark}", standing.attempt, words::failure(failure));
            for line in [
                heading,
                format!("  recorded: {}", recorded.describe(&case)),
                format!("  replayed: {}", replayed.describe(&case)),
            ] {
                words::say(&printable(&line));
            }
        }
        let (termination_reason, exit_status) = (failure.reason.clone(), failure.exit_status);
        list.push(Comparison {
            namespace,
            task: task.clone(),
            launch,
            attempt: standing.attempt,
            termination_reason,
            exit_status,
            cause: failure.cause,
            recorded,
            replayed,
        });
    }

    fn summary(&self, strategy: &str) -> String {
        let decisions = words::count(self.decisions, "recorded decision", "recorded decisions");
        let timed_out = match self.timed_out.len() {
            0 => String::new(),
            count => format!("; {count} timed out in the run, and cannot be compared"),
        };
        format!("`{strategy}` would change {} of {decisions}{timed_out}", self.changed.len())
    }
}

impl Side {
    /// All that a comparison looks at, so that two decisions which differ never read the same.
    fn describe(&self, case: &Case) -> String {
        let Decision { action, rule, note, next, .. } = &self.decision;
        let mut parts = vec![format!("{action}, by {}", rule.name())];
        if let Some(next) = next {
            parts.extend((!next.delay.is_zero()).then(|| format!("after {}", duration::show(next.delay))));
            parts.extend(words::changes(&case.standing.setup, &next.setup));
        }
        parts.extend(self.strategy.answer.as_ref().err().map(|fault| format!("the strategy failed: {fault}")));
        parts.extend(note.clone());
        parts.join("; ")
    }
}

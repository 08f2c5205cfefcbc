//! `retrial decide`: one failure in, one decision out, for any workflow engine or script.

use std::{
    future::ready,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use retrial_controller::DefaultStrategy;
use retrial_core::{
    case::Case,
    failure::{Failure, Limit},
    names,
    policy::Policy,
    slurm,
    text::printable,
};
use retrial_engine::{admission::ask_and_decide, decisions::Decisions, journal::Decided, view::OutcomeView};
use retrial_kubernetes::explain::Snapshot;
use serde::Serialize;

pub(crate) use self::request::schema;
use self::{memo::Memo, pod::Found, request::Request};
use crate::{
    cluster::ClusterArgs,
    document::SourceFile,
    explain::Line,
    limits::LimitArgs,
    strategies::{Loader, check_params},
    strategy_flags::{self, StrategyArgs},
    taskfile, terminal, words,
};

mod memo;
mod pod;
mod request;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    echo '{\"task\": \"align\", \"attempt\": 1, \"exitStatus\": 137, \"memory\": \"2Gi\"}' | retrial decide --state-dir state\n\n\
    `retrial schema decide` prints the JSON Schema of the request.")]
#[command(mut_arg("strategy", |flag| {
    flag.help("A .wasm file, a shipped strategy or an action [default: the request's, else adaptive]")
}))]
pub(crate) struct Args {
    /// Keeps each task's attempts, history and changes in this folder, for the next call, `report` and `replay`
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    judging: StrategyArgs,
    /// Decides nothing, and prints the request's `pod`, a manifest, with the changes in its `memo`
    #[arg(long, conflicts_with_all = ["state_dir", "strategy", "params", "retry_on"])]
    next_pod: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Reply<'a> {
    task: &'a str,
    /// By retrial's count, in which an abort is no attempt.
    attempt: Option<u32>,
    /// One line for the engine's log.
    summary: String,
    /// What to send with the task's next failure, if this request had a memo.
    #[serde(skip_serializing_if = "Option::is_none")]
    memo: Option<String>,
    #[serde(flatten)]
    explained: Line<'a>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = Request::read(&SourceFile::read(Path::new("-"))?)?;
    if args.next_pod {
        return memo::next_pod(request);
    }
    let launch = request.launch.clone().or(args.state_dir.is_none().then(String::new)).context(
        "with --state-dir a repeated call must be told from a new failure: give the request `attempt` or `launch`",
    )?;
    let name = args.judging.strategy.as_deref().or(request.strategy.as_deref()).unwrap_or(DefaultStrategy::STOCK);
    let strategy = Loader::with(args.limits.limits())?.load(name, Path::new("")).await?;
    let params = match (&args.judging.params, &request.handling.params) {
        (Some(text), _) => taskfile::params(text)?,
        (None, given) => given.as_ref().map_or("{}".into(), |params| params.to_string().into()),
    };
    check_params(name, &strategy, &params).await?;

    // The pod of a call that is repeated may have gone since, so the folder is asked first.
    let (open, task) = (|| args.state_dir.as_deref().map(Decisions::open).transpose(), task_name(&request));
    let asks_the_cluster = request.pod.is_some() || request.job.is_some();
    if asks_the_cluster && let Some(decided) = open()?.map(|mut it| it.of_launch(&task, &launch)).transpose()?.flatten()
    {
        return reply(&decided, &request, None);
    }
    let found = pod::find(&request, &args.cluster).await?;
    let mut case = match (failure_of(&request, &found), &found.pod) {
        (Some(failure), _) => case_of(&task, failure, &request, &found),
        (None, pod) => return no_failure(&task, pod.as_ref().expect("only a pod can show that nothing failed")),
    };
    (case.params, case.policy) = (params, policy(&request, &args.judging.retry_on));

    let by_memo = request.memo.as_ref().map(|memo| memo.standing(case.standing.clone(), found.pod.as_ref()));

    // The folder stays locked until the decision is recorded, so that calls at the same time spend a budget once each.
    let mut decisions = open()?;
    if let Some(decisions) = &mut decisions {
        if let Some(decided) = decisions.of_launch(&task, &launch)? {
            return reply(&decided, &request, found.pod.as_ref());
        }
        let had = case.standing.setup.resources.clone();
        case.standing.attempt = 1;
        decisions.restore(&mut case, request.attempt == Some(1))?;
        case.standing.setup.resources = had.or(&case.standing.setup.resources);
    }
    // The memo outranks the folder, which may have seen only some of the task's failures.
    case.standing = by_memo.unwrap_or(case.standing);
    let decided = ask_and_decide(&strategy, name, &launch, case, |_| ready(true)).await;
    decisions.map(|mut decisions| decisions.record(decided.clone())).transpose()?;
    reply(&decided, &request, found.pod.as_ref())
}

/// With no name given, each pod or Job is a task of its own.
fn task_name(request: &Request) -> String {
    request.task.as_deref().or(request.pod_name()).or(request.job.as_deref()).unwrap_or("task").to_owned()
}

/// What Kubernetes shows, else what Slurm wrote in the log, else what the engine says. None if a pod has not failed.
fn failure_of(request: &Request, found: &Found) -> Option<Failure> {
    if found.failure.is_some() || (found.pod.is_some() && !request.tells_of_a_failure()) {
        return found.failure.clone();
    }
    let told = request.told.clone();
    // Slurm's time limit is the task's own only if the task declared one.
    let is_of_use = |ending: &Failure| ending.limit != Some(Limit::Time) || request.resources.time.is_some();
    let Some(mut ending) = request.log.as_deref().and_then(slurm::ending).filter(is_of_use) else { return Some(told) };
    (ending.exit_status, ending.run_time) = (told.exit_status, told.run_time);
    Some(ending)
}

fn case_of(task: &str, failure: Failure, request: &Request, found: &Found) -> Case {
    let mut case = match &found.pod {
        Some(pod) => pod.case(failure),
        None => Case::new(task, failure),
    };
    let (group, item) = names::split_task(task);
    (case.task, case.item) = (task.to_owned(), item.map(str::to_owned));
    case.group = request.group.as_deref().unwrap_or(group).to_owned();
    case.labels.extend(request.labels.clone().unwrap_or_default());
    case.standing.attempt = request.attempt.unwrap_or(case.standing.attempt);
    case.standing.setup.resources = request.resources.or(&case.standing.setup.resources);
    case.next_attempt.clone_from(&request.next_attempt);
    case.diagnose(request.log.as_deref().or(found.log.as_deref()));
    case
}

fn policy(request: &Request, retry_on: &[String]) -> Policy {
    let mut policy = request.handling.policy(Policy::default());
    if !retry_on.is_empty() {
        policy.retry_on = strategy_flags::reasons(retry_on);
    }
    strategy_flags::warn_of_doubtful(&policy.retry_on);
    policy
}

fn reply(decided: &Decided, request: &Request, pod: Option<&Snapshot>) -> anyhow::Result<ExitCode> {
    let Decided { case, reply, decision, .. } = decided;
    let fault = reply.answer.as_ref().err().map(|fault| format!("; the strategy failed: {fault}")).unwrap_or_default();
    let explained = Line {
        pod: pod.and_then(|pod| pod.name.as_deref()).or(request.pod_name()),
        namespace: pod.and_then(|pod| pod.namespace.as_deref()).or(request.namespace.as_deref()),
        has_log: case.log_tail.is_some(),
        outcome: OutcomeView::failed(&case.failure, case.cause_line.as_deref(), Some(reply), decision),
    };
    let summary = printable(&(words::outcome(case, decision) + &fault)).into_owned();
    let memo = request.memo.is_some().then(|| Memo::after(decided));
    terminal::print_json(&Reply { task: &case.task, attempt: Some(case.standing.attempt), summary, memo, explained })?;
    Ok(ExitCode::SUCCESS)
}

fn no_failure(task: &str, pod: &Snapshot) -> anyhow::Result<ExitCode> {
    let summary = printable(&format!("The pod of task `{task}` has not failed")).into_owned();
    terminal::print_json(&Reply { task, attempt: None, summary, memo: None, explained: Line::undecided(pod) })?;
    Ok(ExitCode::SUCCESS)
}

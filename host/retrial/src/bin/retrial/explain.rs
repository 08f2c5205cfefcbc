//! `retrial explain`: why pods failed, and what would be done about it.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::bail;
use retrial_core::{answer::Reply, case::Case, decision::Decision, settings::RETRY_ON};
use retrial_engine::view::OutcomeView;
use retrial_kubernetes::{explain::Snapshot, observe::Verdict};
use serde::Serialize;

use self::story::Subject;
use super::{limits::LimitArgs, terminal, words};
use crate::{strategies::Loader, strategy_flags, taskfile};

mod account;
pub(super) mod input;
mod story;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    retrial explain pod/align-x7 --strategy adaptive\n  \
    retrial explain cronjob/nightly\n  \
    retrial explain pod.yaml --log pod.log\n  \
    kubectl get pods -o json | retrial explain - --json")]
pub(crate) struct Args {
    /// A file of pods as JSON or YAML, `-` for standard input, or pod/NAME, job/NAME or cronjob/NAME on the cluster
    #[arg(value_name = "FILE|-|KIND/NAME", required = true)]
    sources: Vec<PathBuf>,
    /// The strategy to ask: a .wasm file, a shipped strategy or an action [default: the controller's recorded decision, else terminate]
    #[arg(long, value_name = "STRATEGY")]
    strategy: Option<String>,
    /// The strategy's parameters, as JSON or YAML
    #[arg(long, value_name = "TEXT")]
    params: Option<String>,
    #[arg(long, value_name = "REASON", help = format!("{}; repeat it, or use commas", RETRY_ON.help))]
    retry_on: Vec<String>,
    /// The attempt that the pod was [default: what retrial noted in the pod, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Prints one line of JSON for each pod or Job on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    pods: input::PodArgs,
}

impl Args {
    fn strategy(&self) -> &str {
        self.strategy.as_deref().unwrap_or("terminate")
    }

    fn asks_what_if(&self) -> bool {
        self.strategy.is_some() || self.params.is_some() || !self.retry_on.is_empty() || self.attempt.is_some()
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let subjects: Vec<_> = args.sources.iter().filter_map(|source| Subject::of(source)).collect();
    if !subjects.is_empty() {
        return tell_stories(&args, &subjects).await;
    }
    let retry_on = strategy_flags::reasons(&args.retry_on);
    strategy_flags::warn_of_doubtful(&retry_on);
    let params = taskfile::params(args.params.as_deref().unwrap_or_default())?;
    let strategy = Loader::with(args.limits.limits())?.load(args.strategy(), Path::new("")).await?;
    let decide = async |mut case: Case| {
        (case.params, case.policy.retry_on) = (params.clone(), retry_on.clone());
        case.standing.attempt = args.attempt.unwrap_or(case.standing.attempt);
        let case = Arc::new(case);
        let retrial::Ruling { reply, decision, .. } = strategy.decide(case.clone()).await;
        Explanation { case, reply: Some(reply), decision }
    };
    for (index, input) in args.pods.read(&args.sources).await?.iter().enumerate() {
        let pod = &input.pod;
        let explanation = match input.failed() {
            Some((case, Some(decision))) if !args.asks_what_if() => {
                Some(Explanation { case: case.into(), reply: None, decision })
            }
            Some((case, _)) => Some(decide(case).await),
            None => None,
        };
        if !args.json {
            let gap = if index == 0 { "" } else { "\n" };
            words::say(&format!("{gap}{}", account::of(pod, explanation.as_ref(), args.strategy())));
            continue;
        }
        terminal::print_json(&Line::of(pod, explanation.as_ref(), account::why_pending(pod).as_deref()))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn tell_stories(args: &Args, subjects: &[Subject<'_>]) -> anyhow::Result<ExitCode> {
    if subjects.len() < args.sources.len() {
        bail!("a Job's story and a pod's account differ in form: explain Jobs and pods in two commands");
    } else if args.asks_what_if() || args.pods.is_about_one_pod() {
        bail!("a Job's story takes no flag but --json and those of the cluster: give the others with pod/NAME");
    }
    let (cluster, mut stories) = (args.pods.cluster.connect().await?, Vec::new());
    for subject in subjects {
        stories.extend(story::read(&cluster, *subject).await?);
    }
    for (index, story) in stories.iter().enumerate() {
        match args.json {
            true => terminal::print_json(story)?,
            false => {
                terminal::print(|out| write!(out, "{}", if index == 0 { "" } else { "\n" }).and(story.write(out)))?
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// What was made of one failure.
struct Explanation {
    case: Arc<Case>,
    /// None for a decision that the controller has recorded.
    reply: Option<Reply>,
    decision: Decision,
}

/// One line of `--json`.
#[derive(Serialize)]
pub(crate) struct Line<'a> {
    pub(crate) pod: Option<&'a str>,
    pub(crate) namespace: Option<&'a str>,
    /// Whether there was a log to look for a cause in.
    #[serde(rename = "hasLog")]
    pub(crate) has_log: bool,
    #[serde(flatten)]
    pub(crate) outcome: OutcomeView<'a>,
}

impl<'a> Line<'a> {
    /// Of a pod that has not failed.
    pub(crate) fn undecided(pod: &'a Snapshot) -> Self {
        Self::of(pod, None, pod.observation.waiting())
    }

    fn of(pod: &'a Snapshot, explanation: Option<&'a Explanation>, waits: Option<&'a str>) -> Self {
        let seen = &pod.observation;
        let outcome = match (explanation, seen.verdict()) {
            (Some(Explanation { case, reply, decision }), _) => {
                OutcomeView::failed(&case.failure, case.cause_line.as_deref(), reply.as_ref(), decision)
            }
            (_, Some(Verdict::Succeeded { run_time, .. })) => OutcomeView::succeeded(seen.node(), *run_time),
            _ => OutcomeView::pending(seen.started(), seen.node(), waits),
        };
        let has_log = explanation.is_some_and(|explanation| explanation.case.log_tail.is_some());
        Self { pod: pod.name.as_deref(), namespace: pod.namespace.as_deref(), has_log, outcome }
    }
}

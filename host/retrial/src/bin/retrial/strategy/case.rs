//! `retrial strategy case`: writes a recorded failure as a test case.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::bail;
use retrial_core::{answer::Action, case::Case};
use retrial_engine::journal::{Decided, Fact};

use super::cases::write::{self, Expect};
use crate::{explain::input::PodArgs, recorded::History, terminal, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    retrial strategy case .retrial/tasks >> cases.yaml\n  \
    retrial strategy case audit --task nightly --all >> cases.yaml\n  \
    retrial strategy case pod/align-x7 >> cases.yaml")]
pub(crate) struct Args {
    /// A run's state folder, an audit folder, a .jsonl file of either, a file of pods, `-`, or pod/NAME on the cluster
    #[arg(value_name = "DIR|FILE|-|pod/NAME")]
    source: PathBuf,
    /// Takes only the failures of this task, group, Job, launch or pod
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Writes a case for every failure, and not only for the last
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pods: PodArgs,
}

struct Recorded {
    launch: String,
    case: Arc<Case>,
    expect: Expect,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut found = Vec::new();
    let mut keep = |recorded: Recorded| {
        let names = [&recorded.launch, &recorded.case.task, &recorded.case.group];
        if args.task.as_ref().is_none_or(|name| names.contains(&name)) {
            found.retain(|_| args.all);
            found.push(recorded);
        }
    };
    if is_journal(&args.source) {
        read_journal(&args, &mut keep)?;
    } else {
        for input in args.pods.read(std::slice::from_ref(&args.source)).await? {
            let Some((case, decision)) = input.failed() else { continue };
            let launch = input.pod.name.clone().unwrap_or_else(|| case.task.clone());
            let expect = Expect::Action(decision.map_or(Action::Retry, |decision| decision.action));
            keep(Recorded { launch, case: case.into(), expect });
        }
    }
    if found.is_empty() {
        let of = args.task.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
        bail!(
            "{} holds no failure{of}: `retrial report` or `retrial explain` shows what it holds",
            args.source.display()
        );
    }
    let cases = found.iter().map(|Recorded { launch, case, expect }| (launch.as_str(), &**case, expect));
    terminal::print(|out| out.write_all(write::document(cases).as_bytes()))?;
    let written = words::count(found.len(), "case", "cases");
    words::say(&format!("Wrote {written}. Change `expect` to what your strategy should answer."));
    Ok(ExitCode::SUCCESS)
}

fn is_journal(source: &Path) -> bool {
    source.is_dir() || source.extension().is_some_and(|extension| extension == "jsonl")
}

fn read_journal(args: &Args, mut keep: impl FnMut(Recorded)) -> anyhow::Result<()> {
    if args.pods.log.is_some() {
        bail!("{} has the end of each log already: take out --log, which is for a pod", args.source.display());
    }
    let (mut history, namespace) = (History::at(&args.source)?, args.pods.cluster.namespace.as_ref());
    while let Some(entry) = history.next_entry()? {
        let is_in_namespace = entry.namespace.as_ref().zip(namespace).is_none_or(|(own, wanted)| own == wanted);
        if let (Fact::Failed(decided), true) = (entry.fact, is_in_namespace) {
            let Decided { launch, case, reply, decision, .. } = *decided;
            let expect = reply.answer.map_or(Expect::Action(decision.action), |answer| Expect::Answer(answer.into()));
            keep(Recorded { launch, case, expect });
        }
    }
    Ok(())
}

//! `retrial run`.

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, sync::Arc};

use retrial_core::text;
use retrial_engine::{
    journal::RunStatus,
    plan::Plan,
    run::{Conclusion, Observer, Settings},
    state::{self, State},
    view,
};

use super::{cluster::ClusterArgs, limits::LimitArgs, signals::Interrupt, terminal, words};
use crate::taskfile::{self, BackendKind, Overrides};

mod block;
mod narrator;
mod progress;
mod site;
mod strategies;
mod summary;

use narrator::Narrator;
use site::Site;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  retrial run tasks.yaml --backend kubernetes --parallel 20")]
pub(crate) struct Args {
    /// A task file, or manifests of Pods, Jobs or CronJobs; - for standard input
    file: PathBuf,
    /// Where tasks run [default: the file's `backend`, else local; a manifest has none]
    #[arg(long, value_enum, ignore_case = true)]
    backend: Option<BackendKind>,
    /// How many tasks run at once [default: the number of cores, at least 2; on Kubernetes 100]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// The folder for the run's journal and logs [default: .retrial/ and the file's name]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Continues the run in the state folder
    #[arg(long)]
    resume: bool,
    /// With --resume, also runs the tasks that were ignored
    #[arg(long, requires = "resume")]
    rerun_ignored: bool,
    /// With --resume, runs this task or group again, and all that needs it; repeat it for more
    #[arg(long, value_name = "NAME", requires = "resume")]
    rerun: Vec<String>,
    /// Prints the result as JSON on standard output
    #[arg(long)]
    json: bool,
    /// Serves Prometheus metrics at /metrics on this address, such as 127.0.0.1:9090 or :9090
    #[arg(long, value_name = "HOST:PORT")]
    metrics_addr: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// Takes up a strategy's file anew whenever it changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = taskfile::read(&args.file, &args.overrides)?;
    file.warnings.iter().for_each(|warning| words::warn(warning));
    args.rerun.iter().try_for_each(|name| check_is_planned(name, &file.plan))?;
    let strategies = strategies::load(&file, &args).await?;
    let site = Site::check(args.backend.or(file.backend), &args.cluster, &file).await?;
    let metrics = args.metrics_addr.as_deref().map(super::metrics::serve).transpose()?;

    let folder = args.state_dir.clone().unwrap_or_else(|| state::default_folder(&args.file));
    let state = State::open(&folder, args.resume)?;
    site.check_resume(&state.record, &args.cluster)?;
    summary::say_opening(&state, &file.plan, &site.place(), &folder, args.resume);

    let interrupt = Interrupt::listen(
        || words::say("Interrupted: stopping the tasks. Press Ctrl-C again to leave at once"),
        || words::say("Leaving at once. Any pods that remain are dealt with by --resume"),
    )?;
    let (logs, plan) = (state::logs_in(&state.folder), Arc::new(file.plan));
    let settings = Settings {
        file: args.file.display().to_string(),
        source: state::path_between(&state.folder, &args.file),
        place: site.place(),
        parallel: args.parallel.map_or_else(
            || site.default_parallel().clamp(*file.parallel.start(), *file.parallel.end()),
            NonZeroUsize::get,
        ),
        backend: site.into_backend(&plan, &state, file.backoff.creation_timeout)?,
        backoff: file.backoff,
        rerun_ignored: args.rerun_ignored,
        rerun: args.rerun.clone(),
        interrupt: interrupt.token.clone(),
        strategies,
        plan: plan.clone(),
    };
    let mut observers: Vec<Box<dyn Observer>> =
        Vec::from_iter(metrics.as_deref().map(|metrics| Box::new(metrics) as _));
    observers.push(Box::new(Narrator::new(plan.clone(), state::logs_in(&folder))));
    let Conclusion { record, troubles } = match retrial_engine::run::run(settings, state, observers).await {
        Ok(conclusion) => conclusion,
        Err(error) => {
            words::complain(&error.to_string());
            return Ok(ExitCode::FAILURE);
        }
    };

    troubles.iter().for_each(|trouble| words::complain(trouble));
    summary::say_closing(&record, &plan, &folder);
    // `?` would exit with status 2, which means that no task has started.
    if args.json
        && let Err(error) = terminal::print_json(&view::run(&record, &logs))
    {
        let folder = text::shell_word(&folder.to_string_lossy());
        words::complain(&format!("{error:#}. `retrial report {folder} --format json` gives the result again"));
        return Ok(ExitCode::FAILURE);
    }
    Ok(match record.status {
        Some(RunStatus::Succeeded) => ExitCode::SUCCESS,
        _ => interrupt.exit_code().unwrap_or(ExitCode::FAILURE),
    })
}

fn check_is_planned(name: &str, plan: &Plan) -> anyhow::Result<()> {
    if plan.tasks().any(|(group, index)| group.name == name || group.task_name(index) == name) {
        return Ok(());
    }
    let hint = text::did_you_mean(name, plan.groups.iter().map(|group| group.name.as_str()));
    let cure = hint.unwrap_or("name a task of the file".to_owned());
    anyhow::bail!("--rerun: no task is named `{name}`: {cure}")
}

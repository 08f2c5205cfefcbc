//! The `retrial` command: reads files and flags, and talks to people. Each subcommand has a module.

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::Parser;
use tracing_subscriber::EnvFilter;

mod adapter;
mod advice;
mod authoring;
mod cluster;
mod controller;
mod decide;
mod document;
mod explain;
mod history;
mod limits;
mod metrics;
mod recorded;
mod reference;
mod replay;
mod report;
mod run;
mod signals;
mod sizes;
mod strategies;
mod strategy;
mod strategy_flags;
mod survey;
mod taskfile;
mod terminal;
mod words;

/// Runs batch tasks as Kubernetes pods or local processes. When one fails, retrial works out why,
/// and asks your error strategy what to do.
#[derive(Parser)]
#[command(name = "retrial", version, max_term_width = 110)]
#[command(after_help = "Example:\n  retrial run tasks.yaml --strategy adaptive\n\nEach command has its own --help.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Logs what retrial does; twice for more. RUST_LOG is finer
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Logging")]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Runs the tasks of a task file, or a Pod or Job manifest
    Run(run::Args),
    /// Says why pods or Jobs failed, and what would be done about it
    Explain(explain::Args),
    /// Reads one failure as JSON on standard input, and prints the decision: for workflow engines and scripts
    Decide(decide::Args),
    /// Prints what makes a workflow engine ask retrial about its failures
    #[command(subcommand, after_help = adapter::EXAMPLE)]
    Adapter(adapter::Command),
    /// Starts, builds, tests, inspects and publishes error strategies
    #[command(subcommand, after_help = "Example:\n  retrial strategy new triage --lang rust")]
    Strategy(strategy::Command),
    /// Shows every launch of a run, or the failures in an audit log, as a table, TSV, JSON or an HTML page
    Report(report::Args),
    /// Shows which of a run's decisions another strategy would change
    Replay(replay::Args),
    /// Lists the sizes that are remembered for a run's tasks or the cluster's Jobs, and forgets them
    Sizes(sizes::Args),
    /// Shows what failed pods cost a cluster, and what the controller would do about them. It only reads
    Survey(survey::Args),
    /// Runs the cluster's Jobs that have `managedBy: retrial.dev/controller`
    Controller(Box<controller::Args>),
    /// Prints the JSON Schema of a task file, for editors, or of the request of `retrial decide`
    #[command(after_help = "Example:\n  retrial schema > tasks.schema.json")]
    Schema {
        /// What it is of
        #[arg(value_enum, default_value = "tasks")]
        of: reference::Schema,
    },
    /// Prints a script with which a shell completes these commands
    #[command(after_help = "Example:\n  retrial completions bash > ~/.local/share/bash-completion/completions/retrial")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Runs local tasks for `retrial run`, which starts it
    #[command(hide = true)]
    Supervise { lock: PathBuf },
    /// Compiles a strategy for the command that starts it
    #[command(hide = true)]
    CompileHelper,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match &cli.command {
        Command::Controller(args) => start_logging(cli.verbose, "info", args.logs_json()),
        _ => start_logging(cli.verbose, "warn", false),
    }
    dispatch(cli.command).unwrap_or_else(|error| {
        words::complain(&format!("{error:#}"));
        ExitCode::from(2)
    })
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => block_on(run::run(args)),
        Command::Explain(args) => block_on(explain::run(args)),
        Command::Decide(args) => block_on(decide::run(args)),
        Command::Adapter(command) => block_on(adapter::run(command)),
        Command::Strategy(command) => strategy::run(command),
        Command::Report(args) => report::run(&args),
        Command::Replay(args) => block_on(replay::run(args)),
        Command::Sizes(args) => block_on(sizes::run(args)),
        Command::Survey(args) => block_on(survey::run(args)),
        Command::Controller(args) => controller::run(*args),
        Command::Schema { of } => reference::schema(of),
        Command::Completions { shell } => reference::completions(shell),
        Command::CompileHelper => Ok(retrial_sandbox::compile_helper()),
        Command::Supervise { lock } => Ok(retrial_engine::local::supervise(&lock).map(|()| ExitCode::SUCCESS)?),
    }
}

/// The running program. On Linux this path still leads to it after an upgrade has replaced its file.
pub(crate) fn own_program() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // Whatever is still in the background, such as a name look-up, is of no use any more.
    runtime.shutdown_background();
    result
}

/// `least` is the level without `-v`.
fn start_logging(verbose: u8, least: &str, as_json: bool) {
    // Libraries log errors that retrial goes on to handle, so they are silent unless asked.
    let by_flag = || match verbose {
        0 => EnvFilter::new(format!("retrial={least}")),
        1 => EnvFilter::new("warn,retrial=debug"),
        _ => EnvFilter::new("debug,cranelift=warn,wasmtime=warn,retrial=trace"),
    };
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| by_flag()))
        .log_internal_errors(false)
        .with_writer(|| terminal::Stderr);
    if as_json {
        log.json().flatten_event(true).with_current_span(false).with_span_list(false).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal() && console::colors_enabled_stderr()).init();
    }
}

//! `retrial controller dependents`.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use retrial_controller::dependents::{self, Dependent, Reason};
use retrial_kubernetes::{cluster::Cluster, request_error::RequestError};
use tokio::time::{Instant, sleep};

use super::flags;
use crate::{cluster::ScopeArgs, report, terminal, words};

const LEAST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits with 0 if nothing is left, with 1 if something is, and with 2 if it cannot tell.\n\n\
    Example:\n  retrial controller dependents -A --wait")]
#[command(mut_arg("namespace", |flag| flag.value_parser(flags::namespace)))]
pub(super) struct Args {
    /// Waits until nothing is left
    #[arg(long)]
    wait: bool,
    /// Prints the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cluster = args.scope.cluster.connect().await?;
    let namespace = args.scope.namespace(&cluster);
    let mut left =
        dependents::find(&cluster, namespace).await.map_err(|error| explained(&cluster, namespace, &error))?;
    if args.wait && !left.is_empty() {
        // Standard output is for the result.
        table(&left, &mut terminal::Stderr)?;
        wait(&cluster, namespace, &mut left).await?;
    }
    if args.json {
        terminal::print_json(&left)?;
    } else if !left.is_empty() {
        terminal::print(|out| table(&left, out))?;
    }
    let place = namespace.map_or("the cluster".to_owned(), |name| format!("the namespace `{name}`"));
    if left.is_empty() {
        words::say(&format!("Nothing in {place} depends on retrial"));
        Ok(ExitCode::SUCCESS)
    } else {
        words::say(&format!("Do not remove the controller yet. In {place} it is needed by {}", counted(&left)));
        Ok(ExitCode::FAILURE)
    }
}

/// Lists again until nothing is left, and says when the news changes.
async fn wait(cluster: &Cluster, namespace: Option<&str>, left: &mut Vec<Dependent>) -> anyhow::Result<()> {
    let (mut news, mut said, mut pause) = (format!("Waiting for {}", counted(left)), String::new(), LEAST_PAUSE);
    while !left.is_empty() {
        if news != said {
            words::say(&news);
        }
        said = news;
        sleep(pause).await;
        let start = Instant::now();
        news = match dependents::find(cluster, namespace).await {
            Ok(found) => {
                *left = found;
                format!("Waiting for {}", counted(left))
            }
            // Jobs can take days, so the wait outlasts an outage, and a list that expired between two pages.
            Err(error) if error.is_transient() || error.code() == Some(410) => {
                format!("Still waiting, but {}", cluster.error(&error))
            }
            Err(error) => return Err(explained(cluster, namespace, &error)),
        };
        // A cluster that takes long to list is asked less often.
        pause = (start.elapsed() * 10).clamp(LEAST_PAUSE, LONGEST_PAUSE);
    }
    Ok(())
}

fn explained(cluster: &Cluster, namespace: Option<&str>, error: &RequestError) -> anyhow::Error {
    match (error.code(), namespace) {
        (Some(404), Some(name)) => {
            anyhow::anyhow!("the cluster has no namespace `{name}`: choose one with -n, or use -A")
        }
        (Some(403), _) => anyhow::anyhow!(
            "{}. This command reads namespaces, CronJobs, Jobs and pods, as Kubernetes' role `view` allows",
            cluster.error(error)
        ),
        _ => cluster.error(error).into(),
    }
}

/// As `2 jobs, 1 pod`.
fn counted(left: &[Dependent]) -> String {
    let kinds = left.chunk_by(|a, b| a.kind == b.kind);
    kinds.map(|all| words::count(all.len(), all[0].kind, &format!("{}s", all[0].kind))).collect::<Vec<_>>().join(", ")
}

fn table(left: &[Dependent], out: &mut dyn Write) -> io::Result<()> {
    let rows =
        left.iter().map(|it| vec![it.namespace.clone(), format!("{}/{}", it.kind, it.name), advice(it.reason).into()]);
    report::columns(&["Namespace", "Object", "What to do"], rows, out)
}

fn advice(reason: Reason) -> &'static str {
    match reason {
        Reason::Labelled => "remove its label retrial.dev/managed",
        Reason::Template => "remove managedBy from its jobTemplate",
        Reason::Unfinished => "let it finish, or delete it",
        Reason::Suspended => "resume it and let it finish, or delete it",
        Reason::Finalizer => "wait for the controller to remove its finalizer, or delete its Job",
    }
}

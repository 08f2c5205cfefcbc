//! `retrial survey`: what failures cost a cluster, and what the controller would do about them. It only reads.

use std::{cell::RefCell, collections::HashMap, process::ExitCode, time::Duration};

use anyhow::bail;
use futures::{FutureExt, StreamExt, channel::mpsc};
use jiff::Timestamp;
use retrial_controller::JobOutline;
use retrial_core::{reason, settings::parse, units::duration};
use retrial_kubernetes::{
    cluster::Cluster,
    explain::onlooker::{Found, Onlooker},
    request_error::RequestError,
    survey::{self, Pod},
};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    cluster::ScopeArgs,
    history::{self, Inquirer, Inquiry, Summary},
    report::{Format, Output},
    signals::Interrupt,
    terminal, words,
};

/// The watch of Jobs may be this far behind that of pods.
const JOB_LAG: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  retrial survey -A\n  retrial survey -n lab --for 24h --output survey.html")]
pub(crate) struct Args {
    /// Watches for this long, and so also sees the pods that vanish. Ctrl-C ends it early, with the result
    #[arg(long = "for", value_name = "TIME", value_parser = parse::period)]
    period: Option<Duration>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    scope: ScopeArgs,
}

struct Survey {
    inquirer: Inquirer,
    /// By UID.
    jobs: RefCell<HashMap<String, JobOutline>>,
    summary: RefCell<Summary>,
}

/// A failure to count, unless the Job of this UID has itself deleted the pod.
type Lead = (Inquiry, Option<String>);

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.output.check()?;
    let cluster = args.scope.cluster.connect().await?;
    let namespace = args.scope.namespace(&cluster);
    let survey =
        Survey { inquirer: Inquirer::new(&cluster).await?, jobs: RefCell::default(), summary: RefCell::default() };
    let (sender, leads) = mpsc::unbounded();
    let lag = if args.period.is_some() { JOB_LAG } else { Duration::ZERO };
    let counting = leads.for_each_concurrent(None, |lead| survey.count(lead, lag)).map(Ok);
    tokio::try_join!(survey.look(&cluster, namespace, args.period, sender), counting)?;

    let (summary, unread_logs) = (survey.summary.into_inner(), survey.inquirer.unread_logs());
    let title = namespace.map_or("Failed pods in all namespaces".into(), |name| format!("Failed pods in {name}"));
    let remark = remark(args.period.is_some(), unread_logs);
    args.output.write(|format, out| match format {
        Format::Table => summary.write_table(out).and_then(|()| writeln!(out, "{remark}")),
        Format::Tsv => summary.write_tsv(out),
        Format::Html => out.write_all(history::page(&title, &remark, &summary, &[]).0.as_bytes()),
        Format::Json => {
            #[derive(Serialize)]
            #[serde(rename_all = "camelCase")]
            struct Document<G> {
                failures: usize,
                unread_logs: usize,
                groups: G,
            }
            terminal::write_json(&Document { failures: summary.failures(), unread_logs, groups: summary.groups() }, out)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn remark(has_watched: bool, unread_logs: usize) -> String {
    let unwatched = "Pods that are gone are not counted, nor a container's earlier restarts: --for 24h sees those.";
    let unread = format!("Failures whose log was not read, so that their cause is unknown: {unread_logs}.");
    let sentences = [(!has_watched).then_some(unwatched), (unread_logs > 0).then_some(&unread)];
    sentences.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

impl Survey {
    /// Lists, or watches for the period. Jobs come first, since a pod is judged by its Job's limits.
    async fn look(
        &self,
        cluster: &Cluster,
        namespace: Option<&str>,
        period: Option<Duration>,
        leads: mpsc::UnboundedSender<Lead>,
    ) -> anyhow::Result<()> {
        let explained = |error: RequestError| match error.code() {
            Some(403) => anyhow::anyhow!(
                "{}. A survey lists pods and Jobs, and with --for watches them: Kubernetes' role `view` allows that",
                cluster.error(&error)
            ),
            _ => cluster.error(&error).into(),
        };
        let mut onlooker = Onlooker::default();
        let mut see_pod = |pod: Pod, is_gone| {
            let lead = onlooker.see(pod, is_gone, Timestamp::now()).and_then(|found| self.lead(&found));
            lead.into_iter().for_each(|lead| _ = leads.unbounded_send(lead));
        };
        let see_job = |job: Value, is_gone: bool| {
            let (uid, mut outline) =
                (job["metadata"]["uid"].as_str().unwrap_or_default().to_owned(), JobOutline::of(job));
            outline.stops_its_pods |= is_gone;
            self.jobs.borrow_mut().insert(uid, outline);
        };
        if let Some(name) = namespace
            && survey::is_missing(cluster).await
        {
            bail!("the cluster has no namespace `{name}`: choose one with --namespace, or all with -A");
        }
        survey::list_jobs(cluster, namespace, |job| see_job(job, false)).await.map_err(explained)?;
        let Some(period) = period else {
            return survey::list_pods(cluster, namespace, |pod| see_pod(pod, false)).await.map_err(explained);
        };
        survey::may_watch(cluster, namespace).await.map_err(explained)?;
        let interrupt = Interrupt::listen(|| words::say("Interrupted: the result so far follows"), || ())?;
        words::say(&format!("Watching for {}. Ctrl-C shows the result so far", duration::show(period)));
        let watching = timeout(period.min(duration::LONGEST), survey::watch(cluster, namespace, see_job, see_pod));
        interrupt.token.run_until_cancelled(watching).await;
        Ok(())
    }

    fn lead(&self, Found { pod, failure, log }: &Found) -> Option<Lead> {
        let mut owners = pod.pod().metadata.owner_references.iter().flatten();
        let job = owners.find(|it| it.kind == "Job" && it.controller == Some(true)).map(|it| &it.uid);
        let is_deleted = failure.reason.as_deref() == Some(reason::DELETED);
        // Whoever made a pod outside a Job is the most likely to have deleted it.
        if is_deleted && job.is_none() {
            return None;
        }
        let jobs = self.jobs.borrow();
        let inquiry = self.inquirer.begin(pod, job.and_then(|uid| jobs.get(uid)), *log);
        Some((inquiry, job.filter(|_| is_deleted).cloned()))
    }

    async fn count(&self, (inquiry, deleted_from): Lead, lag: Duration) {
        if let Some(job) = deleted_from {
            sleep(lag).await;
            if self.jobs.borrow().get(&job).is_none_or(|job| job.stops_its_pods) {
                return;
            }
        }
        let record = self.inquirer.finish(inquiry).await;
        self.summary.borrow_mut().add(&record);
    }
}

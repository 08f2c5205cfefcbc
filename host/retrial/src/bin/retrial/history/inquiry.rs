//! Makes a pod of the cluster into a record: reads its log if that could say more, and finds the decision.

use std::{
    collections::HashMap,
    num::NonZero,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use retrial_controller::{DefaultStrategy, Forecaster, JobOutline, recorded_decision};
use retrial_core::{
    case::Case,
    decision::Decision,
    failure::{Class, Failure},
    reason,
};
use retrial_kubernetes::{
    cluster::Cluster,
    explain::{Snapshot, onlooker::LogOf},
    locked,
    observe::Verdict,
    pod::{ATTEMPT_ANNOTATION, setup_of, status::finished_at},
};
use tokio::sync::Semaphore;

use super::{PodRecord, in_words, owner};
use crate::strategies::Loader;

/// A log is read through the API server and the node's kubelet, which have other work.
const LOGS_A_SECOND: u32 = 25;
const LOGS_AT_ONCE: usize = 16;
/// The most logs that are read in an hour, in all and for one owner.
const MOST_LOGS: usize = 1000;
const MOST_LOGS_OF_ONE_OWNER: usize = 100;

/// A pod's record, with what it takes to finish it once the pod itself has been let go.
pub(crate) struct Inquiry {
    pub(crate) record: PodRecord,
    failed: Option<Box<Failed>>,
}

struct Failed {
    case: Case,
    container: String,
    log: LogOf,
    decision: Source,
}

enum Source {
    Recorded(Box<Decision>),
    Forecast,
    /// Why the controller would have no say.
    None(&'static str),
}

pub(crate) struct Inquirer {
    cluster: Cluster,
    forecaster: Forecaster,
    reading: Semaphore,
    deciding: Semaphore,
    budget: Mutex<LogBudget>,
    unread_logs: AtomicUsize,
}

struct LogBudget {
    since: Instant,
    by_owner: HashMap<(String, String), usize>,
    spent: usize,
}

impl Inquirer {
    pub(crate) async fn new(cluster: &Cluster) -> anyhow::Result<Self> {
        let name = DefaultStrategy::STOCK;
        let strategy = Arc::new(Loader::with(Default::default())?.load(name, Path::new("")).await?);
        let default =
            DefaultStrategy { name: name.into(), strategy, digest: None, params: None, retry_delay: Duration::ZERO };
        Ok(Self {
            cluster: cluster.paced(NonZero::new(LOGS_A_SECOND)),
            forecaster: Forecaster::new(&default),
            reading: Semaphore::new(LOGS_AT_ONCE),
            deciding: Semaphore::new(LOGS_AT_ONCE),
            budget: LogBudget::new().into(),
            unread_logs: 0.into(),
        })
    }

    /// Takes from the pod all that its record needs.
    pub(crate) fn begin(&self, pod: &Snapshot, job: Option<&JobOutline>, log: LogOf) -> Inquiry {
        let (whole, seen) = (pod.pod(), &pod.observation);
        let attempt = whole.metadata.annotations.as_ref().and_then(|all| all.get(ATTEMPT_ANNOTATION)?.parse().ok());
        let controller = whole.metadata.owner_references.iter().flatten().find(|it| it.controller == Some(true));
        let by_reference = controller.map(|it| format!("{}/{}", it.kind.to_lowercase(), it.name));
        let mut record = PodRecord {
            namespace: pod.namespace.clone().unwrap_or_default(),
            owner: job.map(|job| owner(&job.name, job.cron_job.as_deref())).or(by_reference).unwrap_or("(none)".into()),
            pod: pod.name.clone(),
            attempt,
            ended_at: finished_at(whole),
            outcome: if seen.started() { "running" } else { "pending" },
            resources: setup_of(whole, Some(&pod.container)).resources,
            node: seen.node().map(str::to_owned),
            decision: seen.waiting().map(|why| format!("waits: {why}")),
            ..PodRecord::default()
        };
        let (failure, decision) = match (recorded_decision(pod), seen.verdict()) {
            (Some((failure, decision)), _) => (failure, Source::Recorded(decision.into())),
            (None, Some(Verdict::Failed(failure))) => {
                let absent = if record.owner.starts_with("job/") { "its Job is gone" } else { "it is no Job's pod" };
                (failure.clone(), job.map_or(Some(absent), |job| job.exemption).map_or(Source::Forecast, Source::None))
            }
            (None, Some(Verdict::Succeeded { run_time, .. })) => {
                (record.outcome, record.run_time) = ("succeeded", *run_time);
                return Inquiry { record, failed: None };
            }
            (None, None) => return Inquiry { record, failed: None },
        };
        // A pod that vanished as it ran has no time of its end.
        let began = whole.status.as_ref().and_then(|status| status.start_time.as_ref()).map(|time| time.0);
        let deleted = whole.metadata.deletion_timestamp.as_ref().map(|time| time.0.min(Timestamp::now()));
        record.ended_at = record.ended_at.or(deleted);
        let span = began.zip(record.ended_at).filter(|_| failure.started);
        record.run_time = span.and_then(|(began, ended)| ended.duration_since(began).try_into().ok());

        let container = failure.container.clone().unwrap_or(pod.container.clone());
        let mut case = pod.case(failure);
        case.labels.clear();
        if let (Source::Forecast, Some(job)) = (&decision, job) {
            self.forecaster.bind(&mut case, job, whole);
        }
        Inquiry { record, failed: Some(Failed { case, container, log, decision }.into()) }
    }

    pub(crate) async fn finish(&self, Inquiry { mut record, failed }: Inquiry) -> PodRecord {
        let Some(mut failed) = failed else { return record };
        if failed.case.failure.cause.is_none() {
            let is_wanted = log_could_tell(&failed.case.failure);
            let log = if is_wanted { self.log(&record, &failed).await } else { None };
            failed.case.diagnose(log.as_deref());
            let is_unknown = is_wanted && log.is_none() && failed.case.failure.cause.is_none();
            self.unread_logs.fetch_add(is_unknown.into(), Ordering::Relaxed);
        }
        record.fail(&failed.case.failure);
        record.decision = Some(match &failed.decision {
            Source::Recorded(decision) => in_words(&failed.case, decision),
            Source::None(why) => format!("none: {why}"),
            Source::Forecast => {
                let _turn = self.deciding.acquire().await;
                let decision = Box::pin(self.forecaster.decide(failed.case.clone())).await;
                format!("would be {}", in_words(&failed.case, &decision))
            }
        });
        record
    }

    /// How many failures may have a cause in a log that was not read.
    pub(crate) fn unread_logs(&self) -> usize {
        self.unread_logs.load(Ordering::Relaxed)
    }

    async fn log(&self, record: &PodRecord, failed: &Failed) -> Option<String> {
        let pod = record.pod.as_ref().filter(|_| locked(&self.budget).spend(record))?;
        let (_turn, cluster) = (self.reading.acquire().await, self.cluster.in_namespace(&record.namespace));
        let read = |previous| Box::pin(cluster.log_tail_of(pod, &failed.container, previous));
        let log = read(failed.log == LogOf::Previous).await;
        if failed.log == LogOf::First { read(true).await.or(log) } else { log }
    }
}

fn log_could_tell(failure: &Failure) -> bool {
    let is_explained = failure.limit.is_some() && failure.reason.as_deref() != Some(reason::OOM_INFERRED);
    failure.class == Class::Application && failure.exit_status.is_some() && !is_explained
}

impl LogBudget {
    fn new() -> Self {
        Self { since: Instant::now(), by_owner: HashMap::new(), spent: 0 }
    }

    fn spend(&mut self, record: &PodRecord) -> bool {
        if self.since.elapsed() > Duration::from_hours(1) {
            *self = Self::new();
        }
        if self.spent == MOST_LOGS {
            return false;
        }
        let own = self.by_owner.entry((record.namespace.clone(), record.owner.clone())).or_default();
        *own += 1;
        self.spent += usize::from(*own <= MOST_LOGS_OF_ONE_OWNER);
        *own <= MOST_LOGS_OF_ONE_OWNER
    }
}

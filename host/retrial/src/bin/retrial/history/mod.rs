//! What became of a cluster's pods. `survey`, `explain job/NAME` and `report` on an audit log all show these records.

mod inquiry;
mod page;
mod summary;

use std::{
    io::{self, Write},
    time::Duration,
};

use jiff::Timestamp;
use retrial_core::{
    answer::Action,
    case::{Case, PastFailure},
    cause::Cause,
    decision::{Decision, Rule},
    failure::{Class, Failure},
    setup::Resources,
    units::duration,
};
use retrial_engine::journal::Decided;
use serde::Serialize;

pub(crate) use self::{
    inquiry::{Inquirer, Inquiry},
    page::page,
    summary::Summary,
};
use crate::{report::columns, words};

/// One pod, or one run of a container that the kubelet restarts.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodRecord {
    pub(crate) namespace: String,
    /// As `cronjob/nightly` or `job/align`.
    pub(crate) owner: String,
    /// None if the pod is gone, and only a later one recalls it.
    pub(crate) pod: Option<String>,
    /// Known only under retrial.
    pub(crate) attempt: Option<u32>,
    pub(crate) ended_at: Option<Timestamp>,
    pub(crate) outcome: &'static str,
    #[serde(flatten)]
    pub(crate) reason: Option<Reason>,
    pub(crate) resources: Resources,
    pub(crate) node: Option<String>,
    #[serde(rename = "runTimeMs", with = "duration::as_optional_millis")]
    pub(crate) run_time: Option<Duration>,
    /// What retrial did or would do, in words.
    pub(crate) decision: Option<String>,
}

/// Why a pod failed.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reason {
    /// As `OOMKilled` or `exit 1 (heap)`.
    #[serde(rename = "reason")]
    words: String,
    class: Class,
    termination_reason: Option<String>,
    cause: Option<Cause>,
}

/// As `cronjob/nightly`, or with no CronJob `job/align`.
pub(crate) fn owner(job: &str, cron_job: Option<&str>) -> String {
    cron_job.map_or_else(|| format!("job/{job}"), |name| format!("cronjob/{name}"))
}

/// The name of the CronJob that made the case's Job.
pub(crate) fn cron_job_of(case: &Case) -> Option<&str> {
    case.job.as_ref()?.cron_job.as_deref()
}

impl PodRecord {
    /// An entry of the audit log.
    pub(crate) fn decided(namespace: String, at: Timestamp, Decided { launch, case, decision, .. }: &Decided) -> Self {
        let mut record = Self {
            namespace,
            owner: owner(&case.group, cron_job_of(case)),
            pod: Some(launch.clone()),
            attempt: Some(case.standing.attempt),
            ended_at: Some(at),
            resources: case.standing.setup.resources.clone(),
            decision: Some(in_words(case, decision)),
            ..Self::default()
        };
        record.fail(&case.failure);
        record
    }

    /// An earlier launch of the same task as `later`.
    pub(crate) fn recalled(past: &PastFailure, later: &Self) -> Self {
        let mut record = Self {
            namespace: later.namespace.clone(),
            owner: later.owner.clone(),
            attempt: Some(past.attempt),
            resources: past.resources.clone(),
            decision: Some("retried".into()),
            ..Self::default()
        };
        record.fail(&past.failure);
        record
    }

    fn fail(&mut self, failure: &Failure) {
        let Failure { class, cause, reason, .. } = failure.clone();
        (self.outcome, self.node) = ("failed", failure.node.clone().or(self.node.take()));
        self.reason = Some(Reason { words: words::reason(failure), class, termination_reason: reason, cause });
        self.run_time = failure.run_time.or(self.run_time);
    }

    /// Its memory multiplied by the time that it ran, in GiB-hours.
    fn memory_hours(&self) -> f64 {
        let gibibytes = self.resources.memory.map_or(0.0, |memory| memory.0 as f64 / f64::from(1 << 30));
        gibibytes * self.run_time.unwrap_or_default().as_secs_f64() / 3600.0
    }

    /// The row for people. The text is not yet escaped for any medium.
    pub(crate) fn cells(&self) -> Vec<String> {
        let cells = [
            self.ended_at.map(|at| at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()),
            Some(self.pod.clone().unwrap_or("(gone)".into())),
            self.attempt.map(|attempt| attempt.to_string()),
            Some(self.reason.as_ref().map_or(self.outcome, |reason| &reason.words).to_owned()),
            Some(self.resources.to_string()),
            self.node.clone(),
            self.run_time.map(duration::show),
            self.decision.clone(),
        ];
        cells.map(Option::unwrap_or_default).into()
    }
}

/// The headings of [`PodRecord::cells`].
pub(crate) const HEADINGS: [&str; 8] = ["Ended", "Pod", "Attempt", "Outcome", "Resources", "Node", "Ran", "Decision"];

pub(crate) fn write_table<'a>(
    records: impl Iterator<Item = &'a PodRecord> + Clone,
    out: &mut dyn Write,
) -> io::Result<()> {
    columns(&HEADINGS, records.map(PodRecord::cells), out)
}

/// As `retried with memory 2Gi`. It follows `would be`, too.
fn in_words(case: &Case, decision: &Decision) -> String {
    let Some(next) = &decision.next else {
        let verb = if decision.action == Action::Ignore { "given up" } else { "left failed" };
        return format!(
            "{verb}, by {}",
            if decision.rule == Rule::Strategy { "the strategy" } else { decision.rule.name() }
        );
    };
    let had = &case.standing;
    let sizes = next.setup.sizes_changed_from(&had.setup).map(|sizes| format!(" with {sizes}"));
    let moves = next.setup.avoid_nodes.len() > had.setup.avoid_nodes.len() && next.attempt > had.attempt;
    let how = [
        sizes,
        moves.then(|| " away from its node".to_owned()),
        (next.attempt == had.attempt).then(|| " at no cost to its retries".to_owned()),
    ];
    format!("retried{}", how.into_iter().flatten().collect::<String>())
}

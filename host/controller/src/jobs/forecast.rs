//! What the controller would do about a failed pod of a Job that it does not run. Makes no request.

use std::future::ready;

use k8s_openapi::api::core::v1::Pod;
use retrial_core::{case::Case, decision::Decision};
use serde_json::{Value, json};

use super::{
    job::{Job, Restarts},
    judge,
};
use crate::{DefaultStrategy, MANAGED_BY, catalog::Resolved, manifests::policy::MANAGED_LABEL};

/// As much of any Job as a forecast needs. A cluster may have tens of thousands.
pub struct JobOutline {
    /// Its name.
    pub name: String,
    /// The name of the CronJob that made it.
    pub cron_job: Option<String>,
    /// Whether it deletes its own pods now, since it is suspended, ending or being deleted.
    pub stops_its_pods: bool,
    /// Why the strategy would not be asked about its pods.
    pub exemption: Option<&'static str>,
    restarts: Restarts,
    /// Its limits on retries, as JSON text.
    limits: Box<str>,
}

impl JobOutline {
    /// Reads a Job, whichever controller runs it.
    pub fn of(mut whole: Value) -> Self {
        let spec = whole["spec"].as_object().cloned().unwrap_or_default();
        let is_ours = spec.get("managedBy").is_some_and(|by| by == MANAGED_BY);
        let is_anothers =
            spec.get("managedBy").is_some_and(|by| by != MANAGED_BY && by != "kubernetes.io/job-controller");
        let limits: Value = ["backoffLimit", "backoffLimitPerIndex", "podFailurePolicy"]
            .into_iter()
            .filter_map(|key| Some((key, spec.get(key)?.clone())))
            .collect();
        whole["spec"] = spec.into_iter().chain([("managedBy".into(), MANAGED_BY.into())]).collect();
        let job = Job::from(whole);
        let is_queued = job.metadata.labels.as_ref().is_some_and(|it| it.contains_key("kueue.x-k8s.io/queue-name"));
        let opts_out = job.annotation(MANAGED_LABEL).is_some_and(|word| word != "true");
        let exemptions = [
            (is_queued && !is_ours, "Kueue queues the Job"),
            (opts_out && !is_ours, "the Job opts out"),
            (is_anothers, "another controller runs the Job"),
            (job.unsupported.is_some(), "the Job has a field that retrial does not support"),
            (job.restarts == Restarts::InPlace, "the kubelet would still restart it in place"),
        ];
        Self {
            name: job.name().to_owned(),
            cron_job: job.cron_job().map(|owner| owner.name.clone()),
            stops_its_pods: job.is_suspended()
                || job.target().is_some()
                || job.is_finished()
                || job.metadata.deletion_timestamp.is_some(),
            exemption: exemptions.into_iter().find_map(|(holds, why)| holds.then_some(why)),
            restarts: job.restarts,
            limits: limits.to_string().into(),
        }
    }
}

/// Decides as a controller with no flags and no ErrorStrategy does.
pub struct Forecaster(Resolved);

impl Forecaster {
    /// One that asks this strategy.
    pub fn new(default: &DefaultStrategy) -> Self {
        Self(Resolved::of_default(default))
    }

    /// Makes the case the Job's first failure. After the first change, the later failures would have been other ones.
    pub fn bind(&self, case: &mut Case, outline: &JobOutline, pod: &Pod) {
        let mut spec: Value = serde_json::from_str(&outline.limits).unwrap_or_default();
        spec["managedBy"] = MANAGED_BY.into();
        let mut job = Job::from(json!({"metadata": {"namespace": pod.metadata.namespace}, "spec": spec}));
        job.restarts = outline.restarts;
        (case.params, case.policy) = (self.0.params.clone(), self.0.policy.clone());
        (case.job, case.standing.attempt) = (Some(judge::terms(&job, &self.0, pod)), 1);
    }

    /// The decision. What a LimitRange or a quota would admit is not known, since only a dry run could tell.
    pub async fn decide(&self, case: Case) -> Decision {
        self.0.ask_and_decide("", case, |_| ready(true)).await.decision
    }
}

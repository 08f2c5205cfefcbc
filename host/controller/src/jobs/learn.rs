//! What a Job's pods teach of sizes and nodes, and what its new pods are given for that.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::{Resource, runtime::events::EventType};
use retrial_core::{
    case::Case,
    lesson::{Declared, Defaults, Lesson, Remembered},
    nodes,
    policy::Policy,
    settings::parse,
};
use retrial_engine::{journal::Fact, view::SizesView};

use super::{
    events::{self, EventFilter},
    handle::Reconciliation,
    job::{Job, REMEMBER_ANNOTATION, REMEMBER_AS_ANNOTATION, Restarts},
    marks::StoredStanding,
    template::{self, PodId},
    tenant::Tenant,
};
use crate::{
    catalog::Resolved,
    lessons::{BAD_NODES, Entry, Spec, Subject},
};

/// Held for as long as a pod probes, so that no other pod of the lesson does.
pub(super) type ProbeTurn = Arc<()>;

/// Whether the Job shares what is learnt. A word that cannot be read was most likely meant to turn that off.
pub(super) fn remembers(job: &Job, strategy: &Resolved) -> bool {
    job.annotation(REMEMBER_ANNOTATION).map_or(strategy.policy.remember, |word| parse::flag(word) == Ok(true))
}

pub(super) fn warn_of_bad_annotation(cx: &mut Reconciliation) {
    if let Some(Err(why)) = cx.job.annotation(REMEMBER_ANNOTATION).filter(|_| !cx.job.is_finished()).map(parse::flag) {
        cx.warn("BadAnnotation", &format!("Nothing is remembered for the Job. In {REMEMBER_ANNOTATION}, {why}"));
    }
}

/// How long a pod waits for room for a remembered size, if the Job has a deadline. A wait that ran into the deadline
/// would fail the Job and leave the lesson as it is, and so fail each later Job too.
pub(super) fn wait_for_room(job: &Job) -> Option<Duration> {
    Some(Duration::from_secs(job.spec.active_deadline_seconds?.unsigned_abs() / 10))
}

/// Who the Job shares its sizes with.
pub(super) fn subject(job: &Job) -> Option<Subject> {
    let by_key = job.annotation(REMEMBER_AS_ANNOTATION).map(Subject::key);
    let own = || job.owner_ref(&()).filter(|_| job.completions() != Some(1));
    by_key.or_else(|| job.cron_job().cloned().or_else(own).as_ref().map(Subject::owned_by))
}

/// One Job's access to its lesson.
pub(super) struct Learner<'a> {
    tenant: &'a Arc<Tenant>,
    job: &'a Job,
    strategy: &'a Resolved,
    subject: Subject,
}

impl<'a> Learner<'a> {
    /// None if the Job remembers nothing, has no one to share with, or has finished and so has no template any more.
    pub(super) fn of(tenant: &'a Arc<Tenant>, job: &'a Job, strategy: &'a Resolved) -> Option<Self> {
        let subject = subject(job).filter(|_| remembers(job, strategy) && !job.is_finished())?;
        Some(Self { tenant, job, strategy, subject })
    }

    /// What the first pod of a task is to carry, if that is not what the template says.
    pub(super) async fn first_standing(&self, pod_id: PodId) -> Option<(StoredStanding, Option<ProbeTurn>)> {
        let rests_on_defaults = self.with(|entry| entry.spec.sizes.rests_on_defaults())?;
        let defaults =
            if rests_on_defaults { self.defaults(pod_id).await.unwrap_or_default() } else { Defaults::new() };
        let (declared, may_be_retried) = (self.declared(), self.may_be_retried());
        self.with(|entry| {
            let may_probe = may_be_retried && entry.probe.strong_count() == 0;
            let first = entry.spec.sizes.first_launch(&declared, &defaults, &self.subject.title, may_probe)?;
            let turn = first.remembered.as_ref()?.is_probe().then(ProbeTurn::default);
            turn.iter().for_each(|turn| entry.probe = Arc::downgrade(turn));
            let stored = StoredStanding { remembered: first.remembered, ..StoredStanding::default() };
            Some((stored.changed(declared.setup(), first.setup), turn))
        })?
    }

    /// The sizes that a new task would get now.
    pub(super) fn recall(&self, defaults: &Defaults) -> Option<Remembered> {
        let lesson = self.with(|entry| entry.spec.sizes.clone())?;
        lesson.recall(&self.declared(), defaults, &self.subject.title)
    }

    /// Learns from a pod that succeeded, and tells the Job's owner what to declare instead.
    pub(super) fn on_success(&self, pod: &Pod, filter: &mut EventFilter) {
        let (Self { tenant, job, .. }, stored) = (self, StoredStanding::of(pod));
        let standing = stored.standing(stored.held_to(&self.strategy.policy, &template::setup_of(job, &stored)));
        let (declared, name) = (self.declared(), job.cron_job().map_or(job.name(), |owner| &owner.name));
        let mut sizes = None;
        self.change(|lesson| {
            lesson.on_success(&declared, &standing);
            sizes = SizesView::of(None, name, lesson);
        });
        let note = sizes.map(|sizes| sizes.lines().collect::<Vec<_>>().join("; "));
        if let Some(note) = note.filter(|note| filter.is_news(note)) {
            events::publish_on(tenant, self.owner(), EventType::Warning, "Undersized", &note, None);
        }
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Lesson)) {
        change_lesson(self.tenant, self.subject.clone(), |spec| change(&mut spec.sizes));
    }

    fn with<T>(&self, look: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.tenant.leadership.lessons.with(self.job.namespace(), &self.subject.name, look)
    }

    fn declared(&self) -> Declared {
        let (setup, volumes) = template::declared(self.job);
        let mut policy = self.strategy.policy.clone();
        (policy.remember, policy.per_attempt) = (true, self.strategy.per_attempt(&setup.resources));
        Declared::new(&setup, volumes, &policy)
    }

    /// What a LimitRange would add to the template now.
    async fn defaults(&self, pod_id: PodId) -> Option<Defaults> {
        let plain = StoredStanding::default();
        let pod = template::build(self.job, pod_id, &plain, &self.strategy.policy, &[]).ok()?;
        let admitted = self.tenant.request(self.tenant.cluster.dry_run(&pod)).await?;
        Some(template::admitted_setup(self.job, &admitted, &plain).defaults)
    }

    /// Whether a lost probe is sure to be made good by another pod, and the Job's author has not ruled that out.
    fn may_be_retried(&self) -> bool {
        let (job, spec) = (self.job, &self.job.spec);
        let mut rules = spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
        self.strategy.may_retry()
            && ![spec.backoff_limit, spec.backoff_limit_per_index].contains(&Some(0))
            && !rules.any(|rule| rule.action.starts_with("Fail"))
            && spec.active_deadline_seconds.is_none()
            && job.completions().is_some()
            && job.restarts != Restarts::InPlace
    }

    /// The CronJob, or else the Job.
    fn owner(&self) -> ObjectReference {
        let mut reference = self.job.object_ref(&());
        if let Some(owner) = self.job.cron_job().cloned() {
            (reference.kind, reference.name, reference.uid) = (Some(owner.kind), Some(owner.name), Some(owner.uid));
        }
        reference
    }
}

/// The nodes that the Job's new pods keep away from.
pub(super) fn bad_nodes(tenant: &Tenant, job: &Job, strategy: &Resolved) -> Vec<String> {
    let look = |entry: &mut Entry| {
        let mut policy = Policy::clone(&strategy.policy);
        policy.remember = remembers(job, strategy);
        entry.spec.nodes.to_avoid(&policy, Timestamp::now().as_second())
    };
    tenant.leadership.lessons.with(job.namespace(), BAD_NODES, look).unwrap_or_default()
}

/// Learns what a failure shows of its node.
pub(super) fn note_node(tenant: &Arc<Tenant>, job: &Job, pod_id: PodId, case: &Case) {
    let (task, mut bad) = (format!("{}/{}", job.uid(), pod_id.slot), None);
    change_lesson(tenant, Subject::nodes(), |spec| {
        bad = spec.nodes.on_failure(&task, case, Timestamp::now().as_second())
    });
    if let Some(node) = bad {
        let note = nodes::announcement(node, "this namespace");
        events::publish(tenant, job, EventType::Warning, "NodeAvoided", &note, None);
        tenant.record(Fact::NodeAvoided { node: node.to_owned() });
    }
}

fn change_lesson(tenant: &Tenant, subject: Subject, change: impl FnOnce(&mut Spec)) {
    if let Some(writes) = tenant.leadership.lessons.change(&tenant.cluster, subject, change) {
        tenant.leadership.spawn(writes);
    }
}

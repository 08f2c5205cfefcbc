//! Classifies a pod that is given as JSON, for callers that know no Kubernetes types.

mod culprit;
pub mod foreign;
pub mod onlooker;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use retrial_core::{case::Case, failure::Failure, names};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{
    observe::{self, Observation, PodRules},
    pod::{ATTEMPT_ANNOTATION, TASK_ANNOTATION, setup_of, status::statuses},
    tracker::events::relevant,
};

/// Why an object cannot be classified.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The keys, and the indexes in lists, that lead to the place.
    pub path: Vec<String>,
    message: String,
}

impl Error {
    fn at(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&step| step.to_owned()).collect(), message: message.into() }
    }
}

const CURE: &str = "give the whole pod, as `kubectl get pod NAME -o yaml` prints it";

/// One pod as it stands.
#[derive(Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The pod's name, if it has one.
    pub name: Option<String>,
    /// Its namespace, if it names one.
    pub namespace: Option<String>,
    /// The task's container.
    pub container: String,
    /// Whether it has a status, which a manifest has not.
    pub has_status: bool,
    /// What the classifier says.
    pub observation: Observation,
    named: Option<String>,
    pod: Box<Pod>,
}

impl Snapshot {
    /// Classifies a pod by this state alone. `container` names the task's.
    pub fn of(pod: &Value, container: Option<&str>) -> Result<Self, Error> {
        Self::judged(read(pod)?, container, |pod| observe::snapshot(pod, container, Timestamp::now()))
    }

    /// Classifies the newest state of a pod that is being followed.
    pub fn after(previous: &Observation, pod: &Value, now: Timestamp, rules: &PodRules) -> Result<Self, Error> {
        Self::judged(read(pod)?, rules.container.as_deref(), |pod| observe::observe(previous, pod, now, rules))
    }

    /// Takes in the Events that are about this pod, which may be among others.
    pub fn hear(&mut self, events: &[Value]) {
        let is_ours = |event: &&Value| {
            let (about, own) = (&event["involvedObject"], &self.pod.metadata);
            let is_same =
                |key: &str, own: &Option<String>| about[key].as_str().zip(own.as_deref()).is_none_or(|(a, b)| a == b);
            about["kind"] == "Pod"
                && about["name"].as_str() == own.name.as_deref()
                && is_same("uid", &own.uid)
                && is_same("namespace", &own.namespace)
        };
        let events: Vec<Event> =
            events.iter().filter(is_ours).filter_map(|it| serde_json::from_value(it.clone()).ok()).collect();
        if !events.is_empty() {
            self.observation =
                observe::snapshot_with(&self.pod, self.named.as_deref(), &relevant(events), Timestamp::now());
        }
    }

    /// The pod's UID, if it has one.
    pub fn uid(&self) -> Option<&str> {
        self.pod.metadata.uid.as_deref()
    }

    /// The pod itself.
    pub fn pod(&self) -> &Pod {
        &self.pod
    }

    /// How often the kubelet has restarted the task's container, and the exit status with which it last ended.
    pub fn restarts(&self) -> Option<(i32, i32)> {
        let status = statuses(&self.pod).find(|status| status.name == self.container)?;
        let last =
            [&status.state, &status.last_state].into_iter().find_map(|state| state.as_ref()?.terminated.as_ref())?;
        Some((status.restart_count, last.exit_code))
    }

    /// Takes in that the pod is gone.
    pub fn vanish(&mut self, now: Timestamp, rules: &PodRules) {
        self.observation = observe::vanished(&self.observation, Some(&self.pod), now, rules);
    }

    fn judged(mut pod: Pod, container: Option<&str>, judge: impl FnOnce(&Pod) -> Observation) -> Result<Self, Error> {
        culprit::complete_spec(&mut pod);
        culprit::note_own_containers(&mut pod);
        let task = observe::task_container(&pod, container).ok_or_else(|| no_container(&pod, container))?;
        Ok(Self {
            container: task.to_owned(),
            has_status: pod.status.as_ref().is_some_and(|status| *status != Default::default()),
            observation: judge(&pod),
            name: pod.metadata.name.clone(),
            namespace: pod.metadata.namespace.clone(),
            named: container.map(str::to_owned),
            pod: Box::new(pod),
        })
    }

    /// The pod's failure as a strategy sees it. A pod that retrial made says which task and attempt it is.
    pub fn case(&self, failure: Failure) -> Case {
        let task = self.pod.annotations().get(TASK_ANNOTATION).or(self.name.as_ref()).unwrap_or(&self.container);
        let mut case = Case::new(task, failure);
        let (group, item) = names::split_task(task);
        (case.group, case.item) = (group.to_owned(), item.map(str::to_owned));
        let attempt = self.pod.annotations().get(ATTEMPT_ANNOTATION).and_then(|attempt| attempt.parse().ok());
        case.standing.attempt = attempt.unwrap_or(1).max(1);
        case.standing.setup = setup_of(&self.pod, Some(&self.container));
        case.labels = self.pod.labels().clone();
        case
    }
}

fn read(pod: &Value) -> Result<Pod, Error> {
    check_statuses(pod)?;
    serde_path_to_error::deserialize(pod).map_err(|error| {
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        Error { path: steps.collect(), message: format!("this is not as a pod has it ({}): {CURE}", error.inner()) }
    })
}

/// Kubernetes' types skip unknown keys and read a missing number as 0, which would turn a failure into a success.
fn check_statuses(pod: &Value) -> Result<(), Error> {
    if pod["status"].get("container_statuses").is_some() {
        let message = "these are the keys of the Python client: pass the pod through `sanitize_for_serialization`";
        return Err(Error::at(&["status", "container_statuses"], message));
    }
    for list in ["initContainerStatuses", "containerStatuses"] {
        for (index, status) in pod["status"][list].as_array().into_iter().flatten().enumerate() {
            let terminated = &status["state"]["terminated"];
            let path = ["status", list, &index.to_string(), "state", "terminated"];
            if status.is_object() && status["name"].is_null() {
                return Err(Error::at(&path[..3], format!("this status has no `name`: {CURE}")));
            } else if terminated.is_object() && terminated["exitCode"].is_null() {
                return Err(Error::at(&path, format!("this state has no `exitCode`: {CURE}")));
            }
        }
    }
    Ok(())
}

fn no_container(pod: &Pod, named: Option<&str>) -> Error {
    let names: Vec<_> = pod.spec.iter().flat_map(|spec| &spec.containers).map(|found| found.name.as_str()).collect();
    let message = match named.filter(|_| !names.is_empty()) {
        Some(named) => format!("the pod has no container `{named}`: name one of {}", names.join(", ")),
        None => format!("this pod has no `spec.containers`: {CURE}"),
    };
    Error::at(&["spec", "containers"], message)
}

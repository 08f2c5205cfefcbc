//! What `retrial decide` reads on standard input. The schema is made from the same table.

use std::{collections::BTreeMap, path::Path, time::Duration};

use retrial_core::{
    failure::{Class, Failure},
    settings::{HANDLING, Handling, Setting, parse},
    setup::Resources,
    units::{Bytes, Cpus},
};
use retrial_engine::identity::digest;
use serde_json::{Value, json};

use super::memo::Memo;
use crate::{
    document::{self, Error, Node, SourceFile},
    explain::input::end_of_log,
    strategy::cases::failure,
    taskfile::{
        keys::{self, Table, described, read_apart, shaped},
        settings, shapes, values,
    },
};

/// Names are written to the journal and shown in tables.
const LONGEST_NAME: usize = 1024;
/// The keys that describe the failure, and mean the same in a strategy's test case.
const OF_THE_FAILURE: [&str; 6] = ["exitStatus", "terminationReason", "class", "message", "node", "runTime"];
/// A request has at least one of these.
const EVIDENCE: [&str; 8] = ["exitStatus", "terminationReason", "class", "message", "log", "logFile", "pod", "job"];

pub(super) struct Request {
    pub(super) task: Option<String>,
    pub(super) group: Option<String>,
    pub(super) labels: Option<BTreeMap<String, String>>,
    /// What tells this launch from the task's others.
    pub(super) launch: Option<String>,
    pub(super) attempt: Option<u32>,
    /// The failure as the engine saw it.
    pub(super) told: Failure,
    pub(super) log: Option<String>,
    pub(super) pod: Option<Node>,
    /// The Events about a pod that is given as JSON.
    pub(super) events: Vec<Value>,
    pub(super) memo: Option<Memo>,
    pub(super) job: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) container: Option<String>,
    pub(super) resources: Resources,
    pub(super) next_attempt: Resources,
    pub(super) strategy: Option<String>,
    pub(super) handling: Handling,
}

const REQUEST: Table<Request> = Table {
    of: "a request",
    keys: &[
        described("task", "The task's name, such as align[liver]", |to, node| set(&mut to.task, name(node))),
        described("group", "The name of the tasks that share maxErrors", |to, node| set(&mut to.group, name(node))),
        shaped("labels", "Labels for the strategy", shapes::pairs, |to, node| {
            set(&mut to.labels, values::pairs(node, |_, _| Ok(())))
        }),
        described("launch", "Any text that only this launch of the task has", |to, node| {
            set(&mut to.launch, name(node))
        }),
        shaped("attempt", "The engine's number for this try, from 1", shapes::whole, |to, node| {
            set(&mut to.attempt, positive(node).and_then(|_| values::whole(node)))
        }),
        described("exitStatus", "What the task's process exited with", read_apart),
        described("terminationReason", "Why it ended, if the engine knows, such as TimeLimitExceeded", read_apart),
        described("class", "Whose fault that reason is: application, infrastructure or configuration", read_apart),
        described("message", "What the platform said", read_apart),
        described("node", "Where it ran", read_apart),
        described("runTime", "How long it ran, such as 90s", read_apart),
        described("log", "The end of its log", |to, node| set(&mut to.log, node.text().map(str::to_owned))),
        described("logFile", "The path of its log", |to, node| {
            let (path, unreadable) = (node.text()?, |error| node.error(format!("cannot read this log: {error}")));
            set(&mut to.log, end_of_log(Path::new(path)).map_err(unreadable))
        }),
        shaped("pod", "Its pod's name, or the pod itself", pod_shape, |to, node| set(&mut to.pod, Ok(node.clone()))),
        shaped("events", "The Events about a pod that is given as JSON", events_shape, |to, node| {
            node.check_size()?;
            node.list().map(|events| to.events = events.iter().map(Node::to_kubernetes_json).collect())
        }),
        described("memo", "The memo of the task's last reply, or empty text at its first failure", |to, node| {
            set(&mut to.memo, Memo::read(node))
        }),
        described("job", "The name of the Job that made its pod", |to, node| set(&mut to.job, name(node))),
        described("namespace", "Where the pod or Job is", |to, node| set(&mut to.namespace, name(node))),
        described("container", "The task's container in the pod", |to, node| set(&mut to.container, name(node))),
        described("memory", "The memory that it had, such as 2Gi", |to, node| amount("memory", node, to)),
        described("cpus", "The cpus that it had", |to, node| amount("cpus", node, to)),
        described("disk", "The disk that it had", |to, node| amount("disk", node, to)),
        described("time", "Its time limit, such as 2h", |to, node| amount("time", node, to)),
        shaped("memoryBytes", "Its memory, as in a reply", shapes::whole, |to, node| {
            set(&mut to.resources.memory, positive(node).map(Bytes))
        }),
        shaped("millicpus", "Its cpus, as in a reply", shapes::whole, |to, node| {
            set(&mut to.resources.cpus, positive(node).map(Cpus))
        }),
        shaped("diskBytes", "Its disk, as in a reply", shapes::whole, |to, node| {
            set(&mut to.resources.disk, positive(node).map(Bytes))
        }),
        shaped("timeMs", "Its time limit, as in a reply", shapes::whole, |to, node| {
            set(&mut to.resources.time, positive(node).map(Duration::from_millis))
        }),
        shaped("nextAttempt", "What the engine's own formulas give the next attempt", amounts_shape, |to, node| {
            node.map()?.iter().try_for_each(|entry| settings::read_amount(entry, "`nextAttempt`", &mut to.next_attempt))
        }),
        described("strategy", "A .wasm file, a shipped strategy or an action. By default adaptive", |to, node| {
            set(&mut to.strategy, values::word(node))
        }),
    ],
    foreign: &[
        (&["exit", "exitcode", "status", "returncode"], "write `exitStatus`"),
        (&["reason"], "write `terminationReason`"),
        (&["name"], "write `task`"),
        (&["stderr", "logtail"], "write `log`"),
        (&["resources"], "write `memory`, `cpus`, `disk` and `time` beside `exitStatus`"),
        (&["podname"], "write `pod`"),
        (&["jobname"], "write `job`"),
    ],
};

/// The settings that bear on a decision. The others are about launching, which the engine does.
fn decision_settings() -> impl Iterator<Item = &'static Setting<Handling>> + Clone {
    HANDLING.iter().filter(|setting| !["remember", "maxSubmitAwait", "startTimeout", "grace"].contains(&setting.name))
}

pub(crate) fn schema() -> Value {
    let mut schema = shapes::object(REQUEST.properties().chain(decision_settings().map(settings::property)), &[]);
    (schema["title"], schema["type"]) = (json!("retrial decide request"), json!("object"));
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["anyOf"] = EVIDENCE.iter().map(|key| json!({"required": [key]})).collect();
    schema
}

impl Request {
    pub(super) fn read(source: &SourceFile) -> Result<Self, Error> {
        const CURE: &str = r#"give one failure as JSON, such as {"exitStatus": 137, "memory": "2Gi"}"#;
        let documents = document::documents(source)?;
        let [whole] = &documents[..] else {
            return Err(Error::new(format!("{} has no single object: {CURE}", source.name())));
        };
        if whole.get("status").is_some_and(|status| status.as_map().is_some()) {
            return Err(whole.error(r#"this is a pod: put it in a request, as in {"pod": …}"#));
        }
        let entries = |keys: &[&str]| {
            let kept = whole.as_map().into_iter().flatten().filter(|entry| keys.contains(&entry.name()));
            Node::new_map(whole.place().clone(), kept.cloned().collect())
        };
        let mut request = Self::of(failure::written(&entries(&OF_THE_FAILURE))?);
        for entry in whole.as_map().ok_or_else(|| whole.error(CURE))? {
            match decision_settings().find(|setting| setting.name == entry.name()) {
                Some(setting) => settings::read(setting, &entry.value, &mut request.handling)?,
                None if REQUEST.names().any(|name| name == entry.name()) => REQUEST.read_entry(entry, &mut request)?,
                None => {
                    let names = REQUEST.names().chain(decision_settings().map(|setting| setting.name));
                    return Err(keys::unknown(entry, REQUEST.of, names, REQUEST.foreign));
                }
            }
        }
        if EVIDENCE.iter().all(|key| whole.get(key).is_none()) {
            return Err(whole.error("this does not say what happened: give `exitStatus`, `log`, `pod` or `job`"));
        }
        for [one, other] in [
            ["pod", "job"],
            ["log", "logFile"],
            ["memory", "memoryBytes"],
            ["cpus", "millicpus"],
            ["disk", "diskBytes"],
            ["time", "timeMs"],
        ] {
            if let Some(second) = whole.get(one).and(whole.get(other)) {
                return Err(second.error(format!("a request has `{one}` or `{other}`, not both: remove one")));
            }
        }
        if let Some(events) = whole.get("events").filter(|_| request.pod.as_ref().and_then(Node::as_map).is_none()) {
            return Err(events.error("these are read only beside their pod: give the pod's JSON as `pod`"));
        }
        // The same number may come again in the engine's next run, but hardly with the very same evidence.
        let evidence =
            || digest(json!([entries(&EVIDENCE).to_json(), request.log, request.resources]).to_string().as_bytes(), 8);
        let by_attempt = request.attempt.map(|attempt| format!("attempt-{attempt}-{}", evidence()));
        request.launch = request.launch.take().or_else(|| request.pod_identity()).or(by_attempt);
        Ok(request)
    }

    fn of(told: Failure) -> Self {
        let (task, group, labels, launch, attempt, log, pod, events, memo) = Default::default();
        let (job, namespace, container, resources, next_attempt, strategy, handling) = Default::default();
        Self {
            task,
            group,
            labels,
            launch,
            attempt,
            told,
            log,
            pod,
            events,
            memo,
            job,
            namespace,
            container,
            resources,
            next_attempt,
            strategy,
            handling,
        }
    }

    /// Whether the engine has said how the launch ended, and not only where to look.
    pub(super) fn tells_of_a_failure(&self) -> bool {
        self.told.exit_status.is_some() || self.told.reason.is_some() || self.told.class != Class::Application
    }

    pub(super) fn pod_name(&self) -> Option<&str> {
        self.pod.as_ref().and_then(|pod| pod.at(&["metadata", "name"]).unwrap_or(pod).as_text())
    }

    fn pod_identity(&self) -> Option<String> {
        let uid = self.pod.as_ref().and_then(|pod| pod.at(&["metadata", "uid"])?.as_text());
        let name = uid.or(self.pod_name()).or(self.job.as_deref())?.to_owned();
        // Some engines give each try the same name.
        Some(self.attempt.map_or(name.clone(), |attempt| format!("{name}-{attempt}")))
    }
}

fn set<T>(field: &mut Option<T>, value: Result<T, Error>) -> Result<(), Error> {
    value.map(|value| *field = Some(value))
}

fn name(node: &Node) -> Result<String, Error> {
    let name = values::word(node)?;
    if name.len() > LONGEST_NAME {
        Err(node.error(format!("this has over {LONGEST_NAME} bytes: shorten it")))
    } else {
        Ok(name)
    }
}

fn amount(name: &str, node: &Node, request: &mut Request) -> Result<(), Error> {
    values::parsed(node, |text| parse::amount(name, text, &mut request.resources))
}

fn positive(node: &Node) -> Result<u64, Error> {
    values::parsed(node, |text| {
        let number = text
            .strip_suffix(".0")
            .unwrap_or(text)
            .parse()
            .ok()
            .filter(|number| (1..=i64::MAX as u64).contains(number));
        number.ok_or_else(|| format!("`{text}` will not do here: write a whole number from 1"))
    })
}

fn events_shape() -> Value {
    json!({"type": ["array", "null"], "items": {"type": "object"}})
}

fn amounts_shape() -> Value {
    shapes::object(["memory", "cpus", "disk", "time"].map(|name| (name, shapes::text())).into_iter(), &[])
}

fn pod_shape() -> Value {
    json!({"type": ["string", "object", "null"]})
}

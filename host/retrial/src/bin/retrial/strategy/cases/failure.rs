//! The `failure` or the `pod` of a case.

use std::path::Path;

use retrial_core::{
    case::Case,
    cause::Cause,
    failure::{Class, Failure, Limit},
    reason,
    units::duration,
};
use retrial_kubernetes::observe::Verdict;

use super::{one_of, text};
use crate::{
    document::{Error, Node},
    explain::input,
    taskfile::{
        keys::{Table, key},
        values,
    },
};

const CLASSES: [Class; 3] = [Class::Application, Class::Infrastructure, Class::Configuration];
const LIMITS: [Limit; 3] = [Limit::Memory, Limit::Disk, Limit::Time];

const FAILURE: Table<Failure> = Table {
    of: "a failure",
    keys: &[
        key("exitStatus", |to, node| exit_status(node).map(|status| to.exit_status = Some(status))),
        key("terminationReason", |to, node| termination_reason(node).map(|name| to.reason = Some(name))),
        key("class", |to, node| one_of(node, &CLASSES, Class::name).map(|class| to.class = class)),
        key("limit", |to, node| one_of(node, &LIMITS, Limit::name).map(|limit| to.limit = Some(limit))),
        key("cause", |to, node| cause(node).map(|cause| to.cause = cause)),
        key("started", |to, node| values::flag(node).map(|flag| to.started = flag)),
        key("container", |to, node| values::word(node).map(|name| to.container = Some(name))),
        key("node", |to, node| values::word(node).map(|name| to.node = Some(name))),
        key("message", |to, node| text(node).map(|message| to.message = Some(message))),
        key("runTime", |to, node| values::parsed(node, duration::parse).map(|time| to.run_time = Some(time))),
    ],
    foreign: &[
        (&["exit", "exitcode", "status"], "write `exitStatus`"),
        (&["reason"], "write `terminationReason`"),
        (&["aborted"], "write `class: infrastructure`"),
        (
            &["attempt", "aborts", "task", "resources", "nodeselector", "logtail", "causeline"],
            "put it beside `failure`",
        ),
    ],
};

/// A failure as it is written, with what is left out filled in as the classifier would.
pub(crate) fn written(node: &Node) -> Result<Failure, Error> {
    // Read twice: first to learn what kind of failure it is, then over that kind's defaults.
    let mut said = Failure::from_exit(1);
    said.exit_status = None;
    FAILURE.read(node, &mut said)?;
    let has_class = node.get("class").is_some();
    let mut failure = match said.reason.as_deref() {
        Some(reason::OOM_INFERRED) => Failure::from_exit(137),
        Some(reason::SIGTERM_INFERRED) => Failure::from_exit(143),
        Some(name) => match LIMITS.map(Failure::over).into_iter().find(|over| over.reason == said.reason) {
            Some(over) => over,
            None if has_class => said.clone(),
            None => {
                let cure = "add `class: infrastructure` for an aborted launch, or `configuration` or `application`";
                return Err(node.error(format!("`{name}` does not say whose fault this is: {cure}")));
            }
        },
        None if said.class != Class::Application => said.clone(),
        None => said.limit.map(Failure::over).or(said.exit_status.map(Failure::from_exit)).unwrap_or(said.clone()),
    };
    failure.started = said.class == Class::Application || said.exit_status.is_some();
    FAILURE.read(node, &mut failure)?;
    Ok(failure)
}

/// What `retrial explain` makes of a pod, which is written in place or in a file beside the cases.
pub(super) fn of_pod(node: &Node, container: Option<&str>, folder: &Path) -> Result<Case, Error> {
    let pods = match node.as_text() {
        Some(path) => {
            input::from_file(&folder.join(path), container).map_err(|error| match error.downcast::<Error>() {
                Ok(error) => error.at(node.place()),
                Err(error) => node.error(error),
            })?
        }
        None => vec![input::snapshot(node, container)?],
    };
    let [pod] = &pods[..] else {
        return Err(node.error(format!("this file has {} pods: give each case a file with one", pods.len())));
    };
    match pod.observation.verdict() {
        Some(Verdict::Failed(failure)) => Ok(pod.case(failure.clone())),
        _ => Err(node.error("this pod has not failed, so no strategy would be asked: see `retrial explain`")),
    }
}

fn cause(node: &Node) -> Result<Option<Cause>, Error> {
    let all: Vec<_> = Cause::ALL.iter().copied().map(Some).chain([None]).collect();
    one_of(node, &all, |cause| cause.map_or("none", Cause::name))
}

fn exit_status(node: &Node) -> Result<i32, Error> {
    values::parsed(node, |word| {
        let whole = word.strip_suffix(".0").unwrap_or(word);
        whole.parse().map_err(|_| format!("`{word}` is no exit status: write a whole number"))
    })
}

/// In the spelling that a strategy would be given.
fn termination_reason(node: &Node) -> Result<String, Error> {
    values::word(node).map(|word| reason::known(&word).map_or(word, str::to_owned))
}

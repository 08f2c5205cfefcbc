//! One case: all that the strategy is told.

use std::{path::Path, sync::Arc};

use retrial_core::{
    case::{Case, HISTORY, PastFailure},
    failure::Failure,
    names,
};

use super::{Expected, TestCase, amounts, failure, text};
use crate::{
    document::{Error, Node},
    taskfile::{
        keys::{Table, key, read_apart},
        values,
    },
};

const CASE: Table<Case> = Table {
    of: "a case",
    keys: &[
        key("name", read_apart),
        key("failure", read_apart),
        key("pod", read_apart),
        key("container", read_apart),
        key("expect", read_apart),
        key("aborts", read_apart),
        key("retriesLeft", read_apart),
        key("task", |case, node| values::word(node).map(|name| name_task(case, name))),
        key("attempt", |case, node| attempt(node).map(|number| case.standing.attempt = number)),
        key("resources", |case, node| amounts(node).map(|had| case.standing.setup.resources = had)),
        key("nodeSelector", |case, node| values::labels(node).map(|map| case.standing.setup.node_selector = map)),
        key("params", |case, node| {
            case.params = node.to_json().to_string().into();
            Ok(())
        }),
        key("labels", |case, node| values::labels(node).map(|map| case.labels = map)),
        key("history", |case, node| history(node).map(|past| case.standing.history = past)),
        key("logTail", |case, node| text(node).map(|log| case.log_tail = Some(log))),
        key("causeLine", |case, node| text(node).map(|line| case.cause_line = Some(line))),
        key("resourceLimits", |case, node| amounts(node).map(|most| case.policy.resource_limits = most)),
    ],
    foreign: &[
        (&["exitstatus", "terminationreason", "class", "limit", "cause", "node", "message"], "put it under `failure`"),
        (&["action", "note", "delay", "fault"], "put it under `expect`"),
        (&["memory", "cpus", "disk", "time"], "put it under `resources`"),
        (&["group", "item"], "write `task: group[item]`"),
        (&["log"], "write `logTail` for the task's log; the strategy's goes under `expect`"),
        (&["ceilings"], "write `resourceLimits`"),
        (&["maxretries", "maxerrors"], "write `retriesLeft`"),
        (&["answer", "want", "then"], "write `expect`"),
    ],
};

const PAST: Table<PastFailure> = Table {
    of: "an earlier failure",
    keys: &[
        key("failure", read_apart),
        key("attempt", |past, node| attempt(node).map(|number| past.attempt = number)),
        key("aborts", |past, node| values::whole(node).map(|count| past.aborts = count)),
        key("resources", |past, node| amounts(node).map(|had| past.resources = had)),
        key("nodeSelector", |past, node| values::labels(node).map(|map| past.node_selector = map)),
        key("action", |past, node| values::parsed(node, str::parse).map(|action| past.action = action)),
        key("note", |past, node| text(node).map(|note| past.note = Some(note))),
    ],
    foreign: &[(&["exitstatus", "terminationreason", "class", "node"], "put it under `failure`")],
};

/// Reads the case that is `number` in its file, from 1.
pub(super) fn read(node: &Node, number: usize, folder: &Path) -> Result<TestCase, Error> {
    // The keys are checked first, so that a misspelt `failure` is reported as such and not as a missing one.
    CASE.read(node, &mut Case::new("", Failure::from_exit(1)))?;
    let mut case = match (node.get("failure"), node.get("pod"), node.get("container")) {
        (Some(written), None, None) => Case::new("task", failure::written(written)?),
        (None, Some(pod), container) => failure::of_pod(pod, container.map(Node::text).transpose()?, folder)?,
        (None, None, _) => return Err(node.error("this case asks nothing: give it a `failure` or a `pod`")),
        (_, Some(pod), _) => return Err(pod.error("a case has a `failure` or a `pod`, not both: remove one")),
        (_, _, Some(name)) => return Err(name.error("this is for a `pod`: put the one at fault under `failure`")),
    };
    CASE.read(node, &mut case)?;
    if node.at(&["failure", "cause"]).is_none() {
        let log = case.log_tail.take();
        case.diagnose(log.as_deref());
    }
    count(node, &mut case)?;
    let expect = node.get("expect").ok_or_else(|| node.error("this case checks nothing: add `expect`"))?;
    let name = node.get("name").map_or_else(|| Ok(format!("case {number}")), values::word)?;
    Ok(TestCase { name, place: node.place().clone(), case: Arc::new(case), expected: Expected::read(expect)? })
}

/// Sets the counts, which follow from the history where the case does not give them.
fn count(node: &Node, case: &mut Case) -> Result<(), Error> {
    let standing = &mut case.standing;
    if let Some(last) = standing.history.last() {
        standing.aborts = last.aborts;
        if node.get("attempt").is_none() {
            standing.attempt = attempt_after(last);
        }
    }
    if let Some(aborts) = node.get("aborts") {
        let earlier = values::whole(aborts)?.checked_sub(case.failure.aborted().into());
        standing.aborts = earlier.ok_or_else(|| aborts.error("this launch was aborted and counts: write 1 or more"))?;
    }
    match node.get("retriesLeft") {
        None => {}
        Some(left) if left.text()?.trim().eq_ignore_ascii_case("unlimited") => case.policy.max_retries = None,
        Some(left) => {
            let left = values::whole(left).map_err(|_| left.error("write a whole number here, or `unlimited`"))?;
            case.policy.max_retries = Some(left.saturating_add(standing.attempt - 1));
        }
    }
    Ok(())
}

fn history(list: &Node) -> Result<Vec<PastFailure>, Error> {
    let mut history = Vec::<PastFailure>::new();
    for node in list.list()? {
        if history.len() == HISTORY {
            return Err(node.error(format!("a strategy sees {HISTORY} earlier failures at most: remove some")));
        }
        let written = node.get("failure").map(failure::written).transpose()?;
        let failure = written.clone().unwrap_or(Failure::from_exit(1));
        let mut past = PastFailure::new(failure, history.last().map_or(1, attempt_after));
        past.aborts = history.last().map_or(0, |last| last.aborts).saturating_add(past.failure.aborted().into());
        PAST.read(node, &mut past)?;
        written.ok_or_else(|| node.error("this does not say what happened: give it a `failure`"))?;
        history.push(past);
    }
    Ok(history)
}

fn attempt_after(past: &PastFailure) -> u32 {
    past.attempt.saturating_add((!past.failure.aborted()).into())
}

fn attempt(node: &Node) -> Result<u32, Error> {
    Some(values::whole(node)?).filter(|number| *number > 0).ok_or_else(|| node.error("attempts count from 1"))
}

fn name_task(case: &mut Case, task: String) {
    let (group, item) = names::split_task(&task);
    (case.group, case.item) = (group.to_owned(), item.map(str::to_owned));
    case.task = task;
}

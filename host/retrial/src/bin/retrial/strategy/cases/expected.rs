//! The `expect` of a case, and how a reply differs from it.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use retrial_core::{
    answer::{Action, Answer, FaultKind, Reply},
    names,
    setup::{Changes, Toleration},
    units::duration,
};
use serde::Serialize;

use super::{amounts, one_of, text};
use crate::{
    document::{Error, Node},
    taskfile::{
        keys::{Table, key},
        values::{self, each},
    },
};

/// What a strategy should reply. Whatever is `None` is not checked.
#[derive(Default)]
pub(in super::super) struct Expected {
    /// Either this is set, or `faults` has something in it.
    action: Option<Action>,
    changes: Option<Changes>,
    note: Option<Option<String>>,
    /// Any one of them will do.
    faults: Vec<FaultKind>,
    /// A part of the fault's message.
    message: Option<String>,
    log: Option<Vec<String>>,
}

/// One way in which a reply is not as expected, in words.
#[derive(Debug, Serialize)]
pub(in super::super) struct Difference {
    pub(in super::super) key: String,
    pub(in super::super) expected: String,
    pub(in super::super) got: String,
}

const NONE: &str = "none";
const CHANGES: [&str; 6] = ["delay", "resources", "nodeSelector", "tolerations", "env", "avoidNodes"];

const EXPECT: Table<Expected> = Table {
    of: "`expect`",
    keys: &[
        key("action", |to, node| values::parsed(node, str::parse).map(|action| to.action = Some(action))),
        key("note", |to, node| text(node).map(|note| to.note = Some(Some(note)))),
        key("delay", |to, node| values::parsed(node, duration::parse).map(|wait| to.changes().delay = Some(wait))),
        key("resources", |to, node| amounts(node).map(|new| to.changes().resources = new)),
        key("nodeSelector", |to, node| selector(node).map(|map| to.changes().node_selector = map)),
        key("tolerations", |to, node| each(node, toleration).map(|list| to.changes().tolerations = list)),
        key("env", |to, node| values::pairs(node, names::check_variable).map(|env| to.changes().env = env)),
        key("avoidNodes", |to, node| each(node, values::word).map(|list| to.changes().avoid_nodes = list)),
        key("fault", |to, node| each(node, fault).map(|kinds| to.faults = kinds)),
        key("message", |to, node| text(node).map(|message| to.message = Some(message))),
        key("log", |to, node| each(node, text).map(|log| to.log = Some(lines(&log)))),
    ],
    foreign: &[
        (&["memory", "cpus", "disk", "time"], "put it under `resources`"),
        (&["after", "wait"], "write `delay`"),
        (&["error"], "write `fault: error`, and a part of its text as `message`"),
    ],
};

const TOLERATION: Table<Toleration> = Table {
    of: "a toleration",
    keys: &[
        key("key", |to, node| values::word(node).map(|key| to.key = key)),
        key("value", |to, node| text(node).map(|value| to.value = Some(value))),
        key("effect", |to, node| values::word(node).map(|effect| to.effect = Some(effect))),
        key("seconds", |to, node| values::whole(node).map(|seconds| to.seconds = Some(seconds))),
    ],
    foreign: &[(&["tolerationseconds"], "write `seconds`"), (&["operator"], "leave `value` out to tolerate any")],
};

impl Expected {
    /// An action by itself checks the action alone. A map checks every change too, named or not.
    pub(super) fn read(node: &Node) -> Result<Self, Error> {
        if node.as_text().is_some() {
            return Ok(Self { action: Some(values::parsed(node, str::parse)?), ..Self::default() });
        }
        let note = node.entry("note").map(|_| None);
        let mut expected = Self { changes: Some(Changes::default()), note, ..Self::default() };
        EXPECT.read(node, &mut expected)?;
        let refuse = |keys: &[&str], why: &str| match keys.iter().find_map(|key| node.get(key)) {
            Some(value) => Err(value.error(format!("{why}: take this out"))),
            None => Ok(()),
        };
        match (expected.action, &expected.faults[..]) {
            (None, []) => return Err(node.error("this expects nothing: add `action`, or `fault`")),
            (_, []) => refuse(&["message"], "only a fault has a `message`, where an answer has a `note`")?,
            _ => refuse(&["action", "note"], "a strategy that faults gives no answer")?,
        }
        if expected.action != Some(Action::Retry) {
            refuse(&CHANGES, "only a `retry` changes the next launch")?;
        }
        Ok(expected)
    }

    fn changes(&mut self) -> &mut Changes {
        self.changes.get_or_insert_default()
    }

    /// None if the reply is as expected.
    pub(in super::super) fn differences(&self, reply: &Reply) -> Vec<Difference> {
        let mut found = match &reply.answer {
            Ok(answer) if self.action == Some(answer.action) => self.within(answer),
            Err(fault) if self.faults.contains(&fault.kind) => {
                let missing = self.message.as_ref().filter(|part| !fault.message.contains(*part));
                let differ = |part| Difference::new("message", format!("text with {part:?}"), quoted(&fault.message));
                missing.map(differ).into_iter().collect()
            }
            other => {
                let kinds: Vec<_> = self.faults.iter().map(|kind| kind.name()).collect();
                let expected = self.action.map_or(format!("a fault ({})", kinds.join(" or ")), |one| one.to_string());
                let got = match other {
                    Ok(Answer { action, note: Some(note), .. }) => format!("{action}, with the note {note:?}"),
                    Ok(answer) => answer.action.to_string(),
                    Err(fault) => format!("a fault: {fault}"),
                };
                vec![Difference::new("action", expected, got)]
            }
        };
        if let Some(log) = &self.log {
            // Only the first differing line is reported, since one missing line shifts all that follow.
            let first = (0..log.len().max(reply.log.len())).find(|&index| log.get(index) != reply.log.get(index));
            let line = |log: &[String], index: usize| log.get(index).map_or(NONE.into(), quoted);
            let differ = |at| Difference::new(&format!("log, line {}", at + 1), line(log, at), line(&reply.log, at));
            found.extend(first.map(differ));
        }
        found
    }

    /// The differences from an answer that has the right action.
    fn within(&self, answer: &Answer) -> Vec<Difference> {
        let (mut expected, mut got) = match &self.changes {
            Some(changes) => (facts(changes), facts(&answer.changes)),
            None => Default::default(),
        };
        if let Some(note) = &self.note {
            expected.extend(note.as_ref().map(|note| ("note".into(), quoted(note))));
            got.extend(answer.note.as_ref().map(|note| ("note".into(), quoted(note))));
        }
        let keys = expected.keys().chain(got.keys().filter(|key| !expected.contains_key(*key)));
        let of = |facts: &BTreeMap<_, String>, key| facts.get(key).cloned().unwrap_or(NONE.into());
        let unequal = keys.filter(|key| expected.get(*key) != got.get(*key));
        unequal.map(|key| Difference::new(key, of(&expected, key), of(&got, key))).collect()
    }
}

impl Difference {
    fn new(key: &str, expected: String, got: String) -> Self {
        Self { key: key.to_owned(), expected, got }
    }
}

/// Each change under its key in a case, in words that are equal only if the values are.
fn facts(
    Changes { delay, resources, node_selector, tolerations, env, avoid_nodes, .. }: &Changes,
) -> BTreeMap<String, String> {
    let single = [
        ("delay", delay.map(exactly)),
        ("resources.memory", resources.memory.map(|bytes| bytes.to_string())),
        ("resources.cpus", resources.cpus.map(|cpus| cpus.to_string())),
        ("resources.disk", resources.disk.map(|bytes| bytes.to_string())),
        ("resources.time", resources.time.map(exactly)),
        ("tolerations", in_any_order(tolerations.iter().map(toleration_in_words))),
        ("avoidNodes", in_any_order(avoid_nodes.iter().cloned())),
    ];
    let mut facts: BTreeMap<_, _> =
        single.into_iter().filter_map(|(key, fact)| Some((key.to_owned(), fact?))).collect();
    facts.extend(resources.other.iter().map(|(name, amount)| (format!("resources.{name}"), amount.to_string())));
    facts.extend(env.iter().map(|(name, value)| (format!("env.{name}"), quoted(value))));
    for (key, value) in node_selector {
        facts.insert(format!("nodeSelector.{key}"), value.as_ref().map_or("removed".into(), quoted));
    }
    facts
}

fn in_any_order(items: impl Iterator<Item = String>) -> Option<String> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    (!items.is_empty()).then(|| format!("[{}]", items.join(", ")))
}

fn toleration_in_words(Toleration { key, value, effect, seconds }: &Toleration) -> String {
    let value = value.as_ref().map(|value| format!(", value: {value:?}")).unwrap_or_default();
    let effect = effect.as_ref().map(|effect| format!(", effect: {effect}")).unwrap_or_default();
    let seconds = seconds.map(|seconds| format!(", seconds: {seconds}")).unwrap_or_default();
    format!("{{key: {key}{value}{effect}{seconds}}}")
}

/// The duration without rounding, which could make two different ones read the same.
fn exactly(time: Duration) -> String {
    let shown = duration::show(time);
    if duration::parse(&shown).is_ok_and(|read| read == time) { shown } else { format!("{}ms", time.as_millis()) }
}

fn quoted(text: impl Debug) -> String {
    format!("{text:?}")
}

/// As the sandbox splits what is logged.
fn lines(messages: &[String]) -> Vec<String> {
    messages.iter().flat_map(|message| message.lines()).map(str::to_owned).collect()
}

fn fault(node: &Node) -> Result<FaultKind, Error> {
    one_of(node, FaultKind::ALL, FaultKind::name)
}

/// A null value is an entry that is removed.
fn selector(node: &Node) -> Result<BTreeMap<String, Option<String>>, Error> {
    let mut set = values::labels(node)?;
    Ok(node.map()?.iter().map(|entry| (entry.name().to_owned(), set.remove(entry.name()))).collect())
}

fn toleration(node: &Node) -> Result<Toleration, Error> {
    let mut toleration = Toleration { key: String::new(), value: None, effect: None, seconds: None };
    TOLERATION.read(node, &mut toleration)?;
    if toleration.key.is_empty() {
        Err(node.error("this toleration names no taint: add `key`"))
    } else {
        Ok(toleration)
    }
}

//! Writes cases with the keys that this module's neighbours read. Pure.

use std::{collections::BTreeMap, time::Duration};

use retrial_core::{
    answer::{Action, Answer},
    case::{Case, PastFailure},
    cause::Cause,
    failure::Failure,
    setup::Resources,
    units::duration,
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// What a written case expects.
pub(in super::super) enum Expect {
    /// The action alone, where the strategy's own answer is not known.
    Action(Action),
    Answer(Box<Answer>),
}

/// A map in the order of its keys as given. It leaves out what is null or empty.
struct Keys(Vec<(&'static str, Value)>);

impl Serialize for Keys {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let has_content = |value: &Value| ![json!(null), json!({}), json!([])].contains(value);
        to.collect_map(self.0.iter().filter(|(_, value)| has_content(value)).map(|(key, value)| (key, value)))
    }
}

/// A YAML document of named cases. It can be appended to any file of cases.
pub(in super::super) fn document<'a>(cases: impl Iterator<Item = (&'a str, &'a Case, &'a Expect)>) -> String {
    let cases =
        BTreeMap::from([("cases", cases.map(|(name, case, expect)| one(name, case, expect)).collect::<Vec<_>>())]);
    // The blank line ends the last line of a file that was saved without a line break.
    format!("\n---\n{}", serde_saphyr::to_string(&cases).expect("any JSON can be written as YAML"))
}

fn one(name: &str, case: &Case, expect: &Expect) -> Keys {
    let standing = &case.standing;
    Keys(vec![
        ("name", json!(name)),
        ("task", json!(case.task)),
        ("attempt", json!(standing.attempt)),
        ("aborts", json!(case.aborts())),
        ("retriesLeft", case.retries_left().map_or(json!("unlimited"), Value::from)),
        ("failure", failure(&case.failure)),
        ("causeLine", json!(case.cause_line)),
        ("resources", amounts(&case.resources())),
        ("resourceLimits", amounts(&case.ceilings())),
        ("nodeSelector", json!(standing.setup.node_selector)),
        ("labels", json!(case.labels)),
        ("params", serde_json::from_str(&case.params).unwrap_or_default()),
        ("history", standing.history.iter().map(past).collect()),
        ("logTail", json!(case.log_tail)),
        ("expect", expected(expect)),
    ])
}

fn failure(failure: &Failure) -> Value {
    json!(Keys(vec![
        ("class", json!(failure.class)),
        ("terminationReason", json!(failure.reason)),
        ("exitStatus", json!(failure.exit_status)),
        ("limit", json!(failure.limit)),
        ("cause", json!(failure.cause.map_or("none", Cause::name))),
        ("started", json!(failure.started)),
        ("container", json!(failure.container)),
        ("node", json!(failure.node)),
        ("message", json!(failure.message)),
        ("runTime", json!(failure.run_time.map(exact))),
    ]))
}

fn past(past: &PastFailure) -> Value {
    json!(Keys(vec![
        ("failure", failure(&past.failure)),
        ("attempt", json!(past.attempt)),
        ("aborts", json!(past.aborts)),
        ("resources", amounts(&past.resources)),
        ("nodeSelector", json!(past.node_selector)),
        ("action", json!(past.action)),
        ("note", json!(past.note)),
    ]))
}

fn expected(expect: &Expect) -> Value {
    let Answer { action, changes, .. } = match expect {
        Expect::Answer(answer) if answer.action == Action::Retry => &**answer,
        Expect::Answer(answer) => return json!(answer.action),
        Expect::Action(action) => return json!(action),
    };
    json!(Keys(vec![
        ("action", json!(action)),
        ("delay", json!(changes.delay.map(exact))),
        ("resources", amounts(&changes.resources)),
        ("nodeSelector", json!(changes.node_selector)),
        ("tolerations", json!(changes.tolerations)),
        ("env", json!(changes.env)),
        ("avoidNodes", json!(changes.avoid_nodes)),
    ]))
}

fn amounts(of: &Resources) -> Value {
    let usual = [
        ("memory", of.memory.map(|memory| memory.to_string())),
        ("cpus", of.cpus.map(|cpus| cpus.to_string())),
        ("disk", of.disk.map(|disk| disk.to_string())),
        ("time", of.time.map(exact)),
    ];
    let usual = usual.into_iter().filter_map(|(name, amount)| Some((name, json!(amount?))));
    usual.chain(of.other.iter().map(|(name, amount)| (name.as_str(), json!(amount)))).collect()
}

/// `duration::show` rounds what is not a whole number of seconds.
fn exact(time: Duration) -> String {
    if time.subsec_millis() == 0 { duration::show(time) } else { format!("{}ms", duration::millis(time)) }
}

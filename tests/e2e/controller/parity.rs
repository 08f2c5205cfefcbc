//! The Jobs of `parity.yaml`, each under our controller and under the built-in one.

use std::{collections::VecDeque, fs};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fixture::{Install, Job, Tenant, conditions};
use crate::harness::{difference, repository, wait_for};

/// More at once would starve the other tests of the node.
const AT_ONCE: usize = 14;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    script: String,
    #[serde(default)]
    spec: Map<String, Value>,
    #[serde(default)]
    container: Map<String, Value>,
    #[serde(default)]
    steps: Vec<Step>,
    ends: Outcome,
    differs: Option<Intended>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    when: Value,
    then: Act,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Act {
    Patch(Value),
    Evict,
    Delete,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Intended {
    row: String,
    ends: Outcome,
}

/// A status without its times and messages.
#[derive(Debug, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    active: u32,
    ready: u32,
    terminating: u32,
    succeeded: u32,
    failed: u32,
    completed_indexes: String,
    failed_indexes: Option<String>,
    conditions: Vec<String>,
    /// `false` if it has none.
    start_time: Option<bool>,
}

impl Outcome {
    fn of(job: &Value) -> Self {
        let mut status = job["status"].clone();
        status["conditions"] = json!(conditions(job));
        status["startTime"] = json!(status["startTime"].is_null().then_some(false));
        serde_json::from_value(status).unwrap()
    }

    fn is_final(&self) -> bool {
        self.conditions.iter().any(|condition| condition.starts_with("Complete:") || condition.starts_with("Failed:"))
    }
}

/// One case under one controller.
struct Trial<'a> {
    name: String,
    job: Job,
    steps: &'a [Step],
    expected: &'a Outcome,
}

impl Case {
    fn trials(&self) -> [Trial<'_>; 2] {
        let ours = self.differs.as_ref().map_or(&self.ends, |intended| &intended.ends);
        [("builtin", json!({"managedBy": null}), &self.ends), ("ours", json!({}), ours)].map(
            |(side, spec, expected)| {
                let name = format!("{side}-{}", self.name);
                let job =
                    Job::new(&name, &self.script).spec(json!(self.spec)).spec(spec).container(json!(self.container));
                Trial { name, job, steps: &self.steps, expected }
            },
        )
    }
}

impl Trial<'_> {
    /// Takes the next step if its time has come, and says whether the Job has come to rest.
    fn advance(&mut self, tenant: &Tenant, seen: &Outcome) -> bool {
        let Some((step, later)) = self.steps.split_first() else { return seen.is_final() || seen == self.expected };
        if difference("", &json!(seen), &step.when).is_none() {
            let pod = || {
                let pod = tenant.pods_of(&self.name)[0]["metadata"]["name"].as_str().unwrap().to_owned();
                wait_for("the script to hold", || tenant.kubectl(&["logs", &pod]).contains("holding").then_some(()));
                pod
            };
            match &step.then {
                Act::Patch(spec) if spec["suspend"] == true => {
                    pod();
                    tenant.patch_job(&self.name, spec);
                }
                Act::Patch(spec) => tenant.patch_job(&self.name, spec),
                Act::Evict => tenant.evict(&pod()),
                Act::Delete => _ = tenant.kubectl(&["delete", "pod", &pod(), "--wait=false"]),
            }
            self.steps = later;
        }
        seen.is_final()
    }
}

fn cases() -> Vec<Case> {
    serde_saphyr::from_str(include_str!("parity.yaml")).unwrap()
}

/// Brings every Job to rest, a few at a time.
fn drive(tenant: &Tenant, mut waiting: VecDeque<Trial<'_>>) {
    let mut open = Vec::new();
    while !(waiting.is_empty() && open.is_empty()) {
        let new: Vec<_> = waiting.drain(..waiting.len().min(AT_ONCE - open.len())).collect();
        if !new.is_empty() {
            tenant.submit(new.iter().map(|trial| trial.job.clone()));
            open.extend(new);
        }
        let names: Vec<_> = open.iter().map(|trial| trial.name.clone()).collect();
        wait_for(&format!("one of {names:?} to come to rest"), || {
            let jobs = tenant.list(&["jobs"]);
            open.retain_mut(|trial| !trial.advance(tenant, &Outcome::of(named(&jobs, &trial.name))));
            (open.len() < names.len()).then_some(())
        });
    }
}

fn named<'a>(jobs: &'a [Value], name: &str) -> &'a Value {
    jobs.iter().find(|job| job["metadata"]["name"] == name).unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_end_as_under_the_built_in_controller() {
    let (install, cases) = (Install::namespaced(), cases());
    let _controller = install.controller(&[]);
    install.ready_strategy("default", json!({"source": {"action": "retry"}}));
    drive(&install, cases.iter().flat_map(Case::trials).collect());

    let jobs = install.list(&["jobs"]);
    let mut wrong = Vec::new();
    for Trial { name, expected, .. } in cases.iter().flat_map(Case::trials) {
        let seen = Outcome::of(named(&jobs, &name));
        if seen != *expected {
            wrong.push(format!("{name}\n  should end {expected:?}\n  and ended  {seen:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    // The one Job that is still active.
    install.kubectl(&["delete", "job", "builtin-bad-image"]);
    install.wait_for_no_finalizers();
}

#[test]
fn each_intended_difference_is_in_the_table_of_the_docs() {
    let page = fs::read_to_string(repository("docs/cluster/jobs.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.lines().next().unwrap().contains("ifferences")).unwrap();
    for Intended { row, .. } in cases().into_iter().filter_map(|case| case.differs) {
        assert!(section.lines().any(|line| line.starts_with('|') && line.contains(&row)), "no row holds {row:?}");
    }
}

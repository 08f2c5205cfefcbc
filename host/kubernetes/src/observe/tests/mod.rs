//! Pods are built here by hand and time is simulated. The statuses of real pods are in `tests/pods`.

use serde_json::{Value, json};

use super::*;

mod fuzz;
mod messages;
mod sequences;
mod shapes;
mod timers;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// A pod under construction.
#[derive(Clone)]
struct Draft(Value);

/// A pod on a node, whose one container `main` has no status yet.
fn pod(phase: &str) -> Draft {
    Draft(json!({
        "metadata": {"name": "task", "uid": "first"},
        "spec": {"nodeName": "node-a", "restartPolicy": "Never", "containers": [{"name": "main", "image": "task:1"}]},
        "status": {"phase": phase, "startTime": at(0)},
    }))
}

impl Draft {
    fn set(mut self, keys: &[&str], value: impl serde::Serialize) -> Self {
        *keys.iter().fold(&mut self.0, |value, key| &mut value[key]) = json!(value);
        self
    }

    fn push(mut self, part: &str, list: &str, item: Value) -> Self {
        let mut items = self.0[part][list].as_array().cloned().unwrap_or_default();
        items.push(item);
        self.0[part][list] = items.into();
        self
    }

    fn main(self, state: Value) -> Self {
        self.push("status", "containerStatuses", json!({"name": "main", "state": state}))
    }

    fn beside(self, name: &str, state: Value) -> Self {
        let status = json!({"name": name, "state": state});
        self.push("spec", "containers", json!({"name": name})).push("status", "containerStatuses", status)
    }

    fn init(self, name: &str, state: Value) -> Self {
        let status = json!({"name": name, "state": state});
        self.push("spec", "initContainers", json!({"name": name})).push("status", "initContainerStatuses", status)
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.set(&["metadata", "annotations", key], value)
    }

    fn because(self, reason: &str, message: &str) -> Self {
        self.set(&["status", "reason"], reason).set(&["status", "message"], message)
    }

    fn condition(self, kind: &str, status: &str, reason: &str, message: &str, second: i64) -> Self {
        let condition = json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(second)});
        self.push("status", "conditions", condition)
    }

    fn targeted(self, reason: &str, second: i64) -> Self {
        self.condition("DisruptionTarget", "True", reason, "", second)
    }

    fn deleted(self, second: i64, grace_period: i64) -> Self {
        self.set(&["metadata", "deletionTimestamp"], at(second + grace_period))
            .set(&["metadata", "deletionGracePeriodSeconds"], grace_period)
    }

    fn unscheduled(self, reason: &str, message: &str) -> Self {
        self.set(&["spec", "nodeName"], Value::Null).condition("PodScheduled", "False", reason, message, 0)
    }

    fn built(&self) -> Pod {
        serde_json::from_value(self.0.clone()).unwrap()
    }

    fn explained(&self) -> Observation {
        snapshot(&self.built(), None, at(1000))
    }
}

fn running() -> Value {
    json!({"running": {"startedAt": at(1)}})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

fn ended(reason: &str, code: i32, second: i64) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": code, "startedAt": at(1), "finishedAt": at(second)}})
}

fn exited(code: i32, second: i64) -> Value {
    ended(if code == 0 { "Completed" } else { "Error" }, code, second)
}

fn lost() -> Value {
    json!({"terminated": {"reason": "ContainerStatusUnknown", "exitCode": 137}})
}

/// Observes each state at its second, under the default rules.
fn follow(states: &[(i64, &Draft)]) -> Observation {
    follow_by(&PodRules::default(), states)
}

fn follow_by(rules: &PodRules, states: &[(i64, &Draft)]) -> Observation {
    states.iter().fold(Observation::default(), |seen, (second, pod)| observe(&seen, &pod.built(), at(*second), rules))
}

impl Observation {
    fn then(&self, second: i64, pod: &Draft) -> Self {
        observe(self, &pod.built(), at(second), &PodRules::default())
    }

    fn gone(&self, last: Option<&Draft>) -> Self {
        vanished(self, last.map(Draft::built).as_ref(), at(1000), &PodRules::default())
    }

    #[track_caller]
    fn failure(&self) -> &Failure {
        match self.verdict() {
            Some(Verdict::Failed(failure)) => failure,
            other => panic!("no failure but {other:?}"),
        }
    }

    /// Asserts the verdict, written as its class, reason, limit, exit status and container, where it has them.
    #[track_caller]
    fn is(&self, expected: &str) -> &Self {
        let seen = match self.verdict() {
            None => "pending".to_owned(),
            Some(Verdict::Succeeded { .. }) => "succeeded".to_owned(),
            Some(Verdict::Failed(failure)) => {
                let parts = [
                    Some(failure.class.name().to_owned()),
                    failure.reason.clone(),
                    failure.limit.map(|limit| limit.name().to_owned()),
                    failure.exit_status.map(|status| status.to_string()),
                    failure.container.as_ref().map(|name| format!("in {name}")),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
            }
        };
        assert_eq!(seen, expected);
        self
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        let said = self.waiting().or_else(|| self.failure().message.as_deref()).unwrap_or_default();
        assert!(said.contains(words), "`{words}` is not in `{said}`");
        self
    }

    #[track_caller]
    fn waits_until(&self, second: i64) -> &Self {
        assert_eq!(self.is("pending").deadline(), Some(at(second)));
        self
    }
}

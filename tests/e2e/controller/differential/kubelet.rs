//! The statuses that a kubelet would write. Pure.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// A time so many minutes ago. The built-in controller counts its delays from a pod's end, and retrial its wait for
/// an autoscaler from the scheduler's first word, so an earlier time stands for the wait.
pub(super) fn ago(minutes: i64) -> String {
    format!("{:.0}", Timestamp::now() - SignedDuration::from_mins(minutes))
}

/// In Mi. The task's own limit, else the whole pod's.
pub(super) fn memory_limit(pod: &Value) -> Option<u64> {
    let limits = [&pod["spec"]["containers"][0], &pod["spec"]].map(|it| it["resources"]["limits"]["memory"].as_str());
    let text = limits.into_iter().flatten().next()?;
    let digits = text.trim_end_matches(char::is_alphabetic);
    let units = [("", 1), ("k", 1000), ("Ki", 1 << 10), ("M", 1_000_000), ("Mi", 1 << 20), ("Gi", 1 << 30)];
    let (_, unit) = units.iter().find(|(name, _)| *name == &text[digits.len()..]).unwrap();
    Some((digits.parse::<u64>().unwrap() * unit) >> 20)
}

pub(super) fn restarts(pod: &Value) -> u64 {
    pod["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap_or(0)
}

pub(super) fn running(pod: &Value) -> Value {
    let running = json!({"running": {"startedAt": ago(61)}});
    status(pod, "Running", &running, &running)
}

pub(super) fn restarted(pod: &Value, code: i32, reason: &str) -> Value {
    let mut status = running(pod);
    status["containerStatuses"][0]["restartCount"] = json!(restarts(pod) + 1);
    status["containerStatuses"][0]["lastState"] = terminated(code, reason, 60);
    status
}

pub(super) fn lacks_a_secret(pod: &Value) -> Value {
    let waiting = json!({"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"late\" not found"}});
    status(pod, "Pending", &waiting, &json!({"running": {"startedAt": ago(61)}}))
}

pub(super) fn exited(pod: &Value, code: i32, reason: &str) -> Value {
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    status(pod, phase, &terminated(code, reason, 60), &terminated(0, "Completed", 60))
}

/// Gives the container that has failed a termination message.
pub(super) fn saying(mut status: Value, message: &str) -> Value {
    let containers = status["containerStatuses"].as_array_mut().unwrap();
    for ended in containers.iter_mut().filter_map(|container| container.pointer_mut("/state/terminated")) {
        if ended["exitCode"] != 0 {
            ended["message"] = json!(message);
        }
    }
    status
}

/// Of a pod that is being deleted. It ends now, since an end before the deletion would be the task's own.
pub(super) fn stopped(pod: &Value) -> Value {
    status(pod, "Failed", &terminated(143, "Error", 0), &terminated(0, "Completed", 0))
}

pub(super) fn evicted(pod: &Value) -> Value {
    let mut status = exited(pod, 143, "Error");
    let message = "The node was low on resource: memory.";
    (status["reason"], status["message"]) = (json!("Evicted"), json!(message));
    status["conditions"] = json!([{"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}]);
    status
}

pub(super) fn refused() -> Value {
    json!({"phase": "Failed", "reason": "SysctlForbidden", "message": "Pod was rejected: forbidden sysctl"})
}

fn terminated(code: i32, reason: &str, minutes_ago: i64) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": ago(61), "finishedAt": ago(minutes_ago)}})
}

fn status(pod: &Value, phase: &str, main: &Value, others: &Value) -> Value {
    let statuses = |list: &str| -> Vec<Value> {
        let of = |container: &Value| {
            let (state, restarts) = if container["name"] == "main" { (main, restarts(pod)) } else { (others, 0) };
            let name = &container["name"];
            json!({"name": name, "state": state, "restartCount": restarts, "ready": false, "image": "", "imageID": ""})
        };
        pod["spec"][list].as_array().into_iter().flatten().map(of).collect()
    };
    json!({"phase": phase, "containerStatuses": statuses("containers"), "initContainerStatuses": statuses("initContainers")})
}

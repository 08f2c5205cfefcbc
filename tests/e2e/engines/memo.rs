//! What `retrial decide` offers an adapter whose workers share no folder: a memo, the next pod, and a pod's Events.

use serde_json::{Value, json};

use crate::{
    decide::call,
    harness::{Scratch, assert_holds},
};

fn manifest(resources: Value) -> Value {
    let spec = json!({"nodeSelector": {"disk": "ssd"}, "containers": [{"name": "base", "resources": resources}]});
    json!({"metadata": {"name": "p"}, "spec": spec})
}

fn killed(mut pod: Value) -> Value {
    let end = json!({"exitCode": 137, "reason": "OOMKilled", "startedAt": "2026-01-01T00:00:00Z"});
    pod["status"] = json!({"phase": "Failed", "containerStatuses": [{"name": "base", "state": {"terminated": end}}]});
    pod
}

fn next_pod(scratch: &Scratch, manifest: &Value, reply: &Value) -> Value {
    call(scratch, &["--next-pod"], &json!({"pod": manifest, "memo": reply["memo"]})).exits(0).json()
}

fn resources(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["resources"]
}

#[test]
fn the_next_pod_grows_as_in_a_job() {
    let scratch = Scratch::new();
    let request = |amount| json!({"requests": {"memory": amount}});
    let both = |request, limit| json!({"requests": {"memory": request}, "limits": {"memory": limit}});
    // The last was given its amounts by a LimitRange.
    for (written, admitted, grown) in [
        (both("50Mi", "100Mi"), both("50Mi", "100Mi"), both("100Mi", "200Mi")),
        (request("50Mi"), request("50Mi"), request("100Mi")),
        (json!({}), both("50Mi", "100Mi"), both("100Mi", "200Mi")),
    ] {
        let reply = call(&scratch, &[], &json!({"pod": killed(manifest(admitted)), "memo": ""})).exits(0).json();
        assert_eq!(resources(&next_pod(&scratch, &manifest(written), &reply)), &grown);
    }
}

#[test]
fn a_memo_carries_attempts_and_changes_past_an_eviction_that_only_events_show() {
    let (scratch, written) = (Scratch::new(), manifest(json!({"limits": {"memory": "100Mi"}})));
    // Each call has a state folder that has not heard of the task, as on another worker.
    let decide = |worker: &str, mut request: Value| {
        (request["launch"], request["maxRetries"]) = (json!(worker), json!(2));
        call(&scratch, &["--state-dir", worker], &request).exits(0).json()
    };
    let first = decide("a", json!({"pod": killed(written.clone()), "memo": ""}));

    let mut running = next_pod(&scratch, &written, &first);
    running["status"] = json!({"phase": "Pending"});
    assert_eq!(decide("b", json!({"pod": running, "events": [], "memo": first["memo"]}))["decision"], Value::Null);
    let event =
        json!({"involvedObject": {"kind": "Pod", "name": "p"}, "reason": "Preempted", "source": {"host": "n1"}});
    let second = decide("b", json!({"pod": running, "events": [event], "memo": first["memo"]}));
    assert_holds(&second, json!({"aborted": true, "decision": {"next": {"attempt": 2, "avoidNodes": ["n1"]}}}));

    let third = decide("c", json!({"pod": killed(next_pod(&scratch, &written, &second)), "memo": second["memo"]}));
    let pod = next_pod(&scratch, &written, &third);
    assert_eq!(resources(&pod), &json!({"limits": {"memory": "400Mi"}}));
    assert_eq!(pod["spec"]["nodeSelector"], json!({"disk": "ssd"}));
    assert!(pod["spec"]["affinity"].to_string().contains("n1"), "{pod}");

    let last = decide("d", json!({"pod": killed(pod), "memo": third["memo"]}));
    assert_holds(&last, json!({"attempt": 3, "memo": "", "decision": {"rule": "maxRetries"}}));
    assert_eq!(next_pod(&scratch, &written, &last), written);
}

#[test]
fn a_damaged_memo_and_a_request_that_lacks_its_pod_are_refused() {
    let scratch = Scratch::new();
    call(&scratch, &[], &json!({"exitStatus": 1, "memo": "{"})).exits(2).says("this is no memo");
    call(&scratch, &[], &json!({"exitStatus": 1, "events": []})).exits(2).says("give the pod's JSON");
    call(&scratch, &["--next-pod"], &json!({"pod": "p", "memo": ""})).exits(2).says("needs a pod's manifest");
}

use serde_json::{Value, from_value, json};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn pod(uid: &str, version: u32) -> Arc<Pod> {
    from_value(json!({"metadata": {"uid": uid, "resourceVersion": version.to_string()}})).unwrap()
}

/// A pod with a disk limit on a node, whose one container is in this state.
fn placed(phase: &str, state: Value) -> Arc<Pod> {
    let main = json!({"name": "main", "resources": {"limits": {"ephemeral-storage": "1Mi"}}});
    from_value(json!({
        "metadata": {"uid": "a"},
        "spec": {"nodeName": "n", "containers": [main]},
        "status": {"phase": phase, "containerStatuses": [{"name": "main", "state": state}]},
    }))
    .unwrap()
}

fn watch(tracker: &mut Tracker, pod: &Arc<Pod>, second: i64) {
    tracker.see_watched(pod.clone());
    tracker.observe(&PodRules::default(), at(second));
}

/// Answers the request as a server would that has this pod and these Events.
fn answer(request: ReadRequest, pod: Option<&Pod>, events: Value) -> Reading {
    let events = request.events_of.as_ref().map(|_| Ok(from_value(events).unwrap()));
    Reading { pod: pod.filter(|_| request.pod).cloned(), events, request }
}

fn read(tracker: &mut Tracker, second: i64, pod: Option<&Pod>, events: Value) {
    tracker.take_reading(answer(tracker.request(at(second)), pod, events), at(second));
}

fn reason(tracker: &Tracker) -> Option<&str> {
    match tracker.verdict()? {
        Verdict::Succeeded { .. } => Some("succeeded"),
        Verdict::Failed(failure) => failure.reason.as_deref(),
    }
}

#[test]
fn a_late_watch_neither_turns_time_back_nor_revives_a_pod() {
    let mut tracker = Tracker::default();
    assert!(tracker.see(pod("a", 10)));
    assert!(!tracker.see_watched(pod("a", 9)));
    tracker.see_missing();
    tracker.see_watched(pod("a", 11));
    assert!(tracker.present().is_none() && tracker.is_watched());
    tracker.see_deleted(pod("a", 12));
    assert!(!tracker.is_watched());
}

#[test]
fn the_deletion_of_an_earlier_pod_does_not_hide_its_namesake() {
    let mut tracker = Tracker::default();
    tracker.see(pod("a", 1));
    tracker.see_missing();
    tracker.see(pod("b", 3));
    tracker.see_deleted(pod("a", 2));
    assert_eq!(tracker.present(), Some(&pod("b", 3)));
}

#[test]
fn a_pod_that_never_appears_times_out_and_one_that_a_list_lacks_was_deleted() {
    for (is_unlisted, due, expected) in [(false, at(60), "CreationTimeout"), (true, Timestamp::MIN, "Deleted")] {
        let mut tracker = Tracker::default();
        tracker.on_created(at(0), Duration::from_secs(60));
        if is_unlisted {
            tracker.suspect_gone();
        }
        assert_eq!(tracker.next_read(), Some(due));
        read(&mut tracker, 60, None, json!([]));
        assert_eq!((reason(&tracker), tracker.next_read()), (Some(expected), None));
    }
}

#[test]
fn a_list_from_before_the_create_asks_for_no_read() {
    let mut tracker = Tracker::default();
    tracker.suspect_gone();
    assert_eq!(tracker.next_read(), None);
    tracker.on_requested();
    tracker.on_created(at(0), Duration::from_secs(60));
    assert_eq!(tracker.next_read(), Some(at(60)));
}

#[test]
fn a_grace_runs_out_by_a_read_and_not_by_the_watch() {
    let waiting = json!({"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"s\" not found"}});
    let (mut tracker, pod) = (Tracker::default(), placed("Pending", waiting));
    watch(&mut tracker, &pod, 0);
    watch(&mut tracker, &pod, 45);
    assert_eq!((reason(&tracker), tracker.next_read()), (None, Some(at(30))));
    read(&mut tracker, 45, Some(&pod), json!([]));
    assert_eq!(reason(&tracker), Some("CreateContainerConfigError"));
}

#[test]
fn a_success_waits_for_events_that_were_read_after_it() {
    let event = |kind, reason, message| json!({"metadata": {}, "type": kind, "reason": reason, "message": message});
    let started = event("Normal", "Started", "");
    let evicted =
        event("Warning", "Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers");
    for (events, expected) in [(json!([started]), "succeeded"), (json!([started, evicted]), "DiskLimitExceeded")] {
        let mut tracker = Tracker::default();
        watch(&mut tracker, &placed("Pending", json!({"waiting": {"reason": "ContainerCreating"}})), 0);
        let early = answer(tracker.request(at(5)), None, json!([started]));
        watch(&mut tracker, &placed("Succeeded", json!({"terminated": {"exitCode": 0}})), 6);
        tracker.take_reading(early, at(7));
        assert_eq!((reason(&tracker), tracker.next_read()), (None, Some(at(8))));
        read(&mut tracker, 8, None, events);
        assert_eq!(reason(&tracker), Some(expected));
    }
}

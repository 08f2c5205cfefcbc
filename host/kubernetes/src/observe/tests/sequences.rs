//! What only several states of one pod can show.

use super::*;

#[test]
fn a_verdict_never_changes() {
    let done = follow(&[(10, &pod("Succeeded").main(exited(0, 10)))]);
    assert_eq!(done.verdict(), Some(&Verdict::Succeeded { run_time: Some(Duration::from_secs(9)) }));
    done.then(11, &pod("Failed").because("UnexpectedAdmissionError", "")).is("succeeded");
    done.then(11, &pod("Pending").set(&["metadata", "uid"], "second")).is("succeeded");
    done.gone(None).is("succeeded");
}

#[test]
fn another_pod_of_the_same_name_means_that_ours_was_deleted() {
    let seen = follow(&[(1, &pod("Running").main(running()))]);
    let other = pod("Succeeded").main(exited(0, 10)).set(&["metadata", "uid"], "second");
    assert!(seen.then(11, &other).is("infrastructure Deleted").failure().started);
    seen.gone(Some(&other)).is("infrastructure Deleted");
}

#[test]
fn a_pod_that_is_refused_after_it_ran_has_started() {
    let refused = pod("Failed").because("NodeAffinity", "").set(&["spec", "nodeName"], Value::Null);
    let seen = follow(&[(1, &pod("Running").main(running())), (9, &refused)]);
    assert!(seen.is("infrastructure NodeAffinity").failure().started);
    assert_eq!(seen.failure().node.as_deref(), Some("node-a"));
}

#[test]
fn an_exit_that_is_reported_before_its_eviction_is_an_eviction() {
    for code in [0, 1, 137] {
        let early = follow(&[(10, &pod("Running").main(exited(code, 10)))]);
        let evicted = pod("Failed").main(exited(code, 10)).because("Evicted", "The node was low on resource: memory.");
        early.waits_until(20).then(11, &evicted).is(&format!("infrastructure Evicted {code}"));
    }
}

#[test]
fn an_exit_stands_if_the_phase_never_follows() {
    let stuck = pod("Pending").init("stage", ended("OOMKilled", 0, 5));
    follow(&[(5, &stuck), (14, &stuck)]).waits_until(15).then(15, &stuck).is("application OOMKilled memory 0 in stage");
}

#[test]
fn a_success_that_was_seen_outlasts_whatever_comes_before_the_phase() {
    let early = follow(&[(10, &pod("Running").main(exited(0, 10)))]);
    let drained = pod("Running").main(exited(0, 10)).targeted("EvictionByEvictionAPI", 10).deleted(10, 30);
    early.then(11, &drained).is("succeeded");
    early.then(11, &pod("Failed").because("UnexpectedAdmissionError", "")).is("succeeded");
    early.gone(None).is("succeeded");
}

#[test]
fn a_task_that_is_first_seen_deleted_is_judged_by_when_it_ended() {
    follow(&[(99, &pod("Succeeded").main(exited(0, 10)).deleted(15, 0))]).is("succeeded");
    follow(&[(99, &pod("Failed").main(exited(3, 10)).deleted(15, 30))]).is("application 3");
    follow(&[(99, &pod("Succeeded").main(exited(0, 10)).deleted(14, 0))]).is("infrastructure Deleted 0");
    Observation::default().gone(Some(&pod("Succeeded").main(exited(0, 10)).deleted(600, 0))).is("succeeded");
}

#[test]
fn the_final_delete_does_not_make_an_interrupted_task_look_finished() {
    let last = pod("Failed").main(exited(0, 11)).beside("proxy", exited(137, 40)).deleted(41, 0);
    follow(&[(10, &pod("Running").main(running()).deleted(10, 30)), (41, &last)]).is("infrastructure Deleted 0");
    last.explained().is("infrastructure Deleted 0");
    pod("Failed").main(exited(0, 11)).beside("proxy", exited(137, 400)).deleted(401, 0).explained().is("succeeded");
}

#[test]
fn a_withdrawn_warning_is_forgotten() {
    let warned = follow(&[(5, &pod("Running").main(running()).targeted("PreemptionByScheduler", 5))]);
    warned.is("pending").gone(None).is("infrastructure PreemptionByScheduler");
    let spared = pod("Running").main(running()).condition("DisruptionTarget", "False", "", "", 125);
    warned.then(125, &spared).gone(None).is("infrastructure Deleted");
}

#[test]
fn a_pod_that_is_gone_always_has_a_verdict() {
    assert!(!Observation::default().gone(None).is("infrastructure Deleted").failure().started);
    assert!(Observation::default().gone(Some(&pod("Running").main(running()))).is("infrastructure Deleted").started());
    let waits = pod("Pending").main(waiting("CreateContainerConfigError", "secret \"x\" not found"));
    follow(&[(0, &waits)]).gone(Some(&waits)).is("infrastructure Deleted");
    Observation::default().gone(Some(&pod("Running").main(exited(2, 10)))).is("application 2");
}

#[test]
fn a_deadline_before_the_start_says_what_the_pod_waited_for() {
    let timed = |pod: Draft| pod.set(&["spec", "activeDeadlineSeconds"], 20).annotated(TIME_ANNOTATION, "20");
    let pulling = timed(pod("Pending").main(waiting("ErrImagePull", "pull QPS exceeded")));
    let stopped = timed(pod("Failed").main(lost()).because("DeadlineExceeded", ""));
    follow(&[(1, &pulling), (20, &stopped)]).is("infrastructure DeadlineExceeded").says("pull QPS exceeded");
}

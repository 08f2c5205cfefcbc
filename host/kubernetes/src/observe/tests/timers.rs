//! Each wait, and the Events that explain it.

use super::*;

const NO_SECRET: &str = "MountVolume.SetUp failed for volume \"v\" : secret \"keys\" not found";

fn creating() -> Draft {
    pod("Pending").main(waiting("ContainerCreating", ""))
}

#[test]
fn a_missing_secret_has_a_grace_from_when_it_was_first_seen() {
    let missing = pod("Pending").main(waiting("CreateContainerConfigError", "secret \"keys\" not found"));
    let seen = follow(&[(0, &creating()), (100, &missing), (129, &missing)]);
    seen.waits_until(130).says("\"keys\"").then(130, &missing).is("configuration CreateContainerConfigError");
    let mended = seen.then(130, &pod("Running").main(running()));
    assert_eq!((mended.is("pending").waiting(), mended.deadline()), (None, None));
    seen.then(129, &creating()).then(131, &missing).waits_until(161);
}

#[test]
fn a_pull_error_and_its_back_off_share_one_grace() {
    let error = pod("Pending").main(waiting("ErrImagePull", "docker.io/library/task:1: not found"));
    let back_off = pod("Pending").main(waiting("ImagePullBackOff", "Back-off pulling image \"task:1\""));
    let seen = follow(&[(0, &error), (10, &back_off), (20, &error)]);
    seen.waits_until(30).then(30, &back_off).is("configuration ErrImagePull").says("not found");
}

#[test]
fn a_hopeless_cause_has_no_grace_unless_it_is_a_sidecars() {
    let invalid = waiting("InvalidImageName", "");
    follow(&[(0, &pod("Pending").main(invalid.clone()))]).is("configuration InvalidImageName");
    follow(&[(0, &pod("Pending").init("stage", invalid.clone()))]).is("configuration InvalidImageName in stage");
    let root = waiting("CreateContainerConfigError", "container has runAsNonRoot and image will run as root");
    follow(&[(0, &pod("Pending").main(root))]).is("configuration CreateContainerConfigError");
    let seen = follow(&[(0, &creating().beside("proxy", invalid.clone()))]);
    seen.waits_until(30).then(99, &pod("Pending").main(running()).beside("proxy", invalid)).is("pending");
}

#[test]
fn the_start_timeout_runs_from_when_the_pod_had_a_node() {
    let busy = pod("Pending").main(waiting("ErrImagePull", "429 Too Many Requests"));
    let seen = follow(&[(0, &pod("Pending").unscheduled("Unschedulable", "")), (5000, &creating()), (5899, &busy)]);
    seen.waits_until(5900).then(5900, &busy).is("infrastructure StartTimeout").says("429");
    let staging = pod("Pending").init("stage", running());
    follow(&[(0, &staging), (900, &staging)]).is("infrastructure StartTimeout").says("`stage`");
}

#[test]
fn the_start_timeout_covers_each_of_the_pods_own_containers() {
    let half = pod("Pending").main(running()).beside("second", waiting("ContainerCreating", ""));
    follow(&[(0, &half), (900, &half)]).is("pending");
    let half = half.annotated(CONTAINERS_ANNOTATION, "main,second");
    follow(&[(0, &half), (900, &half)]).is("infrastructure StartTimeout");
}

#[test]
fn waiting_for_a_node_is_no_failure_without_a_limit() {
    let full = pod("Pending").unscheduled("Unschedulable", "0/4 nodes are available: 4 Insufficient cpu.");
    assert_eq!(follow(&[(0, &full), (1_000_000, &full)]).is("pending").says("Insufficient cpu").deadline(), None);
    let rules = PodRules { max_submit_await: Some(Duration::from_secs(60)), ..PodRules::default() };
    follow_by(&rules, &[(0, &full), (59, &full)]).waits_until(60);
    follow_by(&rules, &[(0, &full), (60, &full)]).is("infrastructure Unschedulable").says("Insufficient cpu");
    let gated =
        pod("Pending").unscheduled("SchedulingGated", "").set(&["spec", "schedulingGates"], json!([{"name": "q"}]));
    follow_by(&rules, &[(0, &gated), (500, &gated), (501, &full)]).waits_until(561);
}

#[test]
fn a_scheduler_that_says_nothing_is_named_after_the_grace() {
    let unseen = pod("Pending").set(&["spec", "nodeName"], Value::Null).set(&["spec", "schedulerName"], "volcano");
    let seen = follow(&[(0, &unseen)]);
    assert_eq!(seen.waits_until(30).waiting(), None);
    seen.then(30, &unseen).is("pending").says("`volcano`");
}

#[test]
fn a_missing_claim_is_configuration_after_the_grace() {
    let missing = pod("Pending").unscheduled("Unschedulable", "0/1 nodes: persistentvolumeclaim \"data\" not found.");
    follow(&[(0, &missing)]).waits_until(30).then(30, &missing).is("configuration Unschedulable");
    pod("Pending")
        .unscheduled("Unschedulable", "persistentvolumeclaim \"d\" is being deleted")
        .explained()
        .is("pending");
}

#[test]
fn a_deleted_pod_is_given_its_grace_period_and_a_margin_to_report() {
    let dying = pod("Running").main(running()).deleted(-5000, 30);
    let seen = follow(&[(10, &dying), (69, &dying)]);
    seen.waits_until(70).then(70, &dying).is("infrastructure Deleted");
    seen.then(69, &pod("Running").main(exited(143, 20)).deleted(-5000, 30)).is("infrastructure Deleted 143");
    follow(&[(0, &pod("Pending").unscheduled("Unschedulable", "").deleted(0, 0))]).is("infrastructure Deleted");
}

#[test]
fn a_wait_beyond_the_calendar_never_ends() {
    let rules = PodRules { start_timeout: Duration::MAX, ..PodRules::default() };
    assert_eq!(follow_by(&rules, &[(0, &creating())]).is("pending").deadline(), None);
    follow(&[(0, &pod("Running").deleted(0, 0).set(&["metadata", "deletionGracePeriodSeconds"], i64::MAX))])
        .is("pending");
}

#[test]
fn a_volume_of_a_missing_secret_is_configuration_after_the_grace() {
    let seen = follow(&[(0, &creating())]);
    assert_eq!(seen.waiting(), None);
    let seen = seen.with_event("FailedMount", NO_SECRET, at(5)).with_event("FailedMount", NO_SECRET, at(20));
    let seen = seen.with_event("FailedMount", "Unable to attach or mount volumes: timed out", at(30));
    seen.waits_until(35).says("\"keys\"").then(35, &creating()).is("configuration FailedMount");
}

#[test]
fn an_event_is_dropped_when_the_pod_moves_on_and_is_not_heard_again() {
    let seen = follow(&[(0, &creating())]).with_event("FailedMount", NO_SECRET, at(5));
    let sandboxed = creating().condition("PodReadyToStartContainers", "True", "", "", 9);
    let staging = creating().init("stage", running());
    let pulling = seen.with_event("Pulling", "Pulling image \"task:1\"", at(9));
    for (seen, pod) in [(&seen, &sandboxed), (&seen, &staging), (&pulling, &creating())] {
        let later = seen.then(10, pod).with_event("FailedMount", NO_SECRET, at(11)).then(100, pod);
        assert_eq!(later.waits_until(900).waiting(), None);
    }
}

#[test]
fn other_events_explain_the_wait_and_decide_nothing() {
    let no_driver = "driver name nfs.csi.k8s.io not found in the list of registered CSI drivers";
    for (reason, message) in [("FailedMount", no_driver), ("FailedCreatePodSandBox", "no IP addresses available")] {
        let seen = follow(&[(0, &creating())]).with_event(reason, message, at(1)).then(100, &creating());
        seen.waits_until(900).says(message).then(900, &creating()).is("infrastructure StartTimeout").says(message);
    }
    let runs = follow(&[(0, &pod("Running").main(running()))]);
    assert_eq!(runs.with_event("Unhealthy", "Readiness probe failed", at(1)).waiting(), None);
}

#[test]
fn a_grown_pod_waits_five_minutes_for_an_autoscaler_and_an_hour_for_a_busy_node() {
    let said = |preemption: &str| {
        let message = format!("0/3 nodes are available: 3 Insufficient memory. preemption: {preemption}.");
        pod("Pending").unscheduled("Unschedulable", &message)
    };
    let too_small = said("0/3 nodes are available: 3 Preemption is not helpful for scheduling");
    let busy = said(
        "0/3 nodes are available: 1 No preemption victims found for incoming pod, 2 Preemption is not helpful for scheduling",
    );
    let untold = said("not eligible due to preemptionPolicy=Never");
    let grown = PodRules { is_grown: true, ..PodRules::default() };
    for (pod, wait) in [(&too_small, 300), (&busy, 3600), (&untold, 3600)] {
        follow_by(&grown, &[(0, pod), (wait - 1, pod)]).waits_until(wait);
        follow_by(&grown, &[(0, pod), (wait, pod)]).is("infrastructure TooLarge").says("Insufficient memory");
        follow(&[(0, pod), (1_000_000, pod)]).is("pending");
    }
}

#[test]
fn a_grown_pod_that_exceeds_the_node_it_names_is_too_large() {
    let refused = |requested| {
        let message =
            format!("Node didn't have enough resource: memory, requested: {requested}, used: 5, capacity: 10");
        pod("Failed").set(&["status", "reason"], "OutOfmemory").set(&["status", "message"], message)
    };
    let grown = PodRules { is_grown: true, ..PodRules::default() };
    follow_by(&grown, &[(0, &refused(11))]).is("infrastructure TooLarge");
    follow_by(&grown, &[(0, &refused(10))]).is("infrastructure OutOfmemory");
    follow(&[(0, &refused(11))]).is("infrastructure OutOfmemory");
}

#[test]
fn with_no_limit_on_the_grace_only_a_name_that_is_none_is_given_up_on() {
    let patient = PodRules { grace: retrial_core::units::duration::LONGEST, ..PodRules::default() };
    let waits = |reason| pod("Pending").main(waiting(reason, "not found"));
    for reason in ["ErrImagePull", "ErrImageNeverPull", "CreateContainerConfigError"] {
        follow_by(&patient, &[(0, &waits(reason)), (800, &waits(reason))]).is("pending").says(reason);
    }
    follow_by(&patient, &[(0, &waits("InvalidImageName"))]).is("configuration InvalidImageName");
}

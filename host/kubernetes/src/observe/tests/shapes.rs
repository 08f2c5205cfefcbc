//! Single states that the samples in `tests/pods` lack.

use super::*;

#[test]
fn the_tasks_container_is_named_or_listed_or_the_default_or_main_or_the_first() {
    let with = |names: &[&str]| {
        pod("Running").set(&["spec", "containers"], names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>())
    };
    let check = |pod: &Draft, named, expected| assert_eq!(task_container(&pod.built(), named), expected);
    check(&with(&["a", "b"]), None, Some("a"));
    let three = with(&["a", "b", "main"]);
    check(&three, None, Some("main"));
    check(&three.clone().annotated(CONTAINERS_ANNOTATION, "b,main"), None, Some("b"));
    check(&three.clone().annotated("kubectl.kubernetes.io/default-container", "absent"), None, Some("main"));
    let preferred = three.annotated("kubectl.kubernetes.io/default-container", "b");
    check(&preferred, None, Some("b"));
    check(&preferred, Some("a"), Some("a"));
    check(&preferred, Some("absent"), None);
}

#[test]
fn all_of_a_pods_own_containers_must_succeed_and_no_other() {
    let pair = |main, second| {
        let pod = pod("Running").main(main).beside("second", second).beside("istio-proxy", exited(1, 2));
        pod.annotated(CONTAINERS_ANNOTATION, "main, second").explained()
    };
    pair(exited(0, 5), running()).is("pending");
    pair(exited(0, 5), exited(0, 9)).is("succeeded");
    pair(running(), exited(4, 9)).is("application 4 in second");
    pair(exited(1, 9), ended("OOMKilled", 137, 5)).is("application OOMKilled memory 137 in second");
    pair(exited(1, 5), exited(2, 9)).is("application 1");
}

#[test]
fn an_injected_init_container_is_the_platforms_fault() {
    let failed = |name| pod("Failed").init(name, exited(1, 5));
    failed("stage").explained().is("application 1 in stage");
    failed("istio-init").explained().is("infrastructure InjectedInitFailed 1 in istio-init");
    let listed = |name, own| failed(name).annotated(INIT_CONTAINERS_ANNOTATION, own).explained();
    listed("istio-init", "istio-init").is("application 1 in istio-init");
    assert!(!listed("agent", "").is("infrastructure InjectedInitFailed 1 in agent").failure().started);
}

#[test]
fn a_deadline_is_the_tasks_own_only_if_it_is_the_declared_one() {
    let stopped = |deadline: i64, main| {
        let pod = pod("Failed").main(main).because("DeadlineExceeded", "").annotated(TIME_ANNOTATION, "60");
        pod.set(&["spec", "activeDeadlineSeconds"], deadline).explained()
    };
    stopped(60, exited(137, 61)).is("application TimeLimitExceeded time 137");
    stopped(60, exited(0, 61)).is("application TimeLimitExceeded time 0");
    stopped(5, exited(137, 9)).is("infrastructure DeadlineExceeded time 137");
    stopped(60, lost()).is("infrastructure DeadlineExceeded");
    // A sidecar kept the pod alive until its deadline.
    stopped(60, exited(0, 20)).is("succeeded");
}

#[test]
fn the_kubelets_condition_is_never_compared_by_time() {
    let stopped = pod("Succeeded").main(exited(0, 10)).targeted("TerminationByKubelet", 40);
    stopped.explained().is("infrastructure TerminationByKubelet 0");
    stopped.deleted(500, 0).explained().is("infrastructure TerminationByKubelet 0");
    pod("Succeeded").main(exited(0, 10)).targeted("DeletionByPodGC", 40).explained().is("succeeded");
}

#[test]
fn the_pods_reason_outranks_its_condition_which_outranks_the_containers() {
    let killed = pod("Failed").main(ended("OOMKilled", 137, 10)).deleted(10, 30);
    killed.explained().is("application OOMKilled memory 137");
    let targeted = killed.targeted("DeletionByVendor", 10);
    targeted.explained().is("infrastructure DeletionByVendor 137");
    targeted.because("Preempting", "").explained().is("infrastructure Preempting 137");
}

#[test]
fn an_old_kill_for_memory_does_not_explain_a_later_sigterm() {
    let both = pod("Failed").main(ended("OOMKilled", 143, 10));
    both.explained().is("application OOMKilled memory 143").says("no memory limit");
    both.deleted(10, 30).explained().is("infrastructure Deleted 143");
}

#[test]
fn a_containers_own_storage_limit_names_it() {
    let evicted = |name: &str| {
        let message = format!("Container {name} exceeded its local ephemeral storage limit \"1Gi\". ");
        pod("Failed").main(exited(137, 9)).beside("logs", exited(137, 9)).because("Evicted", &message).explained()
    };
    evicted("main").is("application DiskLimitExceeded disk 137");
    evicted("logs").is("application DiskLimitExceeded disk 137 in logs");
}

#[test]
fn a_refusal_is_the_platforms_unless_the_spec_asks_for_what_is_not_allowed() {
    let refused = |reason| pod("Failed").because(reason, "Pod was rejected").explained();
    refused("OutOfnvidia.com/gpu").is("infrastructure OutOfnvidia.com/gpu");
    refused("Evicted").is("infrastructure Evicted");
    refused("SysctlForbidden").is("configuration SysctlForbidden");
    refused("").is("infrastructure Unknown");
    pod("Pending").because("AppArmor", "Cannot enforce AppArmor").explained().is("configuration AppArmor");
}

#[test]
fn a_start_error_takes_its_class_from_its_message() {
    let cases = [
        ("exec: \"./run\": permission denied", "configuration {}"),
        ("executable file `run` not found in $PATH: No such file or directory", "configuration {}"),
        ("error mounting \"/a\" to rootfs at \"/b\": not a directory", "configuration {}"),
        ("the memory limit could be too low", "application OOMKilled memory"),
        ("error running hook #0: exec: \"hook\": executable file not found in $PATH", "infrastructure {}"),
        ("mkdir /run/x: no space left on device", "infrastructure {}"),
    ];
    for (message, expected) in cases {
        for reason in ["StartError", "ContainerCannotRun"] {
            let state =
                json!({"terminated": {"reason": reason, "exitCode": 128, "message": message, "startedAt": at(1)}});
            assert!(!pod("Failed").main(state).explained().is(&expected.replace("{}", reason)).started());
        }
        let expected = expected.replace("infrastructure {}", "pending").replace("{}", "CreateContainerError");
        pod("Pending").main(waiting("CreateContainerError", message)).explained().is(&expected);
    }
}

#[test]
fn a_kill_for_memory_before_the_start_has_no_exit_status() {
    let state = json!({"terminated": {"reason": "OOMKilled", "exitCode": 128, "startedAt": "1970-01-01T00:00:00Z"}});
    assert!(!pod("Failed").main(state).explained().is("application OOMKilled memory").started());
}

#[test]
fn a_pull_error_is_read_without_the_images_name() {
    let pull = |image: &str, message: &str| {
        let pod = pod("Pending").set(&["spec", "containers"], json!([{"name": "main", "image": image}]));
        let back_off = format!("Back-off pulling image \"{image}\": ErrImagePull: {message}");
        pod.main(waiting("ImagePullBackOff", &back_off)).explained()
    };
    pull("timeout:1", "docker.io/library/timeout:1: not found").is("configuration ErrImagePull");
    pull("a@sha256:429500", "manifest unknown").is("configuration ErrImagePull");
    pull("task:1", "unexpected status from HEAD request: 403 Forbidden").is("configuration ErrImagePull");
    pull("lab/unauthorized:401", "unexpected EOF").is("pending");
    pull("task:1", "403 Forbidden: toomanyrequests").is("pending");
    pull("task:1", "lookup registry.example: no such host").is("pending").says("no such host");
}

#[test]
fn trouble_on_the_node_is_waited_out() {
    for (reason, message) in [
        ("CreateContainerConfigError", "failed to sync secret cache: timed out waiting for the condition"),
        ("CreateContainerConfigError", "failed to create subPath directory for volumeMount \"v\""),
        ("CreateContainerError", "failed to reserve container name"),
        ("RegistryUnavailable", "image pull failed"),
    ] {
        pod("Pending").main(waiting(reason, message)).explained().is("pending").says(message);
    }
}

#[test]
fn a_container_that_the_kubelet_will_restart_has_not_ended() {
    let with_rule = |code| {
        let rule = json!({"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}});
        let spec = json!([{"name": "main", "restartPolicy": "Never", "restartPolicyRules": [rule]}]);
        pod("Running").set(&["spec", "containers"], spec).main(exited(code, 5)).explained()
    };
    with_rule(42).is("pending");
    with_rule(1).is("application 1");
    let on_failure =
        |code| pod("Running").set(&["spec", "restartPolicy"], "OnFailure").main(exited(code, 5)).explained();
    on_failure(1).is("pending");
    on_failure(0).is("succeeded");
}

#[test]
fn a_native_sidecar_that_keeps_failing_is_a_wait() {
    let status = json!({"name": "proxy", "state": waiting("CrashLoopBackOff", ""), "lastState": exited(7, 5)});
    let blocked = pod("Pending")
        .push("spec", "initContainers", json!({"name": "proxy", "restartPolicy": "Always"}))
        .push("status", "initContainerStatuses", status);
    blocked.explained().is("pending").says("`proxy`").says("(7)");
}

#[test]
fn a_pod_with_nothing_in_it_is_pending() {
    snapshot(&Pod::default(), None, at(0)).is("pending");
    pod("Succeeded").explained().is("succeeded");
    pod("Unknown").main(running()).explained().is("pending");
}

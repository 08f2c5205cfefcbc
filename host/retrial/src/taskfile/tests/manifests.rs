use retrial_engine::plan::Command;
use serde_json::json;

use super::*;

pub(super) const JOB: &str = "
apiVersion: batch/v1
kind: Job
metadata: {generateName: report-}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 0
  fieldOfTheFuture: 1
  template:
    metadata: {labels: {version: 1.10}}
    spec:
      restartPolicy: OnFailure
      containers:
        - {name: proxy, image: envoy}
        - name: main
          image: busybox
          resources: {limits: {memory: 100Mi}}
          command: [echo, $(A), $$(A), $$$(B), $(date), $A$, $(A]
          args: [$(SECRET), 007]
          env:
            - {name: A, value: 010}
            - {name: B, value: $(A)-$(LATER)}
            - {name: LATER}
            - {name: SECRET, valueFrom: {secretKeyRef: {name: s, key: k}}}
            - {name: URL, value: 'db://$(SECRET)'}
";

#[test]
fn a_job_becomes_a_task_as_kubernetes_would_run_it() {
    let file = file(JOB);
    let group = &file.plan.groups[0];
    assert_eq!((group.name.as_str(), group.image.as_deref(), &group.container), ("report", Some("busybox"), &None));
    let words = ["echo", "010", "$(A)", "$010-$(LATER)", "$(date)", "$A$", "$(A", "$(SECRET)", "007"];
    assert_eq!(group.command, Command::Pod(words.map(String::from).into()));
    assert_eq!(pairs(&group.env), ["A=010", "B=010-$(LATER)", "LATER="]);
    assert_eq!(pairs(&group.labels), ["version=1.10"]);
    assert_eq!(
        (group.policy.max_retries, group.setup.resources.to_string()),
        (Some(2), "memory 100Mi, time 1m".into())
    );
    let words =
        ["`ttlSecondsAfterFinished`", "`fieldOfTheFuture`", "--strategy retry", "each launch", "`restartPolicy`"];
    warned(&file, &words);
}

#[test]
fn the_flag_picks_the_container() {
    let with = |name: &str| try_with(JOB, &Overrides { container: Some(name.into()), ..Overrides::default() });
    let group = with("proxy").unwrap().plan.groups.remove(0);
    assert_eq!((group.image.as_deref(), group.container.as_deref()), (Some("envoy"), Some("proxy")));
    assert_eq!(group.command, Command::Pod(Vec::new()));
    assert!(with("app").unwrap_err().message().ends_with("one of proxy, main"));
}

#[test]
fn what_a_cluster_added_is_dropped() {
    let file = file(EXPORTED);
    warned(&file, &[]);
    assert_eq!(file.namespace.as_deref(), Some("lab"));
    let pod = |key: &str, value| {
        let containers = json!([{"name": "report", "image": "busybox"}]);
        let spec = json!({"restartPolicy": "Never", "containers": containers, key: value});
        Some(json!({"metadata": {"labels": {"app": "report"}}, "spec": spec}))
    };
    assert_eq!(file.plan.groups[0].pod, pod("volumes", json!([{"name": "data", "emptyDir": {}}])));
    assert_eq!(file.plan.groups[1].pod, pod("nodeName", json!("pinned")));
    assert_eq!(pairs(&file.plan.groups[0].labels), ["app=report"]);
}

#[test]
fn a_written_pod_keeps_its_node_and_fields_that_we_do_not_know() {
    let group = group("{kind: Pod, metadata: {name: a}, spec: {nodeName: n, newer: {x: 1}, containers: [{name: c}]}}");
    let spec = &group.pod.as_ref().unwrap()["spec"];
    assert_eq!((&spec["nodeName"], &spec["newer"]), (&json!("n"), &json!({"x": 1})));
}

#[test]
fn variables_cannot_expand_without_end() {
    let doubling = "{name: A, value: $(A)$(A)}, ".repeat(64);
    let pod = format!("{{kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{env: [{doubling}]}}]}}}}");
    assert!(try_with(&pod, &Overrides::default()).unwrap_err().message().contains("more than 16 MiB"));
}

#[test]
fn what_is_no_task_of_one_pod_is_refused() {
    let spec = "spec: {containers: [{name: c}]}";
    let job = |fields| format!("kind: Job\nmetadata: {{name: a}}\nspec: {{{fields}, template: {{{spec}}}}}");
    let pod = |metadata| format!("kind: Pod\nmetadata: {{{metadata}}}\n{spec}\n---\n");
    for (text, words) in [
        (job("completions: ‸3"), "a task file with `count`"),
        (job("parallelism: ‸2"), "a task file with `count`"),
        (job("completionMode: ‸Indexed"), "a Job of one pod"),
        ("kind: ‸CronJob".into(), "kubectl create job"),
        (pod("name: a") + "kind: ‸ConfigMap", "kubectl apply"),
        ("kind: ‸Job\napiVersion: batch.volcano.sh/v1alpha1".into(), "`batch/v1`"),
        ("kind: Pod\n‸containers: []".into(), "indent it under `spec`"),
        ("kind: Pod\nmetadata: {name: a}\nspec: ‸{container: []}".into(), "`spec.containers`"),
        (format!("‸{}", pod("")), "no `metadata.name`"),
        (pod("name: a") + &pod("name: ‸a"), "named `a` too"),
        (pod("name: a, namespace: x") + &pod("name: b, namespace: ‸y"), "one namespace"),
    ] {
        refused(&text, words);
    }
}

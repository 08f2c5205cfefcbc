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
    assert_eq!(pairs(&*group.env), ["A=010", "B=010-$(LATER)", "LATER="]);
    assert_eq!(pairs(&*group.labels), ["version=1.10"]);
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
    assert_eq!(pairs(&*file.plan.groups[0].labels), ["app=report"]);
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
fn a_job_has_a_task_for_each_completion_and_keeps_to_its_parallelism() {
    let read = |fields: &str| {
        let file = file(&format!(
            "kind: Job\nmetadata: {{name: a}}\nspec: {{{fields}, template: {{spec: {{containers: [{{name: c}}]}}}}}}"
        ));
        let policy = &file.plan.groups[0].policy;
        (file.plan.graph.task_count(), file.parallel, policy.max_retries.unwrap(), policy.max_errors)
    };
    assert_eq!(read("completions: 1, parallelism: 4"), (1, 1..=usize::MAX, 6, None));
    assert_eq!(read("completions: 5, backoffLimit: 2"), (5, 1..=1, 2, Some(2)));
    assert_eq!(read("parallelism: 3"), (3, 3..=usize::MAX, 6, Some(6)));
    assert_eq!(
        read("completionMode: Indexed, completions: 9, parallelism: 4, backoffLimitPerIndex: 1"),
        (9, 4..=4, 1, None)
    );
}

#[test]
fn a_local_run_is_refused_whatever_it_would_drop() {
    let obstacle = |main: &str, more: &str| {
        let pod = format!(
            "kind: Pod\nmetadata: {{name: a}}\nspec: {{containers: [{{name: c, command: [x], {main}}}{more}]}}"
        );
        file(&pod).not_local.map(|error| error.message().to_owned()).unwrap_or_default()
    };
    assert_eq!(obstacle("env: [{name: A, value: b}], workingDir: /tmp", ""), "");
    for (main, more, words) in [
        ("", ", {name: d}", "second container"),
        ("", "], initContainers: [{name: d}", "init container"),
        ("env: [{name: A, valueFrom: {}}]", "", "variable"),
        ("envFrom: [{secretRef: {name: s}}]", "", "variable"),
        ("volumeMounts: [{name: data, mountPath: /data}]", "", "volume"),
    ] {
        assert!(obstacle(main, more).contains(words), "{main}{more}");
    }
    let task =
        |spec: &str| file(&format!("tasks: [{{name: a, script: x, pod: {{spec: {spec}}}}}]")).not_local.is_some();
    assert!(task("{initContainers: [{name: fetch}]}") && !task("{containers: [{name: main, volumeMounts: [{}]}]}"));
}

#[test]
fn what_cannot_be_run_is_refused() {
    let spec = "spec: {containers: [{name: c}]}";
    let job = |fields| format!("kind: Job\nmetadata: {{name: a}}\nspec: {{{fields}, template: {{{spec}}}}}");
    let pod = |metadata| format!("kind: Pod\nmetadata: {{{metadata}}}\n{spec}\n---\n");
    for (text, words) in [
        (job("completions: ‸0"), "cannot be zero"),
        (job("completionMode: ‸Sharded"), "`Indexed` or `NonIndexed`"),
        ("‸kind: CronJob\nmetadata: {name: a}".into(), "`spec.jobTemplate`"),
        ("kind: ‸ConfigMap".into(), "kubectl apply"),
        (pod("name: a") + "‸spec: {}", "no `kind`"),
        (
            pod("name: a").replace("name: c", "name: c, resources: {limits: {memory: ‸$MEMORY}}"),
            "no Kubernetes quantity",
        ),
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

//! Manifests and pods in the forms that people have them. The files are in `tests/files`.

use serde_json::json;

use crate::harness::{Finished, Namespace, Scratch, on_both_backends, repository};

fn run_here(scratch: &Scratch, file: &str) -> Finished {
    scratch.run_file(repository("tests/files").join(file)).args(["--backend", "local"]).finish()
}

fn explain(file: &str) -> Finished {
    Scratch::new().retrial(&["explain"]).args([repository("tests/files").join(file)]).finish()
}

/// The log of each task's last launch.
fn logs(scratch: &Scratch, run: &Finished) -> Vec<String> {
    let result = run.exits(0).json();
    let tasks = result["tasks"].as_array().unwrap();
    tasks.iter().map(|task| scratch.log(task["launches"].as_array().unwrap().last().unwrap())).collect()
}

fn pod(container: &str) -> String {
    format!("kind: Pod\nmetadata: {{name: a}}\nspec: {{containers: [{{name: a, image: b, {container}}}]}}")
}

#[test]
fn a_manifest_runs_only_where_it_is_sent() {
    let scratch = Scratch::new();
    scratch.write("data/precious", "");
    scratch.run(&pod("command: [rm, -rf, data]")).finish().exits(2).says("--backend kubernetes");
    assert!(scratch.path("data/precious").exists());
}

#[test]
fn a_manifest_runs_here_as_it_would_on_a_cluster() {
    for (file, expected, warning) in [
        ("working-dir.yaml", &["/tmp\n"][..], ""),
        ("zero-limit.yaml", &["hello\n"], ""),
        ("cronjob.yaml", &["hello\n"], "runs once, now"),
        ("job-three-completions.yaml", &["hello\n"; 3], ""),
        ("generate-name-twice.yaml", &["hello\n"; 2], ""),
        ("job-with-configmap.yaml", &["hello\n"], "passes over `ConfigMap`, `ServiceAccount`"),
        ("helm-duplicate-label.yaml", &["hello\n"], ""),
        ("helm-oci-pulled-lines.yaml", &["hello\n"], "text with no `kind`"),
    ] {
        let scratch = Scratch::new();
        assert_eq!(logs(&scratch, run_here(&scratch, file).says(warning)), expected, "{file}");
    }
}

#[test]
fn a_request_for_memory_is_no_limit() {
    run_here(&Scratch::new(), "request-without-limit.yaml").exits(0).never_says("Memory limits");
}

#[test]
fn what_cannot_run_here_is_refused_with_its_place() {
    for (file, line, words) in [
        ("init-container-fails.yaml", 10, "cannot run an init container"),
        ("second-container-fails.yaml", 13, "cannot run a second container"),
        ("helm-unrendered.yaml", 1, "helm template"),
        ("envsubst-leftover-memory.yaml", 13, "no Kubernetes quantity"),
    ] {
        run_here(&Scratch::new(), file).exits(2).says(&format!("{file}:{line}:")).says(words);
    }
    for (field, words) in [
        ("env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]", "a variable from the cluster"),
        ("envFrom: [{configMapRef: {name: c}}]", "a variable from the cluster"),
        ("volumeMounts: [{name: data, mountPath: /data}]", "mount a volume"),
    ] {
        let scratch = Scratch::new();
        let manifest = pod(&format!("command: [touch, ran], {field}"));
        scratch.run(&manifest).args(["--backend", "local"]).finish().exits(2).says(words);
        assert!(!scratch.path("ran").exists());
    }
}

on_both_backends!(each_index_of_a_job_knows_itself_and_has_its_own_retries, |scratch: &Scratch| {
    let script = "echo $JOB_COMPLETION_INDEX; test $JOB_COMPLETION_INDEX != 1";
    let main = json!({"name": "work", "image": "busybox:1.36", "command": ["sh", "-c", script]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "part"}, "spec": {
        "completionMode": "Indexed", "completions": 3, "parallelism": 2, "backoffLimitPerIndex": 1,
        "template": {"spec": {"restartPolicy": "Never", "containers": [main]}},
    }});
    let run = scratch.run(&job.to_string()).args(scratch.names_backend()).args(["--strategy", "retry"]).finish();
    run.exits(1).has_task("part[1]", json!({"launches": [{"exitStatus": 1}, {"exitStatus": 1}]}));
    for index in [0, 2] {
        let task = format!("part[{index}]");
        run.has_task(&task, json!({"status": "succeeded"}));
        assert_eq!(scratch.log(&run.launches(&task)[0]), format!("{index}\n"));
    }
});

#[test]
#[ignore = "needs a cluster"]
fn on_a_cluster_a_failed_container_fails_the_task_whichever_it_is() {
    for (file, container) in [("init-container-fails.yaml", "check"), ("second-container-fails.yaml", "upload")] {
        let run = Namespace::new().run_file(repository("tests/files").join(file)).finish();
        run.exits(1).has_task("hello", json!({"launches": [{"container": container}]}));
    }
}

#[test]
fn a_pod_is_explained_as_it_was_saved_or_pasted() {
    explain("get-pods-and-events.json").exits(0).says("[reason: FailedMount]").says(r#"secret "keys" not found"#);
    explain("get-pod-between-restarts.yaml").exits(0).says("last ended with exit status 1");
    explain("paste-status-only.yaml").exits(0).says("[reason: OOMKilled]");
    explain("paste-with-prompt.yaml").exits(2).says("paste-with-prompt.yaml:1:").says("take it out");
    explain("describe-pod.txt").exits(2).says("`kubectl describe`").says("-o yaml");
}

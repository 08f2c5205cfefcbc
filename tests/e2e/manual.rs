//! The commands that the documentation shows are run as they stand.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    controller::Install,
    harness::{Namespace, Scratch, assert_holds, blocks, repository, shipped, wait_until},
};

const TASKS: &str = "tasks: [{name: a, image: 'busybox:1.36', script: test $RETRIAL_ATTEMPT = 2, strategy: retry}]";
/// The first run of the guide fails on purpose.
const MUST_FAIL: (&str, &str) = ("# fails", "|| test $? = 1");

/// The Markdown files of the README's manual and of the examples.
pub(crate) fn pages() -> Vec<String> {
    let within = |folder: &'static str| {
        let entries = fs::read_dir(repository(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let manual = ["docs", "docs/tasks", "docs/cluster", "docs/engines", "docs/strategies", "docs/reference"]
        .into_iter()
        .flat_map(within);
    let all = manual.chain(within("examples").map(|folder| folder + "/README.md")).chain(["README.md".into()]);
    all.filter(|page| repository(page).is_file()).collect()
}

#[test]
fn every_page_that_shows_commands_is_run_by_a_test() {
    let tests = [
        include_str!("manual.rs"),
        include_str!("authoring/toolchains.rs"),
        include_str!("oci.rs"),
        include_str!("decide.rs"),
        include_str!("engines/airflow.rs"),
        include_str!("engines/nextflow/mod.rs"),
        include_str!("controller/image.rs"),
        include_str!("controller/survey.rs"),
    ]
    .concat();
    // These two show how to run the tests and the benchmarks.
    let is_excused = |page: &str| ["docs/testing.md", "docs/performance.md"].contains(&page);
    for page in pages().iter().filter(|page| !blocks(page, "sh").is_empty() && !is_excused(page)) {
        assert!(tests.contains(&format!("{page:?}")), "no test runs {page}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let text = fs::read_to_string(repository(&page)).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let name = if file.is_empty() { Path::new(&page).file_name().unwrap() } else { file.as_ref() };
            let target = repository(&page).with_file_name(name);
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page} links to {link}");
        }
    }
}

#[test]
fn readme() {
    let swaps = [("cargo run -p retrial --", "retrial"), ("tests/run", ":")];
    let run = Scratch::new().page("README.md", &swaps).finish();
    run.exits(0).says("Execution is retried (1) with memory 200Mi");
}

#[test]
fn guide_to_running_tasks() {
    let page = "docs/tasks/guide.md";
    let swaps = [MUST_FAIL, ("--backend kubernetes", "--backend local")];
    let (run, shown) = (Scratch::new().page(page, &swaps).finish(), blocks(page, "text"));
    run.exits(0).says(&shown[0]).says(&shown[1]).says("1 reused");
    assert!(shown[2].lines().all(|row| run.stdout.contains(row)) && run.stdout.ends_with("merged\n"), "{run}");
}

#[test]
#[ignore = "needs a cluster"]
fn guide_to_running_tasks_on_a_cluster() {
    let run = Namespace::new().page("docs/tasks/guide.md", &[MUST_FAIL]).finish();
    assert_eq!(run.exits(0).stderr.matches("Execution is retried (1) with memory 200Mi").count(), 2, "{run}");
}

#[test]
fn remembering() {
    let (scratch, page) = (Scratch::new(), "docs/reference/remembering.md");
    let task = "{name: align, memory: 100Mi, strategy: adaptive, script: test $RETRIAL_MEMORY_MB -gt 300 || exit 137}";
    scratch.write("tasks.yaml", format!("tasks: [{task}]"));
    scratch.retrial(&["run", "tasks.yaml"]).finish().exits(0);
    let (run, shown) = (scratch.page(page, &[]).finish(), blocks(page, "text")[0].trim().to_owned());
    assert_eq!(run.exits(0).stdout, format!("{shown}\nForgot {shown}\n"));
}

#[test]
fn run() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", TASKS);
    assert_eq!(scratch.page("docs/tasks/run.md", &[]).finish().exits(0).json()["status"], "succeeded");
}

#[test]
fn task_file() {
    let scratch = Scratch::new();
    scratch.page("docs/tasks/task-file.md", &[]).finish().exits(0);
    assert!(scratch.read("tasks.schema.json").contains("retryOn"));
    let first = scratch.run(&blocks("docs/tasks/task-file.md", "yaml")[0]).finish();
    first.exits(0).has_task("merge", json!({"status": "succeeded"}));
}

#[test]
fn installing() {
    let scratch = Scratch::new();
    // `tests/install` tries the installation.
    let swaps = [("cargo install", ":")];
    scratch.page("docs/reference/install.md", &swaps).env("HOME", scratch.path("home")).finish().exits(0);
    assert!(scratch.read("home/.local/share/bash-completion/completions/retrial").contains("--resume"));
}

#[test]
fn resume() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", "tasks: [{name: index, script: echo ran >> runs}]");
    scratch.retrial(&["run", "tasks.yaml"]).finish().exits(0);
    scratch.page("docs/tasks/resume.md", &[]).finish().exits(0);
    assert_eq!(scratch.read("runs"), "ran\nran\n", "only `--rerun` runs the task again");
}

#[test]
fn report() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", TASKS);
    scratch.retrial(&["run", "tasks.yaml"]).finish().exits(0);
    scratch.write("new.wasm", shipped("nf-core"));
    scratch.page("docs/tasks/report.md", &[]).finish().exits(0).says("finish");
    assert!(scratch.read("report.html").contains("<svg"));
}

#[test]
fn explain_from_python() {
    let page = "examples/explain-from-python/README.md";
    assert_eq!(Scratch::new().page(page, &[]).finish().exits(0).stdout, blocks(page, "text")[0]);
}

#[test]
#[ignore = "needs a cluster"]
fn explain() {
    let namespace = Namespace::new();
    let too_large = json!({"name": "main", "image": "busybox:1.36", "resources": {"requests": {"cpu": "9999"}}});
    let node = namespace.kubectl(&["get", "nodes", "--output=jsonpath={.items[0].metadata.name}"]);
    let spec = json!({"nodeName": node, "restartPolicy": "Never", "containers": [too_large]});
    namespace.create_object(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "align-x7"}, "spec": spec}));
    wait_until("the node to refuse the pod", || namespace.pods()[0]["status"]["phase"] == "Failed");

    let run = namespace.page("docs/tasks/explain.md", &[("-n lab", &format!("-n {}", namespace.name))]).finish();
    run.exits(0).says(&blocks("docs/tasks/explain.md", "text")[0]);
    assert_eq!(run.stdout, format!("align-x7\t{node}\tOutOfcpu\n"));
}

#[test]
#[ignore = "needs a cluster"]
fn kubernetes() {
    let namespace = Namespace::new();
    namespace.write("tasks.yaml", TASKS);
    let swap = ("--namespace lab", &*format!("--namespace {}", namespace.name));
    namespace.page("docs/tasks/kubernetes.md", &[swap]).finish().exits(0).says("1 succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn error_strategy() {
    let namespace = Namespace::new();
    namespace.write("strategy.wasm", shipped("nf-core"));
    namespace.page("docs/cluster/error-strategy.md", &[]).env("TOKEN", "made-up").finish().exits(0);
    assert!(namespace.find("configmap/triage").unwrap()["binaryData"]["strategy.wasm"].is_string());
    assert_eq!(namespace.find("secret/ghcr").unwrap()["type"], "kubernetes.io/dockerconfigjson");
}

/// The Deployments are only checked, and a process stands in for their pod. `controller::image` runs them.
#[test]
#[ignore = "needs a cluster"]
fn controller() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--audit-dir", "audit"]);
    install.ready_strategy("default", json!({"source": {"shipped": "adaptive"}}));
    install.write("new.wasm", shipped("nf-core"));
    let swaps = [
        ("docker ", ": "),
        ("apply --server-side", "create --dry-run=client"),
        ("create namespace", "create --dry-run=client namespace"),
        ("kubectl -n retrial-system exec POD --", "until grep -rqs OOMKilled audit; do sleep 0.2; done;"),
        ("controller audit >", "controller audit audit >"),
        ("namespace lab retrial.dev", &format!("namespace {} retrial.dev", install.name)),
        ("dependents -A", "dependents"),
        ("kubectl delete --ignore-not-found -f -", "cat > /dev/null"),
        ("--namespace lab", &format!("--namespace {}", install.name)),
    ];
    let run = install.page("docs/cluster/controller.md", &swaps).finish();
    assert_eq!(run.exits(0).says("hungry").stdout.matches("deployment.apps/retrial-controller").count(), 5);
}

/// The test installs and starts the controller itself, and deletes nothing that other tests share.
#[test]
#[ignore = "needs a cluster"]
fn trying_the_controller() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let swaps = [
        ("create namespace", "create --dry-run=client namespace"),
        ("apply --server-side", "create --dry-run=client"),
        ("retrial controller --namespace", "retrial controller --help --namespace"),
        ("kubectl delete -f -", "cat > /dev/null"),
        ("kubectl delete namespace", ":"),
        ("retrial-demo", &*install.name),
    ];
    let page = "docs/cluster/try.md";
    let run = install.page(page, &swaps).finish();
    assert!(blocks(page, "text").iter().all(|event| run.exits(0).stdout.contains(event.trim_end())), "{run}");
}

#[test]
#[ignore = "needs a cluster"]
fn existing_cronjob() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let run = install.page("examples/existing-cronjob/README.md", &[]).finish();
    let told = ["RestartPolicyChanged", "OOMKilled", "with memory 200Mi"];
    assert!(told.iter().all(|words| run.exits(0).stdout.contains(words)), "{run}");
    assert_holds(&install.job("report-now")["status"], json!({"succeeded": 1, "failed": 1}));
    assert_holds(&install.find("cronjob/report").unwrap()["spec"]["jobTemplate"], json!({"spec": {"managedBy": null}}));
}

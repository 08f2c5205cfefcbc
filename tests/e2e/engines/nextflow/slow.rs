//! Run these with `tests/run ::slow::`.

use std::{
    collections::BTreeMap,
    env, fs,
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde_json::{Value, json};

use super::{VERSION, assert_prints, copy_pipeline, installed, nextflow, report, write_config};
use crate::harness::{Finished, Namespace, Scratch, assert_holds, binary, repository, wait_within};

const STRICT_VERSION: &str = "25.04.4";
/// On a busy machine, Nextflow takes minutes to start.
const PATIENCE: Duration = Duration::from_secs(600);

/// A JVM that starts takes every core.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn decisions(scratch: &Scratch) -> Vec<String> {
    let log = scratch.read(".nextflow.log");
    log.lines().filter_map(|line| Some(line.split_once("NOTE: retrial: ")?.1.to_owned())).collect()
}

/// For each process, what Nextflow's trace has of its launches, in sorted order: status, MB, seconds and GB of disk.
fn traced(scratch: &Scratch, file: &str) -> Value {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    for line in scratch.read(file).lines().skip(1) {
        let fields: Vec<_> = line.split('\t').collect();
        let units = [(1 << 20, "MB"), (1000, "s"), (1 << 30, "GB")];
        let amount = |(text, (size, unit)): (&&str, _)| Some(format!(" {}{unit}", text.parse::<u64>().ok()? / size));
        let amounts: String = fields[2..].iter().zip(units).filter_map(amount).collect();
        launches.entry(fields[0].to_owned()).or_default().push(format!("{}{amounts}", fields[1]));
    }
    launches.values_mut().for_each(|launches| launches.sort());
    json!(launches)
}

#[test]
#[ignore = "needs Nextflow"]
fn a_local_pipeline_keeps_its_own_settings_and_its_cache() {
    check_local_pipeline(VERSION, "v1");
}

#[test]
#[ignore = "needs Nextflow"]
fn the_strict_parser_gives_the_same_results() {
    check_local_pipeline(STRICT_VERSION, "v2");
}

fn check_local_pipeline(version: &str, parser: &str) {
    let (_turn, scratch) = (turn(), Scratch::new());
    copy_pipeline(&scratch, "local");
    let touch = format!("touch {}", scratch.path("injected").display());
    let hostile = format!("'\"]\\ $({touch}) `{touch}` ${{'{touch}'.execute()}} {{}} \u{1b}[2J\nforged é😀");
    // The tag is cut short, in the middle of a surrogate pair or beside one.
    scratch.write("hostile.tag", format!("\u{1b}[2J\n\"'\\{{}} $({touch}) {}", "😀".repeat(2000)));
    scratch
        .write("hostile.log", [&b"x\0\xff\n".repeat(1 << 19), format!("MemoryError: {hostile}\n").as_bytes()].concat());
    write_config(&scratch, &[]);
    let run = |name: &str| {
        let run = nextflow(&scratch, version, name).args(["-with-trace", &format!("{name}.tsv")]);
        run.env("NXF_SYNTAX_PARSER", parser)
    };

    let first = run("first").finish_slowly();
    first.exits(0);
    let failed = |sizes: &[u32]| Vec::from_iter(sizes.iter().map(|size| format!("FAILED {size}MB")));
    let grows = [vec!["COMPLETED 800MB".to_owned(); 2], failed(&[100, 100, 200, 200, 400, 400])].concat();
    let expected = json!({
        "GROWS": grows,
        "FILLS": ["COMPLETED 100MB 2GB", "FAILED 100MB 1GB"],
        "LATE": ["COMPLETED 100MB 600s", "FAILED 100MB 1s"],
        "CAPPED": failed(&[100, 200, 300]),
        "BUDGETED": failed(&[100, 200, 400]),
        "FORMULA": ["COMPLETED 900MB", "FAILED 100MB", "FAILED 400MB"],
        "LABELLED": failed(&[100]),
        "OWN": failed(&[100, 100]),
        "NO_OUTPUT": failed(&[100]),
        "HOSTILE": failed(&[100]),
    });
    assert_eq!(traced(&scratch, "first.tsv"), expected, "{first}");

    let (lines, tasks) = (decisions(&scratch), report(&scratch, "first").json()["tasks"].take());
    let failures = tasks.as_array().unwrap().iter().map(|task| task["launches"].as_array().unwrap().len());
    assert_eq!((lines.len(), failures.sum::<usize>()), (18, 18), "all but LABELLED and OWN: {lines:#?}");
    let hostile_line = lines.iter().find(|line| line.contains("HOSTILE[")).unwrap();
    assert!(hostile_line.contains("\"'\\{} $(touch ") && hostile_line.contains("Error is ignored"), "{hostile_line}");
    assert!(!hostile_line.contains(char::is_control) && !scratch.path("injected").exists());

    let second = run("second").args(["-resume"]).finish_slowly();
    second.exits(0);
    let cached = json!({
        "GROWS": ["CACHED 800MB", "CACHED 800MB"],
        "FILLS": ["CACHED 100MB 2GB"],
        "LATE": ["CACHED 100MB 600s"],
        "FORMULA": ["CACHED 900MB"],
        // A resumed run has budgets of its own.
        "BUDGETED": failed(&[100, 200, 400]),
    });
    assert_holds(&traced(&scratch, "second.tsv"), cached);
    assert_eq!(report(&scratch, "second").json()["tasks"].as_array().unwrap().len(), 4);
}

#[test]
#[ignore = "needs Nextflow"]
fn a_strategy_in_python_decides_and_retry_on_overrides_it() {
    let (_turn, scratch) = (turn(), Scratch::new());
    scratch.retrial(&["strategy", "new", "own", "--lang", "python"]).finish().exits(0);
    copy_pipeline(&scratch, "python");
    fs::rename(scratch.path("strategy.py"), scratch.path("own/strategy.py")).unwrap();
    let path = Command::new(repository("tests/toolchains")).args(["python", "printenv", "PATH"]).output().unwrap();
    let build = scratch.retrial(&["strategy", "build"]).env("PATH", String::from_utf8(path.stdout).unwrap().trim());
    build.with(|command| _ = command.current_dir(scratch.path("own"))).finish_slowly().exits(0);
    let params = r#"{"quoted": "''' \\ ${x} é"}"#;
    write_config(
        &scratch,
        &["--strategy", "own/strategy.wasm", "--retry-on", "OOMKilled(exit137)", "--params", params],
    );

    let run = nextflow(&scratch, VERSION, "python").args(["-with-trace", "trace.tsv"]).finish_slowly();
    assert_prints(run.exits(0), "Error is ignored; Python saw 65 from corrupt #1");
    assert_eq!(traced(&scratch, "trace.tsv")["COUNT"], json!(["COMPLETED 200MB", "FAILED 100MB", "FAILED 100MB"]));
    let decided = |action, rule| json!({"launches": [{"decision": {"action": action, "rule": rule}}]});
    report(&scratch, "python")
        .has_task("COUNT[corrupt #1]", decided("ignore", "strategy"))
        .has_task("COUNT[large #2]", decided("retry", "retryOn"));
    let journal = scratch.read(".retrial/nextflow/python/journal.jsonl");
    assert!(journal.contains(&json!(json!({"quoted": "''' \\ ${x} é"}).to_string()).to_string()), "{journal}");

    let replay = scratch.retrial(&["replay", ".retrial/nextflow/python", "--strategy", "nf-core"]).finish();
    replay.says("COUNT[corrupt #1]").says("replayed: finish").says("of 2 recorded decisions");
}

#[test]
#[ignore = "needs Nextflow"]
fn with_a_stand_in_for_sbatch_slurms_endings_grow_the_right_resource() {
    let (_turn, scratch) = (turn(), Scratch::new());
    copy_pipeline(&scratch, "slurm");
    write_config(&scratch, &[]);
    nextflow(&scratch, VERSION, "slurm").finish_slowly().exits(0);
    let submitted = scratch.read("submitted");
    let of = |name: &str| Vec::from_iter(submitted.lines().filter_map(|line| line.strip_prefix(name)).map(str::trim));
    assert_eq!(of("OOM"), ["100M 01:00:00 1", "300M 01:00:00 1"]);
    assert_eq!(of("TIMEOUT"), ["100M 01:00:00 1", "100M 03:00:00 1"]);
    assert_eq!(of("WARNED"), ["100M 01:00:00 1", "100M 03:00:00 1"]);
    // Two aborts leave its one retry unspent, and its closures at attempt 1. Then they give attempt 2, and not 4.
    assert_eq!(of("PREEMPTED"), ["100M 01:00:00 2", "100M 01:00:00 2", "100M 01:00:00 2", "200M 03:00:00 4"]);
}

#[test]
#[ignore = "needs Nextflow"]
fn if_retrial_is_missing_or_fails_the_run_says_so_and_lets_its_tasks_end() {
    let _turn = turn();
    let check = |words: &str, run: &dyn Fn(&Scratch) -> Finished| {
        let scratch = Scratch::new();
        copy_pipeline(&scratch, "broken");
        write_config(&scratch, &[]);
        let run = run(&scratch);
        for words in ["retrial could not decide on `FAILS[1]`", words, "Error executing process > 'FAILS'"] {
            assert_prints(run.exits(1), words);
        }
        assert!(scratch.path("finished").exists() && !run.stdout.contains("unexpected error"), "{run}");
    };
    check("put `retrial` on the PATH", &|scratch| {
        let all = env::var_os("PATH").unwrap();
        let others = env::split_paths(&all).filter(|folder| !folder.join("retrial").exists());
        nextflow(scratch, VERSION, "missing").env("PATH", env::join_paths(others).unwrap()).finish_slowly()
    });
    check("maxRetries", &|scratch| {
        scratch.write("nextflow.config", "process.ext.retrial = [maxRetrys: 1]");
        nextflow(scratch, VERSION, "misspelt").finish_slowly()
    });
    check("gave no decision: nonsense", &|scratch| {
        let impostor = scratch.write("bin/retrial", "#!/bin/sh\necho nonsense");
        fs::set_permissions(impostor, fs::metadata(binary()).unwrap().permissions()).unwrap();
        nextflow(scratch, VERSION, "nonsense").finish_slowly()
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_pipeline_in_the_style_of_nf_core_runs_as_pods_on_the_cluster() {
    check_on_the_cluster("Pod");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pipeline_in_the_style_of_nf_core_runs_as_jobs_on_the_cluster() {
    check_on_the_cluster("Job");
}

fn check_on_the_cluster(kind: &str) {
    let (_turn, namespace) = (turn(), Namespace::alone());
    copy_pipeline(&namespace, "nf-core");
    write_config(&namespace, &[]);
    namespace.write("kind.config", format!("k8s.computeResourceType = '{kind}'"));
    let running = nextflow(&namespace, VERSION, "cluster").args(["-c", "site.config", "-c", "kind.config"]).start();
    let wait = |what, holds: &dyn Fn() -> bool| wait_within(PATIENCE, what, || holds().then_some(()));
    let has_logged = |words| fs::read_to_string(namespace.path(".nextflow.log")).is_ok_and(|log| log.contains(words));

    let is_ready = |pod: &Value| namespace.is_at_gate(pod["metadata"]["name"].as_str().unwrap());
    wait("the task to drain", &|| namespace.pods().iter().any(is_ready) || has_logged("Goodbye"));
    let drained = namespace.pods().remove(0);
    let name = drained["metadata"]["name"].as_str().unwrap();
    let set_finalizers = |list: &str| {
        namespace.kubectl(&[
            "patch",
            "pod",
            name,
            "--type=merge",
            &format!(r#"-p={{"metadata":{{"finalizers":{list}}}}}"#),
        ])
    };
    // If a bare pod goes before Nextflow has seen it end, Nextflow launches it again without asking.
    if kind == "Pod" {
        set_finalizers(r#"["retrial.dev/test"]"#);
    }
    namespace.evict(name);
    wait("the decision", &|| has_logged("NOTE: retrial") || has_logged("Goodbye"));
    if kind == "Pod" {
        set_finalizers("null");
    }
    wait("the run to end", &|| has_logged("Goodbye"));
    let run = running.finish();
    assert_prints(run.exits(1), "Error executing process > 'BUGGY'");

    let retried = |reason: &str| json!({"launches": [{"terminationReason": reason, "decision": {"action": "retry"}}]});
    let report = report(&namespace, "cluster");
    report
        .has_task("DRAINED[1]", json!({"launches": [{"aborted": true, "decision": {"next": {"attempt": 1}}}]}))
        .has_task("HUNGRY[1]", retried("OOMKilled"))
        .has_task("LATE[1]", retried("TimeLimitExceeded"))
        .has_task("BUGGY[1]", json!({"launches": [{"exitStatus": 134, "decision": {"action": "terminate"}}]}));
    assert_eq!(decisions(&namespace).len(), 4, "OPTIONAL has its own strategy\n{run}");

    let mut pods = namespace.pods();
    pods.sort_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
    let of = |process: &str| {
        let is_of = |pod: &&Value| pod["metadata"]["labels"]["nextflow.io/processName"] == process;
        Vec::from_iter(pods.iter().filter(is_of).filter(|pod| pod["metadata"]["name"] != name))
    };
    let sizes = |process| {
        let size = |pod: &&Value| {
            let memory = &pod["spec"]["containers"][0]["resources"]["limits"]["memory"];
            json!([pod["status"]["phase"], memory, pod["spec"]["activeDeadlineSeconds"]])
        };
        Value::from_iter(of(process).iter().map(size))
    };
    // The strategy triples what ran out, and the pipeline's closures double the rest.
    assert_eq!(sizes("HUNGRY"), json!([["Failed", "100Mi", 3600], ["Succeeded", "300Mi", 7200]]));
    assert_eq!(sizes("LATE"), json!([["Failed", "100Mi", 30], ["Succeeded", "200Mi", 90]]));
    assert_eq!(sizes("DRAINED"), json!([["Succeeded", "100Mi", 3600]]));
    for process in ["OPTIONAL", "BUGGY"] {
        assert_eq!(sizes(process), json!([["Failed", "100Mi", 3600]]));
    }
    let avoids = json!({"key": "metadata.name", "operator": "NotIn", "values": [drained["spec"]["nodeName"]]});
    let preferred = json!([{"weight": 1}, {"preference": {"matchFields": [avoids]}}]);
    let placement = json!({
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
        "nodeSelector": {"kubernetes.io/os": "linux"},
    });
    assert_holds(&of("DRAINED")[0]["spec"], placement);
}

#[test]
#[ignore = "needs a cluster"]
fn a_strategys_changes_reach_the_next_pod_on_the_cluster() {
    let (_turn, namespace) = (turn(), Namespace::alone());
    copy_pipeline(&namespace, "nf-core");
    fs::remove_file(namespace.path("nextflow.config")).unwrap();
    copy_pipeline(&namespace, "changes");
    write_config(&namespace, &["--strategy", repository("host/sandbox/tests/sandbox/probe.wasm").to_str().unwrap()]);
    let _run = nextflow(&namespace, VERSION, "changes").args(["-c", "site.config"]).env("REAL", binary()).start();
    // No node has that label, so the pod stays.
    let is_retry = |pod: &Value| pod["spec"]["nodeSelector"]["pool"] == "big";
    let spec = wait_within(PATIENCE, "the second pod", || namespace.pods().into_iter().find(is_retry))["spec"].take();
    let requests = json!({"cpu": "3", "memory": "5Gi", "ephemeral-storage": "7Gi"});
    assert_eq!(spec["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "big"}));
    assert_holds(&spec, json!({"containers": [{"resources": {"requests": requests}}], "activeDeadlineSeconds": 90}));
    let added =
        json!({"key": "gpu", "operator": "Equal", "value": "a100", "effect": "NoExecute", "tolerationSeconds": 9});
    assert_eq!(spec["tolerations"].as_array().unwrap()[..2], [json!({"key": "own", "operator": "Exists"}), added]);
}

#[test]
#[ignore = "needs Nextflow"]
fn codenarc_finds_no_fault_in_the_adapter() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let folder = format!("-basedir={}", repository("plugins/engines/nextflow").display());
    let rules =
        ["basic", "braces", "concurrency", "imports", "naming", "unused"].map(|set| format!("rulesets/{set}.xml"));
    let lint = scratch.program(installed("codenarc").join("codenarc")).args([&folder, "-report=text:stdout"]);
    let lint = lint.args([format!("-rulesetfiles={}", rules.join(","))]).finish_slowly();
    assert_prints(lint.exits(0), "TotalFiles=1 FilesWithViolations=0");
}

//! The adapter for Nextflow. Each folder here is a pipeline that knows nothing of retrial, except for settings.

mod slow;

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::harness::{Finished, Invocation, Scratch, binary, blocks, repository};

const GUIDE: &str = "docs/engines/nextflow.md";
const VERSION: &str = "24.10.0";

/// The folder that holds the program `nextflow`. The first call installs it.
fn installed(version: &str) -> PathBuf {
    let output = Command::new(repository("tests/engines/nextflow")).arg(version).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// The path, with these folders first.
fn path_with(first: impl IntoIterator<Item = PathBuf>) -> std::ffi::OsString {
    env::join_paths(first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap()
}

fn copy_pipeline(scratch: &Scratch, name: &str) {
    let folder = repository("tests/e2e/engines/nextflow").join(name).join(".");
    scratch.program("cp").args(["-R"]).args([folder, ".".into()]).finish().exits(0);
}

fn write_config(scratch: &Scratch, flags: &[&str]) {
    scratch.write(
        "retrial.config",
        &scratch.retrial(&["adapter", "nextflow"]).args(flags).finish_slowly().exits(0).stdout,
    );
}

/// A run of `main.nf` with the adapter. Programs in the folder's `bin` come before all others.
fn nextflow(scratch: &Scratch, version: &str, name: &str) -> Invocation {
    // More cpus than there are, since some tasks wait for others.
    scratch
        .write("test.config", "executor.cpus = 16\ntrace.raw = true\ntrace.fields = 'process,status,memory,time,disk'");
    scratch
        .program(installed(version).join("nextflow"))
        .args(["run", "main.nf", "-c", "retrial.config", "-c", "test.config", "-ansi-log", "false", "-name", name])
        .env("PATH", path_with([scratch.path("bin"), binary().parent().unwrap().into()]))
}

/// `retrial report --json` on the run of that name.
fn report(scratch: &Scratch, name: &str) -> Finished {
    let report = scratch.retrial(&["report", &format!(".retrial/nextflow/{name}"), "--json"]).finish();
    report.exits(0);
    report
}

#[track_caller]
fn assert_prints(run: &Finished, words: &str) {
    assert!(run.stdout.contains(words), "standard output should hold {words:?}\n{run}");
}

#[test]
#[ignore = "needs Nextflow"]
fn the_guide_rescues_a_jvm_whose_heap_is_full() {
    let scratch = Scratch::new();
    copy_pipeline(&scratch, "heap");
    scratch.write("nextflow.config", &blocks(GUIDE, "groovy")[0]);
    let guide = scratch.page(GUIDE, &[("PIPELINE", "main.nf -ansi-log false -name guide"), ("RUN_NAME", "guide")]);
    let run = guide.env("PATH", path_with([installed(VERSION)])).finish_slowly();
    assert_prints(run.exits(0), &format!("\n{}\n", 150 << 20));
    assert_prints(&run, blocks(GUIDE, "text")[0].split_once("] ").unwrap().1.trim_end_matches("…\n"));
    assert_prints(&run, "retrial report .retrial/nextflow/guide\n");
    assert_eq!(scratch.read(".nextflow.log").matches("NOTE: retrial:").count(), 1);
    let launch = json!({"exitStatus": 1, "cause": "heap", "memoryBytes": 64 << 20});
    report(&scratch, "guide").has_task("DEDUP[1]", json!({"launches": [launch]}));
    run.says("replayed: finish").says("`nf-core` would change 1 of 1");
}

#[test]
fn a_mistake_in_a_flag_is_reported_before_any_run() {
    let adapter = |flags: &[&str]| Scratch::new().retrial(&["adapter", "nextflow"]).args(flags).finish();
    assert_eq!(adapter(&["--params", "{factr: 3}"]).exits(2).says("factr").stdout, "");
    assert_eq!(adapter(&["--strategy", "missing.wasm"]).exits(2).says("missing.wasm").stdout, "");
    adapter(&["--retry-on", "OOMKiled"]).exits(0).says("OOMKilled");
}

#[test]
fn the_config_reads_the_same_in_any_locale_and_names_a_strategy_from_any_folder() {
    let scratch = Scratch::new();
    fs::copy(repository("examples/triage.wasm"), scratch.path("é.wasm")).unwrap();
    write_config(&scratch, &["--strategy", "é.wasm"]);
    let config = scratch.read("retrial.config");
    assert!(config.is_ascii());
    let defaults = config.rsplit('\'').nth(1).unwrap().replace(r"\\", r"\");
    let strategy = scratch.path("é.wasm").canonicalize().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&defaults).unwrap()["strategy"], json!(strategy));
}

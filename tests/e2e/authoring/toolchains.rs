//! Each language's template, built outside the repository with its real toolchain. `tests/run` reads the language
//! from the end of each test's name.

use std::{
    env, fs,
    path::Path,
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use crate::harness::{Finished, Scratch, blocks, repository};

const FOLDER: &str = "my project";
/// The most that a ConfigMap holds, in bytes.
const CONFIG_MAP: u64 = 1 << 20;
/// These tests have no cluster. One in the parent module runs the commands that need it.
const NO_CLUSTER: (&str, &str) = ("kubectl ", ": ");

#[test]
#[ignore = "needs a toolchain"]
fn rust() {
    let project = Project::new("rust", "docs/strategies/rust.md");
    project.check("src/lib.rs");
    // This compiles and links, but exports nothing.
    project.refuses_to_build("src/lib.rs", "").says("does not load").says("no strategy");
}

#[test]
#[ignore = "needs a toolchain"]
fn python() {
    Project::new("python", "docs/strategies/python.md").check("strategy.py");
}

#[test]
#[ignore = "needs a toolchain"]
fn typescript() {
    Project::new("typescript", "docs/strategies/typescript.md").check("strategy.ts");
}

#[test]
#[ignore = "needs a toolchain"]
fn go() {
    Project::new("go", "docs/strategies/go.md").check("main.go");
}

#[test]
#[ignore = "needs a toolchain"]
fn c() {
    let project = Project::new("c", "docs/strategies/c.md");
    project.check("strategy.c");
    // A project that an earlier release made is built for its own version of the interface.
    for file in ["wit/strategy.wit", "sdk/generated/error_strategy.c"] {
        project.write(file, &project.scratch.read(&format!("{FOLDER}/{file}")).replace("@1.1.0", "@1.0.0"));
    }
    project.retrial(&["strategy", "build"]).exits(0);
    project.retrial(&["strategy", "inspect"]).exits(0).says("interface  1.0.0");
}

#[test]
#[ignore = "needs a toolchain"]
fn the_guide_ends_in_a_rescued_task_in_rust() {
    let (_turn, scratch, page) = (turn(), Scratch::new(), "docs/strategies/guide.md");
    // The build shares the target folder of `plugins/`, where it would overwrite the output of the crate `triage`.
    let swaps = [("triage", "guided"), NO_CLUSTER];
    let done = scratch.page(page, &swaps).with(|command| _ = command.envs(tools_of("rust"))).finish_slowly();
    for shown in blocks(page, "text") {
        done.exits(0).says(&shown);
    }
}

#[test]
#[ignore = "needs a toolchain"]
fn the_port_from_nextflow_runs_its_200_samples_in_python() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let page = scratch.page("examples/nextflow-port/README.md", &[]);
    page.with(|command| _ = command.envs(tools_of("python"))).finish_slowly().exits(0).says("4 passed");
    let report = scratch.retrial(&["report", "port/.retrial/tasks", "--json"]).finish();
    let tasks = report.exits(0).json()["tasks"].take();
    let count = |status: &str, launches: usize| {
        let has = |task: &&Value| task["status"] == status && task["launches"].as_array().unwrap().len() == launches;
        tasks.as_array().unwrap().iter().filter(has).count()
    };
    assert_eq!([count("succeeded", 1), count("succeeded", 2), count("ignored", 1)], [183, 14, 3]);
    report.has_task("count-reads[S045]", json!({"launches": [{"limit": "memory"}, {"memoryBytes": 128 << 20}]}));
}

/// A build takes every core, so several at once would only starve the other tests.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Project {
    language: &'static str,
    scratch: Scratch,
    /// The variables that put the toolchain to use.
    tools: Vec<(String, String)>,
    _turn: MutexGuard<'static, ()>,
}

impl Project {
    /// Makes, builds and tests the project as this page of the manual says.
    fn new(language: &'static str, page: &str) -> Self {
        let (_turn, scratch, tools) = (turn(), Scratch::new(), tools_of(language));
        let (folder, pushes) = (format!("'{FOLDER}'"), blocks(page, "sh").concat().contains("strategy push"));
        let mut swaps = vec![("triage", &*folder), NO_CLUSTER];
        if pushes {
            swaps.extend([("docker login", ":"), ("retrial strategy push", "echo")]);
        }
        let commands = scratch.page(page, &swaps);
        let done = commands.with(|command| _ = command.envs(tools.clone())).finish_slowly();
        done.exits(0).says("Built").says("9 passed");
        assert_eq!(done.stderr.matches("Built").count(), 1, "a component that is current is not built again");
        let size = fs::metadata(scratch.path(FOLDER).join("strategy.wasm")).unwrap().len();
        assert_eq!(pushes, size > CONFIG_MAP, "{page} takes the wrong way to a cluster for {size} bytes");
        Self { language, scratch, tools, _turn }
    }

    /// Takes the example through a real run, then the conformance strategy through the shared cases.
    fn check(&self, source: &str) {
        self.check_fuel();
        let decision = json!({"action": "retry", "note": "a passing network error"});
        let launches = json!([{"exitStatus": 104, "decision": decision}, {"attempt": 2, "outcome": "succeeded"}]);
        self.retrial(&["run", "tasks.yaml", "--json", "--state-dir", "state"])
            .exits(0)
            .has_task("download", json!({"launches": launches}));

        self.refuses_to_build(source, ") is no program\n");
        self.retrial(&["strategy", "test"]).exits(1).says("No strategy.wasm was written").never_says("9 passed");

        let conformance = repository("tests/conformance");
        let file_name = source.rsplit('/').next().unwrap();
        self.write(source, &fs::read_to_string(conformance.join(self.language).join(file_name)).unwrap());
        self.retrial(&["strategy", "build"]).exits(0);
        let test = |cases: &Path| self.retrial(&["strategy", "test", "strategy.wasm", cases.to_str().unwrap()]);
        test(&conformance.join("cases.yaml")).exits(0).says("14 passed");
        let own_cases = conformance.join(self.language).join("cases.yaml");
        if own_cases.exists() {
            test(&own_cases).exits(0);
        }

        // The strategy adds 1 ms to the retry delay that it is told, which only a task can set.
        let task = "{name: cause, script: test $RETRIAL_ATTEMPT = 2, strategy: ./strategy.wasm, retryDelay: 20ms}";
        self.write("delay.yaml", &format!("tasks: [{task}]"));
        self.retrial(&["run", "delay.yaml", "--state-dir", "delay-state"]).exits(0).says("21ms");
    }

    /// Fuel is the same on every machine, so it can be held to a bound: about twice what the simplest decision takes.
    fn check_fuel(&self) {
        let most = match self.language {
            "rust" | "c" => 15_000,
            "go" => 3_000_000,
            _ => 2_000_000,
        };
        let tested = self.retrial(&["strategy", "test", "--json"]);
        assert!(tested.exits(0).json()["cases"][0]["fuel"].as_u64().unwrap() < most, "{tested}");
    }

    /// With this text as its source the build fails, and leaves the last component and nothing else behind.
    fn refuses_to_build(&self, source: &str, text: &str) -> Finished {
        let folder = self.scratch.path(FOLDER);
        let component = || fs::read(folder.join("strategy.wasm")).unwrap();
        let before = component();
        self.write(source, text);
        let build = self.retrial(&["strategy", "build"]);
        build.exits(1).says("No strategy.wasm was written or replaced");
        assert!(component() == before, "a failed build changed the component");
        let mut names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.find(|name| name.to_string_lossy().starts_with(".build-")), None);
        build
    }

    fn write(&self, file: &str, text: &str) {
        self.scratch.write(&format!("{FOLDER}/{file}"), text);
    }

    fn retrial(&self, args: &[&str]) -> Finished {
        let in_project = |command: &mut Command| {
            command.current_dir(self.scratch.path(FOLDER)).envs(self.tools.iter().cloned());
        };
        self.scratch.retrial(args).with(in_project).finish_slowly()
    }
}

/// The variables that `tests/toolchains` sets or changes. It runs with the user's own cache folder, where the tools are.
fn tools_of(language: &str) -> Vec<(String, String)> {
    let output = Command::new(repository("tests/toolchains")).args([language, "env", "-0"]).output().unwrap();
    assert!(output.status.success(), "tests/toolchains {language}: {}", String::from_utf8_lossy(&output.stderr));
    let variables = String::from_utf8_lossy(&output.stdout).into_owned();
    let pairs = variables.split('\0').filter_map(|variable| variable.split_once('='));
    let changed = pairs.filter(|(name, value)| *name != "PWD" && env::var_os(name).is_none_or(|own| own != *value));
    changed.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

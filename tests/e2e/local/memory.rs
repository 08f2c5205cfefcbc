//! Memory limits really kill, with the same reason, under a cgroup and under watching.

use std::{fs, os::unix::process::CommandExt, path::Path};

use serde_json::json;

use crate::harness::{Finished, Invocation, Scratch, assert_holds, binary};

const ONE_PROCESS: &str = "dd if=/dev/zero of=/dev/null bs=153600k count=50";

/// Each `dd` fits within 100 MB, and holds its buffer while its pipe is full.
const THREE_PROCESSES: &str =
    "for i in 1 2 3; do dd if=/dev/zero bs=51200k count=1 | { sleep 3; cat >/dev/null; } & done; wait";

/// Notes the folder of the task's cgroup in the file `cgroups`.
const NOTE_CGROUP: &str =
    r#"find /sys/fs/cgroup -name "$(grep -o 'retrial-task-[^/]*' /proc/self/cgroup)" >> cgroups 2>/dev/null || true"#;

/// `Scratch::run`, where retrial can make cgroups. Under v2 it must not share one with the tests.
pub(crate) fn run_with_cgroups(scratch: &Scratch, tasks: &str) -> Invocation {
    if !Path::new("/sys/fs/cgroup/cgroup.controllers").exists() || !Path::new("/run/systemd/system").exists() {
        return scratch.run(tasks);
    }
    scratch.write("tasks.yaml", tasks);
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    let scope = scratch.program("systemd-run").args([manager, "--quiet", "--scope", "--property=Delegate=yes"]);
    scope.args([binary()]).args(["run", "tasks.yaml", "--json", "--state-dir", "state"])
}

fn needing_150_mb(script: &str) -> String {
    format!("tasks:\n  - name: hog\n    memory: 100 MB * attempt\n    retryOn: OOMKilled\n    script: {script}")
}

#[track_caller]
fn assert_killed_then_fits(run: &Finished) -> &Finished {
    let launches = json!([
        {"memoryBytes": 100 << 20, "class": "application", "terminationReason": "OOMKilled", "limit": "memory"},
        {"memoryBytes": 200 << 20, "outcome": "succeeded"},
    ]);
    run.exits(0).has_task("hog", json!({"launches": launches}))
}

#[test]
#[ignore = "needs the right to make a cgroup"]
fn a_cgroup_limits_a_process_and_a_tree() {
    for script in [ONE_PROCESS, THREE_PROCESSES] {
        assert_killed_then_fits(&run_with_cgroups(&Scratch::new(), &needing_150_mb(script)).finish())
            .says("cgroup")
            .never_says("watch");
    }
}

#[test]
#[ignore = "needs the right to make a cgroup"]
fn a_cgroup_goes_with_its_task_however_that_ends() {
    let stray = "setsid sh -c 'touch detached; exec sleep 300' & until test -e detached; do sleep 0.1; done";
    let endings = [
        ("true", json!({"outcome": "succeeded"})),
        (ONE_PROCESS, json!({"terminationReason": "OOMKilled"})),
        (r#"mkdir -p "$(cat cgroups)/made/by-the-task""#, json!({"outcome": "succeeded"})),
        (&format!("{stray}; kill -KILL $PPID; wait"), json!({"class": "infrastructure"})),
    ];
    for (ending, launch) in endings {
        let scratch = Scratch::new();
        // A later task looks, since systemd removes a unit's cgroups once the run has ended.
        let tasks = json!({"tasks": [
            {"name": "first", "memory": "100Mi", "strategy": "ignore", "script": format!("{NOTE_CGROUP}\n{ending}")},
            {"name": "looks", "script": r#"test -s cgroups; test ! -e "$(head -n 1 cgroups)""#},
        ]});
        let run = run_with_cgroups(&scratch, &tasks.to_string()).args(["--parallel", "1"]).finish();
        run.has_task("looks", json!({"status": "succeeded"}));
        assert_holds(&run.launches("first")[0], launch);
    }
}

#[test]
#[ignore = "needs the right to make a cgroup"]
fn a_kill_in_a_cgroup_that_a_task_made_is_not_a_kill_of_the_task() {
    let scratch = Scratch::new();
    scratch.write("inner.yaml", needing_150_mb(ONE_PROCESS));
    // The task's parent is its supervisor, which is retrial.
    let script = "exec /proc/$PPID/exe run inner.yaml --state-dir inner";
    let run = run_with_cgroups(&scratch, &format!("tasks: [{{name: outer, memory: 1Gi, script: {script}}}]")).finish();
    let log = scratch.log(&run.exits(0).says("by a cgroup").launches("outer")[0]);
    assert!(log.contains("by a cgroup") && log.contains("[reason: OOMKilled]"), "{log}");
}

#[test]
fn a_sigkill_within_the_limit_is_not_reported_as_a_kill_for_memory() {
    for way in ["auto", "watch"] {
        let scratch = Scratch::new();
        let run = scratch.run(&needing_150_mb("kill -KILL $$")).env("RETRIAL_MEMORY_LIMIT", way).finish();
        run.exits(1).has_task("hog", json!({"launches": [{"terminationReason": "OOMKilled(exit137)"}]}));
    }
}

#[test]
fn watching_limits_a_process_and_a_tree() {
    for script in [ONE_PROCESS, THREE_PROCESSES] {
        let scratch = Scratch::new();
        let run = scratch.run(&needing_150_mb(script)).env("RETRIAL_MEMORY_LIMIT", "watch").finish();
        assert_killed_then_fits(&run).says("watch");
    }
}

#[test]
fn a_user_who_is_not_root_has_limits_too() {
    const NOBODY: u32 = 65534;
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", needing_150_mb(ONE_PROCESS));
    let retrial = if rustix::process::geteuid().is_root() {
        // The build may lie in a home folder that others cannot enter.
        let copy = scratch.program("cp").args([binary()]).args(["retrial"]);
        copy.finish().exits(0);
        for entry in
            fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().path()).chain([scratch.path("")])
        {
            std::os::unix::fs::chown(entry, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        scratch.program(scratch.path("retrial")).with(|command| _ = command.uid(NOBODY).gid(NOBODY))
    } else {
        scratch.retrial(&[])
    };
    assert_killed_then_fits(&retrial.args(["run", "tasks.yaml", "--json"]).finish());
}

//! Memory limits really kill, with the same reason, under a cgroup and under watching.

use std::{fs, os::unix::process::CommandExt};

use serde_json::json;

use crate::harness::{Finished, Scratch, binary};

const ONE_PROCESS: &str = "dd if=/dev/zero of=/dev/null bs=153600k count=50";

/// Each `dd` fits within 100 MB, and holds its buffer while its pipe is full.
const THREE_PROCESSES: &str =
    "for i in 1 2 3; do dd if=/dev/zero bs=51200k count=1 | { sleep 3; cat >/dev/null; } & done; wait";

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
        assert_killed_then_fits(&Scratch::new().run(&needing_150_mb(script)).finish())
            .says("cgroup")
            .never_says("watch");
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

//! What a person sees.

use std::{fs, io};

use serde_json::json;

use crate::harness::{GATE, Scratch, binary, on_both_backends, repository};

on_both_backends!(a_hard_failure_prints_a_block_with_all_that_is_known, |scratch: &Scratch| {
    let tasks = "
tasks:
  - name: align
    image: busybox:1.36
    memory: 100 MB * attempt
    strategy: retry
    maxRetries: 1
    script: seq -w 1 500; echo died in attempt $RETRIAL_ATTEMPT; exit 137";
    let run = scratch.run(tasks).finish();

    run.exits(1);
    let notes: Vec<_> = run.stderr.lines().filter(|line| line.starts_with("NOTE: Task")).collect();
    let note = "NOTE: Task `align` terminated with an error exit status (137) [reason: OOMKilled(exit137)] \
                -- Execution is retried (1) with memory 200Mi";
    assert_eq!(notes, [note], "{run}");

    let block = run.stderr.split_once(note).unwrap().1;
    let log = format!("logs/{}.log", run.launches("align")[1]["name"].as_str().unwrap());
    let parts = ["align", "seq -w 1 500", "137", "OOMKilled(exit137)", "100Mi", "200Mi", "maxRetries"];
    for part in parts.into_iter().chain(["499\n", "died in attempt 2", &log]) {
        assert!(block.contains(part), "the block should hold {part:?}\n{run}");
    }
    assert!(!block.contains("001\n"), "only the end of the log should be shown\n{run}");
});

#[test]
fn an_ignored_failure_is_one_line_and_the_summary_counts_it() {
    let scratch = Scratch::new();
    let tasks = "
tasks:
  - {name: good, count: 3, script: echo task output}
  - {name: optional, script: exit 3, strategy: ignore}
  - {name: after, count: 2, needs: [optional], script: 'true'}";
    scratch.write("tasks.yaml", tasks);
    let run = scratch.retrial(&["run", "tasks.yaml"]).finish();

    run.exits(0).says("NOTE: Task `optional` terminated with an error exit status (3) -- Error is ignored\n");
    run.says("3 succeeded").says("1 ignored").says("2 skipped");
    run.never_says("\x1b").never_says("\r");
    assert_eq!(run.stdout, "", "only --json writes to standard output");
}

#[test]
fn terminal_escapes_in_a_log_or_an_item_stay_text() {
    let scratch = Scratch::new();
    let tasks = r#"
tasks:
  - name: rude
    script: printf 'before\033[2J\033]0;title\007\302\233after\377\n'; exit 1"#;
    let run = scratch.run(tasks).finish();

    run.exits(1).says(r"before\u{1b}[2J").says("after");
    assert!(!run.stderr.contains(|c: char| c.is_control() && c != '\n'), "{:?}", run.stderr);
    let log = scratch.path(format!("state/logs/{}.log", run.launches("rude")[0]["name"].as_str().unwrap()));
    assert_eq!(std::fs::read(log).unwrap(), b"before\x1b[2J\x1b]0;title\x07\xc2\x9bafter\xff\n");

    let run = Scratch::new().run(r#"tasks: [{name: rude, each: ["a\e[2Jb"], script: exit 1}]"#).finish();
    run.says("[2Jb").never_says("\x1b");
}

#[test]
fn tracing_is_quiet_unless_it_is_asked_for() {
    let tasks = "tasks: [{name: a, script: exit 1, strategy: ignore}]";
    Scratch::new().run(tasks).finish().exits(0).never_says("DEBUG").never_says("INFO");
    Scratch::new().run(tasks).args(["-vv"]).finish().exits(0).says("DEBUG").has_task("a", json!({"status": "ignored"}));
    Scratch::new().run(tasks).env("RUST_LOG", "debug").finish().exits(0).says("DEBUG");
}

#[test]
fn a_terminal_shows_progress_while_tasks_run() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", format!("tasks:\n  - name: align\n    count: 2\n    script: {GATE}"));
    let mut terminal = scratch.retrial_on_terminal("run tasks.yaml").start();

    terminal.wait_for("live progress", |terminal| {
        let screen = terminal.stdout();
        (screen.contains("2 running") && screen.contains("\x1b[2K")).then_some(())
    });
    scratch.open_gate(&mut terminal);
    let terminal = terminal.finish();
    assert!(terminal.exits(0).stdout.contains("2 succeeded"), "{terminal}");
}

#[test]
fn no_color_leaves_a_terminal_without_colours() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", "tasks: [{name: a, script: exit 1}]");
    let has_colour = |screen: &str| {
        let mut codes = screen.split("\x1b[").skip(1);
        codes.any(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    };
    for (command, status) in [("run tasks.yaml -v --resume", 1), ("run missing.yaml", 2), ("--help", 0), ("rnu", 2)] {
        let plain = scratch.retrial_on_terminal(command).env("NO_COLOR", "1").finish();
        assert!(!has_colour(&plain.exits(status).stdout), "{plain}");
        let usual = scratch.retrial_on_terminal(command).finish();
        assert!(has_colour(&usual.exits(status).stdout), "{usual}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", "tasks: [{name: a, script: exit 1, strategy: ignore}]");
    fs::copy(repository("tests/pods/captured-oom.json"), scratch.path("pod.json")).unwrap();
    let commands = [
        "run tasks.yaml --json -v",
        "report .retrial/tasks",
        "replay .retrial/tasks --strategy retry --json",
        "explain pod.json",
        "explain pod.json --json",
        "strategy inspect rules --json",
        "controller manifests",
        "schema",
        "completions zsh",
        "--help",
    ];
    for command in commands {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut status = None;
        let _ = scratch.retrial(&[]).args(command.split(' ')).with(|process| {
            status = process.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code();
        });
        assert_eq!(status, Some(0), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_behind_standard_output_is_an_error() {
    let scratch = Scratch::new();
    for command in ["schema", "strategy inspect rules --json"] {
        let script = format!(r#"exec "$0" {command} >/dev/full"#);
        let run = scratch.program("sh").args(["-c", &script]).args([binary()]).finish();
        assert!(run.exits(2).stderr.contains("cannot write to standard output"), "{run}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_does_not_pass_for_bad_input() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", "tasks: [{name: a, script: exit 0}]");
    let script = r#"exec "$0" run tasks.yaml --json >/dev/full"#;
    let run = scratch.program("sh").args(["-c", script]).args([binary()]).finish();
    assert!(run.exits(1).stderr.contains("`retrial report .retrial/tasks --format json`"), "{run}");
    let report = scratch.retrial(&["report", ".retrial/tasks", "--format", "json"]).finish();
    assert_eq!(report.exits(0).json()["status"], "succeeded");
}

#[test]
fn a_shell_completes_commands_flags_and_values() {
    let scratch = Scratch::new();
    scratch.write("completions", &scratch.retrial(&["completions", "bash"]).finish().exits(0).stdout);
    let script = r#"source ./completions; COMP_WORDS=(retrial "$@"); COMP_CWORD=$#
        _retrial retrial "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in
        [("s", "strategy sizes survey schema"), ("run --res", "--resume"), ("run --backend k", "kubernetes")]
    {
        let shell = scratch.program("bash").args(["-c", script, "bash"]).args(typed.split(' ')).finish();
        assert_eq!(shell.exits(0).stdout.trim(), offered);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_task_that_prints_gigabytes_costs_no_memory() {
    let peak_with = |mebibytes: u64| {
        let scratch = Scratch::new();
        let script = format!("dd if=/dev/zero bs=1024k count={mebibytes}; exit 1");
        scratch.write("tasks.yaml", format!("tasks: [{{name: a, script: {script}, strategy: ignore}}]"));
        let timed = scratch.program("time").args(["--format=%M", "--output=peak"]).args([binary()]);
        let run = timed.args(["run", "tasks.yaml", "--json"]).finish();
        let log = fs::metadata(run.exits(0).launches("a")[0]["log"].as_str().unwrap()).unwrap();
        assert!(log.len() >= mebibytes << 20, "the log has only {} bytes", log.len());
        scratch.read("peak").trim().parse::<u64>().unwrap()
    };
    let (quiet, loud) = (peak_with(0), peak_with(2048));
    assert!(loud < quiet + 8 * 1024, "{loud} KiB against {quiet}");
}

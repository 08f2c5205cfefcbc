//! Files at and past the stated limits, with too little memory to waste any.
#![cfg(target_os = "linux")]

use crate::harness::{Finished, Scratch, binary};

/// Under a cap of 1.9 GB. No task runs, since `--rerun` is checked once the file has been read.
fn read(text: &str) -> Finished {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", text);
    let capped = r#"ulimit -v 1855000; exec "$0" run tasks.yaml --resume --rerun absent"#;
    scratch.program("sh").args(["-c", capped]).args([binary()]).finish_slowly()
}

const WAS_READ: &str = "no task is named `absent`";

#[test]
fn a_file_of_50_megabytes_is_read() {
    let script = "echo word ".repeat(30);
    let task = |n| format!("- name: task-{n}\n  memory: 2 GB\n  env: {{A: {n}, B: b, C: c}}\n  script: {script}\n");
    let file = format!("tasks:\n{}", (0..140_000).map(task).collect::<String>());
    assert!(file.len() > 50_000_000);
    read(&file).exits(2).says(WAS_READ);
}

#[test]
fn too_many_values_are_refused() {
    let values = "1,".repeat(25_000_000);
    for file in [format!("tasks: [{values}]"), format!(r#"{{"tasks": [{values}1]}}"#), format!("- [{values}]")] {
        read(&file).exits(2).says("split it");
    }
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let level = |n: usize| format!("x-{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(10));
    let aliases = (1..=5).map(level).fold("x-0: &l0 {a: {b: {}}}\n".to_owned(), |text, line| text + &line);
    let tasks = |count, more: &str| (0..count).map(|n| format!("- {{name: t{n}, {more}}}\n")).collect::<String>();
    for file in [
        format!("{aliases}tasks:\n{}", tasks(1, "script: x, params: [*l5, *l5, *l5, *l5, *l5, *l5, *l5, *l5]")),
        format!("{aliases}defaults: {{pod: {{spec: {{x: *l4}}}}}}\ntasks:\n{}", tasks(2000, "script: x")),
        format!("defaults: {{script: {}}}\ntasks:\n{}", "x".repeat(100_000), tasks(30_000, "")),
    ] {
        read(&file).exits(2).says("tasks.yaml:").says("MiB");
    }
}

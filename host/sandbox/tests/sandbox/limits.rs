//! Each limit ends a call in its own fault, and leaves nothing behind for the next.

use std::{thread, time::Duration};

use retrial_core::{
    answer::{Action, FaultKind, Reply},
    units::Bytes,
};
use retrial_sandbox::Sandbox;

use crate::{SANDBOX, case_of, guest, sandbox_with};

const SPIN: &str = "(loop (br 0))";

fn ask(sandbox: &Sandbox, fields: &str, body: &str) -> Reply {
    sandbox.load_bytes(&guest::strategy(fields, body)).unwrap().ask(&case_of("task"))
}

#[track_caller]
fn faults(sandbox: &Sandbox, fields: &str, body: &str, kind: FaultKind, says: &str) {
    let fault = ask(sandbox, fields, body).answer.unwrap_err();
    assert_eq!(fault.kind, kind, "{fault}");
    assert!(fault.message.contains(says), "{fault}");
    answers(sandbox, "", "");
}

#[track_caller]
fn answers(sandbox: &Sandbox, fields: &str, body: &str) {
    assert_eq!(ask(sandbox, fields, body).answer, Ok(Action::Retry.into()));
}

#[test]
fn with_fuel_to_spare_an_endless_loop_runs_out_of_time_each_time() {
    let sandbox = sandbox_with(|limits| (limits.fuel, limits.time) = (u64::MAX, Duration::from_millis(30)));
    let strategy = sandbox.load_bytes(&guest::strategy("", SPIN)).unwrap();
    for _ in 0..2 {
        let fault = strategy.ask(&case_of("task")).answer.unwrap_err();
        assert_eq!((fault.kind, &*fault.message), (FaultKind::Time, "it ran for longer than 30ms"));
        // Long enough for the ticker to go to rest, so that the next call has to wake it.
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn memory_is_limited_as_a_sum_over_all_memories() {
    // 32 pages, of which the guest's own memory starts with 16.
    let sandbox = sandbox_with(|limits| limits.memory = Bytes::mebibytes(2));
    let grow = |pages| format!("(drop (memory.grow $main (i32.const {pages})))");
    answers(&sandbox, "", &grow(16));
    faults(&sandbox, "", &grow(17), FaultKind::Memory, "2Mi");
    answers(&sandbox, "(memory 8)", &grow(8));
    faults(&sandbox, "(memory 8)", &grow(9), FaultKind::Memory, "2Mi");
    faults(&sandbox, "(memory 17)", "", FaultKind::Memory, "2Mi");
}

#[test]
fn growth_that_a_memorys_own_maximum_refuses_is_not_counted() {
    let component = guest::strategy("(memory $small 1 1)", "(drop (memory.grow $small (i32.const 100)))");
    let (reply, usage) = SANDBOX.load_bytes(&component).unwrap().ask_metered(&case_of("task"));
    assert_eq!((reply.answer, usage.memory), (Ok(Action::Retry.into()), Bytes(17 << 16)));
}

#[test]
fn table_elements_are_limited_as_a_sum_over_all_tables() {
    let sandbox = sandbox_with(|limits| limits.table_elements = 100);
    let tables = "(table $a 0 funcref) (table $b 40 funcref)";
    let grow = |elements| format!("(drop (table.grow $a (ref.null func) (i32.const {elements})))");
    answers(&sandbox, tables, &grow(50));
    faults(&sandbox, tables, &grow(61), FaultKind::Table, "100 table elements");
    faults(&sandbox, tables, &grow(1_000_000), FaultKind::Table, "100 table elements");
}

#[test]
fn too_much_at_once_is_not_copied_to_the_host() {
    // The result's tag says `err`, and its text is so many bytes from address 8192.
    let error_of = |length| {
        format!(
            "(i32.store (i32.const 0) (i32.const 1))
             (i32.store (i32.const 8) (i32.const 8192)) (i32.store (i32.const 12) (i32.const {length}))"
        )
    };
    faults(&SANDBOX, "", &error_of(200_000), FaultKind::Error, "…");
    faults(&SANDBOX, "", &error_of(300_000), FaultKind::AnswerSize, "256Ki");
    faults(&SANDBOX, "", "(call $log (i32.const 0) (i32.const 300000))", FaultKind::AnswerSize, "256Ki");
}

#[test]
fn a_flood_of_log_is_cut_and_the_answer_stands() {
    for (text, kept) in [("\\n", 200), (&*"x".repeat(1024), 16)] {
        let body = format!(
            "(local $n i32) (loop
                (call $log (i32.const 8192) (i32.const {}))
                (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000))))",
            text.replace("\\n", "\n").len()
        );
        let reply = ask(&SANDBOX, &format!(r#"(data (i32.const 8192) "{text}")"#), &body);
        assert_eq!((reply.answer, reply.log.len()), (Ok(Action::Retry.into()), kept + 1));
        assert!(reply.log[kept].contains("dropped"));
    }
}

#[test]
fn a_nan_has_the_same_bits_on_every_machine() {
    // Left alone, a processor would carry this payload through the addition.
    let body = "(f32.store (i32.const 8192) (f32.const -nan:0x200123))
        (if (i32.ne (i32.const 0x7fc00000) (i32.reinterpret_f32 (f32.add (f32.load (i32.const 8192)) (f32.const 1))))
            (then unreachable))";
    answers(&SANDBOX, "", body);
}

#[test]
fn every_call_is_fresh_and_costs_the_same_on_more_threads_than_the_pool_has_room_for() {
    let body = "(if (i32.or (global.get $seen) (i32.load (i32.const 8192))) (then unreachable))
        (global.set $seen (i32.const 1))
        (loop (i32.store (i32.const 8192) (i32.add (i32.load (i32.const 8192)) (i32.const 1)))
            (br_if 0 (i32.lt_u (i32.load (i32.const 8192)) (i32.const 1000000))))";
    let sandbox = sandbox_with(|limits| limits.time = Duration::MAX);
    let strategy = sandbox.load_bytes(&guest::strategy("(global $seen (mut i32) (i32.const 0))", body)).unwrap();
    let first = strategy.ask_metered(&case_of("task"));
    assert_eq!(first.0.answer, Ok(Action::Retry.into()));
    assert!(first.1.fuel > 1_000_000);
    thread::scope(|scope| {
        for _ in 0..150 {
            scope.spawn(|| assert_eq!(strategy.ask_metered(&case_of("task")), first));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_limits_hold_where_there_is_no_address_space_for_a_pool() {
    let tests = ["limits::memory_is_limited", "limits::table_elements", "interface::every_change", "cache::a_second"];
    pass_under("-v 3000000", &tests);
}

#[test]
fn a_low_soft_limit_on_open_files_does_not_bound_the_loaded_strategies() {
    pass_under("-Sn 24", &["cache::many_strategies"]);
}

/// Runs other tests in a process of their own, under a `ulimit`.
#[track_caller]
fn pass_under(ulimit: &str, tests: &[&str]) {
    let output = std::process::Command::new("sh")
        .args(["-c", &format!(r#"ulimit {ulimit} && exec "$0" --test-threads 1 "$@""#)])
        .arg(std::env::current_exe().unwrap())
        .args(tests)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(&format!("ok. {} passed", tests.len())), "{report}");
}

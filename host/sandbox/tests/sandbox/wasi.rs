//! What WASI gives a strategy that behaves. The numbers here are what replays rely on, and may never change.

use std::{sync::Arc, time::Duration};

use retrial_core::answer::{FaultKind, Reply};
use retrial_sandbox::LoadError;

use crate::{
    SANDBOX, case_of,
    guest::{self, data, with_wasi, with_wasi_of},
    reported, sandbox_with,
};

fn ask(fields: &str, body: &str) -> Reply {
    SANDBOX.load_bytes(&with_wasi(fields, body)).unwrap().ask(&case_of("task"))
}

#[test]
fn any_patch_of_wasi_0_2_loads_and_no_other_version_does() {
    let load = |version| SANDBOX.load_bytes(&with_wasi_of(version, "", "(call $report (call $now))"));
    for version in ["0.2.0", "0.2.99"] {
        assert_eq!(reported(&load(version).unwrap().ask(&case_of("task"))), 100_000);
    }
    assert!(matches!(load("0.3.0"), Err(LoadError::UnknownImports(_))));
}

#[test]
fn each_stream_is_gathered_into_lines_even_across_a_character() {
    let pieces = [("stdout", 0, 4), ("stderr", 7, 2), ("stdout", 4, 3), ("stderr", 9, 2)];
    let body =
        pieces.map(|(to, from, length)| format!("(call $print (call ${to}) (i32.const {from}) (i32.const {length}))"));
    assert_eq!(ask(&data("café\r\noops"), &body.concat()).log, ["café", "oops"]);
}

#[test]
fn the_date_is_fixed_and_moves_with_sleep() {
    let date = "(call $date (i32.const 1024)) (call $report (i64.load (i32.const 1024)))";
    assert_eq!(reported(&ask("", date)), 1_735_689_600);
    let later = format!("(call $block (call $timer (i64.const 90000000000))) {date}");
    assert_eq!(reported(&ask("", &later)), 1_735_689_690);
}

#[test]
fn polling_wakes_the_earliest_timer_alone() {
    let body = "(i32.store (i32.const 8192) (call $timer (i64.const 9000000)))
        (i32.store (i32.const 8196) (call $timer (i64.const 5000000)))
        (call $poll (i32.const 8192) (i32.const 2) (i32.const 1024))
        (if (i32.ne (i32.load (i32.const 1028)) (i32.const 1)) (then unreachable))
        (if (i32.ne (i32.load (i32.load (i32.const 1024))) (i32.const 1)) (then unreachable))
        (call $report (call $now))";
    assert_eq!(reported(&ask("", body)), 5_100_000);
}

#[test]
fn a_loop_that_waits_for_a_timer_ends() {
    let body = "(local $timer i32) (local.set $timer (call $timer (i64.const 1000000)))
        (loop (br_if 0 (i32.eqz (call $ready (local.get $timer))))) (call $report (call $now))";
    assert_eq!(reported(&ask("", body)), 1_100_000);
}

#[test]
fn random_numbers_follow_from_the_failure() {
    let strategy = SANDBOX.load_bytes(&with_wasi("", "(call $report (call $random))")).unwrap();
    let mut case = case_of("task");
    let first = reported(&strategy.ask(&case));
    assert_eq!(first, 12_253_355_192_507_080_849);
    let bytes =
        "(call $random-bytes (i64.const 9) (i32.const 1024)) (call $report (i64.load (i32.load (i32.const 1024))))";
    assert_eq!(reported(&ask("", bytes)), first);
    assert_ne!(reported(&strategy.ask(&case_of("other"))), first);
    // What the strategy cannot see has no say.
    Arc::make_mut(&mut case).policy.max_aborts += 1;
    assert_eq!(reported(&strategy.ask(&case)), first);
    Arc::make_mut(&mut case).standing.attempt += 1;
    assert_ne!(reported(&strategy.ask(&case)), first);
}

#[test]
fn a_crash_is_told_by_standard_error_even_when_the_log_is_full() {
    let text = "noise\n".repeat(500) + "panic: out of ideas\n\ngoroutine 1 [running]:";
    let body = format!("(call $print (call $stderr) (i32.const 0) (i32.const {})) unreachable", text.len());
    assert_eq!(ask(&data(&text), &body).answer.unwrap_err().message, "it crashed after logging: panic: out of ideas");
}

#[test]
fn a_row_of_host_calls_with_no_loop_is_held_to_the_time() {
    let sandbox = sandbox_with(|limits| (limits.fuel, limits.time) = (u64::MAX, Duration::ZERO));
    let strategy = sandbox.load_bytes(&guest::strategy("", "(call $log (i32.const 0) (i32.const 0))")).unwrap();
    assert_eq!(strategy.ask(&case_of("task")).answer.unwrap_err().kind, FaultKind::Time);
}

#[test]
fn an_inspection_lists_what_is_imported() {
    let component = with_wasi("", "");
    let inspection = SANDBOX.inspect(&component).unwrap();
    assert_eq!(inspection.digest, SANDBOX.load_bytes(&component).unwrap().digest());
    assert_eq!((inspection.size.0, &*inspection.interface_version), (component.len() as u64, "1.1.0"));
    assert_eq!(inspection.imports[0], "retrial:strategy/host@1.1.0");
    assert!(inspection.imports.contains(&"wasi:cli/stdout@0.2.3".to_owned()));
    assert!(matches!(SANDBOX.inspect(b"text"), Err(LoadError::Text)));
}

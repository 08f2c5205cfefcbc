//! The list of misbehaving components. Each ends in a named fault, a refusal or a capped value, and a good strategy
//! in the same sandbox answers afterwards.

use std::time::Duration;

use retrial_core::{
    answer::{Action, FaultKind, Reply},
    decision::decide,
    units::Bytes,
};
use retrial_sandbox::Limits;

use self::End::{Answer, Fault, Refused, Reports};
use crate::{
    case_of,
    guest::{self, data, strategy, with_wasi},
    helper, reported,
};

const SPIN: &str = "(loop (br 0))";
const HOUR: u64 = 3_600_000_000_000;

macro_rules! components {
    ($($name:ident: $component:expr => $end:expr;)*) => {
        $(#[test] fn $name() { check(&$component, $end) })*
    };
}

components! {
    endless_loop: strategy("", SPIN) => Fault(FaultKind::Fuel, "10000000 units");
    endless_start_function: strategy(&format!("(func $start {SPIN}) (start $start)"), "")
        => Fault(FaultKind::Fuel, "10000000 units");
    recursion: strategy("(func $again (call $again))", "(call $again)") => Fault(FaultKind::Stack, "512Ki");
    division_by_zero: strategy("", "(drop (i32.div_u (i32.const 1) (i32.const 0)))")
        => Fault(FaultKind::Trap, "divide by zero");
    exit: with_wasi("", "(call $exit (i32.const 0))") => Fault(FaultKind::Trap, "exited with status 0");
    state_kept_between_calls: with_wasi(
        "(global $calls (mut i64) (i64.const 0))",
        "(global.set $calls (i64.add (global.get $calls) (i64.const 1)))
         (i64.store (i32.const 8192) (i64.add (i64.load (i32.const 8192)) (global.get $calls)))
         (call $report (i64.load (i32.const 8192)))",
    ) => Reports(1);

    sleep_for_an_hour: with_wasi("", &format!("(call $block (call $timer (i64.const {HOUR}))) (call $report (call $now))"))
        => Reports(HOUR + 100_000);
    endless_sleep: with_wasi("", "(local $timer i32) (loop
        (call $block (local.tee $timer (call $timer (i64.const -1)))) (call $cancel (local.get $timer)) (br 0))")
        => Fault(FaultKind::Fuel, "units");
    wait_for_nothing: with_wasi("", "(call $poll (i32.const 0) (i32.const 0) (i32.const 1024))")
        => Fault(FaultKind::Trap, "waited for nothing");

    memory_growth: strategy("", "(loop (drop (memory.grow (i32.const 100))) (br 0))")
        => Fault(FaultKind::Memory, "128Mi");
    large_memories: strategy(&"(memory 800)".repeat(3), "") => Fault(FaultKind::Memory, "128Mi");
    many_memories: strategy(&"(memory 1)".repeat(50), "") => Refused("memories");
    table_growth: strategy("(table $t 0 funcref)", "(loop (drop (table.grow $t (ref.null func) (i32.const 999))) (br 0))")
        => Fault(FaultKind::Table, "50000 table elements");
    handles: with_wasi("", "(loop (drop (call $timer (i64.const 1))) (br 0))")
        => Fault(FaultKind::Handles, "10000 handles");

    huge_answer: strategy("", "(i32.store (i32.const 0) (i32.const 1)) (i32.store (i32.const 12) (i32.const 1000000))")
        => Fault(FaultKind::AnswerSize, "256Ki");
    huge_random_request: with_wasi("", "(call $random-bytes (i64.const -1) (i32.const 1024))")
        => Fault(FaultKind::AnswerSize, "256Ki");
    huge_write: with_wasi("", "(call $write-zeroes (call $stdout) (i64.const -1) (i32.const 1024))")
        => Fault(FaultKind::AnswerSize, "256Ki");
    row_of_host_calls: strategy("", &"(call $log (i32.const 8192) (i32.const 200000))".repeat(60))
        => Fault(FaultKind::Fuel, "units");

    log_flood: strategy(&data("again"), &repeated("(call $log (i32.const 8192) (i32.const 5))"))
        => Answer(|reply| assert_cut(reply, 200));
    stdout_flood: with_wasi(&data("again\n"), &repeated("(call $print (call $stdout) (i32.const 0) (i32.const 6))"))
        => Answer(|reply| assert_cut(reply, 200));
    endless_line: with_wasi("", &repeated("(call $print (call $stderr) (i32.const 0) (i32.const 4096))"))
        => Answer(|reply| assert!((16_000..16_400).contains(&reply.log.concat().len())));
    terminal_escapes_in_the_log: with_wasi(
        &data("\x1b[2J\x07"),
        "(call $log (i32.const 8192) (i32.const 5)) (call $print (call $stdout) (i32.const 0) (i32.const 5))",
    ) => Answer(|reply| assert_eq!(reply.log, [r"\u{1b}[2J\u{7}"; 2]));
    terminal_escapes_in_an_error: strategy(
        &data("\x1b[2J"),
        "(i32.store (i32.const 0) (i32.const 1)) (i64.store (i32.const 8) (i64.const 0x4_00002000))",
    ) => Fault(FaultKind::Error, r"\u{1b}[2J");

    absurd_delay: with_wasi("", "(call $report (i64.const -1))") => Answer(|reply| {
        let case = case_of("task");
        assert_eq!(decide(&case, &reply.answer).next.unwrap().delay, case.policy.max_retry_delay);
    });
    absurd_memory: strategy("", "(i32.store (i32.const 32) (i32.const 1)) (i64.store (i32.const 40) (i64.const -1))")
        => Fault(FaultKind::InvalidAnswer, "more memory than any machine has");

    // A list's length is reported plus one. Error 1 is `access-denied`, `HTTP-request-denied` or `closed`.
    files: with_wasi("", "(call $directories (i32.const 1024)) (call $report-length)") => Reports(1);
    environment: with_wasi("", "(call $environment (i32.const 1024)) (call $report-length)") => Reports(1);
    arguments: with_wasi("", "(call $arguments (i32.const 1024)) (call $report-length)") => Reports(1);
    standard_input: with_wasi("", "(call $read (call $stdin) (i64.const -1) (i32.const 1024)) (call $report-error)")
        => Reports(1);
    socket: with_wasi("", "(call $socket (i32.const 0) (i32.const 1024)) (call $report-error)") => Reports(1);
    name_lookup: with_wasi(
        &data("name.invalid"),
        "(call $resolve (call $network) (i32.const 8192) (i32.const 12) (i32.const 1024)) (call $report-error)",
    ) => Reports(1);
    http_request: with_wasi(&data("name.invalid"), "(local $request i32)
        (local.set $request (call $request (call $headers)))
        (if (call $set-authority (local.get $request) (i32.const 1) (i32.const 8192) (i32.const 12)) (then unreachable))
        (call $send (local.get $request) (i32.const 0) (i32.const 0) (i32.const 1024)) (call $report-error)")
        => Reports(1);

    cut_off_bytes: strategy("", "")[..100] => Refused("cut off after 100 bytes");
}

#[test]
fn slow_to_compile() {
    let mut limits = Limits::default();
    limits.compile_time = Duration::from_secs(2);
    check_under(limits, &guest::slow_to_compile(), Refused("longer than the 2s allowed"));
}

#[test]
#[cfg(target_os = "linux")]
fn hungry_to_compile() {
    let mut limits = Limits::default();
    limits.compile_memory = Bytes::mebibytes(96);
    check_under(limits, &guest::hungry_to_compile(), Refused("more than the 96Mi of memory allowed"));
}

enum End {
    Fault(FaultKind, &'static str),
    Refused(&'static str),
    Reports(u64),
    Answer(fn(&Reply)),
}

fn check(component: &[u8], end: End) {
    let mut limits = Limits::default();
    // Fuel comes first, however busy the machine is.
    (limits.fuel, limits.time) = (10_000_000, Duration::from_secs(600));
    check_under(limits, component, end);
}

fn check_under(limits: Limits, component: &[u8], end: End) {
    let sandbox = crate::sandbox_of(limits, helper::compiler(&[]), None);
    let (good, case) = (sandbox.load_bytes(&strategy("", "")).unwrap(), case_of("task"));
    let replies = sandbox.load_bytes(component).map(|strategy| (strategy.ask(&case), strategy.ask(&case)));
    let reply = replies.map(|(first, second)| {
        assert_eq!(first, second);
        second
    });
    match (end, reply) {
        (Refused(says), Err(error)) => assert!(error.to_string().contains(says), "{error}"),
        (Fault(kind, says), Ok(Reply { answer: Err(fault), .. })) => {
            assert!(fault.kind == kind && fault.message.contains(says), "{fault}");
        }
        (Reports(number), Ok(reply)) => assert_eq!(reported(&reply), number),
        (Answer(check), Ok(reply @ Reply { answer: Ok(_), .. })) => check(&reply),
        (_, unexpected) => panic!("{unexpected:?}"),
    }
    assert_eq!(good.ask(&case).answer, Ok(Action::Retry.into()));
}

fn repeated(code: &str) -> String {
    format!(
        "(local $n i32) (loop {code}
            (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000))))"
    )
}

fn assert_cut(reply: &Reply, kept: usize) {
    assert_eq!(reply.log[..kept], vec!["again"; kept]);
    assert_eq!(reply.log[kept..], ["(the rest of the strategy's log was dropped)"]);
}

//! The time to find a cause in 1 MiB of log and in ten times that, beside `grep` with the table's keywords.

use std::{
    fs,
    hint::black_box,
    process::Command,
    time::{Duration, Instant},
};

use retrial_core::cause::{Cause, SEARCHED, diagnose, keywords};

use crate::measure::in_turns;

const ERROR: &str = "fatal error: runtime: out of memory\n";

pub(crate) fn run() -> anyhow::Result<()> {
    let since = Instant::now();
    black_box(diagnose(ERROR, None, Some(1)));
    println!("first call, which builds the table: {:.3} ms", millis(since.elapsed()));
    fs::write("keywords", keywords().collect::<Vec<_>>().join("\n"))?;

    // Each log is one piece repeated, with the error above or below it.
    let go = "goroutine 7 [select]:\nmain.(*Pool).run(0xc000010000)\n\t/src/pool.go:17 +0x105\n\n";
    let java = "2025-03-01T10:00:00.123456789Z [rank0]: \tat lab.Index.grow(Index.java:131)\n";
    let shapes = [
        ("progress", "INFO read 41,000,000 records\n", "", ERROR, Some(Cause::Memory)),
        ("goroutines", go, ERROR, "", Some(Cause::Memory)),
        ("frames with prefixes", java, ERROR, "", Some(Cause::Memory)),
        ("one line", "lorem ipsum 12 ", "", ERROR, Some(Cause::Memory)),
        ("near-matches", "  cuda nccl gloo watch localhost out of memor no space left on errors\n", "", "", None),
        ("one line of near-matches", "cuda errors nccl killed. ", "", "", None),
        ("tiny lines", "+ a\n", "", "", None),
        ("only prefixes", "[] [] [] [] [] [] [] [] [] [] [] [] at a\n", "", "", None),
    ];
    for (name, piece, above, below, cause) in shapes {
        let log = |bytes: usize| format!("{above}{}{below}", piece.repeat((bytes - ERROR.len()) / piece.len()));
        let (small, large) = (log(SEARCHED), log(SEARCHED).repeat(10));
        fs::write("log", &small)?;
        let check = |log: &str| assert_eq!(diagnose(black_box(log), None, Some(1)).map(|found| found.cause), cause);
        let mut grep = || {
            let output = Command::new("grep").env("LC_ALL", "C").args(["-ciFf", "keywords", "log"]).output();
            assert!(matches!(output.expect("grep starts").status.code(), Some(0 | 1)));
        };
        let [small, large, grep] = in_turns([&mut || check(&small), &mut || check(&large), &mut grep]).map(millis);
        println!(
            "{name}: {small:.4} ms, ten times the log: {large:.4} ms, growth: {:.2}, grep: {grep:.2} ms, ratio {:.4}",
            large / small,
            small / grep
        );
    }
    Ok(())
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

//! Sizes, times and memory.

use std::{
    env, fs,
    time::{Duration, Instant},
};

/// An amount at the size that `tests/bench --size` chose.
pub(crate) fn scaled(full: usize, least: usize) -> usize {
    let percent: usize = env::var("BENCH_SIZE").map_or(100, |size| size.parse().expect("BENCH_SIZE is a number"));
    (full * percent / 100).max(least)
}

pub(crate) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

/// The median time of one call of each. They take turns, so that a passing load slows all alike.
pub(crate) fn in_turns<const N: usize>(mut contenders: [&mut dyn FnMut(); N]) -> [Duration; N] {
    const TURN: Duration = Duration::from_millis(50);
    let mut times = [const { Vec::new() }; N];
    for _ in 0..scaled(40, 1) {
        for (call, times) in contenders.iter_mut().zip(&mut times) {
            let turn_ends = Instant::now() + TURN;
            loop {
                let since = Instant::now();
                call();
                times.push(since.elapsed());
                if since > turn_ends {
                    break;
                }
            }
        }
    }
    times.map(median)
}

/// A size from a process's status, such as `VmRSS`, in megabytes of a million bytes.
pub(crate) fn megabytes(process: &str, key: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).expect("this benchmark needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).expect("Linux has this key");
    line.trim().trim_end_matches(" kB").parse::<f64>().expect("it is a number") * 1024.0 / 1e6
}

/// The Rust template's strategy with a custom section of its own, so that each version is compiled anew.
pub(crate) fn distinct_strategy(version: usize) -> Vec<u8> {
    const TEMPLATE: &[u8] = include_bytes!("../../../examples/triage.wasm");
    [TEMPLATE, &[0, 10, 1, b'v'], &(version as u64).to_le_bytes()].concat()
}

//! One tenant's decisions while another's strategy spins, and memory over many decisions and reloads.

use std::time::{Duration, Instant};

use retrial::{Action, Case, Config, Failure, Host, Source, Strategy};

use crate::measure::{self, distinct_strategy, megabytes};

/// It spins when the task is named `spin`.
const PROBE: &[u8] = include_bytes!("../../../host/sandbox/tests/sandbox/probe.wasm");

pub(crate) async fn run() -> anyhow::Result<()> {
    let scaled = |count| measure::scaled(count, 10);
    let host = Host::new(Config::default()).unwrap();
    let good = host.register("good", Source::Bytes(distinct_strategy(usize::MAX))).await.unwrap();

    let alone = latencies(&good, scaled(10_000)).await;
    let spinner = host.register("spinner", Source::Bytes(PROBE.into())).await.unwrap();
    let mut backlog = tokio::task::JoinSet::new();
    for _ in 0..1000 {
        let spinner = spinner.clone();
        // Each call goes back into the queue, so 1,000 are there throughout.
        backlog.spawn(async move {
            loop {
                assert!(spinner.decide(Case::new("spin", Failure::from_exit(1))).await.reply.answer.is_err());
            }
        });
    }
    let beside = latencies(&good, scaled(10_000)).await;
    assert!(backlog.try_join_next().is_none(), "the spinner answered");
    backlog.shutdown().await;
    for (name, index) in [("median", alone.len() / 2), ("p99", alone.len() * 99 / 100), ("worst", alone.len() - 1)] {
        let ratio = beside[index].div_duration_f64(alone[index]);
        println!(
            "{name}: {:.0?} beside a spinning tenant, {:.0?} alone, ratio {ratio:.2}",
            beside[index], alone[index]
        );
    }

    growth("decisions", scaled(1_000_000), async |_| decide(&good).await).await;
    growth("reloads", scaled(1000), async |version| {
        good.swap(Source::Bytes(distinct_strategy(version))).await.unwrap();
        decide(&good).await;
    })
    .await;
    Ok(())
}

async fn decide(strategy: &Strategy) {
    assert_eq!(strategy.decide(Case::new("align", Failure::from_exit(104))).await.decision.action, Action::Retry);
}

/// From asking to the decision, sorted. The pause spreads the calls over many of the spinner's.
async fn latencies(strategy: &Strategy, count: usize) -> Vec<Duration> {
    let mut latencies = Vec::with_capacity(count);
    for _ in 0..count {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let since = Instant::now();
        decide(strategy).await;
        latencies.push(since.elapsed());
    }
    latencies.sort_unstable();
    latencies
}

/// Prints the resident size after each tenth of the work.
async fn growth(what: &str, count: usize, work: impl AsyncFn(usize)) {
    let mut sizes = Vec::new();
    for step in 0..10 {
        for index in count * step / 10..count * (step + 1) / 10 {
            work(index).await;
        }
        sizes.push(megabytes("self", "VmRSS"));
    }
    println!("resident MB over {count} {what}, last to first: {:.2} {sizes:.1?}", sizes[9] / sizes[0]);
}

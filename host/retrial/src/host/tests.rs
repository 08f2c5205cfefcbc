use std::{fs, pin::pin, time::Duration};

use futures::{FutureExt, future::join_all};
use retrial_core::{
    answer::{Action, FaultKind},
    case::Case,
    failure::Failure,
};
use tokio::{sync::mpsc, time::timeout};

use super::*;

fn bytes(name: &str) -> &'static [u8] {
    retrial_sandbox::shipped(name).unwrap()
}

/// `nf-core` retries it, and `adaptive` terminates.
fn case() -> Case {
    Case::new("task", Failure::from_exit(104))
}

async fn action(strategy: &Strategy) -> Action {
    strategy.decide(case()).await.decision.action
}

#[tokio::test]
async fn each_decision_during_swaps_is_made_by_the_version_that_it_names() {
    let host = Host::new(Config::default()).unwrap();
    let [retries, terminates] = ["nf-core", "adaptive"].map(|name| Source::Shipped(name.into()));
    let (first, second) =
        (host.register("a", retries.clone()).await.unwrap(), host.register("a", terminates.clone()).await.unwrap());
    let strategy = host.register("b", retries.clone()).await.unwrap();
    for source in [&terminates, &retries].repeat(5) {
        let (swapped, rulings) =
            tokio::join!(strategy.swap(source.clone()), join_all((0..20).map(|_| strategy.decide(case()))));
        swapped.unwrap();
        for Ruling { reply, decision } in rulings {
            assert_eq!(reply.digest, if decision.action == Action::Retry { first.digest() } else { second.digest() });
        }
        assert_eq!(action(&strategy).await == Action::Retry, std::ptr::eq(source, &retries));
    }
    assert!(matches!(strategy.swap(Source::Bytes(b"text".into())).await, Err(Error::Load(_))));
    assert_eq!(action(&strategy).await, Action::Retry);
}

#[tokio::test]
async fn a_watched_file_is_taken_when_good_and_refused_when_broken() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("strategy.wasm");
    let replace = |content: &[u8]| {
        fs::write(folder.path().join("draft"), content)
            .and_then(|()| fs::rename(folder.path().join("draft"), &path))
            .unwrap()
    };
    replace(bytes("nf-core"));
    let strategy = Host::new(Config::default()).unwrap().register("a", Source::Path(path.clone())).await.unwrap();
    let (sender, mut reports) = mpsc::unbounded_channel();
    assert!(strategy.watch(move |report| sender.send(report).unwrap()).await.unwrap());
    let mut next_report = async || timeout(Duration::from_secs(120), reports.recv()).await.unwrap();

    replace(&bytes("adaptive")[..1000]);
    assert!(matches!(next_report().await, Some(Reload::Refused(_))));
    assert_eq!(action(&strategy).await, Action::Retry);
    replace(bytes("adaptive"));
    assert!(
        matches!(next_report().await, Some(Reload::Swapped(digest)) if Some(&digest) == strategy.digest().as_ref())
    );
    assert_eq!(action(&strategy).await, Action::Terminate);
    drop(strategy);
    assert!(next_report().await.is_none(), "the watch ends with the strategy");
}

#[tokio::test]
async fn the_number_of_strategies_is_bounded_and_a_dropped_or_broken_one_frees_its_place() {
    let host = Host::new(Config { strategies: 3, strategies_per_tenant: 2, ..Config::default() }).unwrap();
    let register = |tenant| host.register(tenant, Source::Action(Action::Retry));
    assert!(matches!(host.register("a", Source::Shipped("none".into())).await, Err(Error::NotShipped)));
    let (first, _second) = (register("a").await.unwrap(), register("a").await.unwrap());
    assert!(matches!(register("a").await, Err(Error::TenantIsFull(2))));
    let _third = register("b").await.unwrap();
    assert!(matches!(register("c").await, Err(Error::HostIsFull(3))));
    drop(first);
    assert!(register("a").await.is_ok());
}

/// The runtime has one thread, so this also shows that no decision runs on it.
#[tokio::test]
async fn a_tenant_with_a_thousand_spinning_calls_holds_up_no_other() {
    let mut config = Config::default();
    (config.sandbox.limits.fuel, config.sandbox.limits.time) = (u64::MAX, Duration::from_secs(1));
    let host = Host::new(config).unwrap();
    let spinner = host
        .register("a", Source::Path(concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/sandbox/probe.wasm").into()))
        .await
        .unwrap();
    let good = host.register("b", Source::Shipped("nf-core".into())).await.unwrap();

    let spin = || spinner.decide(Case::new("spin", Failure::from_exit(1)));
    let mut first = pin!(spin());
    let mut backlog: Vec<_> = (0..1000).map(|_| Box::pin(spin())).collect();
    assert!((&mut first).now_or_never().is_none() && backlog.iter_mut().all(|call| call.now_or_never().is_none()));
    for _ in 0..50 {
        assert_eq!(action(&good).await, Action::Retry);
    }
    assert!(backlog.last_mut().unwrap().now_or_never().is_none(), "the good tenant did not wait for the backlog");
    assert_eq!(first.await.reply.answer.unwrap_err().kind, FaultKind::Time);
}

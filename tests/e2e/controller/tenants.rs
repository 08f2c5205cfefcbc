//! Two namespaces under one controller.

use serde_json::json;

use super::fixture::{Controller, Install, Job, Tenant};
use crate::harness::{Namespace, repository, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn a_full_quota_and_a_strategy_that_spins_hold_up_no_other_namespace() {
    let quiet = Install::cluster_wide();
    let noisy = Tenant::new(Namespace::beside(&quiet));
    // With these limits the strategy spins until the test ends.
    let controller = quiet.controller(&["--strategy-limit", "fuel=1_000_000_000_000_000,time=30m"]);
    let probe = noisy.config_map("probe", &repository("host/sandbox/tests/sandbox/probe.wasm"));
    noisy.ready_strategy("spinning", json!({"source": probe}));

    const SPINS: usize = 8;
    // The probe spins for a task of just this name, so the Job cannot be Indexed.
    let wide = json!({"completions": SPINS, "parallelism": SPINS, "backoffLimit": SPINS});
    noisy.submit([Job::new("spin", &format!("meet {SPINS}; exit 1")).strategy("spinning").spec(wide)]);
    let failed = || noisy.pods_of("spin").iter().filter(|pod| pod["status"]["phase"] == "Failed").count();
    wait_until("failures for the strategy to spin on", || failed() == SPINS);
    noisy.fill_quota();
    noisy.submit((0..30).map(|number| Job::new(&format!("refused-{number}"), "true")));
    let backoff = |name, tenant: &Tenant| controller.metric(name, &[("namespace", &tenant.name)]);
    wait_until("the noisy namespace's Backoff", || backoff("retrial_backoff_active", &noisy) == 1.0);

    quiet.submit([
        Job::hungry("hungry").indexed(3),
        Job::new("plain", "true").indexed(6),
        Job::new("borrower", "true").strategy("spinning"),
    ]);
    assert_eq!(quiet.ends("hungry", "Complete")["failed"], 3);
    quiet.ends("plain", "Complete");
    assert_eq!(backoff("retrial_backoff_entries_total", &quiet), 0.0);
    assert!(!quiet.has_event("Backoff"));

    assert_eq!(backoff("retrial_backoff_entries_total", &noisy), 1.0);
    wait_until("an Event on the noisy namespace's Backoff", || noisy.has_event("Backoff"));
    assert_eq!(controller.metric("retrial_decisions_total", &[]), 3.0, "no decision on `spin` should have ended");

    // Neither a strategy nor a ConfigMap is reached from another namespace.
    quiet.tells("borrower", "WaitingForStrategy", "spinning");
    assert_eq!(quiet.strategy("borrowed", json!({"source": probe}))["status"], "False");
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_is_served_by_one_of_two_shards() {
    let first = Install::cluster_wide();
    let second = Tenant::new(Namespace::beside(&first));
    let flags = |shard| ["--shard", shard, "--default-retry-delay", "0s"];
    let one = first.controller(&flags("1/2"));
    // This one runs as the administrator, to spare the test a second install.
    let command = second.retrial(&["controller", "--http-addr", "127.0.0.1:0", "--lease-namespace", &second.name]);
    let mut two = Controller::new(command.args(flags("2/2")).start());
    two.wait_to_log("leading");

    let mut expected = [0.0; 2];
    for tenant in [&*first, &second] {
        tenant.submit([Job::new("flaky", "! first")]);
        assert_eq!(tenant.ends("flaky", "Complete")["failed"], 1);
        let pods = tenant.pods_of("flaky");
        let bucket: usize = pods[0]["metadata"]["labels"]["retrial.dev/bucket"].as_str().unwrap().parse().unwrap();
        expected[bucket % 2] += 1.0;
    }
    assert_eq!([&one, &two].map(|shard| shard.metric("retrial_decisions_total", &[])), expected);
}

//! What the controller asks of the API server, as a proxy sees it.

use serde_json::json;

use super::fixture::{ACCOUNT, Install, Job, Simulation, kubelet, succeeds};
use crate::{
    faults::seed,
    harness::{assert_holds, wait_until},
    proxy::{Kind, Proxy, Witness, chaos},
};

const INDEXES: usize = 10;
const FAILURES: usize = 3;

fn run_a_job(install: &Install) {
    let script = format!("test $index -ge {FAILURES} || test $RETRIAL_ATTEMPT = 2");
    install.submit([Job::new("some", &script).indexed(INDEXES).spec(json!({"backoffLimitPerIndex": 1}))]);
    assert_holds(&install.ends("some", "Complete"), json!({"succeeded": INDEXES, "failed": FAILURES}));
    install.wait_for_no_finalizers();
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_takes_two_writes_and_a_failure_two_more() {
    let install = Install::namespaced();
    let proxy = Proxy::signed_in(&install, ACCOUNT);
    let _controller = install.replica("proxied", &["--default-retry-delay", "0s", "--api-qps", "20"]);
    run_a_job(&install);

    let pods = INDEXES + FAILURES;
    let writes = [Kind::Create, Kind::Patch, Kind::Delete].map(|kind| proxy.seen(kind).len());
    assert_eq!(writes, [pods, pods + FAILURES, 0], "a create and a release for each pod, and a verdict for a failure");
    wait_until("one Event for each failure", || install.events("some", "Retry").len() == FAILURES);
    assert_eq!(proxy.seen(Kind::List).len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn many_retries_do_not_flood_a_job_with_events_and_all_are_logged() {
    const RETRIES: usize = 40;
    let install = Install::namespaced();
    let (controller, simulation) = (install.controller(&["--default-retry-delay", "0s"]), Simulation::new(&install, 1));
    let job = Job::new("many", "").indexed(RETRIES).spec(json!({"backoffLimitPerIndex": 1}));
    simulation.complete(job, |pod| match pod["metadata"]["annotations"]["retrial.dev/attempt"] == "1" {
        true => Some(kubelet::exited(pod, 1, "Error")),
        false => succeeds(pod),
    });

    // Events are written in order, and this one is the last.
    install.tells("many", "Completed", "Job completed");
    assert!((25..RETRIES).contains(&install.events("many", "Retry").len()));
    assert_eq!(controller.logged("decided").len(), RETRIES);
}

#[test]
#[ignore = "needs a cluster"]
fn no_pod_runs_twice_through_a_faulty_connection() {
    let install = Install::namespaced();
    let (proxy, witness) = (Proxy::signed_in(&install, ACCOUNT), Witness::new(&install));
    let flags = ["--default-retry-delay", "0s", "--backoff", "maxDelay=2s", "--lease-duration", "5m"];
    let mut controller = install.replica("proxied", &flags);
    controller.wait_to_log("leading");
    proxy.inject(chaos(seed()));
    run_a_job(&install);

    for kind in [Kind::Create, Kind::Patch, Kind::Other] {
        assert!(proxy.seen(kind).iter().any(|exchange| exchange.fault.is_some()), "no {kind:?} met a fault");
    }
    assert_eq!(witness.tally(|_| Some(()))[&()], INDEXES + FAILURES, "pods in all");
}

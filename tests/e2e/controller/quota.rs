//! Many Jobs against a full quota.

use std::{thread, time::Duration};

use super::fixture::{ACCOUNT, Install, Job};
use crate::{
    harness::{wait_for, wait_until},
    proxy::{Kind, Proxy},
};

/// The window of the claim. A slow machine can only make fewer creates within it.
const WINDOW: Duration = Duration::from_secs(120);

#[test]
#[ignore = "needs a cluster"]
fn two_hundred_jobs_make_at_most_25_refused_creates_in_two_minutes() {
    let install = Install::namespaced();
    install.fill_quota();
    install.submit((0..200).map(|number| Job::new(&format!("short-{number}"), "true")));
    let proxy = Proxy::signed_in(&install, ACCOUNT);
    let _controller = install.replica("proxied", &[]);

    let first = wait_for("the first create", || proxy.seen(Kind::Create).first().map(|create| create.at));
    wait_until("Events on the wait", || install.has_event("WaitingForQuota") && install.has_event("Backoff"));
    thread::sleep(WINDOW.saturating_sub(first.elapsed()));
    let creates: Vec<_> = proxy.seen(Kind::Create).into_iter().filter(|create| create.at <= first + WINDOW).collect();
    eprintln!("refused creates in {WINDOW:?}: {}", creates.len());
    assert!(creates.len() <= 25, "{} creates: {creates:#?}", creates.len());
    assert!(creates.iter().filter_map(|create| create.status).all(|status| status == 403), "{creates:#?}");

    install.kubectl(&["delete", "pod", "holder"]);
    let count = |field: &str| install.list(&["jobs"]).iter().filter(|job| job["status"][field] == 1).count();
    wait_until("Jobs to run in the place that was freed", || count("succeeded") >= 2);
    assert_eq!(count("failed"), 0, "a refusal is no failure");
}

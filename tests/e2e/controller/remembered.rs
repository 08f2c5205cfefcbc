//! A size that one pod turned out to need is where later pods start: who shares it, and what it outlasts.

mod bets;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    bad_nodes::{avoided, lose_three, wide},
    fixture::{ACCOUNT, Install, Job, Simulation, Tenant, evicted_by, memory_of, needs, remembered},
};
use crate::harness::{Namespace, assert_holds, wait_until};

pub(super) const FLAGS: [&str; 2] = ["--default-retry-delay", "0s"];
/// The limits of a task that declares 100Mi and needs [`NEED`], if it has no lesson.
pub(super) const FROM_SCRATCH: [&str; 3] = ["100Mi", "200Mi", "400Mi"];
/// In Mi. It is more than a probe below 400Mi has.
pub(super) const NEED: u64 = 350;

fn limit(size: &str) -> Value {
    json!({"resources": {"limits": {"memory": size}}})
}

/// A Job that declares 100Mi, and has the key `shared`.
pub(super) fn keyed(name: &str) -> Job {
    Job::new(name, "").container(limit("100Mi")).annotated("remember-as", "shared")
}

/// Runs a Job that needs [`NEED`], whose pods must have these limits.
#[track_caller]
pub(super) fn check(simulation: &Simulation, job: Job, limits: &[&str]) {
    assert_eq!(memory_of(&simulation.complete(job, needs(NEED))), limits);
}

/// What `retrial sizes` lists for the namespace.
#[track_caller]
fn sizes(tenant: &Tenant) -> Value {
    tenant.retrial(&["sizes", "-n", &tenant.name, "--json"]).finish().exits(0).json()
}

#[track_caller]
fn wait_for_lessons(tenant: &Tenant, count: usize) {
    wait_until(&format!("{count} lessons to be listed"), || sizes(tenant).as_array().unwrap().len() == count);
}

#[test]
#[ignore = "needs a cluster"]
fn a_cron_job_is_killed_in_its_first_job_alone_until_its_lesson_is_forgotten() {
    let install = Install::namespaced();
    let declared = install.create_cron_job("nightly", Job::hungry("nightly").container(limit("50Mi")));
    let night = |name: &str, limits: &[&str]| {
        install.kubectl(&["create", "job", name, "--from=cronjob/nightly"]);
        assert_eq!(install.ends(name, "Complete")["failed"].as_u64().unwrap_or(0) + 1, limits.len() as u64, "{name}");
        let pods = install.list(&["pods", &format!("--selector=job-name={name}")]);
        assert_eq!(memory_of(&pods), limits, "{name}");
        remembered(&pods[0]).map(str::to_owned)
    };

    let mut controller = install.controller(&FLAGS);
    assert_eq!(night("first", &["50Mi", "100Mi", "200Mi"]), None);
    for (name, signal) in [("second", Signal::TERM), ("third", Signal::KILL)] {
        controller.stop(signal);
        install.kubectl(&["delete", "jobs", "--all"]);
        controller = install.controller(&FLAGS);
        let said = night(name, &["200Mi"]).unwrap();
        assert!(said.contains("200Mi in place of 50Mi") && said.contains("cronjob/nightly"), "{said}");
    }
    night("fourth", &["200Mi"]);
    install.tells("fourth", "RememberedSize", "200Mi");
    wait_until("the CronJob to be told what to declare", || {
        let chosen = "--field-selector=involvedObject.kind=CronJob,involvedObject.name=nightly,reason=Undersized";
        install.kubectl(&["get", "events", chosen]).contains("nightly: declared 50Mi, needs 200Mi of memory")
    });
    assert_eq!(install.find("cronjob/nightly").unwrap()["spec"], declared["spec"]);

    let amounts = |mebibytes: u64| json!({"memoryBytes": mebibytes << 20});
    assert_holds(
        &sizes(&install),
        json!([{"name": "cronjob/nightly", "declared": amounts(50), "needs": amounts(200)}]),
    );
    install.retrial(&["sizes", "-n", &install.name, "--forget", "cronjob/nightly"]).finish().exits(0);
    assert_eq!(sizes(&install), json!([]));
    assert_eq!(night("fifth", &["50Mi", "100Mi", "200Mi"]), None);

    wait_for_lessons(&install, 1);
    install.kubectl(&["delete", "cronjob", "nightly"]);
    wait_until("the Lesson to go with its CronJob", || install.list(&["lessons"]).is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_of_one_key_share_a_lesson_while_they_declare_the_same() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    check(&simulation, keyed("first"), &FROM_SCRATCH);
    install.tells("first", "Undersized", "declared 100Mi, needs 400Mi of memory");
    check(&simulation, keyed("second"), &["400Mi"]);
    check(&simulation, keyed("other-key").annotated("remember-as", "other"), &FROM_SCRATCH);
    check(&simulation, Job::new("no-key", "").container(limit("100Mi")), &FROM_SCRATCH);

    check(&simulation, keyed("changed").container(limit("180Mi")), &["180Mi", "360Mi"]);
    check(&simulation, keyed("changed-back"), &FROM_SCRATCH);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_is_not_to_remember_neither_teaches_nor_learns() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    install.ready_strategy("forgetful", json!({"remember": false}));
    for round in ["before", "after"] {
        check(&simulation, keyed(&format!("annotated-{round}")).annotated("remember", "false"), &FROM_SCRATCH);
        check(&simulation, keyed(&format!("by-strategy-{round}")).strategy("forgetful"), &FROM_SCRATCH);
        check(&simulation, keyed(round), if round == "before" { &FROM_SCRATCH } else { &["400Mi"] });
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_limit_ranges_default_is_the_declared_size_until_it_is_raised() {
    let install = Install::namespaced();
    let (_controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    let bare = |name| Job::new(name, "").annotated("remember-as", "shared");
    install.limit_range(json!({"default": {"memory": "100Mi"}}));
    check(&simulation, bare("first"), &FROM_SCRATCH);
    check(&simulation, bare("second"), &["400Mi"]);

    let raised = json!({"spec": {"limits": [{"type": "Container", "default": {"memory": "600Mi"}}]}});
    simulation.api.patch("limitranges/bounds", &raised);
    let trial = || simulation.api.dry_run(bare("trial").pod_spec()).unwrap();
    wait_until("the new default to take effect", || memory_of(&[trial()]) == ["600Mi"]);
    let pods = simulation.complete(bare("third").spec(json!({"backoffLimit": 0})), needs(500));
    assert_eq!((memory_of(&pods), remembered(&pods[0])), (vec!["600Mi"], None));
}

#[test]
#[ignore = "needs a cluster"]
fn the_indexes_of_a_job_share_a_lesson_through_a_change_of_leader() {
    let install = Install::namespaced();
    let (leader, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    let _standby = install.replica(ACCOUNT, &FLAGS);
    let job = Job::new("wide", "").container(limit("100Mi")).indexed(3).spec(json!({"parallelism": 1}));
    let name = simulation.submit(job);
    let is_first = |pod: &Value| pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"] == "0";
    let has_one = || simulation.api.get("jobs/wide")["status"]["succeeded"] == 1;
    simulation.play_until("the first index", |pod| needs(NEED)(pod).filter(|_| is_first(pod)), has_one);
    wait_for_lessons(&install, 1);

    leader.stop(Signal::KILL);
    assert_eq!(memory_of(&simulation.play_to_the_end(&name, needs(NEED))), ["400Mi", "400Mi"]);
    assert_holds(&install.job("wide")["status"], json!({"succeeded": 3, "failed": 2}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_lesson_that_cannot_be_read_is_learnt_again() {
    let install = Install::namespaced();
    let (controller, simulation) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    check(&simulation, keyed("first"), &FROM_SCRATCH);
    wait_for_lessons(&install, 1);
    controller.stop(Signal::TERM);
    let mut lesson = install.list(&["lessons"]).remove(0);
    lesson["spec"]["sizes"] = json!([{"dimension": 7, "sufficed": "junk"}]);
    install.try_kubectl(&["replace", "--filename=-"]).finish_with_input(lesson.to_string()).exits(0);
    assert_eq!(sizes(&install), json!([]));

    let _controller = install.controller(&FLAGS);
    check(&simulation, keyed("second"), &FROM_SCRATCH);
    check(&simulation, keyed("third"), &["400Mi"]);
    wait_for_lessons(&install, 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_controller_with_no_right_to_lessons_keeps_them_in_memory() {
    let install = Install::namespaced();
    let mut role = install.find("role/retrial-controller").unwrap();
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"] != json!(["lessons"]));
    install.try_kubectl(&["replace", "--filename=-"]).finish_with_input(role.to_string()).exits(0);
    wait_until("the right to go", || !install.may(&["list", "lessons.retrial.dev"]));

    let (controller, simulation) =
        (install.controller(&[]).lacking("lessons.retrial.dev"), Simulation::new(&install, 1));
    check(&simulation, keyed("first"), &FROM_SCRATCH);
    check(&simulation, keyed("second"), &["400Mi"]);
    assert_eq!(sizes(&install), json!([]));
    controller.stop(Signal::TERM).exits(0).says("Lessons cannot be listed");
}

/// One test for both, since a controller of all namespaces holds up every other test.
#[test]
#[ignore = "needs a cluster"]
fn neither_a_bad_node_nor_a_size_reaches_another_namespace() {
    let install = Install::cluster_wide();
    let other = Tenant::new(Namespace::beside(&install));
    let (_controller, here) = (install.controller(&FLAGS), Simulation::new(&install, 1));
    let there = here.shared_with(&other);

    lose_three(&here, "evicted", evicted_by(&install.name));
    assert_eq!(avoided(&here, wide("next", 1)), [install.name.as_str()]);
    assert!(avoided(&there, wide("next", 1)).is_empty());

    check(&here, keyed("first"), &FROM_SCRATCH);
    check(&here, keyed("second"), &["400Mi"]);
    check(&there, keyed("second"), &FROM_SCRATCH);
}

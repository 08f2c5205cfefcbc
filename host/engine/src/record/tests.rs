use retrial_core::backoff::Obstacle::{self, NoReply, Quota};

use super::*;
use crate::journal::FORMAT;

fn began() -> Fact {
    Fact::Began { format: FORMAT, run: "run".into(), file: "tasks.yaml".into(), source: None, place: Place::Local }
}

fn refused(cause: Obstacle) -> Fact {
    Fact::Refused { task: "a".into(), cause, message: String::new(), refill: false }
}

/// How many launches are reported, when these facts come between a launch and its cancellation.
fn launches_after(facts: &[Fact]) -> usize {
    let (task, setup) = (|| "a".to_owned(), Setup::default());
    let planned = Fact::Planned { group: task(), tasks: vec![task()], setup: setup.clone().into(), context: None };
    let launched =
        Fact::Launched { task: task(), launch: "a-1".into(), attempt: 1, setup, work: String::new(), remembered: None };
    let mut record = Record::default();
    for fact in [&[began(), planned, launched], facts, &[Fact::Cancelled { task: task() }]].concat() {
        record.apply(&Entry { at: Timestamp::UNIX_EPOCH, namespace: None, fact }).unwrap();
    }
    record.task("a").unwrap().made_launches().count()
}

#[test]
fn a_cancelled_launch_is_reported_if_it_may_have_run() {
    assert_eq!(launches_after(&[Fact::Created { task: "a".into() }]), 1);
    assert_eq!(launches_after(&[refused(Quota), Fact::Created { task: "a".into() }, began()]), 1);
    assert_eq!(launches_after(&[began()]), 1);
    assert_eq!(launches_after(&[refused(NoReply)]), 1);
    assert_eq!(launches_after(&[refused(NoReply), refused(Quota)]), 1);
    assert_eq!(launches_after(&[began(), refused(Quota)]), 1);
}

#[test]
fn a_cancelled_launch_is_forgotten_if_its_create_was_heard_to_fail() {
    // A refusal that stops the run has no record of its own.
    assert_eq!(launches_after(&[]), 0);
    assert_eq!(launches_after(&[refused(Quota)]), 0);
    assert_eq!(launches_after(&[refused(Quota), began()]), 0);
}
